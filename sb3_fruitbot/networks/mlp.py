from collections.abc import Sequence

import torch as th
from gymnasium import spaces
from stable_baselines3.common.preprocessing import get_flattened_obs_dim
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, create_mlp
from torch import nn

from sb3_fruitbot.common.checks import check_integer


class MlpEncoder(BaseFeaturesExtractor):
    """
    Dense layers on the flattened observation. Unlike those of ``net_arch``, the actor and the critic share them.

    :param observation_space: Any space but a ``Dict``
    :param layers: Size of each layer
    """

    def __init__(self, observation_space: spaces.Space, layers: Sequence[int] = (256, 128, 64, 64)) -> None:
        if not isinstance(layers, Sequence) or len(layers) == 0:
            raise ValueError(f"layers must list the size of each layer, such as [256, 64], not {layers!r}")
        sizes = [check_integer("Each of layers", size, 1) for size in layers]
        super().__init__(observation_space, sizes[-1])
        self.network = nn.Sequential(nn.Flatten(), *create_mlp(get_flattened_obs_dim(observation_space), 0, sizes))

    def forward(self, observations: th.Tensor) -> th.Tensor:
        return self.network(observations)
