"""The package's own results on the 16 games, for ``--baseline``. ``benchmarks/scripts/pack_baseline.py`` packs them."""

import json
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from sb3_fruitbot.report.runs import StoredEvaluation, StoredRun
from sb3_fruitbot.storage.record import RunRecord

#: One line of JSON for each run.
BASELINE_FILE = Path(__file__).with_name("baseline.jsonl")
#: The times are left out: they are from other machines than the user's, so they compare with nothing.
_CURVES = ("train", "validation")


def pack_runs(runs: Iterable[StoredRun]) -> str:
    """
    The text of ``BASELINE_FILE``.

    :param runs: Only those that have finished are kept
    """
    lines = []
    for run in runs:
        if run.scores is None:
            continue
        curves = {name: [[int(frames), round(value, 3)] for frames, value in run.curve(name).T.tolist()] for name in _CURVES}
        # The fields are listed, so that a new field of the record does not change the file.
        record = run.record.model_dump(include={"game", "algo", "seed", "hyperparams", "run_id", "method"})
        packed = {"record": record, "scores": run.scores.model_dump(exclude_defaults=True), "curves": curves}
        lines.append(json.dumps(packed, separators=(",", ":")) + "\n")
    return "".join(lines)


def read_baseline() -> list[StoredRun]:
    return [_unpack_run(line) for line in BASELINE_FILE.read_text("utf-8").splitlines()]


def _unpack_run(line: str) -> StoredRun:
    packed = json.loads(line)
    record = RunRecord.model_validate(packed["record"])
    by_frames = pd.DataFrame({name: dict(points) for name, points in packed["curves"].items()})
    curves = by_frames.sort_index().reset_index(names="frames").reindex(columns=["frames", "seconds", *_CURVES])
    return StoredRun(
        name=f"baseline {record.method} {record.game} {record.seed}",
        folder=BASELINE_FILE,
        record=record,
        curves=curves.astype(float),
        scores=StoredEvaluation.model_validate(packed["scores"]),
        method=record.method,
        is_baseline=True,
    )
