from collections.abc import Callable, Sequence

import torch as th
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from sb3_fruitbot.common.checks import check_integer
from sb3_fruitbot.networks.images import channels_last, image_shape


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 3, padding=1)
        self.conv2 = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, images: th.Tensor) -> th.Tensor:
        return self.conv2(self.conv1(images.relu()).relu_()).add_(images)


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
        super().__init__(observation_space, check_integer("features_dim", features_dim, 1))
        channels, height, width = image_shape(observation_space, type(self).__name__, normalized_image)
        if not isinstance(depths, Sequence) or len(depths) == 0:
            raise ValueError(f"depths must list the channels of each stage, such as [16, 32, 32], not {depths!r}")
        layers: list[nn.Module] = []
        for depth in (check_integer("Each of depths", depth, 1) for depth in depths):
            layers += [
                nn.Conv2d(channels, depth, 3, padding=1),
                nn.MaxPool2d(3, 2, (height % 2, width % 2), ceil_mode=True) if like_tensorflow else nn.MaxPool2d(3, 2, 1),
                ResidualBlock(depth),
                ResidualBlock(depth),
            ]
            channels, height, width = depth, (height + 1) // 2, (width + 1) // 2
        self.cnn = nn.Sequential(*layers, nn.ReLU(), nn.AdaptiveAvgPool2d(1) if global_pool else nn.Identity(), nn.Flatten())
        self.linear = nn.Linear(channels if global_pool else channels * height * width, self.features_dim)
        self.like_tensorflow = like_tensorflow
        for layer in self.modules() if like_tensorflow else ():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.get_parameter("bias"))

    def apply(self, fn: Callable[[nn.Module], None]) -> "ImpalaCNN":
        """``ortho_init=False`` would spare these weights too, but the paper's heads do start as SB3's."""
        is_sb3_init = getattr(fn, "func", None) is BasePolicy.init_weights
        return self if self.like_tensorflow and is_sb3_init else super().apply(fn)

    def forward(self, observations: th.Tensor) -> th.Tensor:
        return self.linear(self.cnn(channels_last(observations))).relu()
