"""Procgen as a single Gymnasium env."""

from typing import Any

import gymnasium as gym
import numpy as np

from sb3_fruitbot.envs.procgen.config import GameConfig
from sb3_fruitbot.envs.procgen.games import ACTION_MOVES, ACTION_NAMES, FRAMES_PER_SECOND
from sb3_fruitbot.envs.procgen.vec_env import RENDER_MODES, ProcgenVecEnv, refuse_reset_options


class ProcgenEnv(gym.Env[np.ndarray, Any]):
    """
    One game, as ``gymnasium.make("fruitbot")`` returns it.
    It takes the game options of :func:`sb3_fruitbot.make_procgen_vec_env`, which is much faster for training.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": FRAMES_PER_SECOND}  # noqa: RUF012
    action_names = ACTION_NAMES
    action_moves = ACTION_MOVES

    def __init__(self, game: str = "fruitbot", render_mode: str | None = None, **options: Any) -> None:
        self.game_config = GameConfig.parse(game, **options)
        self.mirrored_actions = self.game_config.mirrored_actions
        self._batch = ProcgenVecEnv(self.game_config, 1, render_mode=render_mode)
        self.render_mode = self._batch.render_mode
        self.observation_space = self._batch.observation_space
        self.action_space = self._batch.action_space
        self._frame: np.ndarray | None = None
        # The batch has already started the next episode when it reports the end of one.
        self._next_first_frame: np.ndarray | None = None

    @property
    def frames_played(self) -> int:
        return self._batch.frames_played

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        refuse_reset_options(options)
        super().reset(seed=seed)
        # The engine has a generator of its own, which follows np_random if that was set and no seed was given.
        if seed is None and self._frame is None:
            seed = int(self.np_random.integers(2**32))
        if seed is not None:
            self._batch.seed(seed)
            self._next_first_frame = None
        if self._next_first_frame is None:
            self._frame = self._batch.reset()[0]
        else:
            self._frame = self._next_first_frame
        self._next_first_frame = None
        return self._frame, dict(self._batch.reset_infos[0])

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        frames, rewards, dones, (info,) = self._batch.step(np.asarray(action)[None])
        assert isinstance(frames, np.ndarray)
        # Gymnasium wants the same info after the same seed and action, and this count spans episodes.
        del info["frames_played"]
        if not dones[0]:
            # A wrapper such as TimeLimit may end the episode on any step.
            info.update(self._batch.episode_so_far(0))
        self._next_first_frame = frames[0] if dones[0] else None
        frame = self._frame = info.pop("terminal_observation", frames[0])
        truncated = info.pop("TimeLimit.truncated", False)
        return frame, float(rewards[0]), bool(dones[0]) and not truncated, truncated, info

    def render(self) -> Any:
        if self._frame is None:
            raise gym.error.ResetNeeded("Call reset() before render()")
        if self.render_mode is None:
            gym.logger.warn("render() needs a render_mode, as in gymnasium.make(id, render_mode='rgb_array')")
        return self._frame if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self._batch.close()
