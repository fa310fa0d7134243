import functools
from collections.abc import Sequence

import torch as th
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from sb3_fruitbot.common.checks import check_integer
from sb3_fruitbot.networks.images import are_plain_bytes, image_shape, without_background
from sb3_fruitbot.networks.sizes import check_weight_count, check_width, check_widths

_SIDE = 64
_PATCH = 4
# The camera follows the robot upwards, so its body, of one flat colour, always crosses these rows.
_ROBOT_ROWS = slice(58, 63)
_ROBOT_COLOUR = (164, 180, 198)


@functools.cache
def _robot_coloured_row(device: th.device) -> th.Tensor:
    return th.tensor(_ROBOT_COLOUR * _SIDE, dtype=th.float32, device=device)


def find_robot(rows: th.Tensor) -> th.Tensor:
    """The mean pixel column of the robot's body, in rows that cross it, shaped ``(batch, rows, width, 3)``."""
    distances = (rows.flatten(2) - _robot_coloured_row(rows.device)).abs_()
    distances = (distances[..., 0::3] + distances[..., 1::3] + distances[..., 2::3]).amin(dim=1)
    body = distances <= distances.amin(dim=1, keepdim=True) + 0.5
    # In floats, because the ONNX exporter of torch 2.8 cannot divide two integers.
    return (body * th.arange(_SIDE, dtype=th.float32, device=body.device)).sum(dim=1) / body.sum(dim=1)


class RobotCenteredCNN(BaseFeaturesExtractor):
    """
    The default recipe's network, for FruitBot only. It finds the robot in the frame by its colour and looks through
    a window centred on it, so what it learns in one place on the screen holds in all others.

    :param observation_space: FruitBot's 64x64 RGB frames, channels first; they may be stacked
    :param window: Height and width of the window in pixels, multiples of 4; it starts at the frame's bottom
    :param patch_dims: Sizes of the layers that each 4x4 patch passes through
    :param column_dim: Size of the vector that sums up each column of patches
    :param features_dim: Size of the output
    """

    cpu_chunk_size = 256
    #: Cutting the window out of bytes moves a quarter of the memory that floats would.
    accepts_bytes = True

    def __init__(
        self,
        observation_space: spaces.Space,
        window: tuple[int, int] = (48, 64),
        patch_dims: tuple[int, int] = (32, 16),
        column_dim: int = 32,
        features_dim: int = 128,
    ) -> None:
        column_dim = check_width("column_dim", column_dim)
        features_dim = check_width("features_dim", features_dim)
        super().__init__(observation_space, features_dim)
        for name, pair in {"window": window, "patch_dims": patch_dims}.items():
            if not isinstance(pair, Sequence) or len(pair) != 2:
                raise ValueError(f"{name} must be a pair of sizes, such as [32, 16], not {pair!r}")
        hidden_dim, patch_dim = check_widths("patch_dims", patch_dims)
        channels, *size = image_shape(observation_space, type(self).__name__)
        if channels % 3 or size != [_SIDE, _SIDE]:
            raise ValueError(
                f"RobotCenteredCNN needs FruitBot's RGB frames, of shape (3, 64, 64), not {observation_space.shape}. "
                "ColumnCNN and ImpalaCNN take other images."
            )
        self.height = check_integer("The window's height", window[0], _PATCH, _SIDE)
        self.width = check_integer("The window's width", window[1], _PATCH, 2 * _SIDE)
        if self.height % _PATCH or self.width % _PATCH:
            raise ValueError(f"The window's sides must be multiples of {_PATCH}, not {window}")
        n_patch_inputs = _PATCH * _PATCH * channels
        n_column_inputs = self.height // _PATCH * patch_dim
        n_window_inputs = self.width // _PATCH * column_dim
        n_weights = (n_patch_inputs + patch_dim) * hidden_dim + n_column_inputs * column_dim
        n_weights += (n_window_inputs + _SIDE + features_dim) * features_dim
        check_weight_count(type(self).__name__, n_weights, "patch_dims, column_dim or features_dim")
        self.columns = nn.Sequential(
            nn.Linear(n_patch_inputs, hidden_dim),
            nn.ReLU(),
            nn.Linear(hidden_dim, patch_dim),
            nn.ReLU(),
            nn.Flatten(2),
            nn.Linear(n_column_inputs, column_dim),
            nn.LayerNorm(column_dim),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(n_window_inputs, features_dim),
        )
        # A bias for each place of the robot, which decides whether it touches one present or two.
        self.place_bias = nn.Parameter(th.zeros(_SIDE * features_dim))
        self.norm = nn.LayerNorm(features_dim)
        self.residual = nn.Sequential(nn.Linear(features_dim, features_dim), nn.LayerNorm(features_dim), nn.ReLU())

    def forward(self, observations: th.Tensor) -> th.Tensor:
        """:param observations: Floats from 0 to 1, as SB3's policies pass them, or the frames' own bytes"""
        if observations.dtype != th.uint8:
            observations = observations * 255
        pixels = observations.permute(0, 2, 3, 1)
        places = self.locate_robot(pixels)
        # Scaled up because each place's bias is trained on few of the samples.
        bias = 4 * nn.functional.embedding(places, self.place_bias.view(_SIDE, -1))
        features = self.norm(self.columns(self._patches(pixels, places)) + bias).relu()
        return features + self.residual(features)

    def locate_robot(self, pixels: th.Tensor) -> th.Tensor:
        """The pixel column of the robot's middle, in frames shaped ``(batch, height, width, channels)``."""
        return (find_robot(pixels[:, _ROBOT_ROWS, :, -3:]) + 0.75).long()

    def _patches(self, pixels: th.Tensor, places: th.Tensor) -> th.Tensor:
        """The window, black beyond the frame's edges, as ``(batch, columns, rows, values of a patch)``."""
        batch, *_, channels = pixels.shape
        rows = nn.functional.pad(pixels[:, -self.height :].flatten(2), [self.width // 2 * channels] * 2)
        if are_plain_bytes(rows):
            # Indexing copies byte by byte. This takes whole rows, and then moves four bytes at a time.
            starts = th.arange(batch) * rows[0].numel() + places * channels
            size = (self.height, self.width * channels)
            windows = rows.contiguous().as_strided((int(starts[-1]) + 1, *size), (1, rows.shape[2], 1))
            patches = self._cut(windows.index_select(0, starts).view(th.int32)).view(th.uint8)
        else:
            patches = self._cut(
                rows.unfold(2, self.width * channels, channels)[th.arange(batch, device=rows.device), :, places]
            )
        return without_background(patches, pixels)

    def _cut(self, window: th.Tensor) -> th.Tensor:
        return window.unflatten(2, (self.width // _PATCH, -1)).unflatten(1, (-1, _PATCH)).permute(0, 3, 1, 2, 4).flatten(3)
