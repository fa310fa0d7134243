"""Reading what a run has logged to TensorBoard, and to Weights & Biases offline."""

import json
import struct
from pathlib import Path
from types import SimpleNamespace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.helpers import need

_BLOCK, _HEADER = 32768, 7


@pytest.fixture
def offline_wandb(in_tmp_path, monkeypatch):
    need("wandb")
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(in_tmp_path / "wandb_home"))
    import wandb

    yield wandb
    wandb.teardown()


def board_curve(folder, tag):
    return {event.step: event.value for event in EventAccumulator(str(folder)).Reload().Scalars(tag)}


def wandb_attempts(folder):
    """For each start of a run below ``folder``, in order: its ``run``, the ``steps`` that it logged, and its ``summary``."""
    attempts = []
    for path in Path(folder).glob("**/offline-run-*/*.wandb"):
        attempt = SimpleNamespace(run=None, steps=[], summary={})
        for record in _records(path.read_bytes()):
            if record.HasField("run"):
                attempt.run = record.run
            if record.HasField("history"):
                attempt.steps.append(record.history.step.num)
            for item in record.summary.update:
                attempt.summary[item.key or item.nested_key[0]] = json.loads(item.value_json)
        attempts.append(attempt)
    return sorted(attempts, key=lambda attempt: attempt.run.start_time.ToNanoseconds())


def _records(content):
    """The file is in LevelDB's log format, and wandb has no public reader for it."""
    from wandb.proto.wandb_internal_pb2 import Record

    position, pieces = _HEADER, b""
    while position + _HEADER <= len(content):
        if (left_in_block := -position % _BLOCK) < _HEADER:
            position += left_in_block
        _, length, kind = struct.unpack_from("<IHB", content, position)
        position += _HEADER + length
        pieces += content[position - length : position]
        # A whole record, or the last piece of one.
        if kind in (1, 4):
            yield Record.FromString(pieces)
            pieces = b""
