"""The sizes of a run: its rollouts, and how often and how long it is evaluated."""

import inspect
import math
from contextlib import closing
from dataclasses import dataclass, replace

from rl_zoo3.utils import ALGOS
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from sb3_fruitbot.procgen.config import GameConfig
from sb3_fruitbot.procgen.levels import N_HELD_OUT_LEVELS
from sb3_fruitbot.procgen.setup import EnvSetup
from sb3_fruitbot.runs.info import RunInfo
from sb3_fruitbot.validation import check_integer
from sb3_fruitbot.zoo.checks import check_buffer_fits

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
    :param target_return: Training stops at a validation with this mean
    """

    steps_per_rollout: int
    frames_per_step: int
    validation_steps: int
    n_validation_levels: int
    n_test_levels: int
    target_return: float | None

    @classmethod
    def of(cls, run: RunInfo, eval_freq: int | None, eval_episodes: int | None) -> "Plan":
        """``eval_freq`` and ``eval_episodes`` are the zoo's flags, or ``None`` where the user left them out."""
        entry, settings = run.hyperparams, run.hyperparams.get("evaluation", {})
        parameters = inspect.signature(ALGOS[run.algo]).parameters
        arguments = {**{name: parameter.default for name, parameter in parameters.items()}, **entry}
        is_off_policy = issubclass(ALGOS[run.algo], OffPolicyAlgorithm)
        length = arguments.get("train_freq", arguments.get("n_steps", 1))
        # train_freq may also be a pair, whose unit may be episodes.
        steps_per_rollout = entry.get("n_envs", 1) * (length if isinstance(length, int) else 1)
        n_stored = min(arguments["buffer_size"], entry["n_timesteps"]) if is_off_policy else steps_per_rollout
        with closing(run.setup.make(1, None, training=True)) as probe:
            check_buffer_fits(probe.observation_space, n_stored, is_off_policy)
        frames = run.setup.frames_per_step()

        if eval_episodes is None:
            affordable = entry["n_timesteps"] * frames // _FRAMES_PER_TEST_LEVEL if isinstance(run.setup, EnvSetup) else 0
            n_test = settings.get("test_episodes", min(max(affordable, _MIN_EVALUATION_LEVELS), N_HELD_OUT_LEVELS))
            n_validation = settings.get("validation_episodes", min(n_test, _MAX_VALIDATION_LEVELS))
        else:
            n_test = n_validation = check_integer("--eval-episodes", eval_episodes, 1, N_HELD_OUT_LEVELS)
        validation_steps = settings.get("every", _FRAMES_PER_VALIDATION // frames) if eval_freq is None else eval_freq
        return cls(steps_per_rollout, frames, validation_steps, n_validation, n_test, settings.get("target_return"))

    def whole_rollouts(self, steps: int) -> int:
        """PPO only stops after a rollout, and past the budget a linear learning rate would be negative."""
        return math.ceil(steps / self.steps_per_rollout) * self.steps_per_rollout

    def describe(self, run: RunInfo, steps: int) -> str:
        config, validation = run.setup.config, run.split.validation
        frames = f"{steps * self.frames_per_step:,} game frames"
        if isinstance(config, GameConfig):
            lines = [f"Budget: {steps:,} steps (decisions), at most {frames}"]
            lines.append(f"Training on {config.distribution_mode} {config.describe()}")
        else:
            # No-op starts play frames between steps.
            lines = [f"Budget: {steps:,} steps (decisions), about {frames}"]
            lines += [f"Training on {', '.join(config.stages)}"] if config.stages else []
        if self.validation_steps > 0:
            held_out = validation and f"held-out {replace(config, levels=validation[: self.n_validation_levels]).describe()}"
            actions = "greedy" if issubclass(ALGOS[run.algo], OffPolicyAlgorithm) else "sampled"
            when = f"every {self.validation_steps:,} steps and at the end"
            lines.append(f"Validating on {held_out or 'training levels'}, with {actions} actions, {when}")
            if self.target_return is not None:
                lines.append(f"Stopping early at a mean validation return of {self.target_return:g}")
        return "\n".join(lines)
