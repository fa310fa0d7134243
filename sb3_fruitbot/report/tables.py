"""The report's tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sb3_fruitbot.intervals import confidence_interval
from sb3_fruitbot.report.runs import Group, StoredRun, StoredScore
from sb3_fruitbot.storage.files import write_text
from sb3_fruitbot.tasks.levels import describe_levels

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def score_table(groups: Sequence[Group]) -> pd.DataFrame:
    """Per group, the final scores over its finished runs. The interval is across seeds, so it needs two."""
    rows, labels = [], _labels(groups)
    for group in groups:
        finished = [run.scores for run in group.runs if run.scores]
        row: dict[str, Any] = {"group": group.letter, "runs": len(group.runs), "finished": len(finished)}
        for label in labels:
            means = [score.mean_return for run in group.runs if (score := run.score(label))]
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
    records = [group.runs[0].record for group in groups]
    found = {label for record in records for label in record.task.final_tests(record.split)}
    return [label for label in ("unseen", "training", "test") if label in found or (label == "unseen" and "training" in found)]


def _run_row(run: StoredRun, labels: Sequence[str]) -> dict[str, Any]:
    seconds = run.last("seconds")
    row: dict[str, Any] = {
        "run": run.name,
        "seed": str(run.record.seed),
        "state": "finished" if run.scores else "unfinished",
        "game frames": run.frames,
        "minutes": seconds and seconds / 60,
        "last validation": run.last("validation"),
    }
    for label in sorted(labels, key=lambda label: label != "training"):
        score = run.score(label)
        row[f"{label} return"] = score and score.mean_return
        if label != "training":
            row[f"{label} 95% low"], row[f"{label} 95% high"] = (score and score.ci95) or (None, None)
            row["unseen levels" if label == "unseen" else "test episodes"] = score and _describe_played(score)
    return row


def _describe_played(score: StoredScore) -> str:
    if score.stages is None:
        return describe_levels(range(score.start_level, score.start_level + score.num_levels))
    return f"{score.n_episodes} episodes of {', '.join(score.stages)}" if score.stages else str(score.n_episodes)
