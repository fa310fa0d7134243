"""The places that the robot can reach, as pixels of a frame."""

import functools
import math
from typing import NamedTuple

import numpy as np
import torch as th

from sb3_fruitbot.common.checks import check_choice
from sb3_fruitbot.networks.images import are_plain_bytes
from sb3_fruitbot.networks.robot_centered import find_robot

FRAME_SIDE = 64
FRAMES_PER_MOVE = 4
# From the game's rules, in its own units: the robot's half-width, its climb per frame,
# and how far it ends up going for each frame that a key was held, once it has coasted to a stop.
_RADIUS, _CLIMB, _STRIDE = 0.4, 0.1391, 0.6955


class _Mode(NamedTuple):
    world_width: int
    robot_rows: slice
    n_rows: int
    cell: tuple[int, int]


_MODES = {"easy": _Mode(10, slice(58, 63), 10, (4, 5)), "hard": _Mode(20, slice(60, 63), 14, (3, 3))}


@functools.cache
def _on_device(values: tuple[int, ...], device: th.device) -> th.Tensor:
    return th.tensor(values, device=device)


def _copy_by_rows(pixels: th.Tensor, corners: th.Tensor, height: int, width: int) -> th.Tensor:
    """
    torch's indexing copies byte by byte, while NumPy can take a cell's row as one item.

    :param corners: Each cell's first pixel, counted through the whole batch
    """
    values = pixels.contiguous().numpy()
    rows = np.ndarray((values.size // 3 - width + 1,), f"V{3 * width}", values, strides=(3,))
    return th.from_numpy(rows[corners.numpy()[..., None] + FRAME_SIDE * np.arange(height)].view(np.uint8))


class Lattice:
    """
    A move takes the robot one row up, and one column sideways for each frame that its key is held.
    Columns are laid out from the robot's own place, and those past the world's edges are moved back to them.
    """

    def __init__(self, distribution_mode: str) -> None:
        self.distribution_mode = check_choice("distribution_mode of the planner", distribution_mode, _MODES)
        world_width, self._robot_rows, self.n_rows, self.cell = _MODES[self.distribution_mode]
        self._unit = FRAME_SIDE / world_width
        self._stride = _STRIDE * self._unit
        self._edges = (_RADIUS * self._unit, FRAME_SIDE - _RADIUS * self._unit)
        self.n_columns = math.ceil((self._edges[1] - self._edges[0]) / self._stride) + 2
        # Cells are also cut for one row behind the robot, and for two past the start of the last move.
        middles = FRAME_SIDE - self._unit * (2 * _RADIUS + _CLIMB * FRAMES_PER_MOVE * th.arange(-1, self.n_rows + 2))
        self.heights = middles[1:]
        self._tops = tuple((middles - self.cell[0] / 2).round().long().clamp(0, FRAME_SIDE - self.cell[0]).tolist())

    def columns(self, pixels: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
        """For frames shaped ``(batch, height, width, 3)``: each column's place in pixels, and which is the robot's."""
        place = (find_robot(pixels[:, self._robot_rows]) + 0.5).clamp(*self._edges)
        # A robot within a tenth of a column of the edge is at the edge.
        own = ((place - self._edges[0]) / self._stride - 0.1).ceil().long()
        offsets = th.arange(self.n_columns, device=pixels.device) - own[:, None]
        return (place[:, None] + offsets * self._stride).clamp(*self._edges), own

    def cells(self, pixels: th.Tensor, places: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
        """The pixels around each node, as ``(batch, rows, columns, values)``, and how far off centre each column's are."""
        height, width = self.cell
        lefts = (places - width / 2).round().clamp(0, FRAME_SIDE - width)
        frames = th.arange(pixels.shape[0], device=pixels.device)
        tops = _on_device(self._tops, pixels.device)
        corners = frames[:, None, None], tops[:, None], lefts.long()[:, None]
        if are_plain_bytes(pixels):
            cells = _copy_by_rows(pixels, (corners[0] * FRAME_SIDE + corners[1]) * FRAME_SIDE + corners[2], height, width)
        else:
            cells = pixels.flatten(2).unfold(1, height, 1).unfold(2, 3 * width, 3)[corners].flatten(3)
        return cells, places - width / 2 - lefts

    def between_presents(self, places: th.Tensor) -> th.Tensor:
        """1 where two presents meet, and -1 at the middle of one."""
        return (2 * math.pi / self._unit * places).cos()

    def follow(self, places: th.Tensor, own: th.Tensor, shifts: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
        """
        The column from which each of a series of moves starts, and whether the robot is really there.
        Having stopped at the world's edge, it goes on between the columns.

        :param shifts: Columns to the right, shaped ``(batch, moves in the series)``
        """
        route = [places.gather(1, own[:, None])]
        for shift in shifts[:, :-1].split(1, dim=1):
            route.append((route[-1] + shift * self._stride).clamp(*self._edges))
        distances, columns = (th.cat(route, dim=1)[:, :, None] - places[:, None]).abs().min(dim=2)
        columns[:, 0] = own
        return columns, distances < self._stride / 6
