"""Batched image augmentation for the PPO update."""

import re
from collections.abc import Sequence

import torch as th
from gymnasium import spaces

from sb3_fruitbot.augmentations import transforms
from sb3_fruitbot.networks.images import image_shape
from sb3_fruitbot.validation import check_choice, check_number

AUGMENTATIONS = ("normal", "gray", "cutout", "cutout_color", "flip", "rotate", "color_jitter", "crop")
_NEED_COLOUR = {"gray", "color_jitter"}


def parse_augmentations(names: str | Sequence[str]) -> list[str]:
    """Check names given as a list, or as text such as ``gray,crop``. ``normal`` stands for no transform."""
    words = re.findall(r"[^,+\s]+", names if isinstance(names, str) else ",".join(map(str, names)))
    checked = (check_choice("augmentation", word, AUGMENTATIONS) for word in words)
    return [name for name in dict.fromkeys(checked) if name != "normal"]


class Augmentation:
    """Transforms applied in order, alike to the stacked frames of an observation and to a sequence's observations."""

    def __init__(self, names: str | Sequence[str], observation_space: spaces.Space, gray_p: float = 0.8) -> None:
        self.names = parse_augmentations(names)
        self.gray_p = check_number("gray_p", gray_p, 0, 1)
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
        for name in self.names:
            if name == "flip":
                images, flipped = transforms.flip(images)
            elif name == "gray":
                images = transforms.gray(images, self.gray_p)
            else:
                images = getattr(transforms, name)(images)
        return images.reshape(observations.shape), flipped.repeat_interleave(len(observations) // n_sequences)
