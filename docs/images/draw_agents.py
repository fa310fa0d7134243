"""Redraws agents.webp: the first eight seconds that each game's agent plays of its test levels."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageDraw

from sb3_fruitbot.envs.procgen.games import FRAMES_PER_SECOND
from sb3_fruitbot.evaluation.playing import play_levels
from sb3_fruitbot.evaluation.trained_model import TrainedModel
from sb3_fruitbot.outputs.video import enlarge
from sb3_fruitbot.storage.shipped import GAME_AGENTS

TILE, COLUMNS = 128, 4
#: A tile with the gap beside it, and with its name below it. Multiples of 16 suit WebP's blocks.
WIDTH, HEIGHT = TILE + 16, TILE + 32
N_FRAMES = 8 * FRAMES_PER_SECOND


def film(name: str) -> Iterator[Image.Image]:
    """The levels come in their order, won or lost."""
    trained = TrainedModel.open(name)
    for level in trained.requested().levels:
        task = trained.requested(level, 1)
        (episode,) = play_levels(trained.agent, task)
        yield from (enlarge(frame, TILE) for frame, _ in task.replay(level, episode.actions))


pictures = [Image.new("RGB", (COLUMNS * WIDTH, COLUMNS * HEIGHT), "white") for _ in range(N_FRAMES)]
for index, name in enumerate(GAME_AGENTS):
    left, top = index % COLUMNS * WIDTH, index // COLUMNS * HEIGHT
    for picture, tile in zip(pictures, itertools.islice(film(name), N_FRAMES), strict=True):
        picture.paste(tile, (left, top))
        ImageDraw.Draw(picture).text((left, top + TILE + 3), GAME_AGENTS[name].stem, fill="black", font_size=15)
# A GIF's 256 colours are too few for 16 games.
first, *others = pictures
first.save(
    Path(__file__).parent / "agents.webp", save_all=True, append_images=others, duration=1000 // FRAMES_PER_SECOND, quality=50
)
