import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch as th
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from sb3_fruitbot.networks.images import channels_last, image_shape
from sb3_fruitbot.networks.sizes import check_weight_count, check_width, check_widths


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 3, padding=1)
        self.conv2 = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, images: th.Tensor) -> th.Tensor:
        return self.conv2(self.conv1(images.relu()).relu_()).add_(images)


def count_block_weights(depths: Sequence[int], n_blocks: int) -> int:
    """The weights of ``n_blocks`` residual blocks in each of some stages."""
    return n_blocks * sum(2 * 9 * depth**2 for depth in depths)


class ImpalaCNN(BaseFeaturesExtractor):
    """
    The residual network of IMPALA (Espeholt et al. 2018, https://arxiv.org/abs/1802.01561), for images of any size.

    :param observation_space: An image space, channels first
    :param depths: Channels of each stage; a stage halves the height and the width
    :param features_dim: Size of the output
    :param global_pool: Average the last stage over the image instead of flattening it
    :param normalized_image: Accept a float image that is already scaled
    :param like_tensorflow: As the Procgen paper's code: Glorot's initialisation, which SB3's own does not replace, and
        pooling that pads only after the last row and column of an even side
    """

    cpu_chunk_size = 32

    def __init__(
        self,
        observation_space: spaces.Space,
        depths: Sequence[int] = (16, 32, 32),
        features_dim: int = 256,
        global_pool: bool = False,
        normalized_image: bool = False,
        like_tensorflow: bool = False,
    ) -> None:
        super().__init__(observation_space, check_width("features_dim", features_dim))
        channels, height, width = image_shape(observation_space, type(self).__name__, normalized_image)
        depths = check_widths("depths", depths)
        n_flat = depths[-1]
        if not global_pool:
            shrinkage = 2 ** len(depths)
            n_flat *= math.ceil(height / shrinkage) * math.ceil(width / shrinkage)
        n_weights = sum(9 * before * after for before, after in pairwise([channels, *depths]))
        n_weights += count_block_weights(depths, 2) + n_flat * self.features_dim
        check_weight_count(type(self).__name__, n_weights, "depths or features_dim")

        layers: list[nn.Module] = []
        for depth in depths:
            pooling = nn.MaxPool2d(3, 2, 1)
            if like_tensorflow:
                pooling = nn.MaxPool2d(3, 2, (height % 2, width % 2), ceil_mode=True)
            layers += [nn.Conv2d(channels, depth, 3, padding=1), pooling, ResidualBlock(depth), ResidualBlock(depth)]
            channels, height, width = depth, (height + 1) // 2, (width + 1) // 2
        last_pooling = nn.AdaptiveAvgPool2d(1) if global_pool else nn.Identity()
        self.cnn = nn.Sequential(*layers, nn.ReLU(), last_pooling, nn.Flatten())
        self.linear = nn.Linear(n_flat, self.features_dim)
        self.like_tensorflow = like_tensorflow
        if like_tensorflow:
            self._initialize_as_glorot()

    def _initialize_as_glorot(self) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.get_parameter("bias"))

    def apply(self, fn: Callable[[nn.Module], None]) -> "ImpalaCNN":
        """
        With ``like_tensorflow``, keep SB3's initialisation away from these layers. ``ortho_init=False`` would do that too,
        but also to the policy's heads, which in the paper do start as SB3's.
        """
        if self.like_tensorflow and getattr(fn, "func", None) is BasePolicy.init_weights:
            return self
        return super().apply(fn)

    def forward(self, observations: th.Tensor) -> th.Tensor:
        return self.linear(self.cnn(channels_last(observations))).relu()
