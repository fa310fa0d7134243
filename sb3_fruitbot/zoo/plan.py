"""The sizes of a run: its rollouts, and how often and how long it is evaluated."""

import inspect
import math
from contextlib import closing
from dataclasses import dataclass

from rl_zoo3.utils import ALGOS

from sb3_fruitbot.procgen.levels import N_HELD_OUT_LEVELS, describe_levels
from sb3_fruitbot.procgen.wrappers import frames_per_step
from sb3_fruitbot.runs.info import RunInfo
from sb3_fruitbot.validation import check_integer
from sb3_fruitbot.zoo.checks import check_rollout_fits

#: Playing 200 levels at this interval takes under a tenth of a run's time.
_FRAMES_PER_VALIDATION = 625_000
_MAX_VALIDATION_LEVELS = 200
#: A short run gets a short evaluation; from 4M frames on, all test levels are played.
_FRAMES_PER_TEST_LEVEL = 4000
_MIN_EVALUATION_LEVELS = 100


@dataclass
class Plan:
    """
    :param validation_steps: Steps between validations; there are none if this is not positive
    """

    steps_per_rollout: int
    frames_per_step: int
    validation_steps: int
    n_validation_levels: int
    n_test_levels: int

    @classmethod
    def of(cls, run: RunInfo, eval_freq: int | None, eval_episodes: int | None) -> "Plan":
        """``eval_freq`` and ``eval_episodes`` are the zoo's flags, or ``None`` where the user left them out."""
        entry = run.hyperparams
        default_n_steps = getattr(inspect.signature(ALGOS[run.algo]).parameters.get("n_steps"), "default", 1)
        steps_per_rollout = entry.get("n_envs", 1) * entry.get("n_steps", default_n_steps)
        with closing(run.setup.make(1, None, training=True)) as probe:
            check_rollout_fits(probe.observation_space, steps_per_rollout)
            frames = frames_per_step(probe)

        if eval_episodes is None:
            affordable = entry["n_timesteps"] * frames // _FRAMES_PER_TEST_LEVEL
            n_test = min(max(affordable, _MIN_EVALUATION_LEVELS), N_HELD_OUT_LEVELS)
            n_validation = min(n_test, _MAX_VALIDATION_LEVELS)
        else:
            n_test = n_validation = check_integer("--eval-episodes", eval_episodes, 1, N_HELD_OUT_LEVELS)
        validation_steps = _FRAMES_PER_VALIDATION // frames if eval_freq is None else eval_freq
        return cls(steps_per_rollout, frames, validation_steps, n_validation, n_test)

    def whole_rollouts(self, steps: int) -> int:
        """PPO only stops after a rollout, and past the budget a linear learning rate would be negative."""
        return math.ceil(steps / self.steps_per_rollout) * self.steps_per_rollout

    def describe(self, run: RunInfo, steps: int) -> str:
        split = run.split
        lines = [
            f"Budget: {steps:,} steps (decisions), at most {steps * self.frames_per_step:,} game frames",
            f"Training on {run.setup.config.distribution_mode} {describe_levels(split.train)}",
        ]
        if self.validation_steps > 0:
            held_out = split.validation and f"held-out {describe_levels(split.validation[: self.n_validation_levels])}"
            when = f"every {self.validation_steps:,} steps and at the end"
            lines.append(f"Validating on {held_out or 'training levels'}, with sampled actions, {when}")
        return "\n".join(lines)
