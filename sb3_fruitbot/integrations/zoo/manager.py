"""``rl_zoo3 train`` for this package's games: its flags become a :class:`Run`."""

import inspect
import math
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
from rl_zoo3.exp_manager import ExperimentManager
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.algorithms.base import NonFiniteLossError
from sb3_fruitbot.errors import one_line_errors
from sb3_fruitbot.experiments.numbering import claim_numbered_folder
from sb3_fruitbot.experiments.resume import Resumption
from sb3_fruitbot.experiments.run import Run, RunOptions
from sb3_fruitbot.integrations.zoo.command import resuming_command, typed_command, typed_flags
from sb3_fruitbot.integrations.zoo.search import (
    GAMES_KEY,
    TrialCallback,
    apply_trial,
    check_game_names,
    check_study_games,
    sample_hyperparams,
)
from sb3_fruitbot.settings.choosing import choose_spec
from sb3_fruitbot.settings.spec import RunSpec
from sb3_fruitbot.storage.models import BEST_MODEL_FILE, save_model
from sb3_fruitbot.storage.shipped import shipped_name
from sb3_fruitbot.tasks.base import count_frames
from sb3_fruitbot.tasks.normalization import read_statistics

_DEFAULT_EVAL_FREQ, _DEFAULT_EVAL_EPISODES = 25_000, 5
_refusing_in_one_line = one_line_errors("rl_zoo3 train")


class ZooManager(ExperimentManager):
    """Takes the place of the zoo's manager."""

    run: Run
    #: One for each game of a search that has several.
    _search_specs: Sequence[RunSpec] = ()

    def read_hyperparameters(self) -> tuple[dict[str, Any], dict[str, Any]]:
        entry = self._spec(self._resumption()).hyperparams
        return entry, OrderedDict(sorted(entry.items()))

    @_refusing_in_one_line
    def setup_experiment(self) -> tuple[BaseAlgorithm, dict[str, Any]] | None:
        resumption = self._resumption()
        self.run = Run(spec := self._spec(resumption), self._options(), resumption)
        self.n_envs, self.n_timesteps = spec.entry.n_envs, self.run.steps
        self.n_evaluations = self.n_evaluations or max(1, self.n_timesteps // 100_000)
        if self.optimize_hyperparameters:
            self._prepare_search(resumption)
            return None
        if GAMES_KEY in (self.custom_hyperparams or {}) and self.trial_id is None:
            raise ValueError(f"{GAMES_KEY} is for a search, with -optimize. To train on several games, use a sweep")
        # The zoo has chosen a number, which another process may take first.
        uuid_suffix = Path(self.save_path).name.removeprefix(f"{self.env_name}_").lstrip("0123456789")
        folder = claim_numbered_folder(Path(self.log_path), self.env_name, uuid_suffix)
        self.run.open(folder)
        self.save_path, self.params_path = str(folder), str(self.run.model_path.with_suffix(""))
        self._save_config(saved := OrderedDict(sorted(self.run.record.to_dict()["hyperparams"].items())))
        return self.run.model, saved

    def create_envs(self, n_envs: int, eval_env: bool = False, no_log: bool = False) -> VecEnv:
        plan = self.run.plan
        task = plan.task.on_levels(plan.split.validation or plan.task.levels) if eval_env else self.run.spec.task
        return task.make_env(n_envs, self.seed, training=not eval_env)

    @_refusing_in_one_line
    def learn(self, model: BaseAlgorithm) -> None:
        self.run.learn(self.callbacks)

    @_refusing_in_one_line
    def save_trained_model(self, model: BaseAlgorithm) -> None:
        self.run.finish()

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

    def _trial_run(self, trial: optuna.Trial, spec: RunSpec) -> Run:
        """Optuna gives a trial the same values each time that it asks, so all its games share them."""
        spec = RunSpec.parse(spec.game, spec.algo, None, spec.hyperparams | apply_trial(spec, sample_hyperparams(trial, spec)))
        return Run(spec, self.run.options, self.run.resumption)

    def _train_trial(self, run: Run, callbacks: list[BaseCallback], model_folder: Path) -> float:
        """
        Return the mean validation return at the end.

        :param model_folder: Below ``--optimization-log-path``
        """
        model = run.model
        assert model.env is not None
        with closing(model.env):
            try:
                model.learn(run.steps, [*run.spec.make_callbacks(), *callbacks], reset_num_timesteps=False)
            except NonFiniteLossError as error:
                raise optuna.TrialPruned(str(error)) from error
        if self.optimization_log_path:
            trained = run.record.changed(
                frames=run.record.frames + count_frames(model.env),
                observation_statistics=read_statistics(model.get_vec_normalize_env()),
            )
            save_model(model, Path(self.optimization_log_path, model_folder, BEST_MODEL_FILE), trained, with_stores=False)
        return run.plan.validate(model).mean_return

    def _prepare_search(self, resumption: Resumption | None) -> None:
        """Check every game of the search before its first trial."""
        specs = {}
        if GAMES_KEY in (self.custom_hyperparams or {}):
            if resumption:
                raise ValueError(f"-i continues a model on its own game, so it cannot go with {GAMES_KEY}")
            assert self.custom_hyperparams is not None
            specs[self.run.spec.game] = self.run.spec
            for name in check_game_names(self.custom_hyperparams[GAMES_KEY]):
                spec = self._spec(None, name)
                specs.setdefault(spec.game, spec)
        for spec in specs.values():
            run = Run(spec, self.run.options)
            assert run.model.env is not None
            run.model.env.close()
            if run.plan.task.normalize(0.0) is None:
                raise ValueError(f"{spec.game} has no normalised score. {GAMES_KEY} needs Procgen games in easy or hard mode")
        if self.storage and self.study_name:
            check_study_games(self.storage, self.study_name, list(specs))
        self._search_specs = list(specs.values())
        if specs:
            # The zoo stores these with the study.
            self._hyperparams[GAMES_KEY] = ", ".join(specs)

    def _shipped_start(self) -> str | None:
        """A shipped agent has finished its own schedule, so it is fine-tuned and not resumed."""
        return shipped_name(Path(self.trained_agent))

    def _resumption(self) -> Resumption | None:
        if not self.trained_agent or self._shipped_start():
            return None
        has_budget = self.n_timesteps > 0 or "n_timesteps" in (self.custom_hyperparams or {})
        return Resumption.of(Path(self.trained_agent), has_budget or None)

    def _spec(self, resumption: Resumption | None, game: str | None = None) -> RunSpec:
        """:param game: By default, that of ``--env``"""
        is_zoos_file = Path(self.config).resolve().is_relative_to(Path(inspect.getfile(ExperimentManager)).resolve().parent)
        preset = None if is_zoos_file else self.config
        changes: dict[str, Any] = {"fine_tune": name} if (name := self._shipped_start()) else {}
        changes |= self.custom_hyperparams or {}
        changes.pop(GAMES_KEY, None)
        changes |= {f"env_kwargs.{key}": value for key, value in self.env_kwargs.items()}
        changes |= {"n_timesteps": self.n_timesteps} if self.n_timesteps > 0 else {}

        def choose(overrides: Mapping[str, Any]) -> RunSpec:
            return choose_spec(
                game or self.env_name.gym_id,
                preset,
                self.algo,
                self.seed,
                None,
                overrides,
                resumption.settings if resumption else None,
            )

        spec = choose(changes)
        if self.storage and self.study_name and self.trial_id is not None:
            return choose(
                apply_trial(spec, self.load_trial(self.storage, self.study_name, self.trial_id, convert=False)) | changes
            )
        return spec

    def _options(self) -> RunOptions:
        typed = typed_flags()
        has_eval_freq = typed.eval_freq or self.eval_freq != _DEFAULT_EVAL_FREQ
        has_eval_episodes = typed.eval_episodes or self.n_eval_episodes != _DEFAULT_EVAL_EPISODES
        return RunOptions(
            device=self.device,
            verbose=self.verbose,
            save_freq=self.save_freq,
            save_replay_buffer=self.save_replay_buffer,
            log_interval=None if self.log_interval in (-1, 0) else self.log_interval,
            eval_freq=self.eval_freq if has_eval_freq else None,
            eval_episodes=self.n_eval_episodes if has_eval_episodes else None,
            eval_env_kwargs=self._eval_env_kwargs_args or {},
            vec_env_class=self.vec_env_class,
            progress_bar=self.show_progress,
            name=str(self.env_name),
            command=typed_command(),
            # The zoo has already added the env's name.
            tensorboard_log=Path(self.tensorboard_log).parent if self.tensorboard_log else None,
            resume_hint=lambda model: (
                f"To finish its budget: {resuming_command(model, self.algo, self.env_name.gym_id, self.seed)}"
            ),
        )
