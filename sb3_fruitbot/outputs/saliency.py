"""What a policy looks at: how far its action probabilities move when each patch of the image is painted over."""

from collections.abc import Callable

import numpy as np
from PIL import Image

_PATCHES_A_SIDE = 16
_COLOUR = np.array([255, 0, 255])
#: Smaller changes are not scaled up to full colour.
_CLEAR_CHANGE = 0.1


def measure_saliency(image: np.ndarray, probabilities: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """
    The total variation distance for each patch, as a square array.

    :param image: Shaped ``(height, width, channels)``
    :param probabilities: The policy's, for a batch of such images
    """
    rows, columns = (np.arange(side) * _PATCHES_A_SIDE // side for side in image.shape[:2])
    patches = rows[:, None] * _PATCHES_A_SIDE + columns
    # The number -1 hides nothing.
    hidden = patches == np.arange(-1, _PATCHES_A_SIDE**2)[:, None, None]
    background = np.median(image, axis=(0, 1)).astype(image.dtype)
    results = probabilities(np.where(hidden[..., None], background, image))
    return np.abs(results[1:] - results[0]).sum(axis=1).reshape(_PATCHES_A_SIDE, -1) / 2


def tint(frame: np.ndarray, saliency: np.ndarray) -> np.ndarray:
    """The frame, coloured where ``saliency`` is high."""
    scaled = Image.fromarray((saliency / max(saliency.max(), _CLEAR_CHANGE)).astype(np.float32))
    height, width = frame.shape[:2]
    strength = 0.5 * np.asarray(scaled.resize((width, height), Image.Resampling.BILINEAR))[..., None]
    return (frame + strength * (_COLOUR - frame)).astype(np.uint8)
