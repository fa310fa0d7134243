"""When a run is evaluated, and on how many levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from stable_baselines3.common.base_class import BaseAlgorithm

from sb3_fruitbot.common.checks import check_integer
from sb3_fruitbot.envs.factory import make_task
from sb3_fruitbot.envs.levels import FRESH_NOTE, N_HELD_OUT_LEVELS, Levels, Split
from sb3_fruitbot.envs.normalization import read_statistics
from sb3_fruitbot.envs.procgen.many_games import ManyGamesTask
from sb3_fruitbot.envs.procgen.task import ProcgenTask
from sb3_fruitbot.envs.task import Task
from sb3_fruitbot.evaluation.agent import Agent
from sb3_fruitbot.evaluation.by_game import EvaluationByGame, ScoreByGame
from sb3_fruitbot.evaluation.evaluate import Evaluator
from sb3_fruitbot.evaluation.scores import Evaluation, Score
from sb3_fruitbot.runs.options import RunOptions
from sb3_fruitbot.settings.spec import RunSpec

#: Playing 200 levels at this interval takes under a tenth of a run's time.
_FRAMES_PER_VALIDATION = 625_000
_MAX_VALIDATION_LEVELS = 200


@dataclass(frozen=True)
class EvaluationPlan:
    """
    :param validation_steps: Steps between validations; there are none if this is not positive
    :param early_validations: Step counts at which there are further ones
    :param target_return: Training stops at a validation with this mean
    :param seen: All that the model will have trained on
    :param looks: The entry's setting, for the final scores
    :param player: The entry's setting
    :param paper_curve: The Procgen paper's training returns, if it ran the setting in which the model has had all its training
    """

    task: Task
    split: Split
    seen: Sequence[Levels]
    looks: Any
    validation_steps: int
    n_validation_levels: int
    n_test_levels: int
    target_return: float | None
    early_validations: tuple[int, ...]
    player: Any
    paper_curve: pd.DataFrame | None

    @classmethod
    def of(cls, spec: RunSpec, seen: Sequence[Levels], options: RunOptions) -> "EvaluationPlan":
        """
        :param seen: All that the model will have trained on
        :param options: Its flags for evaluation override the entry
        """
        if options.eval_env_kwargs.keys() & {"start_level", "num_levels"}:
            raise ValueError("--eval-env-kwargs cannot set levels: validation and test levels follow from the training levels")
        task = make_task(spec.game, spec.hyperparams | {"env_kwargs": {**spec.entry.env_kwargs, **options.eval_env_kwargs}})
        settings = spec.entry.evaluation
        frames_per_step = spec.task.interface.frames_per_step
        if options.eval_episodes is None:
            n_test = task.count_tests(settings.test_episodes, spec.entry.n_timesteps * frames_per_step)
            n_validation = settings.validation_episodes or min(n_test, _MAX_VALIDATION_LEVELS)
        else:
            n_test = n_validation = check_integer("--eval-episodes", options.eval_episodes, 1, N_HELD_OUT_LEVELS)

        every = settings.every
        if options.eval_freq is not None:
            every = options.eval_freq
        early: tuple[int, ...] = ()
        if every is None:
            every = len(_tasks_of_training(task)) * _FRAMES_PER_VALIDATION // frames_per_step
            early = every // 16, every // 4
        if settings.target_return is not None and every <= 0:
            raise ValueError("target_return is looked for at validations, and this run has none")
        for each in _tasks_of_training(task):
            _check_test_levels(each, seen, settings.test_start_level)
            each.looks(settings.looks)
        paper_curve = None
        if isinstance(task, ProcgenTask) and set(seen) == set(spec.task.trained_levels):
            paper_curve = spec.task.reference_curve()
        return cls(
            task=task,
            split=task.split(seen),
            seen=seen,
            looks=settings.looks,
            validation_steps=every,
            n_validation_levels=n_validation,
            n_test_levels=n_test,
            target_return=settings.target_return,
            early_validations=early,
            player=spec.entry.player,
            paper_curve=paper_curve,
        )

    @property
    def n_validation_episodes(self) -> int:
        return self.n_validation_levels * len(_tasks_of_training(self.task))

    def agent(self, model: BaseAlgorithm) -> Agent:
        return Agent.of(model, self.player)

    def validate(self, model: BaseAlgorithm) -> Score | ScoreByGame:
        """Held-out games have no part in it, since it chooses the best model."""
        evaluator = Evaluator(self.agent(model))
        task = self._task_of(model)
        scores = {
            each.game: evaluator.validate(each, each.split(self.seen), self.n_validation_levels)
            for each in _tasks_of_training(task)
        }
        return ScoreByGame(scores) if isinstance(task, ManyGamesTask) else scores[task.game]

    def test(self, model: BaseAlgorithm, train_frames: int, progress_bar: bool) -> Evaluation | EvaluationByGame:
        evaluator = Evaluator(self.agent(model), progress_bar=progress_bar)

        def on_one_game(task: Task) -> Evaluation:
            return evaluator.with_looks(
                evaluator.test(task, task.split(self.seen), self.n_test_levels, train_frames), self.looks
            )

        task = self._task_of(model)
        if not isinstance(task, ManyGamesTask):
            return on_one_game(task)
        by_game = {game: on_one_game(task.on(game)) for game in [*task.games, *task.held_out_games]}
        return EvaluationByGame(by_game, task.held_out_games)

    def describe(self, first_step: int, n_steps: int) -> list[str]:
        """The lines that a run prints about its evaluation, before it trains for ``n_steps`` from ``first_step`` on."""
        n_early = sum(first_step < step < first_step + n_steps for step in self.early_validations)
        lines = self._describe_validation(n_early)
        if self.split.is_fresh:
            lines.append(FRESH_NOTE)
        if isinstance(self.task, ProcgenTask) and self.paper_curve is None:
            lines.append("The Procgen paper has no curve for the mode, levels and visuals of all this model's training")
        return lines

    def _describe_validation(self, n_early: int) -> list[str]:
        if self.validation_steps <= 0:
            return []
        played = "training levels"
        if self.split.validation:
            kind = "fresh" if self.split.is_fresh else "held-out"
            played = f"{kind} {self.task.on_levels(self.split.validation[: self.n_validation_levels]).describe()}"
        early = {0: "", 1: "once early on, ", 2: "twice early on, "}[n_early]
        lines = [f"Validating on {played}, {early}every {self.validation_steps:,} steps and at the end"]
        if self.target_return is not None:
            lines.append(f"Stopping early at a mean validation return of {self.target_return:g}")
        return lines

    def _task_of(self, model: BaseAlgorithm) -> Task:
        return self.task.with_observation_statistics(read_statistics(model.get_vec_normalize_env()))


def _tasks_of_training(task: Task) -> list[Task]:
    """One for each game."""
    if isinstance(task, ManyGamesTask):
        return [task.on(game) for game in task.games]
    return [task]


def _check_test_levels(task: Task, seen: Sequence[Levels], start: int | None) -> None:
    if start is None:
        return
    if not isinstance(task, ProcgenTask):
        raise ValueError(f"test_start_level is for Procgen's levels, and {task.game} has none")
    test = task.split(seen).test
    if test is None or test.start != start:
        wanted = task.levels.at(start, N_HELD_OUT_LEVELS)
        raise ValueError(f"test_start_level gives the test {wanted.describe()}, and the model trains on some of those")
