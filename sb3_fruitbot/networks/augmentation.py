"""Batched image augmentation for the PPO update."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch as th
from gymnasium import spaces

from sb3_fruitbot.common.checks import check_choice, check_number
from sb3_fruitbot.common.lookup import resolve
from sb3_fruitbot.networks import transforms
from sb3_fruitbot.networks.images import count_colours, image_shape

Transform = Callable[[th.Tensor], Any]
AugmentationNames = str | Transform | Sequence[str | Transform] | None

AUGMENTATIONS = ("normal", "gray", "cutout", "cutout_color", "flip", "rotate", "color_jitter", "crop", "wide_crop")
_NEED_COLOUR = {"gray", "color_jitter"}


def parse_augmentations(names: AugmentationNames) -> list[str | Transform]:
    """Check names, dotted paths and functions, given as a list or as text such as ``gray,crop``. ``normal`` does nothing."""
    if names is None:
        return []
    items = names if isinstance(names, list | tuple) else [names]
    found: list[str | Transform] = []
    for item in items:
        if callable(item):
            found.append(item)
            continue
        for word in re.findall(r"[^,+\s]+", str(item)):
            if "." in word:
                found.append(word)
            else:
                found.append(check_choice("augmentation", word, AUGMENTATIONS))
    return [name for name in dict.fromkeys(found) if name != "normal"]


class Augmentation:
    """Transforms applied in order, alike to the stacked frames of an observation and to a sequence's observations."""

    def __init__(self, names: AugmentationNames, observation_space: spaces.Space, gray_p: float = 0.8) -> None:
        self.names = parse_augmentations(names)
        self.gray_p = check_number("gray_p", gray_p, 0, 1)
        built_in = {**vars(transforms), "gray": partial(transforms.gray, probability=self.gray_p)}
        self._transforms: list[Transform] = []
        self.own_transforms: list[Transform] = []
        for name in self.names:
            if isinstance(name, str) and name in AUGMENTATIONS:
                transform = built_in[name]
            else:
                transform = resolve("augmentation", name)
                self.own_transforms.append(transform)
            self._transforms.append(transform)
        self.n_colours = 1
        if self.names:
            channels, height, width = image_shape(observation_space, "Augmentation")
            self.n_colours = count_colours(channels)
            if self.n_colours == 1 and _NEED_COLOUR.intersection(self.names):
                raise ValueError(f"gray and color_jitter need RGB frames, and the observations have {channels} channels")
            if "rotate" in self.names and height != width:
                raise ValueError(f"rotate needs square frames, not {height}x{width}")

    def __call__(self, observations: th.Tensor, n_sequences: int) -> tuple[th.Tensor, th.Tensor]:
        """Return the new observations, as floats from 0 to 255, and which of them were mirrored."""
        images = observations.float().reshape(n_sequences, -1, self.n_colours, *observations.shape[-2:])
        flipped = th.zeros(n_sequences, dtype=th.bool, device=images.device)
        for name, transform in zip(self.names, self._transforms, strict=True):
            changed = transform(images)
            if name == "flip":
                changed, flipped = changed
            if getattr(changed, "shape", None) != images.shape:
                raise ValueError(f"The augmentation {name} must return a tensor of the shape that it gets, {images.shape}")
            images = changed
        return images.reshape(observations.shape), flipped[:, None].expand(-1, len(observations) // n_sequences).flatten()
