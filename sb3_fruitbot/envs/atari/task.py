"""An Atari game as a task."""

import importlib
import importlib.util
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from sb3_fruitbot.envs.atari import reference
from sb3_fruitbot.envs.atari.handling import AtariHandling
from sb3_fruitbot.envs.atari.vec_env import AtariVecEnv, envpool_id
from sb3_fruitbot.envs.episode import Episode
from sb3_fruitbot.envs.gym_task import GymTask
from sb3_fruitbot.envs.tally import VecScoreMonitor

#: The ``task`` of an entry for an Atari game.
ALE_ENV = "ale_py.env.AtariEnv"
#: The key of a preset's entry for all Atari games, as in the zoo's files.
ATARI_KEY = "atari"
#: ALE's arguments that envpool has too.
_BATCHED_OPTIONS = {"game", "frameskip", "repeat_action_probability", "full_action_space", "max_num_frames_per_episode"}


@dataclass(frozen=True)
class AtariTask(GymTask):
    """It is always scored in ALE's own env, whichever engine it trains in."""

    #: A game is long, and a batch waits for its longest.
    levels_per_batch = 32

    @property
    def rom(self) -> str:
        """ALE's name for the game."""
        return str(self.options.get("game"))

    @property
    def is_as_in_the_zoo(self) -> bool:
        """Whether the game has the settings of the zoo's published runs."""
        options = self.options
        is_plain = options.keys() <= _BATCHED_OPTIONS and not options.get("full_action_space")
        return is_plain and options.get("repeat_action_probability") == 0

    @property
    def _draws_global_numbers(self) -> bool:
        return False

    def normalize(self, returns: Any) -> Any:
        """0 is random play, and 1 a human's."""
        if self.rom not in reference.score_ranges():
            return None
        random, human = reference.score_ranges()[self.rom]
        return (returns - random) / (human - random)

    def reference_curve(self) -> Any:
        curves = reference.zoo_curves()
        curve = curves[(curves["algo"] == "ppo") & (curves["game"] == self.rom)]
        if curve.empty or not self.is_as_in_the_zoo:
            return None
        # There are no levels to hold out, so its training returns are its score.
        return curve.assign(train=curve["return"], test=curve["return"])

    def statistics(self, episodes: Sequence[Episode]) -> dict[str, Any]:
        mean_return = sum(episode.score for episode in episodes) / len(episodes)
        return super().statistics(episodes) | {"normalized_score": self.normalize(mean_return)}

    def make_env(
        self,
        n_envs: int,
        seed: int | None,
        training: bool,
        monitor_file: str | None = None,
        render_mode: str | None = None,
        vec_env_class: Any = DummyVecEnv,
    ) -> VecEnv:
        # Loading envpool takes longer than it could save one env.
        if not (training and n_envs > 1 and render_mode is None and self._can_be_batched()):
            return super().make_env(n_envs, seed, training, monitor_file, render_mode, vec_env_class)
        with closing(self.wrappers.single[0].make(self._make_game())) as model:
            monitor = VecScoreMonitor(AtariVecEnv(model, self.options, n_envs), monitor_file, [])
        monitor.seed(seed)
        return self.wrappers.wrap_batch(monitor, training)

    def _can_be_batched(self) -> bool:
        has_only_the_handling = [part.load() for part in self.wrappers.single] == [AtariHandling]
        has_known_options = self.options.keys() == _BATCHED_OPTIONS and self.options["frameskip"] == 1
        if not (has_only_the_handling and has_known_options and importlib.util.find_spec("envpool")):
            return False
        return envpool_id(self.rom) in importlib.import_module("envpool").list_all_envs()

    def _make_game(self, **render_mode: str) -> gym.Env[Any, Any]:
        check_extra(self.game)
        ale = importlib.import_module("ale_py")
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
        return super()._make_game(**render_mode)


def check_extra(game: str) -> None:
    if not all(map(importlib.util.find_spec, ("ale_py", "cv2"))):
        raise ImportError(f"{game} needs the atari extra. In a clone of sb3-fruitbot: pip install '.[atari]'")
