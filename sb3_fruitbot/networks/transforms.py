"""
The image transforms of RAD (Laskin et al. 2020, https://arxiv.org/abs/2004.14990).

Each takes and returns floats from 0 to 255, shaped ``(samples, frames, colours, height, width)``. It draws its
parameters once per sample, from torch's global generator, so all the frames of a sample change alike.
"""

import math

import torch as th
from torch import nn

#: On 64-pixel frames, boxes of 7 to 22 pixels and shifts of up to 4, or DrAC's 12.
_BOX_SIDES = (7 / 64, 22 / 64)
_MAX_SHIFT = 4 / 64
_MAX_WIDE_SHIFT = 12 / 64
#: The code of RAD and DrAC turns hues by up to half of 255 degrees.
_MAX_HUE_TURN = math.radians(127.5)


def gray(images: th.Tensor, probability: float) -> th.Tensor:
    return th.where(_uniform(images) < probability, _luma(images), images)


def cutout(images: th.Tensor) -> th.Tensor:
    return images.masked_fill(_random_box(images), 0)


def cutout_color(images: th.Tensor) -> th.Tensor:
    colours = 255 * th.rand(len(images), 1, images.shape[2], 1, 1, device=images.device)
    return th.where(_random_box(images), colours, images)


def flip(images: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
    """Mirror half of the samples, and say which."""
    flipped = _uniform(images) < 0.5
    return th.where(flipped, images.flip(-1), images), flipped.flatten()


def rotate(images: th.Tensor) -> th.Tensor:
    """Turn by 0, 90, 180 or 270 degrees."""
    turns = th.randint(4, (len(images), 1, 1, 1, 1), device=images.device)
    rotated = images
    for turn in (1, 2, 3):
        rotated = th.where(turns == turn, images.rot90(turn, (-2, -1)), rotated)
    return rotated


def color_jitter(images: th.Tensor) -> th.Tensor:
    """Scale brightness, contrast and saturation by 0.6 to 1.4, and turn the hue by up to 127.5 degrees."""
    brightness, contrast, saturation = (_uniform(images, 0.6, 1.4) for _ in range(3))
    angle = _uniform(images, -_MAX_HUE_TURN, _MAX_HUE_TURN)
    images = (images * brightness - 127.5) * contrast + 127.5
    grey = images.mean(dim=2, keepdim=True)
    # Rodrigues' formula, for a turn about the grey axis of the colour cube.
    perpendicular = (images.roll(1, dims=2) - images.roll(-1, dims=2)) / math.sqrt(3)
    return (grey + saturation * ((images - grey) * angle.cos() + perpendicular * angle.sin())).clamp(0, 255)


def crop(images: th.Tensor, max_shift: float = _MAX_SHIFT) -> th.Tensor:
    """Repeat the border, then cut a frame of the same size at a random place."""
    height, width = images.shape[-2:]
    margin = max(1, round(max_shift * min(height, width)))
    padded = nn.functional.pad(images.flatten(1, 2), [margin] * 4, mode="replicate")
    top, left = th.randint(2 * margin + 1, (2, len(images)), device=images.device)
    windows = padded.unfold(2, height, 1).unfold(3, width, 1)
    return windows[th.arange(len(images), device=images.device), :, top, left].reshape(images.shape)


def wide_crop(images: th.Tensor) -> th.Tensor:
    return crop(images, _MAX_WIDE_SHIFT)


def _uniform(images: th.Tensor, low: float = 0.0, high: float = 1.0) -> th.Tensor:
    return low + (high - low) * th.rand(len(images), 1, 1, 1, 1, device=images.device)


def _luma(images: th.Tensor) -> th.Tensor:
    red, green, blue = images.split(1, dim=2)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def _random_box(images: th.Tensor) -> th.Tensor:
    def random_span(size: int) -> th.Tensor:
        shortest, longest = (max(1, round(side * size)) for side in _BOX_SIDES)
        length = _uniform(images, shortest, longest + 1).floor()
        start = (_uniform(images) * (size - length + 1)).floor()
        positions = th.arange(size, device=images.device)
        return (positions >= start) & (positions < start + length)

    return random_span(images.shape[-2]).transpose(-2, -1) & random_span(images.shape[-1])
