"""Which versions of the user's modules trained a run. Its copies of them are read as text, and never run."""

import ast
import hashlib
import re
import warnings
from collections import defaultdict
from pathlib import Path

from sb3_fruitbot.storage.kept_code import CODE_FOLDER

_EARLIER_VERSION = re.compile(r"until-step-(\d+)/(.+)")


def read_code_versions(folder: Path) -> dict[str, str]:
    """
    The version of each module that a run keeps, by the module's path in the run's folder, such as ``code/myidea.py``.
    A version is a digest. If the module changed during training, it reads ``1f0c9a2e until step 4096, then 77b3d410``.
    """
    code = folder / CODE_FOLDER
    earlier: dict[str, dict[int, str]] = defaultdict(dict)
    latest = {}
    for path in sorted(code.rglob("*.py")):
        if not path.is_file():
            continue
        name = path.relative_to(code).as_posix()
        if match := _EARLIER_VERSION.fullmatch(name):
            earlier[match[2]][int(match[1])] = _digest(path)
        else:
            latest[name] = _digest(path)
    return {f"{CODE_FOLDER}/{name}": _describe_versions(earlier[name], digest) for name, digest in latest.items()}


def _describe_versions(by_last_step: dict[int, str], latest: str) -> str:
    phrases = [latest]
    following = latest
    for step, digest in sorted(by_last_step.items(), reverse=True):
        if digest != following:
            phrases.insert(0, f"{digest} until step {step}")
        following = digest
    return ", then ".join(phrases)


def _digest(path: Path) -> str:
    """It is of the syntax tree, so comments, spacing and the ends of lines make no other version."""
    content = path.read_bytes()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            content = ast.dump(ast.parse(content)).encode()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # A later Python may have trained it.
        pass
    return hashlib.sha256(content).hexdigest()[:8]
