"""Two models on the same levels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from typing_extensions import Unpack

from sb3_fruitbot.common.intervals import confidence_interval, format_interval
from sb3_fruitbot.envs.procgen.many_games import ManyGamesTask
from sb3_fruitbot.envs.procgen.task import ProcgenTask
from sb3_fruitbot.evaluation.evaluate import Evaluator
from sb3_fruitbot.evaluation.model_players import Predictor
from sb3_fruitbot.evaluation.scores import Score
from sb3_fruitbot.evaluation.trained_model import ModelOptions, ModelSource, TrainedModel

_LEVELS_SHOWN = 10


@dataclass(repr=False)
class Comparison:
    """
    Two models' episodes on the same levels.
    Each level gives one difference, so the luck of the levels cancels out of the interval.

    :param first: The first model's episodes
    :param second: The second's, on the same levels
    :param notes: What a reader must know to interpret them
    :param looks: The same comparison under each look that was asked for, by the look's name
    """

    first: Score
    second: Score
    notes: list[str]
    looks: dict[str, "Comparison"] = field(default_factory=dict)

    @classmethod
    def play(
        cls,
        models: Sequence[TrainedModel],
        start_level: int | None,
        num_levels: int | None,
        seed: int,
        deterministic: bool,
        progress_bar: bool,
        looks: object = None,
    ) -> "Comparison":
        """Play two models on the same levels. By default, those are levels that neither has seen."""
        models = _on_one_game(models)
        games = [(model.task.game, model.task.distribution_mode, model.requested().stages) for model in models]
        if games[0] != games[1]:
            names = (" ".join(filter(None, [game, mode, *stages])) for game, mode, stages in games)
            raise ValueError(f"The models must play the same game, and not {' and '.join(names)}")
        if start_level is None:
            split = models[0].task.split(models[0].run.after(models[1].run).trained_levels)
            *_, test = models[0].task.final_tests(split).values()
            start_level = test.levels.start
        if num_levels is None:
            num_levels = models[0].n_test_levels
        scores = []
        scores_by_look: dict[str, list[Score]] = {}
        notes = []
        for name, model in zip("AB", models, strict=True):
            task = model.requested(start_level, num_levels)
            label, overlaps = model.label(task)
            evaluator = Evaluator(model.agent, seed, deterministic, progress_bar)
            for look, changed in task.looks(looks).items():
                scores_by_look.setdefault(look, []).append(evaluator.score(label, changed))
            scores.append(evaluator.score(label, task))
            notes += [f"{name}: {note}" for note in model.notes + overlaps]
        return cls(
            scores[0], scores[1], notes, {look: cls(first, second, []) for look, (first, second) in scores_by_look.items()}
        )

    @property
    def differences(self) -> np.ndarray:
        """The first model's return minus the second's, level by level."""
        return np.subtract(self.first.returns, self.second.returns)

    def __repr__(self) -> str:
        differences = self.differences
        unit = self.first.config.unit
        wins, ties, losses = (int((np.sign(differences) == sign).sum()) for sign in (1, 0, -1))
        interval = format_interval(confidence_interval(differences.tolist()))
        lines = [
            f"A: {self.first}",
            f"B: {self.second}",
            f"A minus B, {unit} by {unit}: {differences.mean():+.2f} (95% interval {interval})",
            f"A is ahead on {wins} {unit}s, level on {ties}, and behind on {losses}. They differ most on:",
        ]
        for index in np.argsort(-np.abs(differences), kind="stable")[: min(_LEVELS_SHOWN, wins + losses)]:
            first, second = self.first.episodes[index], self.second.episodes[index]
            lines.append(f"  {unit} {first.level}: A {first.score:g}, B {second.score:g}")
        for name, look in self.looks.items():
            interval = format_interval(confidence_interval(look.differences.tolist()))
            means = f"A {look.first.mean_return:.2f}, B {look.second.mean_return:.2f}"
            lines.append(f"With the look {name}: {means}, A minus B {look.differences.mean():+.2f} (95% interval {interval})")
        return "\n".join([*lines, *self.notes])


def _on_one_game(models: Sequence[TrainedModel]) -> list[TrainedModel]:
    """A model of several games plays that of the other model."""
    games = [model.task.game for model in models if isinstance(model.task, ProcgenTask)]
    return [
        replace(model, task=model.task.on(games[0])) if games and isinstance(model.task, ManyGamesTask) else model
        for model in models
    ]


def compare(
    first: ModelSource | Predictor,
    second: ModelSource | Predictor,
    *,
    start_level: int | None = None,
    num_levels: int | None = None,
    looks: object = None,
    deterministic: bool = False,
    seed: int = 0,
    players: tuple[object, object] = (None, None),
    progress_bar: bool = False,
    **options: Unpack[ModelOptions],
) -> Comparison:
    """
    Play two models of one game on the same levels; by default, on 1,000 that neither has trained on.
    The arguments that are not listed are those of :func:`evaluate`.

    :param first: A model, as ``evaluate`` takes it
    :param second: Another
    :param players: For each of the two, what ``evaluate`` takes as ``player``
    :param options: How both are opened; see :class:`.ModelOptions`
    """
    models = []
    for model, player in zip((first, second), players, strict=True):
        own_options = options.copy()
        if player is not None:
            own_options["player"] = player
        models.append(TrainedModel.open(model, **own_options))
    return Comparison.play(models, start_level, num_levels, seed, deterministic, progress_bar, looks)
