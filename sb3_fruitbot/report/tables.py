"""The report's tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sb3_fruitbot.evaluation.scores import confidence_interval
from sb3_fruitbot.games.catalog import GYM_GAMES
from sb3_fruitbot.procgen.levels import describe_levels
from sb3_fruitbot.report.runs import Group, Run
from sb3_fruitbot.runs.files import write_text

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def score_table(groups: Sequence[Group]) -> pd.DataFrame:
    """Per group, the final scores over its finished runs. The interval is across seeds, so it needs two."""
    rows, labels = [], _labels(groups)
    for group in groups:
        finished = [run.scores for run in group.runs if run.scores]
        row: dict[str, Any] = {"group": group.letter, "runs": len(group.runs), "finished": len(finished)}
        for label in labels:
            means = [score["mean_return"] for scores in finished if (score := _score(scores, label))]
            row[f"{label} return"] = np.mean(means) if means else None
            row[f"{label} 95% low"], row[f"{label} 95% high"] = confidence_interval(means) or (None, None)
        rows.append(row)
    return pd.DataFrame(rows)


def run_table(groups: Sequence[Group]) -> pd.DataFrame:
    labels = _labels(groups)
    return pd.DataFrame([{"group": group.letter, **_run_row(run, labels)} for group in groups for run in group.runs])


def settings_table(groups: Sequence[Group]) -> pd.DataFrame:
    """The settings that differ between groups."""
    table = pd.DataFrame({group.letter: group.runs[0].settings for group in groups}).fillna("not set")
    return table[table.nunique(axis=1) > 1].rename_axis("setting").reset_index()


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_text(path, table.map(_as_spreadsheet_text).to_csv(index=False, float_format="%.10g"))


def _as_spreadsheet_text(value: Any) -> Any:
    """A spreadsheet would run text such as ``=1+1``; after an apostrophe it stays text."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def _labels(groups: Sequence[Group]) -> list[str]:
    """A game that keeps no levels or stages out of training has a test score, and neither of the other two."""
    infos = [group.runs[0].info for group in groups]
    holds_out = [info.game not in GYM_GAMES or bool(info.hyperparams["env_kwargs"].get("test_stages")) for info in infos]
    return ["unseen", "training"] * any(holds_out) + ["test"] * (not all(holds_out))


def _score(scores: dict[str, Any] | None, label: str) -> dict[str, Any]:
    if scores is None:
        return {}
    return scores if scores["label"] == label else (scores.get(label) or {})


def _run_row(run: Run, labels: Sequence[str]) -> dict[str, Any]:
    row: dict[str, Any] = {
        "run": run.name,
        "seed": str(run.info.seed),
        "state": "finished" if run.scores else "unfinished",
        "game frames": int(run.last("frames") or 0),
        "minutes": (run.last("seconds") or 0) / 60,
        "last validation": run.last("validation"),
    }
    if "training" in labels:
        row["training return"] = _score(run.scores, "training").get("mean_return")
    for label in (label for label in labels if label != "training"):
        score = _score(run.scores, label)
        row[f"{label} return"] = score.get("mean_return")
        row[f"{label} 95% low"], row[f"{label} 95% high"] = score.get("ci95") or (None, None)
        row["unseen levels" if label == "unseen" else "test episodes"] = _describe_played(score) if score else None
    return row


def _describe_played(score: dict[str, Any]) -> str:
    if "stages" in score:
        return (
            f"{score['n_episodes']} episodes of {', '.join(score['stages'])}" if score["stages"] else str(score["n_episodes"])
        )
    return describe_levels(range(score["start_level"], score["start_level"] + score["num_levels"]))
