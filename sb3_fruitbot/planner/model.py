"""The network that predicts the events of any move from any node of the lattice."""

import torch as th
from torch import nn

from sb3_fruitbot.networks.images import without_background
from sb3_fruitbot.planner.events import EVENTS
from sb3_fruitbot.planner.lattice import Lattice

_PIXEL_DIM, _NODE_DIM, _MOVE_DIM = 32, 16, 32
# Rare events need logits far from zero, which the last layer would be slow to reach at the common learning rate.
_LOGIT_SCALE = 3


class EventModel(nn.Module):
    """
    All nodes share their weights, and each sees only its surroundings, so a route teaches it about all other places.
    Frames are shaped ``(batch, height, width, 3)``, with values from 0 to 255.

    :param n_moves: An odd number; the middle move goes straight on
    """

    def __init__(self, lattice: Lattice, n_moves: int) -> None:
        super().__init__()
        self.lattice = lattice
        self.n_moves = n_moves
        self.reach = n_moves // 2
        self.cell = nn.Sequential(
            nn.Linear(3 * lattice.cell[0] * lattice.cell[1], _PIXEL_DIM), nn.ReLU(True), nn.Linear(_PIXEL_DIM, _NODE_DIM)
        )
        # Cells are cut at whole pixels, so the network is also told more exactly where their columns and rows are.
        self.column_weight = nn.Parameter(th.zeros(2, _NODE_DIM))
        self.row_bias = nn.Parameter(th.zeros(_NODE_DIM * (lattice.n_rows + 1)))
        self.node = nn.Conv2d(_NODE_DIM, _NODE_DIM, 3, padding=(0, 1))
        self.move = nn.Conv2d(_NODE_DIM, _MOVE_DIM, (2, n_moves), padding=(0, self.reach))
        # Stored flat, so that Muon leaves this head to Adam.
        self.head_weight = nn.Parameter(th.zeros(len(EVENTS) * n_moves * _MOVE_DIM))
        self.head_bias = nn.Parameter(th.full((len(EVENTS) * n_moves,), -1.5))

    def forward(self, pixels: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
        """Logits shaped ``(batch, rows, columns, events, moves)``, and the robot's column."""
        places, own = self.lattice.columns(pixels)
        return self._logits(self.move(self._nodes(pixels, places)).permute(0, 2, 3, 1)), own

    def along_route(self, pixels: th.Tensor, moves: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
        """
        What ``forward`` gives for one move in each row, at a fraction of its cost, and whether each starts at a node.

        :param moves: Shaped ``(batch, rows)``
        """
        places, own = self.lattice.columns(pixels)
        columns, on_lattice = self.lattice.follow(places, own, moves - self.reach)
        nodes = nn.functional.pad(self._nodes(pixels, places).permute(0, 2, 3, 1), (0, 0, self.reach, self.reach))
        numbers = th.arange(nodes.shape[:3].numel(), device=nodes.device).view(nodes.shape[:3])
        corners = numbers.gather(2, columns[:, :, None])
        seen = nodes.reshape(-1, _NODE_DIM).index_select(0, (corners + numbers[0, :2, : self.n_moves].flatten()).flatten())
        kernel = self.move.weight.permute(0, 2, 3, 1).flatten(1)
        logits = self._logits(nn.functional.linear(seen.view(*moves.shape, -1), kernel, self.move.bias))
        return logits.take_along_dim(moves[:, :, None, None], dim=3).squeeze(3), on_lattice

    def _nodes(self, pixels: th.Tensor, places: th.Tensor) -> th.Tensor:
        cells, off_centre = self.lattice.cells(pixels, places)
        features = self.cell(without_background(cells, pixels))
        columns = 4 * th.stack([off_centre, self.lattice.between_presents(places)], dim=2) @ self.column_weight
        features = (features + columns[:, None]).relu_()
        return (self.node(features.permute(0, 3, 1, 2)) + self.row_bias.view(_NODE_DIM, -1, 1)).relu_()

    def _logits(self, features: th.Tensor) -> th.Tensor:
        weight = _LOGIT_SCALE * self.head_weight.view(-1, _MOVE_DIM)
        # A view, because the ONNX exporter of torch 2.8 cannot scale a parameter itself.
        bias = _LOGIT_SCALE * self.head_bias.view(-1)
        return nn.functional.linear(features.relu(), weight, bias).unflatten(-1, (len(EVENTS), self.n_moves))
