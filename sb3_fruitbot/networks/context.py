"""Layers through which each cell learns of the rest of the image."""

import torch as th
from torch import nn

_N_HEADS = 2
#: Lets Adam's small steps settle on a place within a short run.
_PLACE_SCALE = 10.0


def pool(images: th.Tensor) -> th.Tensor:
    """Each channel's mean and maximum."""
    # With its backward pass, amax would take four times as long.
    maxima = nn.functional.max_pool2d(images, tuple(images.shape[2:])).flatten(1)
    return th.cat([images.mean(dim=(2, 3)), maxima], dim=1)


def standardized(values: th.Tensor) -> th.Tensor:
    """Each sample with a mean of 0 and a variance of 1, over all its values."""
    return nn.functional.layer_norm(values, values.shape[1:])


class QueryBlock(nn.Module):
    """
    Compares every cell with what attention finds elsewhere, such as a ship with the icon of the ship to sink.

    :param channels: Features of each cell
    :param n_cells: Cells in an image
    """

    def __init__(self, channels: int, n_cells: int) -> None:
        super().__init__()
        self.by_content = nn.Linear(channels, _N_HEADS, bias=False)
        self.by_place = nn.Parameter(th.zeros(n_cells, _N_HEADS))
        self.query = nn.Sequential(nn.Linear(_N_HEADS * channels, channels), nn.LayerNorm(channels))
        self.key = nn.Linear(channels, channels)
        self.output = nn.Linear(channels, channels)

    def forward(self, cells: th.Tensor) -> th.Tensor:
        """:param cells: Shaped ``(batch, cells, channels)``"""
        attention = (self.by_content(cells) + _PLACE_SCALE * self.by_place).mT.softmax(dim=2)
        query = self.query((attention @ cells).flatten(1))
        return cells + self.output(self.key(cells) * query[:, None])


class ChannelGate(nn.Module):
    """Scales each channel by what the whole image holds (Hu et al. 2018, https://arxiv.org/abs/1709.01507)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = nn.Linear(2 * channels, channels)

    def forward(self, images: th.Tensor) -> th.Tensor:
        return images * (2 * self.gate(standardized(pool(images))).sigmoid())[:, :, None, None]
