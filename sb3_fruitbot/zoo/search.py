"""The search space and the trials of ``rl_zoo3 train -optimize``."""

from collections.abc import Callable
from typing import Any

import optuna
from stable_baselines3.common.callbacks import BaseCallback

from sb3_fruitbot.callbacks.run import Interval


def sample_hyperparams(trial: optuna.Trial, on_policy: bool) -> dict[str, Any]:
    """
    The zoo's own space would replace the network with an MLP, and try rollouts of many gigabytes of frames.
    This one keeps the entry's network and rollout.
    """
    sampled = {
        "learning_rate": trial.suggest_float("learning_rate", 1e-4, 5e-3, log=True),
        "gamma": trial.suggest_categorical("gamma", [0.85, 0.9, 0.93, 0.96, 0.99, 0.999]),
    }
    if on_policy:
        sampled["ent_coef"] = trial.suggest_float("ent_coef", 1e-3, 0.1, log=True)
        sampled["vf_coef"] = trial.suggest_float("vf_coef", 0.1, 4, log=True)
        sampled["gae_lambda"] = trial.suggest_float("gae_lambda", 0.4, 0.97)
    return sampled


def apply_trial(entry: dict[str, Any], sampled: dict[str, Any]) -> dict[str, Any]:
    """The entry with a trial's values. A learning rate that decays in the entry still does."""
    merged = {**entry, **sampled}
    if isinstance(entry.get("learning_rate"), str) and "learning_rate" in sampled:
        merged["learning_rate"] = f"lin_{sampled['learning_rate']}"
    return merged


class TrialCallback(BaseCallback):
    """Reports a validation score to Optuna every ``interval_steps``, and stops a trial that it prunes."""

    def __init__(self, trial: optuna.Trial, validate: Callable[[], float], interval_steps: int) -> None:
        super().__init__()
        self.trial = trial
        self.validate = validate
        self.interval = Interval(interval_steps)

    def _on_rollout_start(self) -> None:
        if self.interval.is_due(self.model.num_timesteps):
            self.trial.report(self.validate(), self.model.num_timesteps // self.interval.steps)
            if self.trial.should_prune():
                raise optuna.TrialPruned

    def _on_step(self) -> bool:
        return True
