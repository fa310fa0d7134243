"""A network that learns each lesson once for both sides."""

from collections.abc import Sequence
from typing import Any, cast

import torch as th
from gymnasium import spaces
from torch import nn

from sb3_fruitbot.networks.context import ChannelGate, QueryBlock
from sb3_fruitbot.networks.motion import MotionPatches
from sb3_fruitbot.networks.player_centered import BEARING_SIGNS, PlayerCenteredCNN
from sb3_fruitbot.networks.reflection import Reflection, Reflections, WeightTies, of_layer
from sb3_fruitbot.networks.surroundings import DIRECTIONS, Steering

_OF_DIRECTIONS = Reflection.of_order(th.tensor([DIRECTIONS.index((down, -right)) for down, right in DIRECTIONS]))
_OF_BEARINGS = Reflection(th.arange(len(BEARING_SIGNS)), th.tensor(BEARING_SIGNS))


class SymmetricCNN(PlayerCenteredCNN):
    """
    The general recipe's network: :class:`PlayerCenteredCNN`, made exactly symmetric between left and right.

    Each layer's units are two halves, which change places in a mirror image (Cohen and Welling 2016,
    https://arxiv.org/abs/1602.07576). So every weight has a twin, and this package's update keeps the two equal.
    It takes its base's arguments, and is half as wide again by default. ``depths`` and ``features_dim`` must be even.
    """

    #: A pool of 3 with a stride of 2 leans to one side.
    pool_side = 2

    def __init__(self, observation_space: spaces.Space, depths: Sequence[int] = (48, 96), **kwargs: Any) -> None:
        super().__init__(observation_space, depths, **kwargs)
        if any(size % 2 for size in (*depths, self.features_dim)):
            raise ValueError(f"SymmetricCNN needs even depths and features_dim, not {list(depths)} and {self.features_dim}")
        assert observation_space.shape is not None
        width = observation_space.shape[2]
        last_cell = self.patch * 2 ** len(depths)
        if width % last_cell:
            raise ValueError(
                f"SymmetricCNN's last cells are {last_cell} pixels wide, which must divide the width, not {width}"
            )
        self._depths = list(depths)

        WeightTies(self.reflections()).tie_weights()
        # The mean of two random weights has half their variance.
        with th.no_grad():
            for parameter in self.parameters():
                if parameter.ndim > 1:
                    parameter.mul_(2**0.5)

    @property
    def features_reflection(self) -> Reflection:
        """How the output changes when the observation is mirrored."""
        if self.steering is None:
            return self._mixed_reflection
        return Reflection.joined(self._mixed_reflection, _OF_DIRECTIONS)

    @property
    def _mixed_reflection(self) -> Reflection:
        return Reflection.of_halves(cast(nn.Linear, self.output[0]).out_features)

    @property
    def cell_reflection(self) -> Reflection:
        """The same for the features of a cell, such as the character's."""
        return Reflection.of_halves(self._depths[0])

    def reflections(self) -> Reflections:
        """Of all its parameters."""
        cell = self.cell_reflection
        window = Reflection.of_grid(self.window.side, self.window.side)
        near = Reflection.of_halves(self.near.out_features)
        last_stage = Reflection.of_halves(self._depths[-1])
        views = [last_stage, last_stage, near]

        found = self._of_stages()
        found |= of_layer(self.near, near, window.each_with(cell))
        found |= of_layer(self.place, cell, _OF_BEARINGS)
        # A separate critic's network has none.
        if hasattr(self, "locator"):
            found |= of_layer(self.locator.score, Reflection.unchanged(1), cell)
        if isinstance(self.query, QueryBlock):
            found |= self._of_query(self.query)
        if self.steering is not None:
            found |= self._of_steering(self.steering, window)
            views.append(_OF_DIRECTIONS.each_with(cell))

        dense, norm, _ = self.output
        mixed = self._mixed_reflection
        return found | of_layer(dense, mixed, Reflection.joined(*views)) | of_layer(norm, mixed)

    def _of_stages(self) -> Reflections:
        cell = self.cell_reflection
        found: Reflections = {}
        for layer in self.modules():
            if isinstance(layer, ChannelGate):
                found |= of_layer(layer.gate, cell, Reflection.joined(cell, cell))
            elif isinstance(layer, MotionPatches):
                found |= of_layer(layer, cell, Reflection.unchanged(layer.in_channels))
            elif isinstance(layer, nn.Conv2d):
                found |= of_layer(layer, Reflection.of_halves(layer.out_channels), Reflection.of_halves(layer.in_channels))
        return found

    def _of_query(self, block: QueryBlock) -> Reflections:
        cell = self.cell_reflection
        heads = Reflection.of_halves(block.by_content.out_features)
        coarse_cells = Reflection.of_grid(self.grid[0] // 2, self.grid[1] // 2)
        dense, norm = block.query
        found = {block.by_place: coarse_cells.each_with(heads)} | of_layer(block.by_content, heads, cell)
        found |= of_layer(dense, cell, heads.each_with(cell)) | of_layer(norm, cell)
        return found | of_layer(block.key, cell, cell) | of_layer(block.output, cell, cell)

    def _of_steering(self, steering: Steering, window: Reflection) -> Reflections:
        cell = self.cell_reflection
        n_ranges = steering.look.in_features // steering.channels - steering.n_near
        places = Reflection.joined(window, Reflection.unchanged(n_ranges))
        return of_layer(steering.look, cell, places.each_with(cell)) | of_layer(steering.pull, Reflection.unchanged(1), cell)
