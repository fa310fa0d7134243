"""Scoring a policy on a run's training, validation and test levels."""

import math
from dataclasses import dataclass, replace

from stable_baselines3.common.policies import BasePolicy
from tqdm.auto import tqdm

from sb3_fruitbot.evaluation.episodes import play_levels
from sb3_fruitbot.evaluation.scores import Score
from sb3_fruitbot.games.setup import Setup
from sb3_fruitbot.procgen.levels import LevelSplit


@dataclass
class Scorer:
    """Each method takes the most levels to play, counted from the start of the range."""

    setup: Setup
    split: LevelSplit
    seed: int = 0
    deterministic: bool = False
    progress_bar: bool = False

    def validation(self, policy: BasePolicy, n_levels: int) -> Score:
        """A run that leaves no level unseen is validated on its training levels, and the label says so."""
        if self.split.validation is not None:
            return self.score(policy, "validation", self.split.validation[:n_levels])
        levels = self.split.train[:n_levels]
        return self.score(policy, "training", levels, repeats=math.ceil(n_levels / len(levels)))

    def training_and_test(self, policy: BasePolicy, n_levels: int) -> list[Score]:
        tests = self.setup.final_tests(self.split).items()
        return [replace(self, setup=setup).score(policy, label, setup.config.levels[:n_levels]) for label, setup in tests]

    def score(self, policy: BasePolicy, label: str, levels: range, repeats: int = 1) -> Score:
        episodes = play_levels(policy, self.setup, levels, self.seed, self.deterministic, repeats)
        unit = self.setup.config.unit
        shown = tqdm(
            episodes, f"{label} {unit}s", len(levels) * repeats, leave=False, unit=unit, disable=not self.progress_bar
        )
        return Score(label, self.setup.with_config(levels=levels).config, sorted(shown, key=lambda episode: episode.level))
