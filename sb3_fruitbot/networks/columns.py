import torch as th
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from sb3_fruitbot.networks.context import pool
from sb3_fruitbot.networks.images import channels_last, image_shape
from sb3_fruitbot.networks.sizes import check_weight_count, check_width

#: Pixels per column, and per row.
_CELL = 4


def _standardize(images: th.Tensor) -> th.Tensor:
    """Subtract each frame's mean colour. Most of a frame is background, so the sprites then stand out, at about unit scale."""
    batch, channels, _, width = images.shape
    # With whole rows of pixels innermost, these loops are long enough to be vectorised.
    rows = images.permute(0, 2, 3, 1).flatten(2)
    mean_colours = rows.mean(dim=1).view(batch, width, channels).mean(dim=1)
    centered = th.add(-8 * mean_colours.repeat(1, width)[:, None], rows, alpha=8)
    return centered.unflatten(2, (width, channels)).permute(0, 3, 1, 2)


class ColumnCNN(BaseFeaturesExtractor):
    """
    A small, fast network that treats all horizontal positions alike. It works on any image of at least 4x4 pixels.

    :param observation_space: An image space, channels first
    :param channels: Width of the convolutions
    :param column_dim: Size of each column's vector
    :param features_dim: Size of the output
    :param normalized_image: Accept a float image that is already scaled
    """

    cpu_chunk_size = 256

    def __init__(
        self,
        observation_space: spaces.Space,
        channels: int = 16,
        column_dim: int = 64,
        features_dim: int = 256,
        normalized_image: bool = False,
    ) -> None:
        channels = check_width("channels", channels)
        column_dim = check_width("column_dim", column_dim)
        features_dim = check_width("features_dim", features_dim)
        super().__init__(observation_space, features_dim)
        in_channels, height, width = image_shape(observation_space, type(self).__name__, normalized_image)
        if min(height, width) < _CELL:
            raise ValueError(f"ColumnCNN needs an image of at least {_CELL}x{_CELL} pixels, not {height}x{width}")
        n_weights = 9 * channels**2 + (height // _CELL * channels + 9 * column_dim + 2 * features_dim) * column_dim
        check_weight_count(type(self).__name__, n_weights, "channels, column_dim or features_dim")
        self.cnn = nn.Sequential(
            nn.Conv2d(in_channels, channels, 2, stride=2),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.ReLU(),
        )
        self.fold = nn.Sequential(nn.Linear(height // _CELL * channels, column_dim), nn.LayerNorm(column_dim), nn.ReLU())
        self.mixers = nn.ModuleList(nn.Conv2d(column_dim, column_dim, (1, 3), padding=(0, d), dilation=d) for d in (1, 2, 4))
        self.output = nn.Sequential(nn.Linear(2 * column_dim, features_dim), nn.LayerNorm(features_dim), nn.ReLU())

    def forward(self, observations: th.Tensor) -> th.Tensor:
        cells = self.cnn(_standardize(channels_last(observations)))
        columns = self.fold(cells.permute(0, 3, 2, 1).flatten(2)).transpose(1, 2).unsqueeze(2)
        for mixer in self.mixers:
            columns = columns + mixer(columns).relu()
        return self.output(pool(columns))
