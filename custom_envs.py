"""
rl_zoo3 has no plugin discovery, but it imports a module of this name if there is one. This one loads sb3_fruitbot,
then hands over to the user's own ``custom_envs`` if one lies further along the import path.
"""

import importlib.util
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from sb3_fruitbot.zoo.hook import install


def _find_users_module() -> ModuleSpec | None:
    # Editable installs are found through sys.meta_path, and all else through sys.path.
    specs = [PathFinder.find_spec(__name__, [folder]) for folder in sys.path]
    specs += [finder.find_spec(__name__, None) for finder in sys.meta_path]
    for spec in specs:
        # Another copy of this file, in a checkout or an install, lies beside the package.
        if spec and spec.origin and not Path(spec.origin).with_name("sb3_fruitbot").is_dir():
            return spec
    return None


install()
if (_spec := _find_users_module()) and _spec.loader:
    sys.modules[__name__] = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules[__name__])
