"""Routes this package's games through its own code inside rl_zoo3. Calls for any other env pass straight through."""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sb3_fruitbot.integrations.zoo.command import is_our_env, prepare_command

_ZOO_MODULES = ("rl_zoo3", "rl_zoo3.utils", "rl_zoo3.enjoy", "rl_zoo3.record_video", "__main__")


def install() -> None:
    manager_class = _import_experiment_manager()
    if "__new__" in vars(manager_class):
        return
    manager_class.__new__ = staticmethod(_new_manager)
    # The zoo uses is_minigrid only to decide that actions are sampled.
    is_minigrid = manager_class.is_minigrid
    manager_class.is_minigrid = staticmethod(lambda env_id: is_our_env(env_id) or is_minigrid(env_id))
    _replace_function("create_test_env", _create_test_env)
    _replace_function("get_model_path", _get_model_path)
    prepare_command()


def _import_experiment_manager() -> Any:
    name = "rl_zoo3.exp_manager"
    if name in sys.modules and not hasattr(sys.modules[name], "ExperimentManager"):
        # That module is itself importing us, above its class. Python gives its importer whatever is in
        # sys.modules when it finishes, so a second, complete import takes its place.
        del sys.modules[name]
    return importlib.import_module(name).ExperimentManager


def _new_manager(cls: type, *args: Any, **kwargs: Any) -> Any:
    env_id = kwargs.get("env_id", args[2] if len(args) > 2 else "")
    if is_our_env(env_id):
        from sb3_fruitbot.integrations.zoo.manager import ZooManager

        if issubclass(ZooManager, cls):
            cls = ZooManager
        elif not issubclass(cls, ZooManager):
            cls = type(cls.__name__, (cls, ZooManager), {})
    return object.__new__(cls)


def _replace_function(name: str, replacement: Callable[..., Any]) -> None:
    original = getattr(sys.modules["rl_zoo3.utils"], name)

    @functools.wraps(original)
    def routed(*args: Any, **kwargs: Any) -> Any:
        return replacement(original, **inspect.signature(original).bind(*args, **kwargs).arguments)

    for module in map(sys.modules.get, _ZOO_MODULES):
        if getattr(module, name, None) is original:
            setattr(module, name, routed)


def _create_test_env(original: Callable[..., Any], **arguments: Any) -> Any:
    from sb3_fruitbot.integrations.zoo.enjoy import create_test_env

    return (create_test_env if is_our_env(arguments["env_id"]) else original)(**arguments)


def _get_model_path(original: Callable[..., Any], **arguments: Any) -> Any:
    from sb3_fruitbot.integrations.zoo.enjoy import find_shipped_agent

    folder, name = arguments["folder"], arguments["env_name"]
    env_id = getattr(name, "gym_id", name)
    if agent := find_shipped_agent(folder, env_id):
        # The last of these is where the zoo would write a video, so it must not be inside the package.
        return folder, str(agent), str(Path("logs", folder))
    # enjoy's default folder is for agents from the zoo's hub, which has none of ours; train's default is logs.
    if is_our_env(env_id) and folder == "rl-trained-agents" and not Path(folder).is_dir():
        try:
            return original(**{**arguments, "folder": "logs"})
        except (AssertionError, ValueError) as error:
            raise SystemExit(f"{error}. Name the log folder, or a shipped agent, with -f") from error
    return original(**arguments)
