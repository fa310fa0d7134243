"""Every patch of rl_zoo3. They route our games through our own code. Calls for any other env pass straight through."""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any

from sb3_fruitbot.integrations import patch
from sb3_fruitbot.integrations.zoo.command import is_our_env, prepare_command

_ZOO_MODULES = ("rl_zoo3", "rl_zoo3.utils", "rl_zoo3.enjoy", "rl_zoo3.record_video", "__main__")


def install() -> None:
    manager_class = _import_experiment_manager()
    if "__new__" in vars(manager_class):
        return
    manager_class.__new__ = staticmethod(_new_manager)
    manager_class.is_minigrid = staticmethod(functools.partial(_is_minigrid, manager_class.is_minigrid))
    _route_function("create_test_env", "env_id")
    _route_function("get_model_path", "env_name")
    prepare_command()


def _import_experiment_manager() -> Any:
    name = "rl_zoo3.exp_manager"
    if name in sys.modules and not hasattr(sys.modules[name], "ExperimentManager"):
        # That module is itself importing us, above its class. Python gives its importer whatever is in
        # sys.modules when it finishes, so a second, complete import takes its place.
        del sys.modules[name]
    return importlib.import_module(name).ExperimentManager


def _new_manager(cls: type, *args: Any, **kwargs: Any) -> Any:
    # The manager's first arguments are args, algo and env_id.
    env_id = args[2] if len(args) > 2 else kwargs.get("env_id", "")
    if is_our_env(env_id):
        from sb3_fruitbot.integrations.zoo.manager import ZooManager

        if issubclass(ZooManager, cls):
            cls = ZooManager
        elif not issubclass(cls, ZooManager):
            cls = type(cls.__name__, (cls, ZooManager), {})
    return object.__new__(cls)


def _is_minigrid(stock: Callable[[str], bool], env_id: str) -> bool:
    """The zoo uses this only to decide that actions are sampled."""
    return is_our_env(env_id) or stock(env_id)


def _route_function(name: str, env_argument: str) -> None:
    """Make a function of ``rl_zoo3.utils`` call the one of that name in ``enjoy``, if its env is ours."""
    utils = sys.modules["rl_zoo3.utils"]
    original = getattr(utils, name)

    def route(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        arguments = inspect.signature(stock).bind(*args, **kwargs).arguments
        env = arguments[env_argument]
        # With -f and no --env, the zoo would look for a shipped agent among CartPole's logs.
        names_an_agent = str(arguments.get("folder")).startswith("pretrained")
        if not (is_our_env(getattr(env, "gym_id", env)) or names_an_agent):
            return stock(*args, **kwargs)
        from sb3_fruitbot.integrations.zoo import enjoy

        return getattr(enjoy, name)(stock, **arguments)

    for module in map(sys.modules.get, _ZOO_MODULES):
        if getattr(module, name, None) is original:
            patch(module, name, route)
