"""What a run on several games logs of each."""

from collections import deque
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from stable_baselines3.common.logger import Logger

from sb3_fruitbot.envs.procgen.many_games import ManyGamesTask
from sb3_fruitbot.evaluation.by_game import ScoreByGame


def training_key(game: str) -> str:
    return f"rollout/{game}/ep_rew_mean"


def validation_key(game: str) -> str:
    return f"eval/{game}/mean_reward"


class GameLogs:
    """
    Keeps each game's latest training episodes. In SB3's one buffer, the games with short episodes would crowd out the rest.

    :param window: How many of each game
    """

    def __init__(self, task: ManyGamesTask, window: int) -> None:
        self._tasks = {game: task.on(game) for game in task.games}
        self._episodes: dict[str, deque[Mapping[str, Any]]] = {game: deque(maxlen=window) for game in task.games}

    def note(self, infos: Sequence[Mapping[str, Any]]) -> None:
        for info in infos:
            if "episode" in info:
                self._episodes[info["game"]].append(info["episode"])

    def typical_episodes(self) -> deque[dict[str, float]]:
        """Each game's mean episode, with its return normalised. Empty until every game has ended one."""
        if not all(self._episodes.values()):
            return deque()
        typical: deque[dict[str, float]] = deque()
        for game, episodes in self._episodes.items():
            means = {key: fmean(episode[key] for episode in episodes) for key in episodes[0] if key != "game"}
            typical.append(means | {"r": self._tasks[game].normalize(means["r"])})
        return typical

    def log_training(self, logger: Logger) -> None:
        for game, episodes in self._episodes.items():
            if episodes:
                logger.record(training_key(game), fmean(episode["r"] for episode in episodes))

    def log_validation(self, logger: Logger, score: ScoreByGame) -> None:
        logger.record("eval/mean_reward", score.mean_return)
        for game, of_game in score.games.items():
            logger.record(validation_key(game), of_game.mean_return)
