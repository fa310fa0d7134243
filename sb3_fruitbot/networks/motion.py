from collections.abc import Sequence
from itertools import pairwise

import torch as th
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from sb3_fruitbot.common.checks import check_integer
from sb3_fruitbot.networks.context import pool
from sb3_fruitbot.networks.images import channels_last, count_colours, image_shape
from sb3_fruitbot.networks.impala import ResidualBlock, count_block_weights
from sb3_fruitbot.networks.sizes import MAX_LAYERS, check_weight_count, check_width, check_widths


class MotionPatches(nn.Conv2d):
    """
    A linear layer on each patch of the newest frame, and of each older frame's difference from it.
    What moves then stands out from any background that does not.
    """

    def __init__(self, in_channels: int, out_channels: int, patch: int) -> None:
        super().__init__(in_channels, out_channels, patch, stride=patch)
        self.n_colours = count_colours(in_channels)

    def forward(self, images: th.Tensor) -> th.Tensor:
        batch, channels, height, width = images.shape
        # With whole rows of pixels innermost, these loops are long enough to be vectorised.
        rows = channels_last(images).permute(0, 2, 3, 1).flatten(2)
        mean_colours = rows[:, ::8].float().mean(dim=1).view(batch, width, channels).mean(dim=1)
        # bfloat16 holds any byte exactly, so in mixed precision frames need not pass through float32.
        is_mixed = images.dtype == th.uint8 and th.is_autocast_enabled("cuda" if images.is_cuda else "cpu")
        dtype = th.bfloat16 if is_mixed else th.float32
        centered = rows.to(dtype, copy=True).sub_(mean_colours.to(dtype).repeat(1, width)[:, None])
        centered = centered.view(batch, height, width, channels)
        # Subtracting weights is the same as subtracting frames, and there are far fewer of them.
        older, newest = self.weight[:, : -self.n_colours], self.weight[:, -self.n_colours :]
        if channels > self.n_colours:
            newest = newest - sum(older.split(self.n_colours, dim=1))
        # Without their mean colour, frames are at about unit scale in units of 32 grey levels.
        levels_per_unit = 1 if images.dtype == th.uint8 else 255
        weight = th.cat([older, newest], dim=1) * (levels_per_unit / 32)
        return nn.functional.conv2d(centered.permute(0, 3, 1, 2), weight, self.bias, self.stride)


def count_weights(channels: int, depths: Sequence[int], n_blocks: int, patch: int) -> int:
    """The weights of :func:`stem` and of all the stages."""
    in_stem = (channels * patch**2 + 9 * depths[0]) * depths[0]
    between_stages = sum(before * after for before, after in pairwise(depths))
    return in_stem + between_stages + count_block_weights(depths, n_blocks)


def stem(channels: int, depth: int, patch: int) -> list[nn.Module]:
    """The layers that turn each patch, with its neighbours, into a cell."""
    return [MotionPatches(channels, depth, patch), nn.ReLU(inplace=True), nn.Conv2d(depth, depth, 3, padding=1)]


def halving_pool(side: int = 3) -> nn.Module:
    """:param side: 2 or 3"""
    return nn.MaxPool2d(side, stride=2, padding=side - 2)


def later_stages(depths: Sequence[int], n_blocks: int, pool_side: int = 3) -> list[nn.Module]:
    """The layers of every stage but the first."""
    layers: list[nn.Module] = []
    for previous, depth in pairwise(depths):
        layers += [halving_pool(pool_side), nn.Conv2d(previous, depth, 1)]
        layers += [ResidualBlock(depth) for _ in range(n_blocks)]
    return layers


class MotionCNN(BaseFeaturesExtractor):
    """
    A small residual network on patches of stacked frames, pooled over the whole image.

    :param observation_space: An image space, channels first, of RGB or grey frames with the newest last
    :param depths: Channels of each stage; a stage halves the height and the width
    :param n_blocks: Residual blocks in each stage
    :param patch: Side of the patches in pixels
    :param features_dim: Size of the output
    :param normalized_image: Accept a float image that is already scaled
    """

    cpu_chunk_size = 256
    accepts_bytes = True

    def __init__(
        self,
        observation_space: spaces.Space,
        depths: Sequence[int] = (32, 64),
        n_blocks: int = 1,
        patch: int = 4,
        features_dim: int = 256,
        normalized_image: bool = False,
    ) -> None:
        features_dim = check_width("features_dim", features_dim)
        super().__init__(observation_space, features_dim)
        channels, height, width = image_shape(observation_space, type(self).__name__, normalized_image)
        depths = check_widths("depths", depths)
        n_blocks = check_integer("n_blocks", n_blocks, 0, MAX_LAYERS)
        patch = check_integer("patch", patch, 1, min(height, width))
        n_weights = count_weights(channels, depths, n_blocks, patch) + 2 * depths[-1] * features_dim
        check_weight_count(type(self).__name__, n_weights, "depths, n_blocks or features_dim")
        self.cnn = nn.Sequential(
            *stem(channels, depths[0], patch),
            halving_pool(),
            *(ResidualBlock(depths[0]) for _ in range(n_blocks)),
            *later_stages(depths, n_blocks),
            nn.ReLU(),
        )
        self.output = nn.Sequential(nn.Linear(2 * depths[-1], features_dim), nn.LayerNorm(features_dim), nn.ReLU())

    def forward(self, observations: th.Tensor) -> th.Tensor:
        """:param observations: Floats from 0 to 1, as SB3's policies pass them, or the frames' own bytes"""
        return self.output(pool(self.cnn(observations)))
