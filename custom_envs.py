"""
rl_zoo3 has no plugin discovery, but it imports a module of this name if there is one. This one loads sb3_fruitbot,
then hands over to the user's own ``custom_envs`` if one lies further along the import path.
"""

import importlib.util
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from sb3_fruitbot.integrations.zoo.hook import install


def _find_users_module() -> ModuleSpec | None:
    # Editable installs are found through sys.meta_path, and all else through sys.path.
    specs = [PathFinder.find_spec(__name__, [folder]) for folder in sys.path]
    specs += [finder.find_spec(__name__, None) for finder in sys.meta_path]
    for spec in specs:
        # Another copy of this file, in a checkout or an install, lies beside the package.
        if spec and spec.origin and not Path(spec.origin).with_name("sb3_fruitbot").is_dir():
            return spec
    # A folder without an __init__.py counts only where there is no module.
    folders = [spec for spec in specs if spec and spec.submodule_search_locations and not spec.origin]
    if not folders:
        return None
    package = ModuleSpec(__name__, None, is_package=True)
    package.submodule_search_locations = list(
        dict.fromkeys(path for spec in folders for path in spec.submodule_search_locations or ())
    )
    return package


install()
if _spec := _find_users_module():
    sys.modules[__name__] = importlib.util.module_from_spec(_spec)
    if _spec.origin and _spec.loader:
        _spec.loader.exec_module(sys.modules[__name__])
