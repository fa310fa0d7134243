"""Copying a model's file without what only its own run needs."""

import io
import zipfile
from pathlib import Path

import torch as th

OPTIMIZER_MEMBER = "policy.optimizer.pth"


def without_momentum(optimizer_file: bytes) -> bytes:
    """An optimiser's averages are half of a model's file, and fine-tuning starts without them."""
    th.save(th.load(io.BytesIO(optimizer_file)) | {"state": {}}, emptied := io.BytesIO())
    return emptied.getvalue()


def pack_model(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(source) as model, zipfile.ZipFile(target, "w") as packed:
        for member in model.infolist():
            content = model.read(member)
            packed.writestr(member, without_momentum(content) if member.filename == OPTIMIZER_MEMBER else content)
