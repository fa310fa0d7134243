"""Snake, small enough to learn in a minute."""

from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from sb3_fruitbot.common.checks import check_choice, check_integer

#: Rows and columns moved by each action.
_MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
_BOARD = (45, 52, 48)
_BODY = (70, 160, 90)
_HEAD = (150, 230, 150)
_APPLE = (225, 70, 60)
_CELL_PIXELS = 16


class SnakeEnv(gym.Env[np.ndarray, Any]):
    """
    The actions are up, right, down and left; turning straight back keeps the direction. An apple gives +1, and
    hitting a wall or the body ends the game. It is truncated once the snake goes as many steps without an apple as
    the board has cells.

    The six features are whether each of the four neighbouring cells is blocked, and the signs of the rows and
    columns from the head to the apple.

    >>> env = SnakeEnv(size=8)
    >>> env.reset(seed=0)[0][:4]
    array([0., 0., 0., 1.], dtype=float32)

    :param size: Cells on a side of the board
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    def __init__(self, size: int = 16, render_mode: str | None = None) -> None:
        self.size = check_integer("size", size, 4, 64)
        self.render_mode = render_mode and check_choice("render_mode", render_mode, ["rgb_array"])
        self.observation_space = spaces.Box(-1, 1, (6,), np.float32)
        self.action_space = spaces.Discrete(len(_MOVES))

    def get_action_meanings(self) -> list[str]:
        return ["up", "right", "down", "left"]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        if options:
            raise ValueError(f"Snake's reset takes no options, such as {next(iter(options))!r}")
        super().reset(seed=seed)
        middle = self.size // 2
        self.body = deque((middle, middle - index) for index in range(3))
        self._direction = 1
        self._place_apple()
        return self._observe(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if action not in range(len(_MOVES)):
            raise ValueError(f"Snake's actions are 0 to 3, not {action!r}")
        if abs(int(action) - self._direction) != 2:
            self._direction = int(action)
        head = self._neighbour(self._direction)
        if self._is_blocked(head):
            return self._observe(), 0.0, True, False, {}
        self.body.appendleft(head)
        if head != self.apple:
            self.body.pop()
            self._hunger += 1
            return self._observe(), 0.0, False, self._hunger >= self.size**2, {}
        is_full = len(self.body) == self.size**2
        if not is_full:
            self._place_apple()
        return self._observe(), 1.0, is_full, False, {}

    def render(self) -> Any:
        board = np.full((self.size, self.size, 3), _BOARD, np.uint8)
        board[self.apple] = _APPLE
        for index, cell in enumerate(self.body):
            board[cell] = _BODY if index else _HEAD
        return board.repeat(_CELL_PIXELS, axis=0).repeat(_CELL_PIXELS, axis=1)

    def _place_apple(self) -> None:
        self._hunger = 0
        self.apple = self.body[0]
        while self.apple in self.body:
            self.apple = divmod(int(self.np_random.integers(self.size**2)), self.size)

    def _neighbour(self, direction: int) -> tuple[int, int]:
        row, column = self.body[0]
        down, right = _MOVES[direction]
        return row + down, column + right

    def _is_blocked(self, cell: tuple[int, int]) -> bool:
        # The tail's cell is free by the time that the head enters it.
        return min(cell) < 0 or max(cell) >= self.size or (cell in self.body and cell != self.body[-1])

    def _observe(self) -> np.ndarray:
        blocked = [self._is_blocked(self._neighbour(direction)) for direction in range(len(_MOVES))]
        return np.array([*blocked, *np.sign(np.subtract(self.apple, self.body[0]))], np.float32)
