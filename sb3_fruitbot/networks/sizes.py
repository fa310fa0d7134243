"""The limits of a network's size. They are checked before any layer is made, so a mistyped size takes no memory."""

from collections.abc import Sequence

from sb3_fruitbot.common.checks import check_integer

#: The most units or channels of a layer.
MAX_WIDTH = 65_536
#: The most layers or stages in a list of them, and the most blocks in a stage.
MAX_LAYERS = 100
#: With their gradients and Adam's two averages, this many take 4 GB.
MAX_WEIGHTS = 250_000_000


def check_width(what: str, width: object, smallest: int = 1) -> int:
    return check_integer(what, width, smallest, MAX_WIDTH)


def check_widths(what: str, widths: object) -> list[int]:
    """Check a list with the units of each layer, or the channels of each stage."""
    if not isinstance(widths, Sequence) or len(widths) == 0:
        raise ValueError(f"{what} must list the size of each layer or stage, such as [32, 64], not {widths!r}")
    if len(widths) > MAX_LAYERS:
        raise ValueError(f"{what} can list {MAX_LAYERS} sizes at most, not {len(widths):,}")
    return [check_width(f"Each of {what}", width) for width in widths]


def check_weight_count(network: str, count: int, sizes: str) -> None:
    """
    Refuse sizes that are each within their limit, and together too large.

    :param count: The weights of the network's large layers. Biases and norms need not be counted.
    :param sizes: The names of the arguments that decide it
    """
    if count > MAX_WEIGHTS:
        raise ValueError(
            f"This {network} would have {count / 1e6:,.0f} million weights, "
            f"and the limit is {MAX_WEIGHTS / 1e6:,.0f} million. Lower its {sizes}"
        )
