"""The Intrinsic Curiosity Module of Pathak et al. 2017, https://arxiv.org/abs/1705.05363."""

from collections.abc import Sequence

import torch as th
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space, preprocess_obs
from stable_baselines3.common.torch_layers import create_mlp
from torch import nn

from sb3_fruitbot.networks.images import channels_last, image_shape
from sb3_fruitbot.networks.mlp import MlpEncoder

_CHANNELS = 32
_HIDDEN = 256


class CuriosityModel(nn.Module):
    """
    An encoder, an inverse model that names the action between two observations, and a forward model that
    predicts the second observation's features.

    :param layers: The encoder's dense layers. On images, four convolutions come before them.
    :param normalize_features: Give each observation's features a mean of 0 and a variance of 1
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        layers: Sequence[int],
        normalize_features: bool = False,
    ) -> None:
        super().__init__()
        self.observation_space = observation_space
        self.n_actions = n_actions = spaces.flatdim(action_space)
        self.is_discrete = isinstance(action_space, spaces.Discrete)
        self.convolutions = nn.Sequential()
        if is_image_space(observation_space):
            channels, height, width = image_shape(observation_space, type(self).__name__)
            for _ in range(4):
                self.convolutions.extend([nn.Conv2d(channels, _CHANNELS, 3, stride=2, padding=1), nn.ELU()])
                channels, height, width = _CHANNELS, (height + 1) // 2, (width + 1) // 2
            observation_space = spaces.Box(-1, 1, (channels * height * width,))
        self.encoder = MlpEncoder(observation_space, layers)
        size = self.encoder.features_dim
        self.norm = nn.LayerNorm(size, elementwise_affine=False) if normalize_features else nn.Identity()
        self.inverse_model = nn.Sequential(*create_mlp(2 * size, n_actions, [_HIDDEN]))
        self.forward_model = nn.Sequential(*create_mlp(size + n_actions, size, [_HIDDEN]))

    def encode(self, observations: th.Tensor) -> th.Tensor:
        inputs = preprocess_obs(observations, self.observation_space)
        assert isinstance(inputs, th.Tensor)
        if self.convolutions:
            inputs = self.convolutions(channels_last(inputs))
        return self.norm(self.encoder(inputs))

    def forward(self, observations: th.Tensor, actions: th.Tensor, successors: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
        """
        Per transition, the inverse model's loss and the forward model's error.

        :param actions: As a rollout buffer holds them, one row each
        """
        before, after = self.encode(th.cat([observations, successors])).chunk(2)
        guess = self.inverse_model(th.cat([before, after], dim=1))
        if self.is_discrete:
            inverse_loss = nn.functional.cross_entropy(guess, actions.flatten().long(), reduction="none")
            actions = nn.functional.one_hot(actions.flatten().long(), self.n_actions)
        else:
            inverse_loss = (guess - actions).square().mean(dim=1)
        # Only the inverse model trains the encoder. The forward model would reward it for a constant output.
        predicted = self.forward_model(th.cat([before.detach(), actions], dim=1))
        return inverse_loss, (predicted - after.detach()).square().mean(dim=1)
