"""The results of playing: the statistics of some episodes, and their text, JSON and CSV."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.console import Console
from rich.markup import escape
from rich.table import Table

from sb3_fruitbot.common.files import write_text
from sb3_fruitbot.common.intervals import clustered_interval, format_interval, interquartile_mean
from sb3_fruitbot.common.replacing import check_replaceable, is_json_with
from sb3_fruitbot.envs.episode import Episode
from sb3_fruitbot.envs.task import Task
from sb3_fruitbot.storage.record import RUN_FILE


@dataclass(repr=False)
class Score:
    """
    Episodes on one range of levels.

    :param label: ``training``, ``validation``, ``unseen``, ``fresh``, ``test`` or ``requested``
    :param config: The task that was played, with its ``game``, ``distribution_mode`` and ``levels``
    """

    label: str
    config: Task
    episodes: list[Episode]

    @property
    def is_range(self) -> bool:
        """False if only some levels within ``config.levels`` were played."""
        return len(self.episodes) >= len(self.config.levels)

    def describe(self) -> str:
        description = f"{self.label} {self.config.describe()}"
        if not self.is_range:
            description += f" ({len(self.episodes)} of them)"
        return description

    @property
    def returns(self) -> list[float]:
        return [episode.score for episode in self.episodes]

    @property
    def mean_return(self) -> float:
        return float(np.mean(self.returns))

    @property
    def ci95(self) -> tuple[float, float] | None:
        """Across levels: one that was played several times counts once. ``None`` unless the levels' returns differ."""
        return clustered_interval(self.returns, [episode.level for episode in self.episodes])

    def statistics(self) -> dict[str, Any]:
        count = len(self.episodes)
        return {
            "label": self.label,
            "start_level": self.config.levels.start,
            "num_levels": len(self.config.levels) if self.is_range else count,
            "n_episodes": count,
            "mean_return": self.mean_return,
            "ci95": self.ci95,
            "interquartile_mean": float(interquartile_mean(np.array(self.returns))),
            "mean_frames": float(np.mean([episode.frames for episode in self.episodes])),
            **self.config.statistics(self.episodes),
        }

    def __repr__(self) -> str:
        return f"Score on {self.describe()}: {self.summary()}"

    def summary(self) -> str:
        return f"{self.mean_return:.2f} (95% interval {format_interval(self.ci95)}; {len(self.episodes)} episodes)"


FORMAT = 1
#: A finished run's evaluation, in its folder.
SCORES_FILE = "scores.json"

_WORST_SHOWN = 5
#: The title of each statistic in the printed table, and the function that writes its value.
_ROWS: dict[str, tuple[str, Callable[..., str]]] = {
    "n_episodes": ("Episodes", "{:,}".format),
    "mean_return": ("Mean return", "{:.2f}".format),
    "ci95": ("95% interval", format_interval),
    "interquartile_mean": ("Interquartile mean", "{:.2f}".format),
    "normalized_score": ("Normalised score", "{:.3f}".format),
    "completion_rate": ("Completion rate", "{:.1%}".format),
    "mean_frames": ("Episode length (frames)", "{:.1f}".format),
    "fruit": ("Fruit per episode", "{:.2f}".format),
    "other_food": ("Other food per episode", "{:.2f}".format),
    "crashes": ("Crashes per episode", "{:.3f}".format),
    "lost_to_missed_fruit": ("Points lost to fruit missed, of an average 14.5", "{:.2f}".format),
    "lost_to_other_food": ("  to other food", "{:.2f}".format),
    "lost_to_crashes": ("  to both presents, after a crash", "{:.2f}".format),
    "lost_to_second_present": ("  to the second present", "{:.2f}".format),
    "x_pos": ("Mean x_pos", "{:.1f}".format),
    "x_pos_ci95": ("Its 95% interval", format_interval),
    "flag_get": ("Flags reached", "{:.1%}".format),
}


@dataclass(repr=False)
class Evaluation:
    """
    What :func:`.evaluate` returns, and a run's ``scores``.

    :param scores: One per range of levels. The last is the headline: the test levels, or those that were asked for.
    :param train_frames: Game frames that the model was trained on
    :param notes: What a reader must know to interpret the scores, such as overlap with the training levels
    :param players: The names of the players that the model was played with
    :param looks: The headline's levels under each look that was asked for, by the look's name
    """

    scores: list[Score]
    train_frames: int
    seed: int
    deterministic: bool
    notes: list[str] = field(default_factory=list)
    players: list[str] = field(default_factory=list)
    looks: dict[str, Score] = field(default_factory=dict)

    @property
    def mean_return(self) -> float:
        """Of the headline's episodes."""
        return self.scores[-1].mean_return

    @property
    def ci95(self) -> tuple[float, float] | None:
        """Student's 95% interval of that mean, or ``None`` if all returns are equal."""
        return self.scores[-1].ci95

    @property
    def episodes(self) -> list[Episode]:
        """The headline's, each with its ``level``, ``score``, ``frames`` and ``actions``."""
        return self.scores[-1].episodes

    @property
    def gap(self) -> float | None:
        """The mean return on training levels minus that on unseen levels, if both were played."""
        if [score.label for score in self.scores] != ["training", "unseen"]:
            return None
        return self.scores[0].mean_return - self.mean_return

    def __repr__(self) -> str:
        return "\n".join([*self.lines(), *self.notes])

    def lines(self) -> list[str]:
        """One for each score."""
        return [*map(repr, self.scores), *(f"With the look {name}: {score.summary()}" for name, score in self.looks.items())]

    def to_dict(self) -> dict[str, Any]:
        """The figures and the episodes, as plain data."""
        headline = self.scores[-1]
        training = None
        if self.scores[0].label == "training":
            training = self.scores[0].statistics()
        return {
            "format": FORMAT,
            "game": headline.config.game,
            "distribution_mode": headline.config.distribution_mode,
            **headline.statistics(),
            "train_frames": self.train_frames,
            "seed": self.seed,
            "deterministic": self.deterministic,
            "players": self.players,
            "training": training,
            "gap": self.gap,
            "looks": {name: score.statistics() for name, score in self.looks.items()},
            "notes": self.notes,
            "episodes": [episode.to_dict() for episode in self.episodes],
        }

    def save_json(self, path: str | Path) -> None:
        """Write :meth:`to_dict`. The only file that this replaces is an earlier evaluation's, and never a run's own."""
        path = Path(path)
        check_json_path(path)
        write_text(path, json.dumps(self.to_dict()))

    def save_csv(self, path: str | Path) -> None:
        """Write one row for each of :attr:`episodes`. The only file that this replaces is an earlier one of these."""
        check_csv_path(Path(path))
        write_text(Path(path), self.to_dataframe().to_csv(index=False, lineterminator="\r\n"))

    def to_dataframe(self) -> pd.DataFrame:
        """One row for each of :attr:`episodes`."""
        task = self.scores[-1].config
        rows = [
            {task.unit: episode.level, "return": episode.score, "frames": episode.frames, **task.episode_figures(episode)}
            for episode in self.episodes
        ]
        return pd.DataFrame(rows)

    def _table(self) -> Table:
        table = Table("", box=None)
        for score in self.scores:
            table.add_column(score.describe(), justify="right")
        columns = [score.statistics() for score in self.scores]
        for key, (title, show) in _ROWS.items():
            if key in columns[0]:
                cells = ["n/a" if column[key] is None else show(column[key]) for column in columns]
                table.add_row(title, *cells)
        return table

    def print(self) -> None:
        config = self.scores[-1].config
        actions = "greedy actions" if self.deterministic else f"sampled actions (seed {self.seed})"
        if self.players:
            actions += f" through {' and '.join(self.players)}"
        mode = f" {config.distribution_mode} mode," if config.distribution_mode else ""
        print(f"{config.game},{mode} {actions}, trained on {self.train_frames:,} game frames")
        Console(width=120).print(self._table())
        if self.gap is not None:
            print(f"Gap (training minus unseen): {self.gap:.2f}")
        if self.looks:
            table = Table("Look", "Mean return", "95% interval", box=None)
            for name, score in {"as trained": self.scores[-1], **self.looks}.items():
                table.add_row(escape(name), f"{score.mean_return:.2f}", format_interval(score.ci95))
            Console(width=120).print(table)
        worst = sorted(self.episodes, key=lambda episode: episode.score)[:_WORST_SHOWN]
        print(f"Worst {config.unit}s: {', '.join(f'{episode.level} ({episode.score:g})' for episode in worst)}")
        for note in self.notes:
            print(note)


def check_json_path(path: Path) -> None:
    """Refuse a path at which an evaluation's JSON would destroy another file, or pass for the final scores of a run."""
    _check_is_not_a_runs_scores(path)
    check_replaceable(path, "an evaluation's JSON", _is_evaluation)


def check_csv_path(path: Path) -> None:
    """The same for an evaluation's CSV."""
    _check_is_not_a_runs_scores(path)
    check_replaceable(path, "an evaluation's CSV", _is_table_of_episodes)


def _check_is_not_a_runs_scores(path: Path) -> None:
    if path.name.lower() == SCORES_FILE and path.with_name(RUN_FILE).exists():
        raise ValueError(f"{path} is for the run's own final scores, which only the run writes. Choose another name")


def _is_evaluation(path: Path) -> bool:
    return is_json_with(path, ("format", "mean_return", "episodes")) or is_json_with(path, ("format", "games", "train_frames"))


def _is_table_of_episodes(path: Path) -> bool:
    with path.open("rb") as file:
        return re.match(rb"(game,held_out,)?(level|episode),return,frames[,\r]", file.read(100)) is not None
