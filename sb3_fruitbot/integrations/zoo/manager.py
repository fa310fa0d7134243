"""``rl_zoo3 train`` for this package's games: its flags become a :class:`Run`."""

import inspect
import math
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
from rl_zoo3.exp_manager import ExperimentManager
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.common.errors import one_line_errors
from sb3_fruitbot.integrations.zoo.command import resuming_words, typed_command, typed_flags
from sb3_fruitbot.integrations.zoo.search import (
    GAMES_KEY,
    SEARCH_FLAGS,
    TrialCallback,
    apply_trial,
    check_game_names,
    check_study_flags,
    check_study_games,
    load_trial_values,
    sample_hyperparams,
    without_search_flags,
)
from sb3_fruitbot.ppo.base import NonFiniteLossError
from sb3_fruitbot.runs.driver import Request
from sb3_fruitbot.runs.options import RunOptions
from sb3_fruitbot.runs.run import Run
from sb3_fruitbot.settings.spec import RunSpec
from sb3_fruitbot.storage.finding import BEST_MODEL_FILE
from sb3_fruitbot.storage.shipped import shipped_name

_DEFAULT_EVAL_FREQ = 25_000
_DEFAULT_EVAL_EPISODES = 5
_refusing_in_one_line = one_line_errors("rl_zoo3 train")


class ZooManager(ExperimentManager):
    """Takes the place of the zoo's manager."""

    run: Run
    #: One for each game of a search that has several.
    _search_specs: Sequence[RunSpec] = ()

    def read_hyperparameters(self) -> tuple[dict[str, Any], dict[str, Any]]:
        entry = self._request().spec(self.seed).hyperparams
        return entry, OrderedDict(sorted(entry.items()))

    def _save_config(self, saved_hyperparams: dict[str, Any]) -> None:
        """The zoo writes down its command and its flags, as they were typed."""
        super()._save_config(saved_hyperparams)
        for name in ("args.yml", "command.txt"):
            path = Path(self.params_path, name)
            path.write_text(self.run.record.without_secrets(path.read_text()))

    @_refusing_in_one_line
    def setup_experiment(self) -> tuple[BaseAlgorithm, dict[str, Any]] | None:
        self._check_search_flags()
        request = self._request()
        if self.optimize_hyperparameters:
            self.run = Run(request.spec(self.seed), self._options(), request.resumption)
        else:
            self.run = request.open(self._options())
        self.n_envs = self.run.spec.entry.n_envs
        self.n_timesteps = self.run.steps
        self.n_evaluations = self.n_evaluations or max(1, self.n_timesteps // 100_000)
        if self.optimize_hyperparameters:
            self._prepare_search(request)
            return None

        self.save_path = str(self.run.folder)
        self.params_path = str(self.run.model_path.with_suffix(""))
        saved = OrderedDict(sorted(self.run.record.to_dict()["hyperparams"].items()))
        self._save_config(saved)
        return self.run.model, saved

    def create_envs(self, n_envs: int, eval_env: bool = False, no_log: bool = False) -> VecEnv:
        plan = self.run.plan
        task = self.run.spec.task
        if eval_env:
            task = plan.task.on_levels(plan.split.validation or plan.task.levels)
        return task.make_env(n_envs, self.seed, training=not eval_env)

    @_refusing_in_one_line
    def learn(self, model: BaseAlgorithm) -> None:
        self.run.complete(self.callbacks)

    def save_trained_model(self, model: BaseAlgorithm) -> None:
        """The run has saved and scored its model within :meth:`learn`."""

    def objective(self, trial: optuna.Trial) -> float:
        if not self._search_specs:
            run = self._trial_run(trial, self.run.spec)
            reporter = TrialCallback(trial, run.plan, math.ceil(run.steps / self.n_evaluations))
            return self._train_trial(run, [reporter], Path(f"trial_{trial.number}"))

        scores = []
        for spec in self._search_specs:
            run = self._trial_run(trial, spec)
            mean_return = self._train_trial(run, [], Path(f"trial_{trial.number}", spec.game))
            trial.set_user_attr(f"return_{spec.game}", mean_return)
            scores.append(run.plan.task.normalize(mean_return))
            # The zoo's pruners count in evaluations, of which a whole training has n_evaluations.
            trial.report(fmean(scores), len(scores) * self.n_evaluations)
            if len(scores) < len(self._search_specs) and trial.should_prune():
                raise optuna.TrialPruned
        return fmean(scores)

    def _check_search_flags(self) -> None:
        """The zoo ignores a search's flags without ``-optimize``, and trains the entry as it is."""
        check_study_flags(self.optimize_hyperparameters, self.storage, self.study_name, self.trial_id)
        # A search's own command trains one of its trials when --trial-id takes the place of -optimize.
        if self.optimize_hyperparameters or self.trial_id is not None:
            return
        if GAMES_KEY in (self.custom_hyperparams or {}):
            raise ValueError(
                f"{GAMES_KEY} is for a search, with -optimize. For one agent on several games, write --env maze+heist"
            )
        for flag, defaults in SEARCH_FLAGS.items():
            if getattr(self, flag.removeprefix("--").replace("-", "_")) not in defaults:
                raise ValueError(f"{flag} is for a search, with -optimize")

    def _trial_run(self, trial: optuna.Trial, spec: RunSpec) -> Run:
        """Optuna gives a trial the same values each time that it asks, so all its games share them."""
        spec = RunSpec.parse(spec.game, spec.algo, None, spec.hyperparams | apply_trial(spec, sample_hyperparams(trial, spec)))
        return Run(spec, self.run.options, self.run.resumption)

    def _train_trial(self, run: Run, callbacks: list[BaseCallback], model_folder: Path) -> float:
        """:param model_folder: Below ``--optimization-log-path``"""
        model_path = None
        if self.optimization_log_path:
            model_path = Path(self.optimization_log_path, model_folder, BEST_MODEL_FILE)
        try:
            return run.try_out(callbacks, model_path)
        except NonFiniteLossError as error:
            raise optuna.TrialPruned(str(error)) from error

    def _prepare_search(self, request: Request) -> None:
        """Check every game of the search before its first trial."""
        specs = {}
        if GAMES_KEY in (self.custom_hyperparams or {}):
            if request.resume:
                raise ValueError(f"-i continues a model on its own game, so it cannot go with {GAMES_KEY}")
            assert self.custom_hyperparams is not None
            specs[self.run.spec.game] = self.run.spec
            for name in check_game_names(self.custom_hyperparams[GAMES_KEY]):
                spec = replace(request, env=name).spec(self.seed)
                specs.setdefault(spec.game, spec)
        for spec in specs.values():
            run = Run(spec, self.run.options)
            run.close()
            if run.plan.task.normalize(0.0) is None:
                raise ValueError(f"{spec.game} has no normalised score. {GAMES_KEY} needs Procgen games in easy or hard mode")
        if self.storage and self.study_name:
            check_study_games(self.storage, self.study_name, list(specs))
        self._search_specs = list(specs.values())
        if specs:
            # The zoo stores these with the study.
            self._hyperparams[GAMES_KEY] = ", ".join(specs)

    def _request(self) -> Request:
        overrides = dict(self.custom_hyperparams or {})
        overrides.pop(GAMES_KEY, None)
        overrides.update({f"env_kwargs.{key}": value for key, value in self.env_kwargs.items()})
        if self.n_timesteps > 0:
            overrides["n_timesteps"] = self.n_timesteps
        request = Request(self.env_name.gym_id, self._preset(), self.algo, seed=self.seed, overrides=overrides)

        # A shipped agent has finished its own schedule, so it is fine-tuned and not resumed.
        if name := shipped_name(Path(self.trained_agent)):
            request = replace(request, overrides={"fine_tune": name, **overrides})
        elif self.trained_agent:
            request = replace(request, resume=self.trained_agent)

        if self.storage and self.study_name and self.trial_id is not None:
            sampled = load_trial_values(self.storage, self.study_name, self.trial_id)
            request = replace(request, overrides={**apply_trial(request.spec(self.seed), sampled), **request.overrides})
        return request

    def _preset(self) -> str | None:
        """Without ``-conf`` the zoo names a file of its own, which has none of our games."""
        zoos_folder = Path(inspect.getfile(ExperimentManager)).resolve().parent
        if Path(self.config).resolve().is_relative_to(zoos_folder):
            return None
        return self.config

    def _options(self) -> RunOptions:
        typed = typed_flags()
        has_eval_freq = typed.eval_freq or self.eval_freq != _DEFAULT_EVAL_FREQ
        has_eval_episodes = typed.eval_episodes or self.n_eval_episodes != _DEFAULT_EVAL_EPISODES
        return RunOptions(
            device=str(self.device),
            log_folder=Path(self.log_path).parent,
            # The zoo has chosen a number too, which another process may take first.
            folder_suffix=Path(self.save_path).name.removeprefix(f"{self.env_name}_").lstrip("0123456789"),
            verbose=self.verbose,
            save_freq=self.save_freq,
            save_replay_buffer=self.save_replay_buffer,
            log_interval=None if self.log_interval in (-1, 0) else self.log_interval,
            eval_freq=self.eval_freq if has_eval_freq else None,
            eval_episodes=self.n_eval_episodes if has_eval_episodes else None,
            eval_env_kwargs=self._eval_env_kwargs_args or {},
            vec_env_class=self.vec_env_class,  # type: ignore[arg-type]
            progress_bar=self.show_progress,
            name=str(self.env_name),
            command=typed_command(),
            # The zoo has already added the env's name.
            tensorboard_log=Path(self.tensorboard_log).parent if self.tensorboard_log else None,
            resume_words=without_search_flags(resuming_words(self.algo, self.env_name.gym_id, self.seed)),
        )
