"""Policies that are played from a frame and its mirror image at once."""

import warnings

import torch as th
from gymnasium import spaces
from stable_baselines3.common.distributions import CategoricalDistribution, Distribution
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.ppo.policies import ProcgenCnnLstmPolicy, ProcgenCnnPolicy
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase


class MirrorPredicting(ProcgenPolicyBase):
    """A policy that trains as its base class does, and notes the mirror image of each action for a ``MirrorPlayer``."""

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

    def read_env(self, env: VecEnv) -> None:
        try:
            mirrored = env.get_attr("mirrored_actions", 0)[0]
        except (AttributeError, ValueError):
            mirrored = None
        if mirrored is None:
            warnings.warn(
                "This game or its actions have no mirror image, so the policy plays from the frame alone", stacklevel=2
            )
            mirrored = -1
        self.mirrored_actions[:] = th.tensor(mirrored)
        super().read_env(env)


class MirrorCnnPolicy(MirrorPredicting, ProcgenCnnPolicy):
    """
    :class:`ProcgenCnnPolicy` whose player is a ``MirrorPlayer`` by default.
    Its ``get_distribution`` gives what that player does, since stored models are promised to keep those outputs.
    """

    def forward(self, obs: th.Tensor, deterministic: bool = False) -> tuple[th.Tensor, th.Tensor, th.Tensor]:
        actions, values, log_prob = super().forward(obs, deterministic)
        # Only a rollout samples here, and PPO needs it to follow the distribution that is trained.
        if not deterministic:
            return actions, values, log_prob
        distribution = self._with_mirror_image(obs)
        return distribution.mode(), values, distribution.log_prob(distribution.mode())

    def upright_distribution(self, obs: PyTorchObs) -> Distribution:
        """The distribution over actions for the frame alone."""
        return super().get_distribution(obs)

    def get_distribution(self, obs: PyTorchObs) -> Distribution:
        assert isinstance(obs, th.Tensor)
        self.upright_distribution(obs)
        return self._with_mirror_image(obs)

    def _with_mirror_image(self, obs: th.Tensor) -> Distribution:
        """``action_dist`` must already hold the distribution for ``obs``."""
        # An export cannot branch on a weight, so there the mirror image is multiplied away.
        if not th.compiler.is_exporting() and self.mirrored_actions[0] < 0:
            return self.action_dist
        logits = self.action_dist.distribution.logits
        self.upright_distribution(obs.flip(-1))
        mirrored = self.action_dist.distribution.logits[:, self.mirrored_actions]
        return self.action_dist.proba_distribution(logits + mirrored * (self.mirrored_actions >= 0))


class MirrorCnnLstmPolicy(MirrorPredicting, ProcgenCnnLstmPolicy):  # type: ignore[misc]
    """:class:`ProcgenCnnLstmPolicy` whose player is a ``MirrorPlayer`` by default, with an LSTM state for each view."""
