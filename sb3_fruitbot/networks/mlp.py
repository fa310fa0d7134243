from collections.abc import Sequence
from itertools import pairwise

import torch as th
from gymnasium import spaces
from stable_baselines3.common.preprocessing import get_flattened_obs_dim
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, create_mlp
from torch import nn

from sb3_fruitbot.networks.sizes import check_weight_count, check_widths


class MlpEncoder(BaseFeaturesExtractor):
    """
    Dense layers on the flattened observation. Unlike those of ``net_arch``, the actor and the critic share them.

    :param observation_space: Any space but a ``Dict``
    :param layers: Size of each layer
    """

    def __init__(self, observation_space: spaces.Space, layers: Sequence[int] = (256, 128, 64, 64)) -> None:
        sizes = check_widths("layers", layers)
        super().__init__(observation_space, sizes[-1])
        n_inputs = get_flattened_obs_dim(observation_space)
        check_weight_count(
            type(self).__name__, sum(before * after for before, after in pairwise([n_inputs, *sizes])), "layers"
        )
        self.network = nn.Sequential(nn.Flatten(), *create_mlp(n_inputs, 0, sizes))

    def forward(self, observations: th.Tensor) -> th.Tensor:
        return self.network(observations)
