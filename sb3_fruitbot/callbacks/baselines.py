"""The two places where the PPO of OpenAI Baselines, which the Procgen paper ran, learns otherwise than SB3's."""

import warnings

from stable_baselines3.common.callbacks import BaseCallback

from sb3_fruitbot.algorithms.actor_critic import ProcgenPolicyBase


class LikeBaselinesCallback(BaseCallback):
    """
    A timeout ends the return, with no estimate of what would have followed. Under ``clip_range_vf``, the critic's loss is
    the larger of the clipped and the unclipped one, so a value that has moved the wrong way is still pulled back.
    """

    def _on_training_start(self) -> None:
        if isinstance(policy := self.model.policy, ProcgenPolicyBase):
            policy.takes_larger_value_loss = True
        elif getattr(self.model, "clip_range_vf", None) is not None:
            warnings.warn(f"With {type(policy).__name__}, values are clipped as in SB3, and not as in Baselines", stacklevel=2)

    def _on_step(self) -> bool:
        for info in self.locals["infos"]:
            info["TimeLimit.truncated"] = False
        return True

    def _on_training_end(self) -> None:
        vars(self.model.policy).pop("takes_larger_value_loss", None)
