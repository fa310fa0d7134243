"""The search space and the trials of ``rl_zoo3 train -optimize``."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import optuna
from stable_baselines3.common.callbacks import BaseCallback

from sb3_fruitbot.planner.policy import PlannerPolicy
from sb3_fruitbot.runs.bookkeeping import Interval
from sb3_fruitbot.runs.evaluation_plan import EvaluationPlan
from sb3_fruitbot.settings.spec import RunSpec

#: The key of ``-params`` that names further games to score each trial on. The zoo's parser takes no new flags.
GAMES_KEY = "search_games"


def check_game_names(value: Any) -> list[str]:
    if not (isinstance(value, list | tuple) and value and all(isinstance(name, str) for name in value)):
        raise ValueError(f"{GAMES_KEY} takes a list of games, as in \"{GAMES_KEY}:['maze','miner']\", and not {value!r}")
    return list(value)


def check_study_games(storage: str, study_name: str, games: Sequence[str]) -> None:
    """
    Refuse to add to a stored search whose trials have another kind of score.

    :param games: Empty for a search that scores its one game by the plain return
    """
    backend: Any = storage
    # The zoo takes such a name for a journal file.
    if storage.endswith(".log"):
        if not Path(storage).is_file():
            return
        # Optuna 3 has no such class, and is otherwise enough for the zoo.
        from optuna.storages.journal import JournalFileBackend

        backend = optuna.storages.JournalStorage(JournalFileBackend(storage))
    # There is no such study yet.
    with suppress(KeyError):
        earlier = optuna.load_study(study_name=study_name, storage=backend).user_attrs
        # The zoo stores the command, together with the settings, when a search begins.
        if "command" in earlier and earlier.get(GAMES_KEY, "") != ", ".join(games):
            scored_on = earlier.get(GAMES_KEY, "one game's return")
            raise ValueError(f"The study {study_name} scores its trials on {scored_on}. Choose another --study-name")


def sample_hyperparams(trial: optuna.Trial, spec: RunSpec) -> dict[str, Any]:
    """
    The zoo's own space would replace the network with an MLP, and try rollouts of many gigabytes of frames.
    This one keeps the entry's network and rollout.
    """
    sampled = {"learning_rate": trial.suggest_float("learning_rate", 1e-4, 5e-3, log=True)}
    # None of the others has an effect on the planner.
    if issubclass(spec.policy_class, PlannerPolicy):
        return sampled
    sampled["gamma"] = trial.suggest_categorical("gamma", [0.85, 0.9, 0.93, 0.96, 0.99, 0.999])
    if not spec.is_off_policy:
        sampled["ent_coef"] = trial.suggest_float("ent_coef", 1e-3, 0.1, log=True)
        sampled["vf_coef"] = trial.suggest_float("vf_coef", 0.1, 4, log=True)
        sampled["gae_lambda"] = trial.suggest_float("gae_lambda", 0.4, 0.97)
    return sampled


def apply_trial(spec: RunSpec, sampled: dict[str, Any]) -> dict[str, Any]:
    """A trial's values as changes to the entry. What decays in the entry still does."""
    return {key: f"lin_{value}" if isinstance(spec.hyperparams.get(key), str) else value for key, value in sampled.items()}


class TrialCallback(BaseCallback):
    """Reports a validation score to Optuna every ``interval_steps``, and stops a trial that it prunes."""

    def __init__(self, trial: optuna.Trial, plan: EvaluationPlan, interval_steps: int) -> None:
        super().__init__()
        self.trial = trial
        self.plan = plan
        self.interval = Interval(interval_steps)

    def _on_rollout_start(self) -> None:
        if self.interval.is_due(self.model.num_timesteps):
            self.trial.report(self.plan.validate(self.model).mean_return, self.model.num_timesteps // self.interval.steps)
            if self.trial.should_prune():
                raise optuna.TrialPruned

    def _on_step(self) -> bool:
        return True
