"""
A Stable-Baselines3 plugin for Procgen. Importing it registers the games and the policy names.

``__init__.pyi`` lists the public names. Their modules load on first use, since every run of the zoo imports this one.
"""

import sys

import lazy_loader

from sb3_fruitbot.envs import ids as _ids
from sb3_fruitbot.integrations.gymnasium import patch_gymnasium as _patch_gymnasium
from sb3_fruitbot.integrations.sb3 import patch_sb3 as _patch_sb3
from sb3_fruitbot.storage.migrations.modules import find_old_modules as _find_old_modules

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_ids.register()
_find_old_modules()
_patch_gymnasium()
_patch_sb3()
# Under `--gym-packages sb3_fruitbot` the zoo is already loaded, and a user's own custom_envs may have hidden ours.
if "rl_zoo3.import_envs" in sys.modules:
    from sb3_fruitbot.integrations.zoo import hook as _zoo_hook

    _zoo_hook.install()
