"""Playing from a frame and its mirror image at once."""

import warnings
from typing import Any

import torch as th
from gymnasium import spaces
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.distributions import CategoricalDistribution, Distribution
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from sb3_fruitbot.ppo.policies import ProcgenCnnLstmPolicy, ProcgenCnnPolicy
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase


class MirrorPredicting(ProcgenPolicyBase):
    """
    It trains as its base class does, and its player is a ``MirrorPlayer`` by default.
    ``predict`` and ``export`` have no player, so the policy itself does there what that player does.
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

    def _times_mirror_image(self, logits: th.Tensor) -> Distribution:
        """``action_dist`` must hold the distribution for the mirror image of the frames that gave ``logits``."""
        mirrored = self.action_dist.distribution.logits[:, self.mirrored_actions]
        return self.action_dist.proba_distribution(logits + mirrored * (self.mirrored_actions >= 0))

    def read_env(self, env: VecEnv) -> None:
        try:
            mirrored = env.get_attr("mirrored_actions", 0)[0]
        except (AttributeError, ValueError):
            mirrored = None
        if mirrored is None:
            warnings.warn(
                "This game or its actions have no mirror image, so the policy plays from the frame alone", stacklevel=2
            )
        self.mirrored_actions[:] = th.tensor(-1 if mirrored is None else mirrored)
        super().read_env(env)


class MirrorCnnPolicy(MirrorPredicting, ProcgenCnnPolicy):
    """:class:`ProcgenCnnPolicy` that, outside training, also looks at each frame in a mirror."""

    def forward(self, obs: th.Tensor, deterministic: bool = False) -> tuple[th.Tensor, th.Tensor, th.Tensor]:
        actions, values, log_prob = super().forward(obs, deterministic)
        # Only a rollout samples here, and PPO needs it to follow the distribution that is trained.
        if not deterministic:
            return actions, values, log_prob
        distribution = self._with_mirror_image(obs)
        return distribution.mode(), values, distribution.log_prob(distribution.mode())

    def upright_distribution(self, obs: PyTorchObs) -> Distribution:
        """For the frame alone."""
        return super().get_distribution(obs)

    def get_distribution(self, obs: PyTorchObs) -> Distribution:
        self.upright_distribution(obs)
        return self._with_mirror_image(obs)

    def _with_mirror_image(self, obs: Any) -> Distribution:
        """``action_dist`` must already hold the distribution for ``obs``."""
        # An export cannot branch on a weight, so there the mirror image is multiplied away.
        if not th.compiler.is_exporting() and self.mirrored_actions[0] < 0:
            return self.action_dist
        logits = self.action_dist.distribution.logits
        self.upright_distribution(obs.flip(-1))
        return self._times_mirror_image(logits)


class MirrorCnnLstmPolicy(MirrorPredicting, ProcgenCnnLstmPolicy):  # type: ignore[misc]
    """
    The same as :class:`MirrorCnnPolicy`, for ``RecurrentPPO``.

    The mirror image has a memory of its own, so in play a state has twice the LSTM's layers: the frame's, then the image's.
    ``RecurrentPPO`` sizes the states of its rollouts from the LSTM itself, so they see the frame alone.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.lstm_hidden_state_shape = (2 * self.lstm_actor.num_layers, 1, self.lstm_actor.hidden_size)

    def _process_sequence(  # type: ignore[override]
        self, features: th.Tensor, lstm_states: Any, episode_starts: th.Tensor, lstm: nn.LSTM
    ) -> tuple[th.Tensor, Any]:
        """Advance the first view's layers, and pass on the other's."""
        (hidden, cell), n_layers = lstm_states, lstm.num_layers
        output, new = super()._process_sequence(features, (hidden[:n_layers], cell[:n_layers]), episode_starts, lstm)
        return output, (th.cat([new[0], hidden[n_layers:]]), th.cat([new[1], cell[n_layers:]]))

    def forward(  # type: ignore[override]
        self, obs: th.Tensor, lstm_states: RNNStates, episode_starts: th.Tensor, deterministic: bool = False
    ) -> tuple[th.Tensor, th.Tensor, th.Tensor, RNNStates]:
        actions, values, log_prob, states = super().forward(obs, lstm_states, episode_starts, deterministic)
        if len(states.pi[0]) == self.lstm_actor.num_layers:
            return actions, values, log_prob, states
        distribution, actor_states = self._with_mirror_image(obs, states.pi, episode_starts)
        actions = distribution.get_actions(deterministic)
        return actions, values, distribution.log_prob(actions), states._replace(pi=actor_states)

    def get_distribution(  # type: ignore[override]
        self, obs: th.Tensor, lstm_states: Any, episode_starts: th.Tensor
    ) -> tuple[Distribution, Any]:
        return self._with_mirror_image(obs, super().get_distribution(obs, lstm_states, episode_starts)[1], episode_starts)

    def _with_mirror_image(self, obs: th.Tensor, states: Any, episode_starts: th.Tensor) -> tuple[Distribution, Any]:
        """``action_dist`` must already hold the distribution for ``obs``."""
        n_layers = self.lstm_actor.num_layers
        if len(states[0]) == n_layers or self.mirrored_actions[0] < 0:
            return self.action_dist, states

        def swap_views(pair: Any) -> Any:
            return tuple(state.roll(n_layers, 0) for state in pair)

        logits = self.action_dist.distribution.logits
        swapped = super().get_distribution(obs.flip(-1), swap_views(states), episode_starts)[1]
        return self._times_mirror_image(logits), swap_views(swapped)
