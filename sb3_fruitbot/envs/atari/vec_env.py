"""Atari under ``AtariHandling``, as a natively batched ``VecEnv``."""

import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import torch as th
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from sb3_fruitbot.envs.atari.handling import MAX_NOOPS, AtariHandling
from sb3_fruitbot.envs.batched import BatchedEnv
from sb3_fruitbot.envs.moves import moves_from_names
from sb3_fruitbot.envs.seeds import spawn_seeds

#: What SB3's wrappers play before the agent gets its turn: after a lost life, and to serve.
_AFTER_A_LIFE = (0,)
_TO_SERVE = (1, 2)


def envpool_id(game: str) -> str:
    return f"{game.title().replace('_', '')}-v5"


class AtariVecEnv(BatchedEnv):
    """
    It gives the frames and the infos of separate envs under ``AtariHandling`` and ``ScoreKeeper``.
    envpool does not tell how many no-ops began a game, so the most that there can be are counted.

    :param model: One such separate env, which has the spaces and the settings
    :param options: ALE's arguments
    """

    moves_are_guessed = True

    def __init__(self, model: AtariHandling, options: Mapping[str, Any], n_envs: int) -> None:
        self.render_mode = None
        super().__init__(n_envs, model.observation_space, model.action_space)
        self.action_names = model.get_wrapper_attr("get_action_meanings")()
        self.action_moves = moves_from_names(self.action_names)
        self.frames_played = 0
        self._frame_skip = model.frame_skip
        self._serve = _TO_SERVE if model.presses_fire else ()
        self._game = options["game"]
        self._settings = {
            "img_height": model.size,
            "img_width": model.size,
            "frame_skip": model.frame_skip,
            "max_episode_steps": options["max_num_frames_per_episode"] // model.frame_skip,
            "repeat_action_probability": options["repeat_action_probability"],
            "full_action_space": options["full_action_space"],
        }
        self._pool: Any = None
        self._all = np.arange(n_envs)
        self._lives, self._steps, self._game_frames, self._total_frames = np.zeros((4, n_envs), dtype=np.int64)
        self._scores, self._life_scores = np.zeros((2, n_envs))

    def reset(self) -> np.ndarray:
        self.close()
        self._pool = importlib.import_module("envpool").make_gymnasium(
            envpool_id(self._game),
            num_envs=self.num_envs,
            num_threads=min(self.num_envs, th.get_num_threads()),
            env_seed=spawn_seeds(self._seeds[0], self.num_envs),
            gray_scale=False,
            stack_num=1,
            noop_max=MAX_NOOPS,
            use_fire_reset=False,
            **self._settings,
        )
        self._reset_seeds()
        return self._start_games(self._all)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = np.asarray(actions)

    def step_wait(self) -> VecEnvStepReturn:
        if self._pool is None:
            raise gym.error.ResetNeeded("Call reset() before step()")
        lives = self._lives.copy()
        frames, rewards, is_over, is_cut = self._play(self._all, self._actions)
        self._steps += 1
        self._life_scores += rewards
        lost_a_life = (self._lives < lives) & (self._lives > 0) & ~is_over
        dones = is_over | lost_a_life
        infos: list[dict[str, Any]] = [{"game_return": score} for score in self._life_scores.tolist()]
        for env_id in np.flatnonzero(dones):
            infos[env_id].update({"terminal_observation": frames[env_id].copy(), "TimeLimit.truncated": bool(is_cut[env_id])})
        self._life_scores[dones] = 0

        if lost_a_life.any():
            env_ids = np.flatnonzero(lost_a_life)
            frames[env_ids], is_over[env_ids] = self._press(env_ids, _AFTER_A_LIFE + self._serve)
        if is_over.any():
            env_ids = np.flatnonzero(is_over)
            for env_id in env_ids:
                figures = self._scores[env_id].item(), self._steps[env_id].item(), self._game_frames[env_id].item()
                infos[env_id]["episode"] = dict(zip(("r", "l", "episode_frames"), figures, strict=True))
            frames[env_ids] = self._start_games(env_ids)
        for info, total in zip(infos, self._total_frames.tolist(), strict=True):
            info["frames_played"] = total
        return frames, np.sign(rewards), dones, infos

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()
        self._pool = None

    def _play(self, env_ids: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The frames, the game's own rewards, whether each game is over, and whether that is by the time limit."""
        frames, rewards, terminated, truncated, info = self._pool.step(actions, env_ids)
        self._lives[env_ids] = info["lives"]
        self._scores[env_ids] += rewards
        self._count(env_ids, self._frame_skip)
        return _channels_last(frames), rewards, terminated | truncated, truncated

    def _press(self, env_ids: np.ndarray, actions: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Play some actions in turn. Return the last frames, and whether each game has ended on the way."""
        frames = np.empty((len(env_ids), *(self.observation_space.shape or ())), np.uint8)
        is_over = np.zeros(len(env_ids), dtype=bool)
        for action in actions:
            rows = np.flatnonzero(~is_over)
            if len(rows) > 0:
                frames[rows], _, is_over[rows], _ = self._play(env_ids[rows], np.full(len(rows), action))
        return frames, is_over

    def _start_games(self, env_ids: np.ndarray) -> np.ndarray:
        frames, info = self._pool.reset(env_ids)
        self._lives[env_ids] = info["lives"]
        self._scores[env_ids] = self._life_scores[env_ids] = self._steps[env_ids] = self._game_frames[env_ids] = 0
        self._count(env_ids, MAX_NOOPS)
        if self._serve:
            return self._press(env_ids, self._serve)[0]
        return _channels_last(frames)

    def _count(self, env_ids: np.ndarray, n_frames: int) -> None:
        self._game_frames[env_ids] += n_frames
        self._total_frames[env_ids] += n_frames
        self.frames_played += n_frames * len(env_ids)


def _channels_last(frames: np.ndarray) -> np.ndarray:
    # This copies whole rows, where a transposition would copy three bytes at a time.
    return np.stack(list(frames.swapaxes(0, 1)), axis=-1)
