"""What the convolutional extractors share."""

import torch as th
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first


def image_shape(space: spaces.Space, extractor_name: str, normalized_image: bool = False) -> tuple[int, int, int]:
    """Return ``(channels, height, width)``, or explain which observations the extractor needs."""
    if not is_image_space(space, normalized_image=normalized_image):
        raise ValueError(
            f"{extractor_name} needs a uint8 image from 0 to 255, of shape (channels, height, width), not {space}. "
            "For a float image that is already scaled, pass normalized_image=True to the extractor."
        )
    assert isinstance(space, spaces.Box)
    if not is_image_space_channels_first(space):
        raise ValueError(
            f"{extractor_name} needs the shape (channels, height, width), not {space.shape}. "
            "SB3 transposes uint8 images when it is given the env; elsewhere, use VecTransposeImage."
        )
    channels, height, width = space.shape
    return channels, height, width


def count_colours(channels: int) -> int:
    """The channels of each frame in a stack of RGB or grey frames."""
    return 3 if channels % 3 == 0 else 1


def channels_last(images: th.Tensor) -> th.Tensor:
    """The same tensor in the memory layout in which convolutions are fastest."""
    return images.contiguous(memory_format=th.channels_last)


def are_plain_bytes(pixels: th.Tensor) -> bool:
    """Whether ``pixels`` may be read as raw memory: they are bytes on the CPU, and no export or compiler is tracing them."""
    return pixels.is_cpu and pixels.dtype == th.uint8 and not (th.compiler.is_compiling() or th.jit.is_tracing())


def without_background(patches: th.Tensor, pixels: th.Tensor) -> th.Tensor:
    """
    Subtract each frame's mean colour. Most of a frame is background, so the sprites then stand out, at about unit scale.

    :param patches: Copied from ``pixels``, with the values of each patch along the last of four axes; may be overwritten
    :param pixels: Frames shaped ``(batch, height, width, channels)``, with values from 0 to 255
    """
    mean_colours = pixels[:, ::8].float().mean(dim=1).mean(dim=1)
    return patches.float().sub_(mean_colours.repeat(1, patches.shape[3] // pixels.shape[3])[:, None, None]).mul_(1 / 32)
