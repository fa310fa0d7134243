"""``rl_zoo3 train`` for this package's games."""

import argparse
import inspect
import math
import shlex
import sys
from collections import OrderedDict
from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from pprint import pprint
from typing import Any

import numpy as np
import optuna
from rl_zoo3.exp_manager import ExperimentManager
from rl_zoo3.utils import ALGOS, get_callback_list
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import ProgressBarCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.utils import get_latest_run_id
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.callbacks.run import RunCallback
from sb3_fruitbot.callbacks.stop_signals import StopRequestedError, StopSignalCallback
from sb3_fruitbot.evaluation.agent import is_always_greedy
from sb3_fruitbot.evaluation.results import SCORES_FILE, Evaluation
from sb3_fruitbot.evaluation.splits import Scorer
from sb3_fruitbot.games.setup import Setup, make_setup
from sb3_fruitbot.procgen.setup import count_frames
from sb3_fruitbot.runs.files import atomic_path
from sb3_fruitbot.runs.info import RunInfo
from sb3_fruitbot.runs.logs import ValidationLog, make_logger, plot_episodes, start_episode_log
from sb3_fruitbot.runs.models import BEST_MODEL_FILE, save_model
from sb3_fruitbot.training.update import NonFiniteLossError
from sb3_fruitbot.zoo.checks import check_entry
from sb3_fruitbot.zoo.flags import typed_command, unless_default
from sb3_fruitbot.zoo.models import make_model
from sb3_fruitbot.zoo.plan import Plan
from sb3_fruitbot.zoo.presets import read_entry
from sb3_fruitbot.zoo.resume import REPLAY_BUFFER_FILE, Resumption, refill_replay_buffer
from sb3_fruitbot.zoo.search import TrialCallback, apply_trial, sample_hyperparams

ZOO_DEFAULT_EVAL_FREQ = 25_000
_ZOO_DEFAULT_EVAL_EPISODES = 5
_LOG_ROWS = 100


class ProcgenExperimentManager(ExperimentManager):
    """The zoo's manager with batched envs, held-out validation levels, and checkpoints that resume."""

    def __init__(self, args: argparse.Namespace, *other_args: Any, **kwargs: Any) -> None:
        super().__init__(args, *other_args, **kwargs)
        is_zoos_file = Path(self.config).resolve().is_relative_to(Path(inspect.getfile(ExperimentManager)).resolve().parent)
        self.users_config = None if is_zoos_file else self.config
        self.game = self.env_name.gym_id
        self.resumption: Resumption | None = None
        self.steps_were_typed = self.n_timesteps > 0 or "n_timesteps" in (self.custom_hyperparams or {})

    @property
    def folder(self) -> Path:
        return Path(self.save_path)

    def checkpoint_path(self, steps: int) -> Path:
        return self.folder / f"rl_model_{steps}_steps.zip"

    def base_entry(self) -> tuple[str, dict[str, Any]]:
        """Where the hyperparameters come from, and what they are before the command line changes them."""
        if self.resumption and self.resumption.model.run and self.users_config is None:
            return self.trained_agent, deepcopy(self.resumption.model.run.hyperparams)
        return read_entry(self.users_config, self.algo, self.game)

    def read_hyperparameters(self) -> tuple[dict[str, Any], dict[str, Any]]:
        source, entry = self.base_entry()
        print(f"Loading hyperparameters from: {source}")
        if self.storage and self.study_name and self.trial_id is not None:
            entry = apply_trial(entry, self.load_trial(self.storage, self.study_name, self.trial_id, convert=False))
        entry.update(self.custom_hyperparams or {})
        if self.n_timesteps > 0:
            entry["n_timesteps"] = self.n_timesteps
        if self.resumption:
            entry = self.resumption.keep_policy(entry)
        entry = check_entry(entry, self.algo, self.game, self.env_kwargs)
        return entry, OrderedDict(sorted(entry.items()))

    def setup_experiment(self) -> tuple[BaseAlgorithm, dict[str, Any]] | None:
        if self.trained_agent:
            self.resumption = Resumption.of(Path(self.trained_agent))
        entry, saved = self.read_hyperparameters()
        self.run = RunInfo(self.game, self.algo, self.seed, entry, typed_command())
        if self.resumption:
            self.run = self.resumption.continue_run(self.run)
        self.n_envs = entry.get("n_envs", 1)
        self.plan = Plan.of(
            self.run,
            eval_freq=unless_default("--eval-freq", self.eval_freq, ZOO_DEFAULT_EVAL_FREQ),
            eval_episodes=unless_default("--eval-episodes", self.n_eval_episodes, _ZOO_DEFAULT_EVAL_EPISODES),
        )
        self.scorer = Scorer(self._evaluation_setup(), self.run.split)
        self.n_timesteps = self.plan.whole_rollouts(self.steps_wanted())
        self.n_evaluations = self.n_evaluations or max(1, self.n_timesteps // 100_000)
        if self.optimize_hyperparameters:
            return None
        print(self.plan.describe(self.run, self.n_timesteps))
        if self.verbose > 0:
            pprint(entry, width=120, compact=True)
        model = self._make_model(entry, self.seed, self.verbose)
        self.create_log_folder()
        if self.resumption:
            self.resumption.bring_best_model(self.run, self.folder)
        self._save_config(saved)
        self.run.write(self.folder)
        return model, saved

    def create_envs(self, n_envs: int, eval_env: bool = False, no_log: bool = False) -> VecEnv:
        validation_setup = self.scorer.setup.with_config(levels=self.run.split.validation or self.run.split.train)
        return (validation_setup if eval_env else self.run.setup).make(n_envs, self.seed, training=not eval_env)

    def learn(self, model: BaseAlgorithm) -> None:
        self.bookkeeper = self._start_logs(model)
        stop_signals = StopSignalCallback()
        callbacks = [*get_callback_list(self.run.hyperparams), self.bookkeeper, stop_signals]
        progress_bar = ProgressBarCallback()
        if self.show_progress or (self.verbose > 0 and sys.stdout.isatty()):
            callbacks.append(progress_bar)
        try:
            with stop_signals.listening(model):
                model.learn(self.n_timesteps, callbacks, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        except StopRequestedError as stop:
            self.bookkeeper.settle_after_stop()
            self._save_final_model()
            print(f"Stopped by {stop} at step {model.num_timesteps:,}. {self.how_to_resume()}")
            raise SystemExit(128 + stop.signal_number) from None
        except (NonFiniteLossError, OSError, ValueError) as error:
            # torch reports weights that have diverged as a ValueError from its distributions.
            if isinstance(error, ValueError):
                if "to satisfy the constraint" not in str(error):
                    raise
                error = NonFiniteLossError(f"The policy's output is not finite at step {model.num_timesteps:,}")
            raise SystemExit(f"Training stopped: {error}. The checkpoints in {self.folder} are as they were.") from error
        finally:
            if hasattr(progress_bar, "pbar"):
                progress_bar.pbar.close()
            assert model.env is not None
            model.env.close()
            model.logger.close()

    def how_to_resume(self) -> str:
        return f"To resume, add -i {shlex.quote(str(self.folder / f'{self.env_name}.zip'))}"

    def save_trained_model(self, model: BaseAlgorithm) -> None:
        self._save_final_model()
        plot_episodes(self.folder)
        run = self.run
        validation_seconds = self.bookkeeper.validation_seconds
        if self.bookkeeper.reached_target:
            print(f"Reached the target return at step {model.num_timesteps:,}")
        print(f"Trained on {run.frames:,} game frames in {run.seconds:,.0f} s ({validation_seconds:,.0f} s of validation)")
        scorer = replace(self.scorer, progress_bar=sys.stderr.isatty())
        evaluation = Evaluation(
            scorer.training_and_test(model.policy, self.plan.n_test_levels),
            run.frames,
            scorer.seed,
            is_always_greedy(model.policy),
        )
        evaluation.save_json(self.folder / SCORES_FILE)
        print(*evaluation.scores, sep="\n")

    def objective(self, trial: optuna.Trial) -> float:
        on_policy = not issubclass(ALGOS[self.algo], OffPolicyAlgorithm)
        entry = apply_trial(self.run.hyperparams, sample_hyperparams(trial, on_policy))
        model = self._make_model(entry, seed=None, verbose=0)

        def validate() -> float:
            return self.scorer.validation(model.policy, self.plan.n_validation_levels).mean_return

        reporter = TrialCallback(trial, validate, math.ceil(self.n_timesteps / self.n_evaluations))
        assert model.env is not None
        with closing(model.env):
            try:
                model.learn(self.n_timesteps, [*get_callback_list(entry), reporter], reset_num_timesteps=False)
            except NonFiniteLossError as error:
                raise optuna.TrialPruned(str(error)) from error
        if self.optimization_log_path:
            trained = replace(self.run, hyperparams=entry, frames=self.run.frames + count_frames(model.env))
            save_model(model, Path(self.optimization_log_path, f"trial_{trial.number}", BEST_MODEL_FILE), trained)
        return validate()

    def steps_wanted(self) -> int:
        """The budget or, unless one was typed, what an unfinished model had left of its own."""
        steps_left = self.resumption.model.steps_left if self.resumption and not self.steps_were_typed else 0
        return int(steps_left or self.run.hyperparams["n_timesteps"])

    def _evaluation_setup(self) -> Setup:
        entry, eval_kwargs = self.run.hyperparams, self._eval_env_kwargs_args or {}
        if eval_kwargs.keys() & {"start_level", "num_levels"}:
            raise ValueError("--eval-env-kwargs cannot set levels: validation and test levels follow from the training levels")
        return make_setup(self.game, {**entry, "env_kwargs": {**entry["env_kwargs"], **eval_kwargs}})

    def _make_model(self, entry: dict[str, Any], seed: int | None, verbose: int) -> BaseAlgorithm:
        saved = Path(self.trained_agent) if self.resumption else None
        if self.resumption and seed is not None:
            # With its first seed again, a resumed run would replay the levels that it began with.
            seed = (seed + self.resumption.model.steps) % 2**32
        model = make_model(self.game, self.algo, entry, seed, saved, self.vec_env_class, verbose=verbose, device=self.device)
        if saved and isinstance(model, OffPolicyAlgorithm):
            refill_replay_buffer(model, saved)
        if self.run.reward_statistics and (normalizer := model.get_vec_normalize_env()):
            returns: Any = normalizer.ret_rms
            returns.mean, returns.var, returns.count = map(np.float64, self.run.reward_statistics)
        return model

    def _start_logs(self, model: BaseAlgorithm) -> RunCallback:
        source, steps = self.resumption.folder if self.resumption else None, model.num_timesteps
        model.set_logger(make_logger(self.folder, source, steps, self.verbose > 0, self.tensorboard_folder()))
        assert model.env is not None
        start_episode_log(model.env, self.folder, self.game, source, self.run.episodes, self.run.seconds)
        rollout = self.plan.steps_per_rollout
        default_interval = math.ceil((steps + self.n_timesteps) / rollout / _LOG_ROWS)
        return RunCallback(
            self.run,
            self.folder,
            validate=lambda: self.scorer.validation(model.policy, self.plan.n_validation_levels),
            validation_log=ValidationLog(self.folder, source, steps, self.plan.n_validation_levels),
            checkpoint_path=self.checkpoint_path,
            steps_per_rollout=rollout,
            target_return=self.plan.target_return,
            log_steps=rollout * (default_interval if self.log_interval in (-1, 0) else self.log_interval),
            validation_steps=self.plan.validation_steps,
            checkpoint_steps=self.save_freq,
        )

    def tensorboard_folder(self) -> Path | None:
        if self.tensorboard_log is None:
            return None
        name = ALGOS[self.algo].__name__
        return Path(self.tensorboard_log, f"{name}_{get_latest_run_id(self.tensorboard_log, name) + 1}")

    def _save_final_model(self) -> None:
        print(f"Saving to {self.folder}")
        self.bookkeeper.save(self.folder / f"{self.env_name}.zip")
        if self.save_replay_buffer and isinstance(model := self.bookkeeper.model, OffPolicyAlgorithm):
            with atomic_path(self.folder / REPLAY_BUFFER_FILE) as partial, partial.open("wb") as file:
                model.save_replay_buffer(file)
