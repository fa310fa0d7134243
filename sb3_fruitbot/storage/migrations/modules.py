"""
The modules that stored files name, and where their classes are now.

SB3's own ``load`` unpickles directly, so no loader of ours could rewrite the names. But unpickling imports this package
first, and the package installs a finder that answers for the old modules.
"""

import pkgutil
import re
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_PACKAGE = "sb3_fruitbot."
#: Within the package. Each parent of an old module is listed too, unless it still exists.
_MOVED_MODULES = {
    "algorithms": "ppo",
    "algorithms.buffers": "ppo.buffers",
    "algorithms.objectives": "ppo.objectives",
    "algorithms.optimizers": "networks.muon",
    "algorithms.phasic": "ppo.phasic",
    "algorithms.ppo": "ppo.ppo",
    "algorithms.predictions": "ppo.predictions",
    "algorithms.prioritized": "dqn.prioritized",
    "algorithms.replay": "ppo.replay",
    "datasets": "outputs.datasets",
    "datasets.collection": "outputs.datasets.collection",
    "evaluation.recording": "outputs.recording",
    "experiments": "runs",
    "experiments.api": "api",
    "games": "envs",
    "games.catalog": "envs.catalog",
    "games.wrappers": "envs.wrappers",
    "policies": "ppo.policies",
    "policies.batch": "ppo.batch",
    "policies.objectives": "ppo.objectives",
    "procgen": "envs.procgen",
    "procgen.env": "envs.procgen.env",
    "procgen.vec_env": "envs.procgen.vec_env",
    "procgen.wrappers": "envs.procgen.wrappers",
    "tasks": "envs",
    "tasks.base": "envs.task",
    "tasks.catalog": "envs.catalog",
    "tasks.procgen": "envs.procgen",
    "tasks.procgen.env": "envs.procgen.env",
    "tasks.procgen.vec_env": "envs.procgen.vec_env",
    "tasks.procgen.wrappers": "envs.procgen.wrappers",
    "tasks.wrappers": "envs.wrappers",
    "training": "ppo",
    "training.buffers": "ppo.buffers",
    "training.optimizers": "networks.muon",
}
#: These did not go where the rest of their module went.
_MOVED_CLASSES = {
    "policies.DoubleDuelingPolicy": "dqn.policies",
    "policies.MirrorCnnLstmPolicy": "ppo.mirror",
    "policies.MirrorCnnPolicy": "ppo.mirror",
    "policies.PlannerPolicy": "planner.policy",
}


def present_path(text: str) -> str:
    """
    ``text``, with the dotted path that it starts with brought up to date.

    >>> present_path("sb3_fruitbot.algorithms.predictions.PredictEvents(weight=2.0)")
    'sb3_fruitbot.ppo.predictions.PredictEvents(weight=2.0)'
    """
    match = re.fullmatch(rf"{re.escape(_PACKAGE)}([\w.]+)\.(\w+)(.*)", text)
    if match is None:
        return text
    module, name, rest = match.groups()
    module = _MOVED_CLASSES.get(f"{module}.{name}") or _MOVED_MODULES.get(module, module)
    return f"{_PACKAGE}{module}.{name}{rest}"


class _OldModule(ModuleType):
    def __getattr__(self, name: str) -> object:
        # Tools that look through all modules ask for names such as __file__, which must import nothing.
        if name.startswith("__"):
            raise AttributeError(name)
        return pkgutil.resolve_name(present_path(f"{self.__name__}.{name}"))


class _OldModuleFinder(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name.startswith(_PACKAGE) and name.removeprefix(_PACKAGE) in _MOVED_MODULES:
            return ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _OldModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def find_old_modules() -> None:
    """Let the old modules be imported from now on."""
    # First, because git leaves an old package's folder behind if that holds compiled files.
    sys.meta_path.insert(0, _OldModuleFinder())
