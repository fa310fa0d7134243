"""Prioritised level replay (Jiang et al. 2021, https://arxiv.org/abs/2010.03934)."""

from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from sb3_fruitbot.tasks.procgen.vec_env import ProcgenVecEnv
from sb3_fruitbot.validation import check_number

#: Starting a chosen level takes as many resets as there are levels, on average.
MAX_LEVELS = 1000
# SB3 saves a model's attributes and not its callbacks, so the model carries the scores, as plain data.
_STATE = "level_replay_state"


def replay_probabilities(scores: np.ndarray, staleness: np.ndarray, temperature: float, staleness_coef: float) -> np.ndarray:
    """The paper's mixture of priority by rank and priority by the episodes since a level was last started."""
    ranks = 1 + np.argsort(np.argsort(-scores, kind="stable"))
    by_rank = ranks ** (-1 / temperature)
    by_staleness = staleness if staleness.any() else np.ones_like(staleness)
    return (1 - staleness_coef) * by_rank / by_rank.sum() + staleness_coef * by_staleness / by_staleness.sum()


class LevelReplayCallback(BaseCallback):
    """
    Play most often the training levels on which the critic was most wrong. A level's score is the mean absolute advantage
    of its last episode. The chance of replaying a level, and not trying a new one, is the share that have been tried.

    :param temperature: The lower, the more the top ranks are favoured
    :param staleness_coef: The share of replays that go by how long ago a level was played
    """

    model: OnPolicyAlgorithm

    def __init__(self, temperature: float = 0.1, staleness_coef: float = 0.1) -> None:
        super().__init__()
        self.temperature = check_number("temperature", temperature, 0.01)
        self.staleness_coef = check_number("staleness_coef", staleness_coef, 0, 1)

    def _init_callback(self) -> None:
        env = self.training_env.unwrapped
        if not (isinstance(self.model, OnPolicyAlgorithm) and isinstance(env, ProcgenVecEnv)):
            raise ValueError("LevelReplayCallback needs an on-policy algorithm, on a batched Procgen env with no env_wrapper")
        self._env, self._levels = env, env.game_config.levels
        if len(self._levels) > MAX_LEVELS:
            raise ValueError(f"LevelReplayCallback takes {MAX_LEVELS:,} training levels at most, not {len(self._levels):,}")
        state: dict[str, Any] = getattr(self.model, _STATE, {})
        if state.get("game") != [env.game_config.game, self._levels.start, self._levels.stop]:
            state = {"scores": [0.0] * len(self._levels), "staleness": [-1] * len(self._levels)}
        self.scores = np.array(state["scores"], dtype=float)
        #: Episodes since each level was started, or -1 if it never was.
        self.staleness = np.array(state["staleness"], dtype=int)
        self._generator = np.random.default_rng(self.model.seed)
        self._episodes: list[list[float]] = [[] for _ in range(env.num_envs)]
        self._ends: list[tuple[int, int, int]] = []

    def _on_rollout_start(self) -> None:
        self._env.choose_level = self._choose_level
        self._ends.clear()

    def _on_training_end(self) -> None:
        self._env.choose_level = None

    def _on_step(self) -> bool:
        step, infos = self.model.rollout_buffer.pos, self.locals["infos"]
        self._ends += [(step, index, infos[index]["level_seed"]) for index in np.flatnonzero(self.locals["dones"]).tolist()]
        return True

    def _on_rollout_end(self) -> None:
        errors, starts = np.abs(self.model.rollout_buffer.advantages), [0] * len(self._episodes)
        for step, index, level in self._ends:
            position = self._levels.index(level)
            self.scores[position] = np.mean([*self._episodes[index], *errors[starts[index] : step + 1, index]])
            # The envs chose their first levels themselves.
            self.staleness[position] = max(0, self.staleness[position])
            self._episodes[index], starts[index] = [], step + 1
        for index, start in enumerate(starts):
            self._episodes[index].extend(errors[start:, index])
        game = [self._env.game_config.game, self._levels.start, self._levels.stop]
        setattr(self.model, _STATE, {"game": game, "scores": self.scores.tolist(), "staleness": self.staleness.tolist()})
        self.logger.record("level_replay/share_tried", np.mean(self.staleness >= 0))
        self.logger.record("level_replay/top_score", self.scores.max())

    def _choose_level(self) -> int:
        tried = self.staleness >= 0
        if self._generator.random() < tried.mean():
            chances = replay_probabilities(self.scores[tried], self.staleness[tried], self.temperature, self.staleness_coef)
            position = self._generator.choice(np.flatnonzero(tried), p=chances)
        else:
            position = self._generator.choice(np.flatnonzero(~tried))
        self.staleness[tried] += 1
        self.staleness[position] = 0
        return self._levels[int(position)]
