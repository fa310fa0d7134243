"""Evaluating a saved model."""

from collections.abc import Callable, Sequence
from pathlib import Path

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.evaluation.agent import RandomPolicy, is_always_greedy
from sb3_fruitbot.evaluation.episodes import Episode, play_levels
from sb3_fruitbot.evaluation.results import Evaluation
from sb3_fruitbot.evaluation.scores import Score
from sb3_fruitbot.evaluation.splits import Scorer
from sb3_fruitbot.evaluation.subject import Subject
from sb3_fruitbot.games.setup import GymSetup
from sb3_fruitbot.validation import check_integer


def evaluate(
    model: str | Path | BaseAlgorithm,
    *,
    start_level: int | None = None,
    num_levels: int | None = None,
    distribution_mode: str | None = None,
    stages: Sequence[str] | None = None,
    deterministic: bool = False,
    random_actions: bool = False,
    seed: int = 0,
    game: str | None = None,
    train_levels: tuple[int, int] | None = None,
    wrap_env: Callable[[VecEnv], VecEnv] | None = None,
    device: str = "auto",
    progress_bar: bool = False,
) -> Evaluation:
    """
    Score a model on its training levels and on 1,000 test levels, or on a given range. Each level is played once.
    In a game without levels, the range is one of episodes, numbered by their seeds.

    >>> result = evaluate("pretrained", start_level=200, num_levels=3)
    >>> [episode.level for episode in result.episodes]
    [200, 201, 202]

    :param model: A model file, a run folder, ``"pretrained"``, or a model in memory.
        Model files hold pickles, so they must come from a source that you trust.
    :param start_level: The first level to play
    :param num_levels: How many levels to play
    :param distribution_mode: By default, the mode of training
    :param stages: For Mario, play these in place of the training and test stages
    :param deterministic: Take the likeliest action instead of sampling
    :param random_actions: Score a random policy in the model's place, with the same game and wrappers
    :param seed: Seeds the sampling of actions
    :param game: For a model trained in your own code: its game, by default ``fruitbot``
    :param train_levels: For such a model: the ``(start_level, num_levels)`` of its training, by default ``(0, 200)``
    :param wrap_env: For such a model: applies the wrappers that it needs, such as :class:`VecTimedActions`
    :param device: Where to run a model that is loaded from a file
    :param progress_bar: Show one on stderr
    """
    seed = check_integer("seed", seed, 0)
    subject = Subject.load(model, game, distribution_mode, train_levels, wrap_env, device, stages)
    policy, train_frames = subject.policy, subject.run.frames
    if random_actions:
        if deterministic:
            raise ValueError("Random actions cannot be deterministic")
        policy, train_frames = RandomPolicy(policy.observation_space, policy.action_space), 0
        subject.notes.append("These are the scores of random actions, not of the model.")
    deterministic = deterministic or is_always_greedy(policy)
    scorer = Scorer(subject.setup, subject.split, seed, deterministic, progress_bar)
    if isinstance(subject.setup, GymSetup) and stages is None:
        levels = subject.levels(start_level, num_levels)
        scorer.setup = subject.run.setup.with_config(levels=levels)
        scores, notes = scorer.training_and_test(policy, len(levels)), []
    elif start_level is None and num_levels is None and stages is None:
        scores = scorer.training_and_test(policy, subject.n_test_levels)
        notes = [] if subject.split.test else ["Training left no range of levels to test on."]
    else:
        levels = subject.levels(start_level, num_levels)
        label, notes = subject.describe(levels)
        scores = [scorer.score(policy, label, levels)]
    return Evaluation(scores, train_frames, seed, deterministic, subject.notes + notes)


def evaluate_for_frames(
    subject: Subject, levels: range, n_frames: int, batch_size: int, seed: int, progress: Callable[[int], object]
) -> Evaluation:
    """
    Go round ``levels`` in order, a batch at a time, until ``n_frames`` have been played.
    Every episode that starts is played to its end, so short ones are not favoured.
    """
    episodes: list[Episode] = []
    while sum(episode.frames for episode in episodes) < n_frames:
        round_number, start = divmod(len(episodes), len(levels))
        for episode in play_levels(subject.policy, subject.setup, levels[start : start + batch_size], seed + round_number):
            episodes.append(episode)
            progress(episode.frames)
    played = levels[: len(episodes)]
    label, notes = subject.describe(played)
    score = Score(label, subject.setup.with_config(levels=played).config, episodes)
    return Evaluation([score], subject.run.frames, seed, False, subject.notes + notes)
