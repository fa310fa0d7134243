"""
Batched wrappers for Procgen. All take plain data, so they can be named in YAML under ``vec_env_wrapper``.
Each keeps that data as ``arguments``, from which a model's record names it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from numpy.typing import ArrayLike
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from sb3_fruitbot.common.checks import check_integer, check_number
from sb3_fruitbot.envs.procgen.config import GameConfig
from sb3_fruitbot.envs.procgen.games import GAMES, MIRRORED_ACTIONS, N_ACTIONS, STAY
from sb3_fruitbot.envs.procgen.vec_env import check_actions
from sb3_fruitbot.envs.task import TrainingOnlyWrapper


class _VecActionTable(VecEnvWrapper):
    """Action ``i`` plays ``table[i]``."""

    def __init__(self, venv: VecEnv, table: Sequence[int] | Sequence[Sequence[int]]) -> None:
        if len(table) == 0:
            raise ValueError(f"{type(self).__name__} needs at least one action")
        super().__init__(venv, action_space=spaces.Discrete(len(table)))
        self._table = np.array(table)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        values = self.venv.get_attr(attr_name, indices)
        translators: dict[str, Callable[..., object]] = {
            "mirrored_actions": self._mirror_table,
            "action_names": self._name_table,
            "action_keys": self._key_table,
            "action_moves": self._move_table,
        }
        if attr_name not in translators:
            return values
        return [translators[attr_name](value) for value in values]

    def _key_table(self, keys: ArrayLike) -> np.ndarray:
        return np.asarray(keys)[self._table].reshape(len(self._table), -1)

    def _move_table(self, moves: ArrayLike) -> list[list[int]]:
        """A timed action moves by the sum of its frames."""
        return np.asarray(moves)[self._table].reshape(len(self._table), -1, 2).sum(axis=1).tolist()

    def _name_table(self, names: Sequence[str]) -> list[str]:
        """A timed action is named by its first key and the frames for which that is held, as in ``left x3``."""
        rows = self._table.reshape(len(self._table), -1)
        if rows.shape[1] == 1:
            return [names[row[0]] for row in rows]
        return [f"{names[row[0]]} x{np.sum(row == row[0])}" for row in rows]

    def _mirror_table(self, mirrored_actions: Sequence[int] | None) -> list[int] | None:
        if mirrored_actions is None:
            return None
        rows = self._table.tolist()
        mirrored_rows = np.take(mirrored_actions, self._table).tolist()
        if any(row not in rows for row in mirrored_rows):
            raise ValueError(f"Flipping frames needs the mirror image of each action, and {rows} lack some")
        return [rows.index(row) for row in mirrored_rows]

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_async(self, actions: np.ndarray) -> None:
        self.venv.step_async(self._table[check_actions(actions, len(self._table))])

    def step_wait(self) -> VecEnvStepReturn:
        return self.venv.step_wait()


class VecActionSubset(_VecActionTable):
    """
    Offer only some of an env's discrete actions.

    :param venv: The env to wrap
    :param actions: The actions to keep; ``[1, 4, 7]`` (left, stay, right) is all that easy FruitBot needs
    """

    def __init__(self, venv: VecEnv, actions: Sequence[int]) -> None:
        super().__init__(venv, [_check_action(venv, action) for action in actions])
        self.arguments = {"actions": self._table.tolist()}


class VecTimedActions(_VecActionTable):
    """
    One decision per ``n_frames`` frames: hold a key for the first few of them, then let go.
    A step returns the last frame and the sum of the rewards, and stops early where the episode ends.

    :param venv: A Procgen env
    :param n_frames: Frames per decision
    :param actions: One ``(key, frames held)`` pair for each action of the new env
    :param release: The action to play once the key is let go
    """

    def __init__(
        self,
        venv: VecEnv,
        n_frames: int = 4,
        actions: Sequence[Sequence[int]] = ((1, 3), (1, 1), (STAY, 0), (7, 1), (7, 3)),
        release: int = STAY,
    ) -> None:
        _procgen_config(venv, type(self).__name__)
        if getattr(venv, "n_frames", 1) > 1:
            raise ValueError("The env already has timed actions")
        self.n_frames = check_integer("n_frames", n_frames, 1, 100)
        rows = []
        for pair in actions:
            if np.shape(pair) != (2,):
                raise ValueError(f"Each timed action is a pair (key, frames held), not {pair!r}")
            held = check_integer("The number of frames held", pair[1], 0, self.n_frames)
            rows.append([_check_action(venv, key) for key in [pair[0]] * held + [release] * (self.n_frames - held)])
        super().__init__(venv, rows)
        self.arguments = {"n_frames": self.n_frames, "actions": np.array(actions, int).tolist(), "release": int(release)}


class VecCrashPenalty(TrainingOnlyWrapper):
    """
    Punish episodes that end before the level is completed or the time is up.
    Logged scores do not change, since the monitor is inside this wrapper.

    :param venv: A Procgen env
    :param penalty: Subtracted from the reward of such an episode's last step
    :param reward_scale: Every reward, with the penalty, is then multiplied by this
    """

    changes_rewards = True

    def __init__(self, venv: VecEnv, penalty: float = 8.0, reward_scale: float = 1.0) -> None:
        _procgen_config(venv, type(self).__name__)
        super().__init__(venv)
        self.penalty = check_number("penalty", penalty, 0)
        self.reward_scale = check_number("reward_scale", reward_scale, 0)
        self.arguments = {"penalty": self.penalty, "reward_scale": self.reward_scale}

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        rewards = rewards.copy()
        for index in np.flatnonzero(dones):
            if is_crash(infos[index]):
                rewards[index] -= self.penalty
        return observations, rewards * self.reward_scale, dones, infos


class VecMirror(TrainingOnlyWrapper):
    """
    Show every second env in a mirror, with left and right swapped, which doubles the set of training levels.

    :param venv: A Procgen env of a symmetric game, with its own 15 actions
    """

    def __init__(self, venv: VecEnv) -> None:
        _procgen_config(venv, type(self).__name__)
        for config in venv.get_attr("game_config"):
            if not GAMES[config.game].symmetric:
                raise ValueError(f"VecMirror needs a game whose rules are left-right symmetric, and {config.game}'s are not")
        if venv.action_space != spaces.Discrete(N_ACTIONS):
            raise ValueError("VecMirror needs the game's own actions: put it before the wrappers that change them")
        super().__init__(venv)
        self.arguments: dict[str, object] = {}

    def reset(self) -> VecEnvObs:
        return self._mirror_frames(self.venv.reset())

    def step_async(self, actions: np.ndarray) -> None:
        actions = check_actions(actions, N_ACTIONS).copy()
        actions[1::2] = np.take(MIRRORED_ACTIONS, actions[1::2])
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        frames, rewards, dones, infos = self.venv.step_wait()
        for info in infos[1::2]:
            if "terminal_observation" in info:
                info["terminal_observation"] = info["terminal_observation"][:, ::-1].copy()
        return self._mirror_frames(frames), rewards, dones, infos

    @staticmethod
    def _mirror_frames(frames: VecEnvObs) -> np.ndarray:
        assert isinstance(frames, np.ndarray)
        mirrored = np.empty_like(frames)
        mirrored[::2] = frames[::2]
        # Laid out this way, torch flips with vector instructions, where NumPy would move three bytes at a time.
        images = th.from_numpy(np.ascontiguousarray(frames))[1::2].movedim(3, 1)
        mirrored[1::2] = images.flip(3).movedim(1, 3).numpy()
        return mirrored


def is_crash(last_info: Mapping[str, Any]) -> bool:
    """Whether an episode ended before the level was completed or the time was up."""
    return not last_info["level_complete"] and not last_info["TimeLimit.truncated"]


def _procgen_config(venv: VecEnv, wrapper_name: str) -> GameConfig:
    if not isinstance(venv, VecEnv) or not venv.has_attr("game_config"):
        raise ValueError(f"{wrapper_name} wraps a Procgen VecEnv (in YAML, list it under vec_env_wrapper)")
    config: GameConfig = venv.get_attr("game_config", 0)[0]
    return config


def _check_action(venv: VecEnv, action: int) -> int:
    if not isinstance(venv.action_space, spaces.Discrete):
        raise ValueError(f"Expected an env with discrete actions, not {venv.action_space}")
    return check_integer("An action of the wrapped env", action, 0, int(venv.action_space.n) - 1)
