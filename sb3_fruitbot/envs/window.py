"""Shows frames in a window, at the game's speed."""

import os
from collections.abc import Iterable

import numpy as np

from sb3_fruitbot.envs.procgen.games import FRAMES_PER_SECOND

_SIZE = (512, 512)


def check_display() -> None:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    import pygame

    no_display = "No display to open a window on. Pass --no-render, or make a video with `sb3-fruitbot record`."
    try:
        pygame.display.init()
    except pygame.error as error:
        raise NoDisplayError(no_display) from error
    # Without a display, SDL falls back to drivers that draw to nowhere.
    if pygame.display.get_driver() in ("offscreen", "dummy") and not os.environ.get("SDL_VIDEODRIVER"):
        pygame.display.quit()
        raise NoDisplayError(no_display)


class Window:
    def __init__(self, title: str) -> None:
        check_display()
        import pygame

        self._pygame = pygame
        pygame.display.set_caption(title)
        self._screen = pygame.display.set_mode(_SIZE)
        self._clock = pygame.time.Clock()

    def show(self, frame: np.ndarray) -> None:
        """Closing the window has the effect of Ctrl-C."""
        pygame = self._pygame
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            raise KeyboardInterrupt
        self._screen.blit(pygame.transform.scale(pygame.surfarray.make_surface(frame.swapaxes(0, 1)), _SIZE), (0, 0))
        pygame.display.flip()
        self._clock.tick(FRAMES_PER_SECOND)

    def held(self, keys: Iterable[str]) -> list[str]:
        """Those of the keys that were down when the last frame was shown."""
        state = self._pygame.key.get_pressed()
        return [key for key in keys if state[self._pygame.key.key_code(key)]]

    def close(self) -> None:
        self._pygame.display.quit()


class NoDisplayError(RuntimeError):
    pass
