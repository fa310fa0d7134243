"""Procgen as a natively batched ``VecEnv``."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn, tile_images

from sb3_fruitbot.common.checks import check_choice, check_integer
from sb3_fruitbot.envs.batched import BatchedEnv
from sb3_fruitbot.envs.procgen.config import GameConfig
from sb3_fruitbot.envs.procgen.engines import load_engine
from sb3_fruitbot.envs.procgen.engines.base import Engine
from sb3_fruitbot.envs.procgen.games import ACTION_MOVES, ACTION_NAMES, FRAME_SHAPE, FRAMES_PER_SECOND, N_ACTIONS
from sb3_fruitbot.envs.seeds import seeds_in_level_order, spawn_seeds
from sb3_fruitbot.envs.task import MONITOR_FILE
from sb3_fruitbot.envs.window import Window

MAX_ENVS = 4096
MONITOR_KEYS = ("level_seed", "level_complete", "episode_frames")
RENDER_MODES = ("human", "rgb_array")

# A forked child has none of its parent's engine threads, and would hang if it freed the engine and joined them.
_inherited_engines: list[Engine] = []


def refuse_reset_options(options: dict[str, Any] | None) -> None:
    if options:
        raise ValueError(
            f"Procgen takes no options at a reset, such as {next(iter(options))!r}. Pass them when the env is made; "
            "start_level=N and num_levels=1 give one level"
        )


def check_actions(actions: Any, n_actions: int) -> np.ndarray:
    actions = np.asarray(actions)
    if actions.dtype.kind not in "iu" or actions.size == 0 or actions.min() < 0 or actions.max() >= n_actions:
        raise ValueError(f"Actions must be integers from 0 to {n_actions - 1}, got {np.unique(actions)}")
    return actions


class _End(NamedTuple):
    """
    How an episode ended within a step.

    :param n_frames: Those that it played of the step's
    :param frame: Its last
    """

    n_frames: int
    completed: bool
    frame: np.ndarray


class ProcgenVecEnv(BatchedEnv):
    """
    A batch of one Procgen game. The native engine starts at the first ``reset()``, in the process that calls it.

    A step takes one action per env, or one row of actions per env, to be played on consecutive frames.
    A row stops where its episode ends, so that every episode is seen from its first frame.
    """

    action_names = ACTION_NAMES
    action_moves = ACTION_MOVES
    #: For each action, the keys that it plays on consecutive frames.
    action_keys = tuple((key,) for key in range(N_ACTIONS))
    #: Whether an episode is followed by another.
    _plays_on = True

    def __init__(self, config: GameConfig, n_envs: int, seed: int | None = None, render_mode: str | None = None) -> None:
        n_envs = check_integer("n_envs", n_envs, 1, MAX_ENVS)
        self.game_config = config
        self.mirrored_actions = config.mirrored_actions
        self.render_mode = render_mode and check_choice("render_mode", render_mode, RENDER_MODES)
        super().__init__(n_envs, spaces.Box(0, 255, FRAME_SHAPE, np.uint8), spaces.Discrete(N_ACTIONS))
        self.metadata["render_fps"] = FRAMES_PER_SECOND  # type: ignore[assignment]
        if seed is not None:
            self.seed(seed)
        self._engine_class = load_engine(config.engine)
        self._engine: Engine | None = None
        self._engine_pid = os.getpid()
        self._window: Window | None = None
        if self.render_mode == "human":
            self._window = Window(config.game)
        #: The envs that do not stand still.
        self.playing = np.arange(n_envs)
        self._frames = np.zeros((n_envs, *FRAME_SHAPE), dtype=np.uint8)
        self._levels = np.zeros(n_envs, dtype=np.int64)
        self._episode_frames = np.zeros(n_envs, dtype=np.int64)
        self._episode_returns = np.zeros(n_envs)
        self._frames_by_env = np.zeros(n_envs, dtype=np.int64)
        self._timeouts = [each.timeout for each in self.get_attr("game_config")]
        longest = max(self._timeouts)
        self._episode_actions = np.zeros((n_envs, longest), dtype=np.int8)
        self._episode_rewards = np.zeros((n_envs, longest), dtype=np.float32)
        self._log_starts = longest * np.arange(n_envs)
        self._actions: np.ndarray | None = None
        self.frames_played = 0
        #: If set, it names the level of each new episode, from among the env's own.
        self.choose_level: Callable[[], int] | None = None

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        if seed is not None:
            seed = check_integer("seed", seed, 0)
        return super().seed(seed)

    def set_options(self, options: list[dict] | dict | None = None) -> None:
        if isinstance(options, list):
            for each in options:
                refuse_reset_options(each)
        else:
            refuse_reset_options(options)

    def reset(self) -> np.ndarray:
        if self._engine is None or self._seeds[0] is not None or self._engine_pid != os.getpid():
            self._stop_engine()
            self._engine = self._make_engine(self._engine_seeds())
            self._engine_pid = os.getpid()
        self._reset_seeds()
        self.playing = np.arange(self.num_envs)
        self._frames = np.empty_like(self._frames)
        self._start_episodes(self.playing.tolist(), {})
        return self._frames

    def step_async(self, actions: np.ndarray) -> None:
        actions = np.asarray(actions)
        if actions.ndim not in (1, 2) or len(actions) != self.num_envs:
            raise ValueError(f"Expected actions for {self.num_envs} envs, got an array of shape {actions.shape}")
        self._actions = check_actions(actions, N_ACTIONS).reshape(self.num_envs, -1)

    def step_wait(self) -> VecEnvStepReturn:
        rows = self._actions
        self._actions = None
        if rows is None:
            self._running_engine()
            raise RuntimeError("Call step_async() before each step_wait()")
        rewards, ends, restarted = self._play(rows)
        self._log_frames(rows, rewards, ends)
        infos = self._infos(ends)
        dones = np.zeros(self.num_envs, dtype=bool)
        if ends:
            dones[list(ends)] = True
            self._after_episodes(ends, restarted)
        return self._frames, rewards.sum(axis=1), dones, infos

    def _play(self, rows: np.ndarray) -> tuple[np.ndarray, dict[int, _End], dict[int, int]]:
        """Return each frame's reward, the episodes that ended, and the levels of those that have begun in their place."""
        engine = self._running_engine()
        rewards = np.zeros(rows.shape, dtype=np.float32)
        ends: dict[int, _End] = {}
        restarted: dict[int, int] = {}
        env_ids = self.playing
        for column in range(rows.shape[1]):
            is_last = column == rows.shape[1] - 1
            joins_in = is_last and self._plays_on
            if joins_in:
                # Starting an episode takes as long as many frames, so those that have ended do it while the rest play.
                env_ids = self.playing
            if len(env_ids) == 0:
                continue
            step = engine.step(env_ids, rows[env_ids, column])
            rewards[env_ids, column] = step.rewards
            if joins_in:
                restarted = {env_id: int(step.levels[env_id]) for env_id in ends}
            if is_last or self._window:
                self._set_frames(env_ids, step.frames)
            if self._window:
                self._window.show(tile_images(list(self._frames)))
            if step.ended.any():
                for row in step.ended.nonzero()[0].tolist():
                    ends[int(env_ids[row])] = _End(column + 1, bool(step.completed[row]), step.frames[row].copy())
                env_ids = env_ids[~step.ended]
        return rewards, ends, restarted

    def _set_frames(self, env_ids: np.ndarray, frames: np.ndarray) -> None:
        """Callers keep the array that the previous step returned, so this makes a new one."""
        if len(env_ids) == self.num_envs:
            self._frames = frames
        else:
            self._frames = self._frames.copy()
            self._frames[env_ids] = frames

    def _infos(self, ends: dict[int, _End]) -> list[dict[str, Any]]:
        columns = self._levels, self._episode_frames, self._episode_returns, self._frames_by_env
        infos: list[dict[str, Any]] = [
            {
                "level_seed": level,
                "episode_frames": frames,
                "level_complete": False,
                "game_return": score,
                "frames_played": total,
            }
            for level, frames, score, total in zip(*(column.tolist() for column in columns), strict=True)
        ]
        for env_id, end in ends.items():
            info = infos[env_id]
            info.update(self.episode_so_far(env_id), level_complete=end.completed, terminal_observation=end.frame)
            info["TimeLimit.truncated"] = info["episode_frames"] >= self._timeouts[env_id] and not end.completed
        return infos

    def episode_so_far(self, env_id: int) -> dict[str, np.ndarray]:
        """The game's own action and reward on each frame of an env's episode."""
        frames = self._episode_frames[env_id]
        return {
            "episode_actions": self._episode_actions[env_id, :frames].copy(),
            "episode_rewards": self._episode_rewards[env_id, :frames].copy(),
        }

    def close(self) -> None:
        self._stop_engine()
        if self._window:
            self._window.close()

    def get_images(self) -> Sequence[np.ndarray]:
        return list(self._frames)

    def render(self, mode: str | None = None) -> np.ndarray | None:
        # The window draws every frame as it is played.
        if self._window and mode in (None, "human"):
            return None
        return super().render(mode)

    def _make_engine(self, seeds: Sequence[int]) -> Engine:
        return self._engine_class(self.game_config, seeds)

    def _engine_seeds(self) -> Sequence[int]:
        return spawn_seeds(self._seeds[0], self.num_envs)

    def _running_engine(self) -> Engine:
        if self._engine is None or self._engine_pid != os.getpid():
            raise gym.error.ResetNeeded("Call reset() before step(), in the process that steps the env")
        return self._engine

    def _stop_engine(self) -> None:
        if self._engine is not None:
            if self._engine_pid == os.getpid():
                self._engine.close()
            else:
                _inherited_engines.append(self._engine)
        self._engine = None

    def _start_episodes(self, env_ids: list[int], begun: dict[int, int]) -> None:
        """:param begun: The levels of those that the engine has already started"""
        # Neither engine takes a level at a reset, so an env is reset until the wanted one comes up.
        wanted = {}
        if self.choose_level is not None:
            wanted = {env_id: self.choose_level() for env_id in env_ids}
        levels = dict(begun)
        waiting = env_ids
        while waiting := [i for i in waiting if i not in levels or levels[i] != wanted.get(i, levels[i])]:
            self._frames[waiting], drawn = self._running_engine().reset(np.array(waiting))
            levels.update(zip(waiting, drawn.tolist(), strict=True))
        for env_id, level in levels.items():
            self._levels[env_id] = level
            self._episode_frames[env_id] = self._episode_returns[env_id] = 0
            self.reset_infos[env_id] = {"level_seed": level}

    def _after_episodes(self, ends: dict[int, _End], restarted: dict[int, int]) -> None:
        self._start_episodes(sorted(ends), restarted)

    def _log_frames(self, rows: np.ndarray, rewards: np.ndarray, ends: dict[int, _End]) -> None:
        lengths = np.zeros(self.num_envs, dtype=np.int64)
        lengths[self.playing] = rows.shape[1]
        for env_id, end in ends.items():
            lengths[env_id] = end.n_frames
        columns = np.arange(rows.shape[1])
        was_played = columns < lengths[:, None]
        places = ((self._log_starts + self._episode_frames)[:, None] + columns)[was_played]
        self._episode_actions.put(places, rows[was_played])
        self._episode_rewards.put(places, rewards[was_played])
        self._episode_frames += lengths
        self._episode_returns += rewards.sum(axis=1, dtype=np.float64)
        self._frames_by_env += lengths
        self.frames_played += len(places)


class LevelSweepVecEnv(ProcgenVecEnv):
    """Env ``i`` plays the ``i``-th level of ``config.levels`` (cycling) once, then stands still at no cost."""

    _plays_on = False

    def reset(self) -> np.ndarray:
        self._stop_engine()
        frames = super().reset()
        if not np.array_equal(self._levels, np.resize(self.game_config.levels, self.num_envs)):
            raise RuntimeError("This version of the engine draws levels from seeds in an unknown way")
        return frames

    def _engine_seeds(self) -> Sequence[int]:
        return np.resize(seeds_in_level_order(len(self.game_config.levels)), self.num_envs).tolist()

    def _after_episodes(self, ends: dict[int, _End], restarted: dict[int, int]) -> None:
        self._set_frames(np.array(sorted(ends)), np.stack([ends[env_id].frame for env_id in sorted(ends)]))
        self.playing = np.setdiff1d(self.playing, list(ends))


def make_procgen_vec_env(
    game: str = "fruitbot",
    n_envs: int = 1,
    distribution_mode: str = "easy",
    num_levels: int = 200,
    start_level: int = 0,
    seed: int | None = None,
    *,
    engine: str | None = None,
    render_mode: str | None = None,
    monitor_dir: str | os.PathLike[str] | None = None,
    **visual_options: Any,
) -> VecEnv:
    """
    Make a batched Procgen env with 15 actions, 64x64x3 uint8 frames and raw rewards.

    It is wrapped in a ``VecMonitor``, so logged scores stay raw under any further wrapper.

    >>> env = make_procgen_vec_env("fruitbot", n_envs=4, seed=0)
    >>> env.reset().shape
    (4, 64, 64, 3)

    :param game: One of the 16 Procgen games
    :param n_envs: Number of games in the batch
    :param distribution_mode: ``easy`` or ``hard``; some games also have ``extreme``, ``memory``
        or ``exploration``, which plays one fixed level whatever the range
    :param num_levels: Number of levels to draw from; 0 for every level from ``start_level`` on
    :param start_level: First level of the range
    :param seed: Decides which levels are drawn
    :param engine: ``envpool`` or ``procgen``; by default, the one that is installed with this package
    :param render_mode: ``rgb_array``, or ``human`` for a window
    :param monitor_dir: Folder for ``0.monitor.csv``, with one row per episode
    :param visual_options: Procgen's ``center_agent``, ``paint_vel_info``, ``restrict_themes``,
        ``use_backgrounds``, ``use_generated_assets`` and ``use_monochrome_assets``.
        Its other options may be given at their defaults.
    """
    config = GameConfig.parse(game, distribution_mode, num_levels, start_level, engine, **visual_options)
    monitor_file = None
    if monitor_dir is not None:
        monitor_file = str(Path(monitor_dir, MONITOR_FILE))
    return VecMonitor(ProcgenVecEnv(config, n_envs, seed, render_mode), monitor_file, MONITOR_KEYS)
