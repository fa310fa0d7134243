"""The two places where the PPO of OpenAI Baselines, which the Procgen paper ran, learns otherwise than SB3's."""

import warnings
from contextlib import ExitStack

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from sb3_fruitbot.common.patching import replaced
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase


class LikeBaselinesCallback(BaseCallback):
    """
    Gives SB3's own algorithms what :class:`ProcgenPPO` has as ``bootstrap_timeouts=False, take_larger_value_loss=True``.
    The second needs one of this package's policies.
    """

    def _on_training_start(self) -> None:
        self._changes = ExitStack()
        policy = self.model.policy
        if isinstance(policy, ProcgenPolicyBase):
            self._changes.enter_context(replaced(self.model, "take_larger_value_loss", True))
        elif getattr(self.model, "clip_range_vf", None) is not None:
            warnings.warn(f"With {type(policy).__name__}, values are clipped as in SB3, and not as in Baselines", stacklevel=2)

    def _on_step(self) -> bool:
        for info in self.locals["infos"]:
            if isinstance(self.model, OffPolicyAlgorithm):
                info["TimeLimit.truncated"] = False
            elif info.get("TimeLimit.truncated"):
                # SB3 adds no value without this observation. The flag stays, so that later callbacks see no lost game.
                info["terminal_observation"] = None
        return True

    def _on_training_end(self) -> None:
        self._changes.close()
