from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch as th
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from sb3_fruitbot.common.checks import check_integer, check_number
from sb3_fruitbot.common.patching import replaced
from sb3_fruitbot.networks.context import ChannelGate, QueryBlock, pool, standardized
from sb3_fruitbot.networks.images import image_shape
from sb3_fruitbot.networks.impala import ResidualBlock
from sb3_fruitbot.networks.locator import Location, Locator
from sb3_fruitbot.networks.motion import count_weights, halving_pool, later_stages, stem
from sb3_fruitbot.networks.sizes import MAX_LAYERS, check_weight_count, check_width, check_widths
from sb3_fruitbot.networks.surroundings import DIRECTIONS, OffsetTable, Steering, Window

_WINDOW_SIDE = 7
#: What a mirror multiplies each of the bearings by.
BEARING_SIGNS = (1.0, 1.0, *(1.0, 1.0, 1.0, 1.0, 1.0), *(-1.0, -1.0, -1.0, 1.0, 1.0))


def _bearings(rows: th.Tensor, columns: th.Tensor) -> list[th.Tensor]:
    """Which side of the character a cell is on, whether it is in line with the character, and how near it is."""
    distance = th.hypot(rows, columns)
    values = [th.exp(-distance / 1.5), th.exp(-distance / 4)]
    for offset in (rows, columns):
        values += [offset.tanh(), offset / 8, offset / (distance + 0.5), th.exp(-(offset**2) / 2), th.exp(-(offset**2) / 12)]
    return values


class PlayerCenteredCNN(BaseFeaturesExtractor):
    """
    :class:`MotionCNN`'s layers, and a view from the character that the agent controls, which it finds by itself.
    It learns to find the character from the objective ``PredictLastAction``.

    :param observation_space: An image space, channels first, of RGB or grey frames with the newest last
    :param depths: Channels of each stage; a stage halves the height and the width
    :param n_blocks: Residual blocks in each stage
    :param patch: Side of the patches in pixels
    :param features_dim: Size of the output
    :param normalized_image: Accept a float image that is already scaled
    :param steering: Look in four directions with the same weights. The last four features then say how much each of up,
        left, down and right attracts, and this package's policies add them to the logits of the keys that go that way.
    :param query: Compare each cell with what attention finds elsewhere in the image
    :param centre_bonus: The head start of the image's centre in the search for the character, in logits
    """

    cpu_chunk_size = 256
    accepts_bytes = True
    #: Of the pools that halve the grid.
    pool_side = 3

    def __init__(
        self,
        observation_space: spaces.Space,
        depths: Sequence[int] = (32, 64),
        n_blocks: int = 1,
        patch: int = 4,
        features_dim: int = 256,
        normalized_image: bool = False,
        steering: bool = True,
        query: bool = True,
        centre_bonus: float = 2.0,
    ) -> None:
        n_pulls = len(DIRECTIONS) if steering else 0
        super().__init__(observation_space, check_width("features_dim", features_dim, n_pulls + 1))
        channels, height, width = image_shape(observation_space, type(self).__name__, normalized_image)
        depths = check_widths("depths", depths)
        n_blocks = check_integer("n_blocks", n_blocks, 0, MAX_LAYERS)
        self.patch = check_integer("patch", patch, 1, min(height, width))
        self.grid = grid = (height // self.patch, width // self.patch)
        depth = depths[0]
        # Without steering, the plain layer on the window has the units of the four looks too.
        n_near = (6 - n_pulls) * depth
        n_views = 2 * depths[-1] + 6 * depth
        n_weights = count_weights(channels, depths, n_blocks, self.patch) + n_views * self.features_dim
        n_weights += _WINDOW_SIDE**2 * depth * (n_near + depth)
        check_weight_count(type(self).__name__, n_weights, "depths, n_blocks or features_dim")

        self.stem = nn.Sequential(*stem(channels, depth, self.patch), nn.ReLU(inplace=True))
        self.locator = Locator(depth, grid, check_number("centre_bonus", centre_bonus, 0))
        self.window = Window(grid, _WINDOW_SIDE)
        self.near = nn.Linear(_WINDOW_SIDE**2 * depth, n_near)
        self.steering = Steering(depth, grid, _WINDOW_SIDE, depth, self.pool_side) if steering else None

        self.pool = halving_pool(self.pool_side)
        self.bearings = OffsetTable(grid, _bearings, self.pool_side)
        self.query = QueryBlock(depth, len(self.bearings.targets)) if query else nn.Identity()
        self.place = nn.Linear(self.bearings.n_functions, depth, bias=False)
        blocks = [ResidualBlock(depth) for _ in range(n_blocks)]
        self.stages = nn.Sequential(*blocks, ChannelGate(depth), *later_stages(depths, n_blocks, self.pool_side), nn.ReLU())
        n_mixed = self.features_dim - n_pulls
        self.output = nn.Sequential(nn.Linear(n_views, n_mixed), nn.LayerNorm(n_mixed), nn.ReLU())

        #: While this is a list, each forward pass adds its :class:`Location` to it.
        self.locations: list[Location] | None = None
        self._ask_guide: Callable[[th.Tensor], Location] | None = None

    def forward(self, observations: th.Tensor) -> th.Tensor:
        """:param observations: Floats from 0 to 1, as SB3's policies pass them, or the frames' own bytes"""
        images = self.stem(observations)
        cells = _as_cells(images)
        coarse = self.pool(images)
        if self._ask_guide is None:
            location = self.locator(cells)
        else:
            location = self.find(observations)
        if self.locations is not None:
            self.locations.append(location)
        window = self.window(cells, location.cell)
        views = [*self._overview(coarse, location.cell).chunk(2, dim=1), self.near(window).relu()]
        if self.steering is None:
            return self._mix(views)
        looks, pulls = self.steering(_as_cells(coarse), location.cell, window)
        return th.cat([self._mix([*views, looks]), pulls], dim=1)

    def find(self, observations: th.Tensor) -> Location:
        """
        Run only the layers that find the character.

        :param observations: As for :meth:`forward`
        """
        if self._ask_guide is None:
            return self.locator(_as_cells(self.stem(observations)))
        with th.no_grad():
            return self._ask_guide(observations)

    def locate(self, observations: th.Tensor) -> th.Tensor:
        """
        Where it thinks that the character is: a row ``(x, y)`` for each image, in shares of the width and the height.

        :param observations: As for ``forward``
        """
        cell = self.find(observations).cell
        height, width = observations.shape[2:]
        rows, columns = cell // self.grid[1], cell % self.grid[1]
        return th.stack([(columns + 0.5) / width, (rows + 0.5) / height], dim=1) * self.patch

    def follow(self, guide: "PlayerCenteredCNN") -> None:
        """
        Take the character's place from another network, and drop this one's search for it.

        :param guide: The actor's network, if this is a separate critic's: only the actor's is taught to find the character
        """
        del self.locator
        self._ask_guide = guide.find

    def _mix(self, views: list[th.Tensor]) -> th.Tensor:
        # Left to themselves, the overview's maxima grow to ten times the other views, and drown them.
        return self.output(th.cat([standardized(view) for view in views], dim=1))

    def _overview(self, coarse: th.Tensor, cell: th.Tensor) -> th.Tensor:
        """Features of the whole image, in which each cell knows where it lies from the character."""
        cells = standardized(self.query(_as_cells(coarse))) + 2 * self.place(self.bearings(cell))
        return pool(self.stages(cells.unflatten(1, coarse.shape[2:]).permute(0, 3, 1, 2)))


@contextmanager
def noting_locations(extractor: nn.Module) -> Iterator[list[Location]]:
    """Yield a list that gets the location of each forward pass. It stays empty if the extractor finds no character."""
    locations: list[Location] = []
    if not isinstance(extractor, PlayerCenteredCNN):
        yield locations
        return
    with replaced(extractor, "locations", locations):
        yield locations


def _as_cells(images: th.Tensor) -> th.Tensor:
    """A view of channels-last images, shaped ``(batch, cells, channels)``."""
    return images.permute(0, 2, 3, 1).flatten(1, 2)
