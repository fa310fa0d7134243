"""The results of one agent on several games."""

import json
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd
from rich.console import Console
from rich.table import Table

from sb3_fruitbot.common.files import write_text
from sb3_fruitbot.common.intervals import format_interval
from sb3_fruitbot.envs.episode import Episode
from sb3_fruitbot.evaluation.scores import FORMAT, Evaluation, Score, check_csv_path, check_json_path


@dataclass
class ScoreByGame:
    """A validation on several games. Raw returns cannot be compared between games, so its own are normalised."""

    games: dict[str, Score]

    @property
    def episodes(self) -> list[Episode]:
        return [episode for score in self.games.values() for episode in score.episodes]

    @property
    def returns(self) -> list[float]:
        return [score.config.normalize(value) for score in self.games.values() for value in score.returns]

    @property
    def mean_return(self) -> float:
        return fmean(self.returns)


@dataclass(repr=False)
class EvaluationByGame:
    """
    What :func:`.evaluate` gives for a model of several games. ``result["maze"]`` is one game's ``Evaluation``.

    :param held_out: Those of ``games`` that the model was never trained on
    """

    games: dict[str, Evaluation]
    held_out: list[str]

    def __getitem__(self, game: str) -> Evaluation:
        return self.games[game]

    @property
    def normalized_score(self) -> float:
        """The mean over the games of training."""
        return fmean(self._normalized(game) for game in self.games if game not in self.held_out)

    @property
    def held_out_score(self) -> float | None:
        """The same over the held-out games, if there are any."""
        return fmean(map(self._normalized, self.held_out)) if self.held_out else None

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for evaluation in self.games.values() for note in evaluation.notes))

    def __repr__(self) -> str:
        return "\n".join([*self.lines(), *self.notes])

    def lines(self) -> list[str]:
        """One for each score, and then the means."""
        by_game = [f"{self._title(game)}: {line}" for game, evaluation in self.games.items() for line in evaluation.lines()]
        return by_game + self._describe_means()

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "train_frames": next(iter(self.games.values())).train_frames,
            "normalized_score": self.normalized_score,
            "held_out_score": self.held_out_score,
            "games": {game: {"held_out": game in self.held_out, **each.to_dict()} for game, each in self.games.items()},
        }

    def to_dataframe(self) -> pd.DataFrame:
        """One row for each episode of each game's headline."""
        tables = {(game, game in self.held_out): each.to_dataframe() for game, each in self.games.items()}
        return pd.concat(tables, names=["game", "held_out", None]).reset_index(["game", "held_out"]).reset_index(drop=True)

    def save_json(self, path: str | Path) -> None:
        check_json_path(Path(path))
        write_text(Path(path), json.dumps(self.to_dict()))

    def save_csv(self, path: str | Path) -> None:
        check_csv_path(Path(path))
        write_text(Path(path), self.to_dataframe().to_csv(index=False, lineterminator="\r\n"))

    def print(self) -> None:
        first = next(iter(self.games.values()))
        table = Table("Game", "Levels", "Mean return", "95% interval", "Normalised", "Gap", *first.looks, box=None)
        for game, each in self.games.items():
            figures = [f"{each.mean_return:.2f}", format_interval(each.ci95), f"{self._normalized(game):.3f}"]
            gap = "" if each.gap is None else f"{each.gap:.2f}"
            looks = [f"{score.mean_return:.2f}" for score in each.looks.values()]
            table.add_row(self._title(game), each.scores[-1].describe(), *figures, gap, *looks)
        print(f"One agent, trained on {first.train_frames:,} game frames in all")
        Console(width=200).print(table)
        print(*self._describe_means(), *self.notes, sep="\n")

    def _normalized(self, game: str) -> float:
        evaluation = self.games[game]
        return float(evaluation.scores[-1].config.normalize(evaluation.mean_return))

    def _title(self, game: str) -> str:
        return f"{game} (held out)" if game in self.held_out else game

    def _describe_means(self) -> list[str]:
        lines = [f"Mean normalised score on the games of training: {self.normalized_score:.3f}"]
        if self.held_out_score is not None:
            lines.append(f"On the held-out games: {self.held_out_score:.3f}")
        return lines
