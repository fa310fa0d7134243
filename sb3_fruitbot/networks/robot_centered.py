import torch as th
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from sb3_fruitbot.networks.columns import CELL, ColumnEncoder, standardize
from sb3_fruitbot.networks.images import channels_last, image_shape
from sb3_fruitbot.validation import check_integer

_SIDE = 64
# The camera follows the robot upwards, so its body, of one flat colour, is always in these rows.
_ROBOT_ROWS = slice(58, 63)
_ROBOT_COLOUR = (164 / 255, 180 / 255, 198 / 255)


class RobotCenteredCNN(BaseFeaturesExtractor):
    """
    The default recipe's network, for FruitBot only. It finds the robot in the frame by its colour and reads the
    columns around it, so what it learns in one place on the screen holds in all others.

    :param observation_space: FruitBot's 64x64 RGB frames, channels first; they may be stacked
    :param channels: Width of the convolutions
    :param column_dim: Size of each 4-pixel column's vector
    :param reach: Columns read on either side of the robot
    :param features_dim: Size of the output
    """

    cpu_chunk_size = 256
    robot_colour: th.Tensor
    readers: th.Tensor

    def __init__(
        self,
        observation_space: spaces.Space,
        channels: int = 16,
        column_dim: int = 32,
        reach: int = 10,
        features_dim: int = 128,
    ) -> None:
        super().__init__(observation_space, check_integer("features_dim", features_dim, 1))
        in_channels, height, width = image_shape(observation_space, type(self).__name__)
        if in_channels % 3 or (height, width) != (_SIDE, _SIDE):
            raise ValueError(
                f"RobotCenteredCNN needs FruitBot's RGB frames, of shape (3, 64, 64), not {observation_space.shape}. "
                "ColumnCNN and ImpalaCNN take other images."
            )
        self.encoder = ColumnEncoder(in_channels, height, channels, column_dim)
        self.surroundings = nn.Linear((2 * reach + 1) * column_dim, features_dim)
        # Where on the screen the robot is decides whether it touches one present or two.
        self.position = nn.Embedding(_SIDE, features_dim)
        nn.init.zeros_(self.position.weight)
        self.norm = nn.LayerNorm(features_dim)
        self.residual = nn.Sequential(nn.Linear(features_dim, features_dim), nn.LayerNorm(features_dim), nn.ReLU())

        self.register_buffer("robot_colour", th.tensor(_ROBOT_COLOUR).view(3, 1, 1), persistent=False)
        # readers[x, i, j]: the share of column j in the i-th reading around a robot at pixel x (linear interpolation).
        places = ((th.arange(_SIDE) + 0.5) / CELL - 0.5)[:, None, None] + th.arange(-reach, reach + 1)[:, None]
        self.register_buffer("readers", (1 - (places - th.arange(_SIDE // CELL)).abs()).clamp(min=0), persistent=False)

    def locate_robot(self, images: th.Tensor) -> th.Tensor:
        """For each frame, weights over the 64 pixel columns that sum to 1 and lie on the robot's body."""
        distances = (images[:, -3:, _ROBOT_ROWS] - self.robot_colour).abs().sum(dim=1).amin(dim=1)
        return (-255 * distances).softmax(dim=1)

    def forward(self, observations: th.Tensor) -> th.Tensor:
        images = channels_last(observations)
        robot = self.locate_robot(images)
        columns = self.encoder(standardize(images))
        readings = th.tensordot(robot, self.readers, dims=1) @ columns
        features = self.norm(self.surroundings(readings.flatten(1)) + robot @ self.position.weight).relu()
        return features + self.residual(features)
