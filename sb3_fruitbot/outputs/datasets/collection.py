"""Collecting a dataset from a model."""

import itertools
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from tqdm.auto import tqdm
from typing_extensions import Unpack

from sb3_fruitbot.common.checks import check_integer, check_number
from sb3_fruitbot.common.signals import deferring_stops, stop_if_asked
from sb3_fruitbot.envs.episode import Episode
from sb3_fruitbot.envs.procgen.task import ProcgenTask
from sb3_fruitbot.evaluation.model_players import Predictor
from sb3_fruitbot.evaluation.playing import play_rounds
from sb3_fruitbot.evaluation.scores import Score
from sb3_fruitbot.evaluation.trained_model import ModelOptions, ModelSource, TrainedModel
from sb3_fruitbot.outputs.datasets.filming import film, groups_to_film
from sb3_fruitbot.outputs.datasets.provenance import describe_model, describe_play
from sb3_fruitbot.outputs.datasets.random_share import with_random_share
from sb3_fruitbot.outputs.datasets.writer import DatasetWriter, check_extra, describe_size, size_on_disk

if TYPE_CHECKING:
    from minari import MinariDataset

DEFAULT_FRAMES = 100_000
MAX_FRAMES = 100_000_000
MAX_EPISODES = 1_000_000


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
    Play a Procgen model as :func:`evaluate` does, and store every game frame, action and reward as a Minari dataset.

    :param model: As for :func:`evaluate`
    :param dataset_id: Its name in Minari's folder, which ``MINARI_DATASETS_PATH`` sets; by default ``procgen/GAME-v0``
    :param frames: Stop after the episode that reaches this many game frames; by default 100,000
    :param episodes: Stop after this many episodes instead
    :param start_level: The first level to play; by default, the model's first training level
    :param num_levels: How many levels to go round, or 0 for all from ``start_level`` on; by default, as many as in training
    :param random_share: The chance, from 0 to 1, that a decision is replaced by a random one
    :param deterministic: Take the likeliest action instead of sampling
    :param seed: Seeds the sampled and the random actions
    :param overwrite: Replace a dataset that has the same id
    :param verbose: Print the size, the progress and the result
    :param options: How the model is opened; see :class:`ModelOptions`
    :return: The dataset, as ``minari.load_dataset`` gives it
    """
    amount = _Amount.parse(frames, episodes)
    random_share = check_number("random_share", random_share, 0, 1)
    seed = check_integer("seed", seed, 0)
    check_extra()
    trained = TrainedModel.open(model, **options)
    task = _choose_levels(trained, start_level, num_levels)
    writer = DatasetWriter(f"procgen/{task.game}-v0" if dataset_id is None else dataset_id, overwrite)
    writer.check_room(size_on_disk(amount.frames or 0, amount.episodes or 0))

    # The first batch gives the model's score and the length of an episode, before anything is written.
    deterministic = deterministic or trained.agent.is_always_greedy
    batches = play_rounds(trained.agent, task, seed, deterministic, task.levels_per_batch)
    first_batch = next(batches)
    scored = task.on_levels(task.levels[: len(first_batch)])
    label, _ = trained.label(scored)
    model_score = Score(label, scored, first_batch)
    if random_share > 0:
        batches = play_rounds(with_random_share(trained.agent, random_share), task, seed, deterministic, task.levels_per_batch)
        first_batch = next(batches)
    size = amount.estimate_size(first_batch)
    writer.check_room(size)

    if verbose:
        print(model_score, *trained.notes, sep="\n")
        print(
            f"Collecting {amount} of {task.game}, {task.describe_training()}: about {describe_size(size)} in {writer.folder}"
        )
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
    name = provenance["model"]["name"]
    description = (
        f"Procgen {task.game}, {task.describe_training()}, played by {name} with {random_share:.0%} random decisions."
    )
    with deferring_stops():
        writer.create(task.config, name, description, provenance)
        _fill(writer, task, amount.take(itertools.chain([first_batch], batches)), amount, verbose)

    import minari

    return minari.load_dataset(writer.dataset_id)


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
        return cls(check_integer("frames", DEFAULT_FRAMES if frames is None else frames, 1, MAX_FRAMES), None)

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

    def estimate_size(self, first_batch: Sequence[Episode]) -> int:
        """In bytes, if the later episodes are as long as those of the first batch."""
        (taken,) = self.take([first_batch])
        n_frames, n_episodes = sum(episode.frames for episode in taken), len(taken)
        share_taken = n_frames / self.frames if self.frames else n_episodes / (self.episodes or 1)
        return round(size_on_disk(n_frames, n_episodes) / min(share_taken, 1))


def _choose_levels(trained: TrainedModel, start_level: int | None, num_levels: int | None) -> ProcgenTask:
    """The training levels by default, so that whatever learns from the dataset can be scored on the usual test levels."""
    task = trained.task
    if not isinstance(task, ProcgenTask):
        raise ValueError(f"collect records Procgen games, and this model plays {task.game}")
    if start_level is None:
        start_level = task.levels.start
    if num_levels is None:
        num_levels = task.env_kwargs["num_levels"]
    task = task.on_levels(task.requested(start_level, num_levels))
    split = trained.split
    if split.test and not split.is_fresh and (shared := task.levels.overlap(split.test)):
        warnings.warn(
            f"The range includes the model's test {shared.describe()}. "
            "Whatever learns from this dataset must be scored on other levels",
            stacklevel=3,
        )
    return task


def _fill(
    writer: DatasetWriter, task: ProcgenTask, batches: Iterable[Sequence[Episode]], amount: _Amount, verbose: bool
) -> None:
    unit = "frame" if amount.frames else "episode"
    # With None, tqdm draws nothing into a file or a pipe.
    progress = tqdm(total=amount.frames or amount.episodes, unit=unit, leave=False, disable=None if verbose else True)
    try:
        for batch in batches:
            for group in groups_to_film(batch):
                writer.add(group, film(task.config, group))
                progress.update(sum(episode.frames for episode in group) if amount.frames else len(group))
                stop_if_asked()
    except BaseException:
        progress.close()
        print(f"Stopped early. {_describe_content(writer)}")
        raise
    progress.close()
    if verbose:
        print(_describe_content(writer))


def _describe_content(writer: DatasetWriter) -> str:
    text = f"{writer.dataset_id} holds {len(writer.returns):,} whole episodes and {writer.n_frames:,} frames"
    if writer.returns:
        text += f", with a mean return of {np.mean(writer.returns):.2f}"
    return f"{text}."
