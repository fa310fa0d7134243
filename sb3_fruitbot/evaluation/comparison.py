"""Two models on the same levels."""

from dataclasses import dataclass

import numpy as np

from sb3_fruitbot.evaluation.scorer import Scorer
from sb3_fruitbot.evaluation.scores import Score
from sb3_fruitbot.evaluation.trained_model import TrainedModel
from sb3_fruitbot.intervals import confidence_interval, format_interval
from sb3_fruitbot.tasks.base import Exposure

_LEVELS_SHOWN = 10


@dataclass
class Comparison:
    """Each level gives one difference, so the luck of the levels cancels out of the interval."""

    first: Score
    second: Score
    notes: list[str]

    @classmethod
    def play(
        cls,
        models: tuple[TrainedModel, TrainedModel],
        start_level: int | None,
        num_levels: int | None,
        seed: int,
        deterministic: bool,
    ) -> "Comparison":
        """By default, on levels that neither has seen."""
        games = [(model.task.game, model.task.distribution_mode, model.requested().stages) for model in models]
        if games[0] != games[1]:
            names = (" ".join(filter(None, [game, mode, *stages])) for game, mode, stages in games)
            raise ValueError(f"The models must play the same game, and not {' and '.join(names)}")
        if start_level is None:
            split = models[0].task.split(Exposure([levels for model in models for levels in model.run.exposure.levels]))
            start_level = (split.test or split.train).start
        scores, notes = [], []
        for name, model in zip("AB", models, strict=True):
            task = model.requested(start_level, models[0].n_test_levels if num_levels is None else num_levels)
            label, overlaps = model.label(task)
            scores.append(Scorer(model.policy, seed, deterministic, progress_bar=True).score(label, task))
            notes += [f"{name}: {note}" for note in model.notes + overlaps]
        return cls(scores[0], scores[1], notes)

    def __str__(self) -> str:
        differences, unit = np.subtract(self.first.returns, self.second.returns), self.first.config.unit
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
        return "\n".join([*lines, *self.notes])
