"""The search space and the trials of ``rl_zoo3 train -optimize``."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

import optuna
from optuna.storages import BaseStorage
from sqlalchemy.engine import make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError
from stable_baselines3.common.callbacks import BaseCallback

from sb3_fruitbot.planner.policy import PlannerPolicy
from sb3_fruitbot.runs.bookkeeping import Interval
from sb3_fruitbot.runs.evaluation_plan import EvaluationPlan
from sb3_fruitbot.settings.spec import RunSpec

#: The key of ``-params`` that names further games to score each trial on. The zoo's parser takes no new flags.
GAMES_KEY = "search_games"
#: The flags that only a search uses, with the defaults that the zoo's command line and its manager have for them.
SEARCH_FLAGS: dict[str, tuple[object, ...]] = {
    "--n-trials": (500, 1),
    "--max-total-trials": (None,),
    "--n-jobs": (1,),
    "--sampler": ("tpe",),
    "--pruner": ("median",),
    "--n-startup-trials": (10, 0),
    "--n-evaluations": (None, 1),
    "--optimization-log-path": (None,),
}


def check_study_flags(optimize: bool, storage: str | None, study_name: str | None, trial_id: int | None) -> None:
    """Refuse the combinations of the zoo's flags in which it would ignore some."""
    flags = {"--storage": storage, "--study-name": study_name, "--trial-id": trial_id}
    given = " and ".join(flag for flag, value in flags.items() if value not in (None, ""))
    if optimize:
        if trial_id is not None:
            raise ValueError("Give -optimize to search, or --trial-id to train with one trial's values, but not both")
        if bool(storage) != bool(study_name):
            raise ValueError(f"A stored search needs both --storage and --study-name, and not {given} alone")
    elif given and not (storage and study_name and trial_id is not None):
        raise ValueError(
            f"{given} alone would do nothing. Give --storage and --study-name with -optimize to search, "
            "or with --trial-id to train with one trial's values"
        )


def without_search_flags(words: Sequence[str]) -> list[str]:
    """A command without the flags of a search. Resuming needs none, because a model holds its trial's values."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--storage", "--study-name", *SEARCH_FLAGS):
        parser.add_argument(flag)
    return parser.parse_known_args(words)[1]


def check_game_names(value: object) -> list[str]:
    if not (isinstance(value, list | tuple) and value and all(isinstance(name, str) for name in value)):
        raise ValueError(f"{GAMES_KEY} takes a list of games, as in \"{GAMES_KEY}:['maze','miner']\", and not {value!r}")
    return list(value)


def _open_storage(storage: str) -> BaseStorage | None:
    """``None`` for a file that does not exist, which Optuna would create. No error shows a URL, which may hold a password."""
    # The zoo takes such a name for a journal file.
    if storage.endswith(".log"):
        if not Path(storage).is_file():
            return None
        # Optuna 3 has no such class, and is otherwise enough for the zoo.
        from optuna.storages.journal import JournalFileBackend

        return optuna.storages.JournalStorage(JournalFileBackend(storage))
    try:
        url = make_url(storage)
    except ArgumentError:
        raise ValueError("--storage takes a URL such as sqlite:///search.db, or a file whose name ends in .log") from None
    if url.get_backend_name() == "sqlite" and url.database and not url.query:
        path = Path(url.database)
        if not path.parent.is_dir():
            raise ValueError(f"Cannot open --storage: there is no folder {path.parent}")
        if not path.exists():
            return None
    try:
        return optuna.storages.RDBStorage(storage)
    except (SQLAlchemyError, optuna.exceptions.OptunaError) as error:
        raise ValueError(f"Cannot open --storage: {str(error).splitlines()[0]}") from error


def load_trial_values(storage: str, study_name: str, trial_id: int) -> dict[str, float]:
    """The values that one trial of a stored search drew."""
    backend = _open_storage(storage)
    if backend is None:
        raise ValueError(f"There is no study {study_name}, because the file of --storage does not exist")
    names = optuna.get_all_study_names(backend)
    if study_name not in names:
        raise ValueError(f"--storage has no study {study_name}. It has: {', '.join(names) or 'none'}")
    trials = optuna.load_study(study_name=study_name, storage=backend).trials
    if not 0 <= trial_id < len(trials):
        raise ValueError(f"The study {study_name} has no trial {trial_id}. It has {len(trials)}, numbered from 0")
    if not trials[trial_id].params:
        raise ValueError(f"Trial {trial_id} of the study {study_name} has drawn no values")
    return trials[trial_id].params


def check_study_games(storage: str, study_name: str, games: Sequence[str]) -> None:
    """
    Refuse to add to a stored search whose trials have another kind of score.

    :param games: Empty for a search that scores its one game by the plain return
    """
    backend = _open_storage(storage)
    if backend is None or study_name not in optuna.get_all_study_names(backend):
        return
    earlier = optuna.load_study(study_name=study_name, storage=backend).user_attrs
    # The zoo stores the command, together with the settings, when a search begins.
    if "command" in earlier and earlier.get(GAMES_KEY, "") != ", ".join(games):
        scored_on = earlier.get(GAMES_KEY, "one game's return")
        raise ValueError(f"The study {study_name} scores its trials on {scored_on}. Choose another --study-name")


def sample_hyperparams(trial: optuna.Trial, spec: RunSpec) -> dict[str, float]:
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


def apply_trial(spec: RunSpec, sampled: Mapping[str, float]) -> dict[str, float | str]:
    """A trial's values as changes to the entry. What decays in the entry still does."""
    changes: dict[str, float | str] = dict(sampled)
    for key, value in sampled.items():
        if isinstance(spec.hyperparams.get(key), str):
            changes[key] = f"lin_{value}"
    return changes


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
