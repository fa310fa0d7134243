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
from sb3_fruitbot.networks.images import image_shape

Transform = Callable[[th.Tensor], Any]
AugmentationNames = str | Transform | Sequence[str | Transform] | None

AUGMENTATIONS = ("normal", "gray", "cutout", "cutout_color", "flip", "rotate", "color_jitter", "crop", "wide_crop")
_NEED_COLOUR = {"gray", "color_jitter"}


def parse_augmentations(names: AugmentationNames) -> list[Any]:
    """Check names, dotted paths and functions, given as a list or as text such as ``gray,crop``. ``normal`` does nothing."""
    found: list[Any] = []
    for item in names if isinstance(names, list | tuple) else [] if names is None else [names]:
        words = [] if callable(item) else re.findall(r"[^,+\s]+", str(item))
        found += [item] * callable(item) + [w if "." in w else check_choice("augmentation", w, AUGMENTATIONS) for w in words]
    return [name for name in dict.fromkeys(found) if name != "normal"]


class Augmentation:
    """Transforms applied in order, alike to the stacked frames of an observation and to a sequence's observations."""

    def __init__(self, names: AugmentationNames, observation_space: spaces.Space, gray_p: float = 0.8) -> None:
        self.names = parse_augmentations(names)
        self.gray_p = check_number("gray_p", gray_p, 0, 1)
        built_in = {**vars(transforms), "gray": partial(transforms.gray, probability=self.gray_p)}
        self._transforms = [built_in[name] if name in AUGMENTATIONS else resolve("augmentation", name) for name in self.names]
        self.own_transforms = [
            own for name, own in zip(self.names, self._transforms, strict=True) if name not in AUGMENTATIONS
        ]
        self.n_colours = 1
        if self.names:
            channels, height, width = image_shape(observation_space, "Augmentation")
            self.n_colours = 3 if channels % 3 == 0 else 1
            if self.n_colours == 1 and _NEED_COLOUR.intersection(self.names):
                raise ValueError(f"gray and color_jitter need RGB frames, and the observations have {channels} channels")
            if "rotate" in self.names and height != width:
                raise ValueError(f"rotate needs square frames, not {height}x{width}")

    def __call__(self, observations: th.Tensor, n_sequences: int) -> tuple[th.Tensor, th.Tensor]:
        """Return the new observations, as floats from 0 to 255, and which of them were mirrored."""
        images = observations.float().reshape(n_sequences, -1, self.n_colours, *observations.shape[-2:])
        flipped = th.zeros(n_sequences, dtype=th.bool, device=images.device)
        for name, transform in zip(self.names, self._transforms, strict=True):
            result = transform(images)
            changed, flipped = result if name == "flip" else (result, flipped)
            if getattr(changed, "shape", None) != images.shape:
                raise ValueError(f"The augmentation {name} must return a tensor of the shape that it gets, {images.shape}")
            images = changed
        return images.reshape(observations.shape), flipped[:, None].expand(-1, len(observations) // n_sequences).flatten()
