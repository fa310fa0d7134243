"""Reading a grid of cells from where the character stands."""

from collections.abc import Callable

import torch as th
from torch import nn

#: Steps in rows and columns: up, left, down and right. Each is the one before it, turned anticlockwise.
DIRECTIONS = ((-1, 0), (0, -1), (1, 0), (0, 1))
#: Distances in cells, over which the three views in each direction fade.
_RANGES = (2.0, 5.0, 15.0)
_PULL_SCALE = 3.0


class OffsetTable(nn.Module):
    """
    Fixed functions of the offset from the character to each cell of the grid, once a pool has halved that.

    :param grid: The rows and columns of cells
    :param functions: Given the offsets in rows and in columns, returns the value of each function at them
    :param pool_side: Of that pool
    """

    values: th.Tensor
    targets: th.Tensor
    origins: th.Tensor

    def __init__(
        self, grid: tuple[int, int], functions: Callable[[th.Tensor, th.Tensor], list[th.Tensor]], pool_side: int
    ) -> None:
        super().__init__()
        height, width = grid
        offsets = th.cartesian_prod(th.arange(1 - height, height), th.arange(1 - width, width)).float()
        # A pool of 3 is centred on a cell, and one of 2 between two cells.
        offsets += (3 - pool_side) / 2
        values = th.stack(functions(offsets[:, 0], offsets[:, 1]), dim=1)
        # With cells numbered on the table's own grid, an offset's row is the difference of two numbers.
        numbers = th.arange(height)[:, None] * (2 * width - 1) + th.arange(width)
        # A pool of 2 drops the last of an odd number of rows.
        n_rows = height - (3 - pool_side)
        self.n_functions = values.shape[1]
        self.register_buffer("values", values, persistent=False)
        self.register_buffer("origins", numbers.flatten(), persistent=False)
        self.register_buffer("targets", numbers[:n_rows:2, ::2].flatten() + len(values) // 2, persistent=False)

    def forward(self, cell: th.Tensor) -> th.Tensor:
        """The values for a character in ``cell``, shaped ``(batch, cells, functions)``."""
        return nn.functional.embedding(self.targets - self.origins[cell, None], self.values)


class Window(nn.Module):
    """
    The square of cells around the character, row by row, with zeros where it leaves the image.

    :param grid: The rows and columns of cells
    :param side: Of the square; an odd number
    """

    neighbours: th.Tensor
    is_inside: th.Tensor

    def __init__(self, grid: tuple[int, int], side: int) -> None:
        super().__init__()
        self.side = side
        numbers = nn.functional.pad(th.arange(grid[0] * grid[1]).view(grid), [side // 2] * 4, value=-1)
        neighbours = numbers.unfold(0, side, 1).unfold(1, side, 1).reshape(-1, side * side)
        self.register_buffer("neighbours", neighbours.clamp(min=0), persistent=False)
        self.register_buffer("is_inside", neighbours >= 0, persistent=False)

    def forward(self, cells: th.Tensor, cell: th.Tensor) -> th.Tensor:
        """:param cells: Shaped ``(batch, cells, channels)``"""
        batch, n_cells, channels = cells.shape
        rows = self.neighbours[cell] + n_cells * th.arange(batch, device=cells.device)[:, None]
        # This copies whole rows, where gather() would copy value by value.
        window = cells.reshape(-1, channels).index_select(0, rows.flatten()).view(batch, -1, channels)
        return (window * self.is_inside[cell, :, None]).flatten(1)


def _sectors(rows: th.Tensor, columns: th.Tensor) -> list[th.Tensor]:
    """For each direction and range, how much a cell counts."""
    distance = th.hypot(rows, columns)
    cosines = [(down * rows + right * columns) / distance.clamp(min=1) for down, right in DIRECTIONS]
    return [cosine.relu().square() * th.exp(-distance / fading) for cosine in cosines for fading in _RANGES]


class Steering(nn.Module):
    """
    Looks up, left, down and right from the character with the same weights, so what is learnt of one direction holds for all.
    A look takes in the window, turned to face that way, and the sums of the cells that lie that way.

    :param channels: Features of each cell
    :param grid: The rows and columns of cells
    :param side: Of the window
    :param n_units: Features of each look
    :param pool_side: Of the pool that gives the coarse cells
    """

    turned_places: th.Tensor

    def __init__(self, channels: int, grid: tuple[int, int], side: int, n_units: int, pool_side: int = 3) -> None:
        super().__init__()
        self.channels = channels
        self.n_near = side * side
        self.sectors = OffsetTable(grid, _sectors, pool_side)
        self.look = nn.Linear((self.n_near + len(_RANGES)) * channels, n_units)
        self.pull = nn.Linear(n_units, 1, bias=False)
        nn.init.zeros_(self.pull.weight)
        places = th.arange(self.n_near).view(side, side)
        turned = th.stack([places.rot90(turns).flatten() for turns in range(len(DIRECTIONS))])
        self.register_buffer("turned_places", turned, persistent=False)

    def forward(self, coarse_cells: th.Tensor, cell: th.Tensor, window: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
        """
        The features of the four looks, side by side, and how much more each direction attracts than the others.

        :param coarse_cells: Every second row and column of the grid, pooled with its neighbours
        :param cell: The character's
        :param window: What :class:`Window` gives
        """
        weight = self.look.weight.unflatten(1, (-1, self.channels))
        # Turning the weights is the same as turning the windows, and there are fewer of them.
        turned_weight = weight[:, self.turned_places].transpose(0, 1).reshape(-1, window.shape[1])
        near = nn.functional.linear(window, turned_weight).unflatten(1, (len(DIRECTIONS), -1))
        sectors = self.sectors(cell).mT
        # With weights that add up to zero, an even background adds nothing.
        sums = (sectors - sectors.mean(dim=2, keepdim=True)) @ coarse_cells
        sums = sums.unflatten(1, (len(DIRECTIONS), -1)).flatten(2)
        looks = (near + nn.functional.linear(sums, weight[:, self.n_near :].flatten(1), self.look.bias)).relu()
        pulls = _PULL_SCALE * self.pull(looks)[..., 0]
        return looks.flatten(1), pulls - pulls.mean(dim=1, keepdim=True)
