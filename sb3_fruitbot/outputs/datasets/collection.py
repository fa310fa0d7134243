"""Collecting a dataset from a model."""

import itertools
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from tqdm.auto import tqdm
from typing_extensions import Unpack

from sb3_fruitbot.common.checks import check_integer, check_number
from sb3_fruitbot.common.signals import deferring_stops, stop_if_asked
from sb3_fruitbot.envs.episode import Episode
from sb3_fruitbot.envs.gym_task import GymTask
from sb3_fruitbot.envs.levels import N_LEVELS, Split
from sb3_fruitbot.envs.procgen.config import GameConfig
from sb3_fruitbot.envs.procgen.task import ProcgenTask
from sb3_fruitbot.evaluation.model_players import Predictor
from sb3_fruitbot.evaluation.playing import play_rounds
from sb3_fruitbot.evaluation.scores import Score
from sb3_fruitbot.evaluation.trained_model import ModelOptions, ModelSource, TrainedModel
from sb3_fruitbot.outputs.datasets.place import DatasetPlace, describe_size
from sb3_fruitbot.outputs.datasets.provenance import describe_game, describe_model, describe_play, model_name
from sb3_fruitbot.outputs.datasets.random_share import with_random_share
from sb3_fruitbot.outputs.datasets.sources import GymSource, ProcgenSource, Source
from sb3_fruitbot.outputs.datasets.writer import DatasetWriter, check_extra

if TYPE_CHECKING:
    from minari import MinariDataset

DEFAULT_FRAMES = 100_000
MAX_FRAMES = 100_000_000
MAX_EPISODES = 1_000_000
#: In a game without levels. Test episodes count from 0.
_FIRST_COLLECTED_SEED = 1_000_000


def collect(
    model: ModelSource | Predictor,
    dataset_id: str | None = None,
    *,
    frames: int | None = None,
    episodes: int | None = None,
    start_level: int | None = None,
    num_levels: int | None = None,
    random_share: float = 0.0,
    deterministic: bool = False,
    seed: int = 0,
    overwrite: bool = False,
    verbose: bool = True,
    **options: Unpack[ModelOptions],
) -> "MinariDataset":
    """
    Play a model as :func:`evaluate` does, and store every game frame, action and reward as a Minari dataset.

    :param model: As for :func:`evaluate`
    :param dataset_id: Its name in Minari's folder, which ``MINARI_DATASETS_PATH`` sets; by default ``procgen/GAME-v0``,
        or ``games/GAME-v0``
    :param frames: Stop after the episode that reaches this many game frames; by default 100,000
    :param episodes: Stop after this many episodes instead
    :param start_level: The first level to play; by default, the model's first training level
    :param num_levels: How many levels to go round, or 0 for all from ``start_level`` on; by default, as many as in training
    :param random_share: The chance, from 0 to 1, that a decision is replaced by a random one
    :param deterministic: Take the likeliest action instead of sampling
    :param seed: Seeds the sampled and the random actions
    :param overwrite: Replace a dataset that has the same id, once the new one is complete
    :param verbose: Print the size, the progress and the result
    :param options: How the model is opened; see :class:`.ModelOptions`
    :return: The dataset, as ``minari.load_dataset`` gives it
    """
    amount = _Amount.parse(frames, episodes)
    random_share = check_number("random_share", random_share, 0, 1)
    seed = check_integer("seed", seed, 0)
    check_extra()
    trained = TrainedModel.open(model, **options)
    source = _choose_source(trained, start_level, num_levels, amount)
    task = source.task
    if dataset_id is None:
        dataset_id = f"{source.family}/{re.sub('[^A-Za-z0-9_]+', '_', task.game)}-v0"
    place = DatasetPlace(dataset_id, overwrite)
    place.check_room(source.size_on_disk(amount.frames or 0, amount.episodes or 0))

    # The first batch gives the model's score and the length of an episode, before anything is written.
    deterministic = deterministic or trained.agent.is_always_greedy
    batches = play_rounds(trained.agent, task, seed, deterministic, source.episodes_per_batch)
    first_batch = next(batches)
    scored = task.on_levels(task.levels[: len(first_batch)])
    label, _ = trained.label(scored)
    model_score = Score(label, scored, first_batch)
    if random_share > 0:
        batches = play_rounds(
            with_random_share(trained.agent, random_share), task, seed, deterministic, source.episodes_per_batch
        )
        first_batch = next(batches)
    size = amount.estimate_size(source, first_batch)
    place.check_room(size)

    if verbose:
        print(model_score, *trained.notes, sep="\n")
        print(f"Collecting {amount} of {describe_game(task)}: about {describe_size(size)} in {place.final_folder}")
    provenance = {
        **describe_play(task, model_score),
        "model": describe_model(trained),
        "frames": amount.frames,
        "episodes": amount.episodes,
        "random_share": random_share,
        "deterministic": deterministic,
        "seed": seed,
        "notes": trained.notes,
    }
    name = model_name(trained)
    description = f"{describe_game(task)}, played by {name} with {random_share:.0%} random decisions."
    with deferring_stops(), place.claim():
        writer = DatasetWriter(place, source, provenance)
        writer.start(name, description)
        try:
            _fill(writer, source, amount.take(itertools.chain([first_batch], batches)), amount, verbose)
            writer.finish()
        except BaseException:
            print(f"Stopped early. {_describe_content(writer)}")
            raise
    if verbose:
        print(_describe_content(writer))

    import minari

    return minari.MinariDataset(writer.data_folder)


@dataclass(frozen=True)
class _Amount:
    """How much to collect. One of the two is ``None``."""

    frames: int | None
    episodes: int | None

    @classmethod
    def parse(cls, frames: int | None, episodes: int | None) -> "_Amount":
        if frames is not None and episodes is not None:
            raise ValueError("Give frames or episodes, not both")
        if episodes is not None:
            return cls(None, check_integer("episodes", episodes, 1, MAX_EPISODES))
        if frames is None:
            frames = DEFAULT_FRAMES
        return cls(check_integer("frames", frames, 1, MAX_FRAMES), None)

    def __str__(self) -> str:
        return f"{self.frames:,} frames" if self.frames else f"{self.episodes:,} episodes"

    def take(self, batches: Iterable[Sequence[Episode]]) -> Iterator[Sequence[Episode]]:
        """The batches, up to the episode that completes the amount."""
        n_frames = n_episodes = 0
        for batch in batches:
            for count, episode in enumerate(batch, start=1):
                n_frames += episode.frames
                n_episodes += 1
                if n_episodes == self.episodes or (self.frames and n_frames >= self.frames):
                    yield batch[:count]
                    return
            yield batch

    def estimate_size(self, source: Source, first_batch: Sequence[Episode]) -> int:
        """In bytes, if the later episodes are as long as those of the first batch."""
        (taken,) = self.take([first_batch])
        n_frames = sum(episode.frames for episode in taken)
        if self.frames:
            share_taken = n_frames / self.frames
        else:
            share_taken = len(taken) / (self.episodes or 1)
        return round(source.size_on_disk(n_frames, len(taken)) / min(share_taken, 1))


def _choose_source(trained: TrainedModel, start_level: int | None, num_levels: int | None, amount: _Amount) -> Source:
    """By default nothing that is tested on, so that whatever learns from the dataset can be scored as usual."""
    task = trained.single_task
    if isinstance(task, GymTask):
        start = _FIRST_COLLECTED_SEED if start_level is None else start_level
        count = check_integer("num_levels", num_levels or MAX_EPISODES, 1, MAX_EPISODES)
        return GymSource(task.on_levels(task.requested(start, count)))
    assert isinstance(task, ProcgenTask)
    if start_level is None:
        start_level = task.levels.start
    if num_levels is None:
        num_levels = task.env_kwargs["num_levels"]
    task = task.on_levels(task.requested(start_level, num_levels))
    return ProcgenSource(task, _choose_test_levels(trained, task, amount))


def _choose_test_levels(trained: TrainedModel, task: ProcgenTask, amount: _Amount) -> GameConfig:
    """The game on levels that neither the dataset nor the model's training and validation have used."""
    collected = task.levels
    if collected.stop == N_LEVELS:
        # They are played in order, and an episode has at least one frame.
        collected = collected[: amount.episodes or amount.frames]
    split = trained.split
    used = [collected, *trained.run.trained_levels]
    if split.validation:
        used.append(split.validation)
    test_levels = Split.around(task.levels, used).test
    if test_levels is None:
        raise ValueError("The dataset and the model's training leave no levels for testing. Collect on the training levels")
    if split.test and not split.is_fresh and collected.overlap(split.test):
        warnings.warn(
            f"The range includes the model's test {collected.overlap(split.test).describe()}. Score whatever learns from "
            f"this dataset on {test_levels.describe()}, which recover_environment(eval_env=True) gives",
            stacklevel=4,
        )
    # Exploration mode has one level of hard mode, so its unseen levels are others of hard mode.
    return replace(task.config, distribution_mode=task.config.engine_mode, levels=test_levels)


def _fill(writer: DatasetWriter, source: Source, batches: Iterable[Sequence[Episode]], amount: _Amount, verbose: bool) -> None:
    unit = "frame" if amount.frames else "episode"
    # With None, tqdm draws nothing into a file or a pipe.
    progress = tqdm(total=amount.frames or amount.episodes, unit=unit, leave=False, disable=None if verbose else True)
    try:
        for batch in batches:
            for episode, arrays in source.film(batch):
                writer.add(episode, arrays)
                progress.update(episode.frames if amount.frames else 1)
                stop_if_asked()
    finally:
        progress.close()
        writer.flush()


def _describe_content(writer: DatasetWriter) -> str:
    place = writer.place
    if not writer.returns:
        return "No episode was stored."
    text = (
        f"{place.current_id} holds {len(writer.returns):,} whole episodes and {writer.n_frames:,} frames, "
        f"with a mean return of {np.mean(writer.returns):.2f}."
    )
    if place.current_id != place.final_id:
        text += f" {place.final_id} was not replaced."
    return text
