"""Playing from a frame and its mirror image at once."""

import warnings
from typing import Any

import torch as th
from gymnasium import spaces
from stable_baselines3.common.distributions import CategoricalDistribution, Distribution
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.algorithms.feed_forward import FeedForwardPolicyBase


class MirrorPolicyBase(FeedForwardPolicyBase):
    """
    It trains as its base class does. In ``predict`` and every evaluation, it multiplies its action probabilities by those
    that it gives to the frame's mirror image, which averages out errors and makes it explore less.
    """

    action_dist: CategoricalDistribution
    #: Each action's mirror image, which training takes from the env; until then, -1.
    mirrored_actions: th.Tensor

    def _build(self, lr_schedule: Schedule) -> None:
        if not (is_image_space(self.observation_space) and isinstance(self.action_space, spaces.Discrete)):
            raise ValueError(
                f"{type(self).__name__} needs images and discrete actions, not {self.observation_space} and "
                f"{self.action_space}. ProcgenCnnPolicy takes others"
            )
        super()._build(lr_schedule)
        self.register_buffer("mirrored_actions", th.full((int(self.action_space.n),), -1))

    def forward(self, obs: th.Tensor, deterministic: bool = False) -> tuple[th.Tensor, th.Tensor, th.Tensor]:
        actions, values, log_prob = super().forward(obs, deterministic)
        # Only a rollout samples here, and PPO needs it to follow the distribution that is trained.
        if not deterministic:
            return actions, values, log_prob
        distribution = self._with_mirror_image(obs)
        return distribution.mode(), values, distribution.log_prob(distribution.mode())

    def get_distribution(self, obs: PyTorchObs) -> Distribution:
        super().get_distribution(obs)
        return self._with_mirror_image(obs)

    def _with_mirror_image(self, obs: Any) -> Distribution:
        """``action_dist`` must already hold the distribution for ``obs``."""
        # An export cannot branch on a weight, so there the mirror image is multiplied away.
        if not th.compiler.is_exporting() and self.mirrored_actions[0] < 0:
            return self.action_dist
        logits = self.action_dist.distribution.logits
        super().get_distribution(obs.flip(-1))
        mirrored = self.action_dist.distribution.logits[:, self.mirrored_actions]
        return self.action_dist.proba_distribution(logits + mirrored * (self.mirrored_actions >= 0))

    def _read_env(self, env: VecEnv) -> None:
        try:
            mirrored = env.get_attr("mirrored_actions", 0)[0]
        except (AttributeError, ValueError):
            mirrored = None
        if mirrored is None:
            warnings.warn(
                "This game or its actions have no mirror image, so the policy plays from the frame alone", stacklevel=2
            )
        self.mirrored_actions[:] = th.tensor(-1 if mirrored is None else mirrored)
        super()._read_env(env)
