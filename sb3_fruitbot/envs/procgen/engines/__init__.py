"""Two native builds of Procgen behind one interface."""

import importlib.metadata
import sys

from sb3_fruitbot.envs.procgen.engines.base import Engine
from sb3_fruitbot.envs.procgen.engines.envpool import EnvpoolEngine
from sb3_fruitbot.envs.procgen.engines.official import OfficialEngine

DEFAULT_ENGINE = "envpool" if sys.version_info >= (3, 11) else "procgen"


def load_engine(name: str | None) -> type[Engine]:
    """Import an engine's native library, or raise an ``ImportError`` that says what to install."""
    engine = EnvpoolEngine if (name or DEFAULT_ENGINE) == "envpool" else OfficialEngine
    engine.import_library()
    return engine


def engine_version(name: str | None) -> str:
    """Such as ``envpool 1.2.5``."""
    return f"{name or DEFAULT_ENGINE} {importlib.metadata.version(name or DEFAULT_ENGINE)}"
