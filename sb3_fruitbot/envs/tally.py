"""Keeping a game's own score and frame count, whatever its wrappers make of rewards, frames and episode ends."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
from stable_baselines3.common.vec_env import VecEnv, VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from sb3_fruitbot.envs.actions import names_of_actions
from sb3_fruitbot.envs.moves import moves_from_names
from sb3_fruitbot.envs.seeds import seed_separate_envs
from sb3_fruitbot.envs.wrappers import Reset, Step


class FrameTally(gym.Wrapper[Any, Any, Any, Any]):
    """The innermost wrapper. It counts the game's frames, and keeps the reward of each."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self.frames_played = 0
        self.rewards: list[float] = []
        #: If set, it is shown each of the game's own observations, and the action and the result that led to it.
        self.onlooker: Callable[[Any, Any, Step | None], None] | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        self.rewards = []
        result = self.env.reset(seed=seed, options=options)
        if self.onlooker:
            self.onlooker(result[0], None, None)
        return result

    def step(self, action: Any) -> Step:
        result = self.env.step(action)
        self.frames_played += 1
        self.rewards.append(float(result[1]))
        if self.onlooker:
            self.onlooker(result[0], action, result)
        return result


class ScoreKeeper(gym.Wrapper[Any, Any, Any, Any]):
    """
    The outermost wrapper. When the game is over, it puts the game's own score and frames from ``tally`` into the info.

    :param metrics: Keys of the last info to add to SB3's ``episode`` record
    :param raw_rewards: Return the game's own rewards in place of the wrappers'
    """

    def __init__(self, env: gym.Env[Any, Any], tally: FrameTally, metrics: Sequence[str], raw_rewards: bool) -> None:
        super().__init__(env)
        self._tally = tally
        self._metrics = metrics
        self._raw_rewards = raw_rewards
        self._actions: list[Any] = []
        self._lost_a_life = False
        #: Since the last reset, which may have followed a lost life.
        self._game_return = 0.0

    @property
    def action_names(self) -> list[str]:
        return names_of_actions(self.env)

    @property
    def action_moves(self) -> list[tuple[int, int]]:
        """An env may say this itself, as a step downwards and a step to the right for each action."""
        if self.env.has_wrapper_attr("action_moves"):
            return list(self.env.get_wrapper_attr("action_moves"))
        return moves_from_names(self.action_names)

    @property
    def moves_are_guessed(self) -> bool:
        """A key that is called left need not be the mirror image of the one called right, as in Atari's Qbert."""
        return not self.env.has_wrapper_attr("action_moves")

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        self._game_return = 0.0
        if not self._lost_a_life:
            self._actions = []
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Step:
        tally = self._tally
        frames_before = len(tally.rewards)
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._actions.append(action)
        game_reward = sum(tally.rewards[frames_before:])
        self._game_return += game_reward
        info = dict(info, frames_played=tally.frames_played, episode_steps=len(self._actions), game_return=self._game_return)
        self._lost_a_life = (terminated or truncated) and self._game_goes_on(truncated)
        if (terminated or truncated) and not self._lost_a_life:
            metrics = {name: float(info[name]) for name in self._metrics}
            episode = {"r": sum(tally.rewards), "l": len(self._actions), "episode_frames": len(tally.rewards), **metrics}
            info.update(episode=episode, episode_actions=self._actions, episode_rewards=tally.rewards, metrics=metrics)
        if self._raw_rewards:
            reward = game_reward
        return observation, reward, terminated, truncated, info

    def _game_goes_on(self, truncated: bool) -> bool:
        """SB3's ``EpisodicLifeEnv`` ends an episode with each life, and starts a new game only after the last."""
        if not self.has_wrapper_attr("was_real_done"):
            return False
        if truncated:
            # It does not see a time limit outside it.
            self.set_wrapper_attr("was_real_done", True)
        return not self.get_wrapper_attr("was_real_done")


class OneEpisode(gym.Wrapper[Any, Any, Any, Any]):
    """Plays the episode of one seed, and then stands still while the rest of its batch plays on."""

    def __init__(self, env: gym.Env[Any, Any], seed: int) -> None:
        super().__init__(env)
        self._seed = seed
        self._started = False
        self._last_observation = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        if self._last_observation is not None:
            return self._last_observation, {}
        if self._started:
            return self.env.reset()
        self._started = True
        return self.env.reset(seed=self._seed)

    def step(self, action: Any) -> Step:
        if self._last_observation is not None:
            return self._last_observation, 0.0, False, False, {}
        observation, reward, terminated, truncated, info = self.env.step(action)
        if "episode" in info:
            self._last_observation = observation
        return observation, reward, terminated, truncated, {**info, "level_seed": self._seed}


class VecScoreMonitor(VecMonitor):
    """A ``VecMonitor`` that logs what each env's :class:`ScoreKeeper` reports, and not the rewards that reach it."""

    def __init__(self, venv: VecEnv, filename: str | None, metrics: Sequence[str]) -> None:
        super().__init__(venv, filename, ("episode_frames", *metrics))
        self.frames_played = 0

    def seed(self, seed: int | None = None) -> list[int | None]:
        return seed_separate_envs(self, seed)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        self.frames_played = sum(info["frames_played"] for info in infos)
        for info in infos:
            if "episode" in info:
                info["episode"]["t"] = round(time.time() - self.t_start, 6)
                if self.results_writer:
                    self.results_writer.write_row(info["episode"])
        return observations, rewards, dones, infos
