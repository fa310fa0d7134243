"""Evaluating a saved model."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.evaluation.agent import Agent
from sb3_fruitbot.evaluation.episodes import play_levels
from sb3_fruitbot.evaluation.model_players import Predictor
from sb3_fruitbot.evaluation.results import Evaluation
from sb3_fruitbot.evaluation.scorer import Scorer
from sb3_fruitbot.evaluation.scores import Score
from sb3_fruitbot.evaluation.trained_model import ModelSource, TrainedModel
from sb3_fruitbot.lookup import parse_parts
from sb3_fruitbot.tasks.episode import Episode
from sb3_fruitbot.tasks.levels import FRESH_NOTE


def evaluate(
    model: ModelSource | Predictor,
    *,
    start_level: int | None = None,
    num_levels: int | None = None,
    levels: Sequence[int] | None = None,
    on_game: str | None = None,
    visuals: Mapping[str, bool] | None = None,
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
    player: Any = None,
    members: ModelSource | Sequence[ModelSource] | None = None,
) -> Evaluation:
    """
    Score a model on its training levels and on 1,000 test levels, or on a given range. Each level is played once.
    In a game without levels, the range is one of episodes, numbered by their seeds.

    >>> result = evaluate("pretrained", start_level=200, num_levels=3)
    >>> [episode.level for episode in result.episodes]
    [200, 201, 202]

    :param model: A model file, a run folder, the name of a shipped agent, a model in memory, or any other object
        with SB3's ``predict``. Model files hold pickles, so they must come from a source that you trust.
    :param start_level: The first level to play
    :param num_levels: How many levels to play
    :param levels: Levels to play, in place of a range
    :param on_game: Play another Procgen game than that of training
    :param visuals: Change Procgen's visual options, as in ``{"use_backgrounds": False}``
    :param distribution_mode: By default, the mode of training
    :param stages: For Mario, play these in place of the training and test stages
    :param deterministic: Take the likeliest action instead of sampling
    :param random_actions: Score a random policy in the model's place, with the same game and wrappers
    :param seed: Seeds the sampling of actions
    :param game: For a model that does not record its training: its game, by default that of its env, or ``fruitbot``
    :param train_levels: The ``(start_level, num_levels)`` of training that the model does not record
    :param wrap_env: Applies the wrappers that the model needs, in place of those that it records. Any
        :class:`TrainingOnlyWrapper` is taken out again.
    :param device: Where to run a model that is loaded from a file
    :param progress_bar: Show one in a terminal or a notebook
    :param player: Takes the place of the model's own players, and is written as in an entry. ``False`` leaves none.
    :param members: For an object that is no SB3 model, such as an ensemble: the models that it is made of.
        It plays in the env of the first, and none's training levels are called unseen.
    """
    trained = TrainedModel.load(model, game, distribution_mode, train_levels, wrap_env, device, stages, player, members)
    trained = trained.changed(on_game, visuals)
    agent, train_frames, notes = trained.agent, trained.run.frames, trained.notes
    if random_actions:
        if deterministic:
            raise ValueError("Random actions cannot be deterministic")
        agent, train_frames = Agent(None, parse_parts("player", player)), 0
        notes.append("These are the scores of random actions, not of the model.")
    scorer = Scorer(agent, seed, deterministic or agent.is_always_greedy, progress_bar)
    if levels is not None:
        if start_level is not None or num_levels is not None:
            raise ValueError("levels cannot be combined with a range")
        tasks = trained.listed(sorted(set(levels)))
        seen = [task.levels.start for task in tasks if trained.label(task)[0] == "requested"]
        label, remarks = trained.label(tasks[0])
        if seen:
            label, remarks = "requested", [f"The model has seen these in training or validation: {', '.join(map(str, seen))}."]
        scores, notes = [scorer.score_each(label, tasks)], notes + remarks
    elif start_level is None and num_levels is None and stages is None:
        scores = scorer.final_tests(trained.task, trained.split, trained.n_test_levels)
        if trained.split.fresh:
            notes.append(FRESH_NOTE)
        elif not trained.split.test:
            notes.append("Training left no range of levels to test on.")
    else:
        task = trained.requested(start_level, num_levels)
        # Mario's episodes are played on the training stages too, unless stages are given.
        others = trained.task.on_levels(task.levels).final_tests(trained.split).items()
        scores = [scorer.score(label, other) for label, other in others if other.stages != task.stages]
        label, overlaps = trained.label(task)
        scores, notes = [*scores, scorer.score(label, task)], notes + overlaps
    return Evaluation(scores, train_frames, scorer.seed, scorer.deterministic, notes, agent.player_names)


def evaluate_for_frames(
    trained: TrainedModel, levels: range, n_frames: int, batch_size: int, seed: int, progress: Callable[[int], object]
) -> Evaluation:
    """
    Go round ``levels`` in order, a batch at a time, until ``n_frames`` have been played.
    Every episode that starts is played to its end, so short ones are not favoured.
    """
    episodes: list[Episode] = []
    while sum(episode.frames for episode in episodes) < n_frames:
        round_number, start = divmod(len(episodes), len(levels))
        batch = trained.task.on_levels(levels[start : start + batch_size])
        for episode in play_levels(trained.agent, batch, seed + round_number):
            episodes.append(episode)
            progress(episode.frames)
    played = trained.task.on_levels(levels[: len(episodes)])
    label, notes = trained.label(played)
    scores = [Score(label, played, episodes)]
    return Evaluation(scores, trained.run.frames, seed, False, trained.notes + notes, trained.agent.player_names)
