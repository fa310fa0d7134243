"""The side panel of a recording: what the policy thought at each decision."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw
from scipy import stats

from sb3_fruitbot.outputs.decisions import Decision

_BACKGROUND, _TEXT, _BAR, _CHOSEN = "#1b1e23", "#e8e8e8", "#6b7685", "#f2a33c"
_MARGIN = 12
_FONT_SIZE = 14


def draw_panel(decision: Decision, frame: np.ndarray, action_names: Sequence[str], size: int) -> Image.Image:
    """A square picture of what the policy thought, for the first env of ``decision``'s batch."""
    image = Image.new("RGB", (size, size), _BACKGROUND)
    draw = ImageDraw.Draw(image)
    critic_top = int(0.64 * size)
    if decision.probabilities is not None:
        _draw_bars(draw, decision.probabilities[0], decision.actions[0], action_names, box=(0, 32, size, critic_top - 6))
    if decision.route is not None:
        side = size - critic_top - _MARGIN
        draw.text((_MARGIN, critic_top), "Planned route", _TEXT, font_size=_FONT_SIZE)
        image.paste(Image.fromarray(frame).resize((side, side), Image.Resampling.NEAREST), (size // 3, critic_top))
        scale = side / len(frame)
        draw.line([(size // 3 + x * scale, critic_top + y * scale) for x, y in decision.route], _CHOSEN, width=3)
    if decision.values is not None:
        draw.text((_MARGIN, critic_top), f"Value {decision.values[0]:+.2f} (in training rewards)", _TEXT, font_size=_FONT_SIZE)
    if decision.mixtures is not None:
        _draw_density(draw, decision.mixtures[0], box=(_MARGIN, critic_top + 26, size - _MARGIN, size - 26))
    return image


def mark_player(picture: Image.Image, frame: np.ndarray, place: np.ndarray) -> None:
    """
    Draw a ring where the agent thinks that it is.

    :param picture: A square, with ``frame`` enlarged in its middle
    :param place: In shares of the frame's width and height
    """
    sides = np.array(frame.shape[1::-1])
    centre = picture.width * (0.5 + (place - 0.5) * sides / sides.max())
    radius = picture.width / 20
    draw = ImageDraw.Draw(picture)
    # The dark edge shows the ring on any background.
    draw.ellipse((*(centre - radius - 1), *(centre + radius + 1)), outline=_BACKGROUND, width=5)
    draw.ellipse((*(centre - radius), *(centre + radius)), outline=_CHOSEN, width=3)


def _draw_bars(
    draw: ImageDraw.ImageDraw, probabilities: np.ndarray, action: int, names: Sequence[str], box: tuple[int, int, int, int]
) -> None:
    if len(names) != len(probabilities):
        names = [f"action {index}" for index in range(len(probabilities))]
    _, top, right, bottom = box
    row = min(26, (bottom - top) / len(names))
    bar_left = right // 3
    draw.text((_MARGIN, 8), "Action probabilities", _TEXT, font_size=_FONT_SIZE)
    for index, (name, probability) in enumerate(zip(names, probabilities, strict=True)):
        y = top + (index + 0.5) * row
        chosen = index == action
        draw.text((_MARGIN, y), name, _CHOSEN if chosen else _TEXT, font_size=min(_FONT_SIZE, max(row - 2, 4)), anchor="lm")
        bar_right = bar_left + probability * (right - bar_left - _MARGIN)
        draw.rectangle((bar_left, y - 0.35 * row, bar_right, y + 0.35 * row), _CHOSEN if chosen else _BAR)


def _draw_density(draw: ImageDraw.ImageDraw, mixture: np.ndarray, box: tuple[int, int, int, int]) -> None:
    weights, means, stds = mixture
    left, top, right, bottom = box
    visible = weights >= min(0.01, weights.max())
    low = np.floor((means - 3 * stds)[visible].min())
    high = np.ceil((means + 3 * stds)[visible].max())
    density = stats.norm.pdf(np.linspace(low, high, right - left)[:, None], means, stds) @ weights
    curve = zip(range(left, right), bottom - density / density.max() * (bottom - top), strict=True)
    draw.polygon([(left, bottom), *curve, (right, bottom)], _CHOSEN)
    for x, anchor, text in (
        (left, "la", f"{low:g}"),
        ((left + right) / 2, "ma", "predicted return"),
        (right, "ra", f"{high:g}"),
    ):
        draw.text((x, bottom + 4), text, _TEXT, font_size=_FONT_SIZE, anchor=anchor)
