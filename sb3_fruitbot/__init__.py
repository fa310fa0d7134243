"""
A Stable-Baselines3 plugin for Procgen FruitBot. Importing it registers the games and the policy names.

The names in ``__all__`` are the public interface.
"""

import sys

from stable_baselines3.common.torch_layers import NatureCNN

from sb3_fruitbot.callbacks.curiosity import CuriosityCallback
from sb3_fruitbot.callbacks.entropy import LinearEntropyCallback, ScaledEntropyCallback
from sb3_fruitbot.evaluation.evaluate import evaluate
from sb3_fruitbot.games.catalog import register_gym_games
from sb3_fruitbot.games.wrappers import AllowBacktracking, ButtonCombos, NoisyTV, ScaleReward, StageRotation
from sb3_fruitbot.networks import ColumnCNN, ImpalaCNN, RobotCenteredCNN
from sb3_fruitbot.policies import (
    DoubleDuelingPolicy,
    GmmCnnLstmPolicy,
    GmmCnnPolicy,
    MirrorCnnPolicy,
    PlannerPolicy,
    ProcgenCnnLstmPolicy,
    ProcgenCnnPolicy,
    register_policies,
)
from sb3_fruitbot.procgen.env import register_games
from sb3_fruitbot.procgen.vec_env import make_procgen_vec_env
from sb3_fruitbot.procgen.wrappers import VecActionSubset, VecCrashPenalty, VecMirror, VecTimedActions
from sb3_fruitbot.training.optimizers import Muon
from sb3_fruitbot.zoo import hook as _zoo_hook

__version__ = "0.1.0"

__all__ = [
    "AllowBacktracking",
    "ButtonCombos",
    "ColumnCNN",
    "CuriosityCallback",
    "DoubleDuelingPolicy",
    "GmmCnnLstmPolicy",
    "GmmCnnPolicy",
    "ImpalaCNN",
    "LinearEntropyCallback",
    "MirrorCnnPolicy",
    "Muon",
    "NatureCNN",
    "NoisyTV",
    "PlannerPolicy",
    "ProcgenCnnLstmPolicy",
    "ProcgenCnnPolicy",
    "RobotCenteredCNN",
    "ScaleReward",
    "ScaledEntropyCallback",
    "StageRotation",
    "VecActionSubset",
    "VecCrashPenalty",
    "VecMirror",
    "VecTimedActions",
    "evaluate",
    "make_procgen_vec_env",
]

register_games()
register_gym_games()
register_policies()
# Under `--gym-packages sb3_fruitbot` the zoo is already loaded, and a user's own custom_envs may have hidden ours.
if "rl_zoo3.import_envs" in sys.modules:
    _zoo_hook.install()
