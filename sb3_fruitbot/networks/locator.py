"""Finding the character in a grid of cells, with no labels."""

from typing import NamedTuple

import torch as th
from torch import nn

#: Multiplies the scores and the features, whose layers Adam trains in smaller steps than Muon takes with the others.
_GAIN = 4.0
#: The cells within this distance of the image's centre have a head start.
_CENTRE_RADIUS = 1.6


class Location(NamedTuple):
    """
    Where a network thinks that the character is, in each image of a batch. Cells are numbered row by row.

    :param cell: The likeliest cell
    :param log_probs: Of each cell
    :param features: The cells' features, weighted by their probabilities
    """

    cell: th.Tensor
    log_probs: th.Tensor
    features: th.Tensor


class Locator(nn.Module):
    """
    Attention over cells. It finds the character once the last action must be told from the cells that it attends to
    (Choi et al. 2019, https://arxiv.org/abs/1811.01483), which is what ``PredictLastAction`` asks of it.

    :param channels: Features of each cell
    :param grid: The rows and columns of cells
    :param centre_bonus: Added to the logits of the central cells. Where the view follows the character, everything in it
        moves with the keys, and the centre is the only place to settle on.
    """

    prior: th.Tensor

    def __init__(self, channels: int, grid: tuple[int, int], centre_bonus: float) -> None:
        super().__init__()
        self.score = nn.Linear(channels, 1, bias=False)
        places = th.cartesian_prod(*map(th.arange, grid)).float()
        is_central = (places - places.mean(dim=0)).norm(dim=1) <= _CENTRE_RADIUS
        self.register_buffer("prior", centre_bonus * is_central.float(), persistent=False)

    def forward(self, cells: th.Tensor) -> Location:
        """:param cells: Shaped ``(batch, cells, channels)``"""
        log_probs = (_GAIN * self.score(cells)[..., 0].float() + self.prior).log_softmax(dim=1)
        features = _GAIN * (log_probs.exp()[:, None] @ cells)[:, 0].float()
        return Location(log_probs.argmax(dim=1), log_probs, features)
