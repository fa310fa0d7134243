"""Scoring an agent on a model's training, validation and test levels, or on those that a user asks for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tqdm.auto import tqdm
from typing_extensions import Unpack

from sb3_fruitbot.common.checks import check_integer
from sb3_fruitbot.common.lookup import parse_parts
from sb3_fruitbot.envs.levels import FRESH, FRESH_NOTE, Split
from sb3_fruitbot.envs.procgen.many_games import ManyGamesTask
from sb3_fruitbot.envs.task import Task
from sb3_fruitbot.evaluation.agent import Agent
from sb3_fruitbot.evaluation.by_game import EvaluationByGame
from sb3_fruitbot.evaluation.model_players import Predictor
from sb3_fruitbot.evaluation.playing import play_levels
from sb3_fruitbot.evaluation.scores import Evaluation, Score
from sb3_fruitbot.evaluation.trained_model import ModelOptions, ModelSource, TrainedModel


@dataclass
class Evaluator:
    """
    Plays levels with one agent and one seed. Where a method takes ``n_levels``, it plays that many at most of each range.

    :param deterministic: Take the likeliest action. An agent that can only do so always does.
    """

    agent: Agent
    seed: int = 0
    deterministic: bool = False
    progress_bar: bool = False

    def __post_init__(self) -> None:
        self.seed = check_integer("seed", self.seed, 0)
        self.deterministic = self.deterministic or self.agent.is_always_greedy

    def score(self, label: str, task: Task, repeats: int = 1) -> Score:
        """Play each of the task's levels ``repeats`` times."""
        episodes = play_levels(self.agent, task, self.seed, self.deterministic, repeats)
        count = len(task.levels) * repeats
        # With None, tqdm draws nothing into a file or a pipe.
        disable = None if self.progress_bar else True
        shown = tqdm(episodes, f"{label} {task.unit}s", count, leave=False, unit=task.unit, disable=disable)
        return Score(label, task, sorted(shown, key=lambda episode: episode.level))

    def validate(self, task: Task, split: Split, n_levels: int) -> Score:
        """A run that leaves no level for this is validated on its training levels, and the label says so."""
        if split.validation is not None:
            return self.score(FRESH if split.is_fresh else "validation", task.on_levels(split.validation[:n_levels]))
        label, played = next(iter(task.final_tests(split).items()))
        levels = played.levels[:n_levels]
        return self.score(label, task.on_levels(levels), repeats=math.ceil(n_levels / len(levels)))

    def test(self, task: Task, split: Split, n_levels: int, train_frames: int, notes: Sequence[str] = ()) -> Evaluation:
        """The final scores, as a run and :func:`evaluate` both give them."""
        scores = [self.score(label, test.on_levels(test.levels[:n_levels])) for label, test in task.final_tests(split).items()]
        if split.is_fresh:
            notes = [*notes, FRESH_NOTE]
        elif split.test is None:
            notes = [*notes, "Training left no range of levels to test on."]
        return self.summarize(scores, train_frames, notes)

    def with_looks(self, evaluation: Evaluation, looks: object) -> Evaluation:
        """``evaluation``, with its headline's levels played again under each look."""
        headline = evaluation.scores[-1]
        for name, task in headline.config.looks(looks).items():
            if headline.is_range:
                episodes = self.score(name, task).episodes
            else:
                singles = (task.on_levels(task.levels.at(episode.level, 1)) for episode in headline.episodes)
                episodes = [episode for single in singles for episode in self.score(name, single).episodes]
            evaluation.looks[name] = Score(headline.label, task, episodes)
        return evaluation

    def summarize(self, scores: list[Score], train_frames: int, notes: Sequence[str]) -> Evaluation:
        return Evaluation(scores, train_frames, self.seed, self.deterministic, list(notes), self.agent.player_names)


def evaluate(
    model: ModelSource | Predictor,
    *,
    start_level: int | None = None,
    num_levels: int | None = None,
    levels: Sequence[int] | None = None,
    looks: object = None,
    deterministic: bool = False,
    random_actions: bool = False,
    seed: int = 0,
    progress_bar: bool = False,
    **options: Unpack[ModelOptions],
) -> Evaluation | EvaluationByGame:
    """
    Score a model on its training levels and on 1,000 test levels, or on a given range. Each level is played once.
    In a game without levels, the range is one of episodes, numbered by their seeds.
    A model that was trained on several games is scored on each, unless ``on_game`` chooses one.

    >>> result = evaluate("pretrained", start_level=200, num_levels=3)
    >>> [episode.level for episode in result.episodes]
    [200, 201, 202]

    :param model: A model file, a run folder, the name of a shipped agent, a model in memory, or any other object
        with SB3's ``predict``.
    :param start_level: The first level to play
    :param num_levels: How many levels to play
    :param levels: Levels to play, in place of a range
    :param looks: Also play the levels under these: ``"all"`` for the standard ones, or some of their names, or functions
        that each change one frame. The scores are the result's ``looks``.
    :param deterministic: Take the likeliest action instead of sampling
    :param random_actions: Score a random policy in the model's place, with the same game and wrappers
    :param seed: Seeds the sampling of actions
    :param progress_bar: Show one in a terminal or a notebook
    :param options: How the model is opened, such as its ``device`` or ``distribution_mode``; see :class:`.ModelOptions`
    """
    has_range = start_level is not None or num_levels is not None
    if levels is not None and has_range:
        raise ValueError("levels cannot be combined with a range")
    if random_actions and deterministic:
        raise ValueError("Random actions cannot be deterministic")

    trained = TrainedModel.open(model, **options)
    agent, train_frames, notes = trained.agent, trained.run.frames, trained.notes
    if random_actions:
        agent, train_frames = Agent(None, parse_parts("player", options.get("player"))), 0
        notes = [*notes, "These are the scores of random actions, not of the model."]

    evaluator = Evaluator(agent, seed, deterministic, progress_bar)

    def on_one_game(trained: TrainedModel) -> Evaluation:
        # A mistaken name is refused before anything is played.
        trained.task.looks(looks)
        if levels is not None:
            scores, overlaps = _score_listed(evaluator, trained, levels)
        elif has_range or options.get("stages") is not None:
            scores, overlaps = _score_range(evaluator, trained, start_level, num_levels)
        else:
            tested = evaluator.test(trained.task, trained.split, trained.n_test_levels, train_frames, notes)
            return evaluator.with_looks(tested, looks)
        return evaluator.with_looks(evaluator.summarize(scores, train_frames, notes + overlaps), looks)

    task = trained.task
    if not isinstance(task, ManyGamesTask):
        return on_one_game(trained)
    by_game = {game: on_one_game(replace(trained, task=task.on(game))) for game in [*task.games, *task.held_out_games]}
    return EvaluationByGame(by_game, task.held_out_games)


def _score_listed(evaluator: Evaluator, trained: TrainedModel, levels: Sequence[int]) -> tuple[list[Score], list[str]]:
    """One score of levels that need not be next to each other, and the notes on it."""
    tasks = trained.listed(sorted(set(levels)))
    label, notes = trained.label(tasks[0])
    if seen := [str(task.levels.start) for task in tasks if trained.label(task)[0] == "requested"]:
        label, notes = "requested", [f"The model has seen these in training or validation: {', '.join(seen)}."]
    episodes = [episode for task in tasks for episode in evaluator.score(label, task).episodes]
    first, last = tasks[0].levels, tasks[-1].levels
    return [Score(label, tasks[0].on_levels(first.at(first.start, last.stop - first.start)), episodes)], notes


def _score_range(
    evaluator: Evaluator, trained: TrainedModel, start_level: int | None, num_levels: int | None
) -> tuple[list[Score], list[str]]:
    task = trained.requested(start_level, num_levels)
    # Mario's episodes are played on the training stages too, unless stages are given.
    others = trained.task.on_levels(task.levels).final_tests(trained.split).items()
    scores = [evaluator.score(label, other) for label, other in others if other.stages != task.stages]
    label, notes = trained.label(task)
    return [*scores, evaluator.score(label, task)], notes
