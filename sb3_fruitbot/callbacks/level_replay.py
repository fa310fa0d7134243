"""Prioritised level replay (Jiang et al. 2021, https://arxiv.org/abs/2010.03934)."""

from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm

from sb3_fruitbot.callbacks.base import OnPolicyCallback
from sb3_fruitbot.common.checks import check_number
from sb3_fruitbot.envs.batched import envs_by_game
from sb3_fruitbot.envs.procgen.vec_env import ProcgenVecEnv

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


class LevelReplayCallback(OnPolicyCallback):
    """
    Play most often the training levels on which the critic was most wrong. As in the authors' code, a level's score is the
    mean absolute advantage of its latest episode within one rollout, finished or not, and nothing is replayed until
    every level has a score.

    :param temperature: The lower, the more the top ranks are favoured. 0.1 is the paper's, and 1 suits short runs.
    :param staleness_coef: The share of replays that go by how long ago a level was played
    """

    def __init__(self, temperature: float = 0.1, staleness_coef: float = 0.1) -> None:
        super().__init__()
        self.temperature = check_number("temperature", temperature, 0.01)
        self.staleness_coef = check_number("staleness_coef", staleness_coef, 0, 1)

    def check(self, model: BaseAlgorithm) -> None:
        super().check(model)
        env = model.env and model.env.unwrapped
        if not isinstance(env, ProcgenVecEnv) or len(envs_by_game(env)) > 1:
            raise ValueError("LevelReplayCallback needs a batched Procgen env of one game, with no env_wrapper")
        n_levels = len(env.game_config.levels)
        if n_levels > MAX_LEVELS:
            raise ValueError(f"LevelReplayCallback takes {MAX_LEVELS:,} training levels at most, not {n_levels:,}")

    def _init_callback(self) -> None:
        env = self.training_env.unwrapped
        assert isinstance(env, ProcgenVecEnv)
        self._env = env
        self._levels = env.game_config.levels
        self._generator = np.random.default_rng(self.model.seed)
        #: For each step of the rollout, each env's level, and whether its episode ended.
        self._played: list[list[int]] = []
        self._dones: list[np.ndarray] = []
        self.scores = np.zeros(len(self._levels))
        self.is_scored = np.zeros(len(self._levels), dtype=bool)
        #: Episodes since each level was last started.
        self.staleness = np.zeros(len(self._levels), dtype=int)
        state: dict[str, Any] = getattr(self.model, _STATE, {})
        mode = env.game_config.distribution_mode
        if state.get("game") == self._game and state.get("mode", mode) == mode:
            self.scores = np.array(state["scores"], dtype=float)
            # The stored staleness is -1 for a level without a score.
            self.is_scored = np.array(state["staleness"]) >= 0
            self.staleness = np.maximum(state["staleness"], 0)

    @property
    def _game(self) -> list[str | int]:
        """The game and the range of levels, as stored with the scores that belong to them."""
        return [self._env.game_config.game, self._levels.start, self._levels.stop]

    def _on_rollout_start(self) -> None:
        self._env.choose_level = self._choose_level
        self._played.clear()
        self._dones.clear()

    def _on_training_end(self) -> None:
        self._env.choose_level = None

    def _on_step(self) -> bool:
        self._played.append([info["level_seed"] for info in self.locals["infos"]])
        self._dones.append(self.locals["dones"].copy())
        return True

    def _on_rollout_end(self) -> None:
        self._score_rollout()
        state = {
            "game": self._game,
            "mode": self._env.game_config.distribution_mode,
            "scores": self.scores.tolist(),
            "staleness": np.where(self.is_scored, self.staleness, -1).tolist(),
        }
        setattr(self.model, _STATE, state)
        self.logger.record("level_replay/share_tried", self.is_scored.mean())
        self.logger.record("level_replay/top_score", self.scores.max())

    def _score_rollout(self) -> None:
        """Score the level of each episode in the rollout. Unfinished episodes come last, so their scores stand."""
        errors = np.abs(self.model.rollout_buffer.advantages)
        dones = np.array(self._dones)
        finished: list[tuple[int, int, int]] = []
        unfinished: list[tuple[int, int, int]] = []
        for env_id in range(dones.shape[1]):
            start = 0
            for stop in (np.flatnonzero(dones[:, env_id]) + 1).tolist():
                finished.append((env_id, start, stop))
                start = stop
            if start < len(dones):
                unfinished.append((env_id, start, len(dones)))
        for env_id, start, stop in finished + unfinished:
            position = self._played[start][env_id] - self._levels.start
            self.scores[position] = errors[start:stop, env_id].mean()
            self.is_scored[position] = True

    def _choose_level(self) -> int:
        if self.is_scored.all():
            chances = replay_probabilities(self.scores, self.staleness, self.temperature, self.staleness_coef)
            position = int(self._generator.choice(len(chances), p=chances))
        else:
            position = int(self._generator.choice(np.flatnonzero(~self.is_scored)))
        self.staleness += 1
        self.staleness[position] = 0
        return self._levels[position]
