"""One run, from its settings to its scores."""

import math
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pprint import pprint
from typing import Any

import numpy as np
import yaml
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, ProgressBarCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv

from sb3_fruitbot.algorithms.update import NonFiniteLossError
from sb3_fruitbot.evaluation.agent import is_always_greedy
from sb3_fruitbot.evaluation.results import SCORES_FILE, Evaluation
from sb3_fruitbot.evaluation.scorer import Scorer
from sb3_fruitbot.experiments.board import Board
from sb3_fruitbot.experiments.bookkeeping import Bookkeeper, Interval, check_weights
from sb3_fruitbot.experiments.evaluation_plan import EvaluationPlan
from sb3_fruitbot.experiments.folders import keep_user_code, run_state
from sb3_fruitbot.experiments.logs import ValidationLog, make_logger, plot_episodes, start_episode_log
from sb3_fruitbot.experiments.models import make_model
from sb3_fruitbot.experiments.resume import REPLAY_BUFFER_FILE, Resumption, after_model
from sb3_fruitbot.experiments.spec import RunSpec
from sb3_fruitbot.experiments.stop_signals import StopRequested, StopSignalCallback
from sb3_fruitbot.storage.files import atomic_path, write_text
from sb3_fruitbot.storage.history import HISTORY_ATTRIBUTE
from sb3_fruitbot.storage.models import ModelInfo, find_model, newest_model
from sb3_fruitbot.storage.record import RunRecord

_LOG_ROWS = 100


@dataclass(frozen=True)
class RunOptions:
    """
    How a run is carried out. None of these changes the weights that it trains. Most are the zoo's flags of the same name.

    :param verbose: -1 is silent, 0 prints the plan and the scores, 1 adds a line of progress, and 2 SB3's tables
    :param checkpoint_name: Gives the file for a step count
    :param name: Of the final model and of the folder for the zoo's files; by default, the game's
    :param resume_hint: By default, the flag that resumes from the final model
    """

    device: Any = "auto"
    verbose: int = 1
    save_freq: int = 0
    checkpoint_name: Callable[[int], str] = "rl_model_{}_steps.zip".format
    save_replay_buffer: bool = False
    log_interval: int | None = None
    eval_freq: int | None = None
    eval_episodes: int | None = None
    eval_env_kwargs: Mapping[str, Any] = field(default_factory=dict)
    vec_env_class: Any = DummyVecEnv
    progress_bar: bool = False
    name: str | None = None
    command: str = ""
    resume_hint: str | None = None


def make_record(spec: RunSpec, options: RunOptions, resumption: Resumption | None) -> RunRecord:
    record = spec.new_record(command=options.command, engine=spec.task.engine_version)
    if resumption:
        return resumption.continue_record(record)
    return after_model(record, ModelInfo.read(find_model(spec.entry.fine_tune))) if spec.entry.fine_tune else record


def resumption_in(folder: Path, spec: RunSpec, folder_flag: str) -> Resumption | None:
    """Where an earlier attempt at this very run left off. Any other run in the folder is an error."""
    run_state(folder, spec.new_record(), folder_flag)
    checkpoint = newest_model(folder)
    return Resumption.of(checkpoint, adds_budget=False) if checkpoint else None


class Run:
    """
    Making one builds its ``model``, and writes nothing. :meth:`open` gives it its ``folder``, :meth:`learn` trains,
    and :meth:`finish` gives it its ``scores``. A run that is stopped in any of these can be resumed.
    """

    folder: Path
    scores: Evaluation

    def __init__(self, spec: RunSpec, options: RunOptions, resumption: Resumption | None = None) -> None:
        self.spec, self.options, self.resumption = spec, options, resumption
        self.record = make_record(spec, options, resumption)
        self.plan = EvaluationPlan.of(
            spec, self.record.split, options.eval_freq, options.eval_episodes, options.eval_env_kwargs
        )
        is_finishing = resumption and not resumption.adds_budget
        self.steps = spec.whole_rollouts(
            resumption.model.steps_left if resumption and is_finishing else spec.entry.n_timesteps
        )
        self._callbacks = spec.make_callbacks()
        self.model = self._make_model()

    def __repr__(self) -> str:
        return f"<Run of {self.spec.game} in {getattr(self, 'folder', 'no folder yet')}>"

    @property
    def model_path(self) -> Path:
        return self.folder / f"{self.options.name or self.spec.game.replace('/', '-')}.zip"

    def open(self, folder: Path, tensorboard_folder: Path | None = None) -> None:
        self.folder, record, options, model = folder, self.record, self.options, self.model
        self._say(self._describe())
        if options.verbose > 0:
            pprint(self.spec.hyperparams, width=120, compact=True)
        source, steps = self.resumption.folder if self.resumption else None, model.num_timesteps
        if self.resumption:
            self.resumption.bring_best_model(record, folder)
        record.write(folder)
        # The zoo's enjoy looks for this.
        write_text(self.model_path.with_suffix("") / "config.yml", yaml.safe_dump(record.to_dict()["hyperparams"]))
        keep_user_code(folder)
        board = Board(tensorboard_folder, steps, record) if tensorboard_folder else None
        model.set_logger(make_logger(folder, source, steps, options.verbose, board))
        assert model.env is not None
        start_episode_log(model.env, folder, record.game, source, record.episodes, record.seconds)
        rollout = self.spec.steps_per_rollout
        self._bookkeeper = Bookkeeper(
            record,
            folder,
            self.plan,
            ValidationLog(folder, source, steps, self.plan.n_validation_levels),
            rollout,
            Interval(rollout * (options.log_interval or math.ceil((steps + self.steps) / rollout / _LOG_ROWS))),
            Interval(options.save_freq),
            options.checkpoint_name,
            board,
        )

    def learn(self, callbacks: Sequence[BaseCallback] = ()) -> None:
        model, stop_signals, progress_bar = self.model, StopSignalCallback(), ProgressBarCallback()
        callbacks = [*self._callbacks, *callbacks, self._bookkeeper, stop_signals, *[progress_bar] * self.options.progress_bar]
        try:
            with stop_signals.listening(model):
                model.learn(self.steps, callbacks, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        except StopRequested as stop:
            self._bookkeeper.settle_after_stop()
            self._save()
            print(f"Stopped by {stop} at step {model.num_timesteps:,}. {self._resume_hint()}")
            raise
        except (NonFiniteLossError, OSError) as error:
            raise type(error)(f"Training stopped: {error}. The checkpoints in {self.folder} are as they were.") from error
        except (ValueError, RuntimeError):
            # torch's distributions are often the first to notice weights that have diverged.
            check_weights(model)
            raise
        finally:
            if hasattr(progress_bar, "pbar"):
                progress_bar.pbar.close()
            assert model.env is not None
            model.env.close()
            model.logger.close()
            # The record says all that this does.
            vars(model).pop(HISTORY_ATTRIBUTE, None)

    def finish(self) -> None:
        self._save()
        plot_episodes(self.folder)
        record, policy, validating = self.record, self.model.policy, self._bookkeeper.validation_seconds
        if self._bookkeeper.reached_target:
            self._say(f"Reached the target return at step {self.model.num_timesteps:,}")
        self._say(f"Trained on {record.frames:,} game frames in {record.seconds:,.0f} s ({validating:,.0f} s of validation)")
        scorer = Scorer(policy, progress_bar=self.options.verbose > 0)
        try:
            scores = scorer.final_tests(self.plan.task, self.plan.split, self.plan.n_test_levels)
        except KeyboardInterrupt:
            print(f"Stopped before the final scores. {self._resume_hint()}")
            raise
        self.scores = Evaluation(scores, record.frames, scorer.seed, is_always_greedy(policy))
        self.scores.save_json(self.folder / SCORES_FILE)
        self._say("\n".join(map(str, scores)))

    def _make_model(self) -> BaseAlgorithm:
        seed, resumption, options = self.spec.seed, self.resumption, self.options
        if resumption and seed is not None:
            # With its first seed again, a resumed run would replay the levels that it began with.
            seed = (seed + resumption.model.steps) % 2**32
        saved, verbose = resumption.path if resumption else None, int(options.verbose > 1)
        model = make_model(self.spec, seed, saved, options.vec_env_class, verbose=verbose, device=options.device)
        if resumption and isinstance(model, OffPolicyAlgorithm):
            resumption.refill_replay_buffer(model)
        if self.record.reward_statistics and (normalizer := model.get_vec_normalize_env()):
            returns: Any = normalizer.ret_rms
            returns.mean, returns.var, returns.count = map(np.float64, self.record.reward_statistics)
        return model

    def _save(self) -> None:
        self._say(f"Saving to {self.folder}")
        self._bookkeeper.save(self.model_path)
        if self.options.save_replay_buffer and isinstance(self.model, OffPolicyAlgorithm):
            with atomic_path(self.folder / REPLAY_BUFFER_FILE) as partial, partial.open("wb") as file:
                self.model.save_replay_buffer(file)

    def _describe(self) -> str:
        task = self.spec.task
        # An episode's last step plays fewer frames, and Atari's no-op starts play some between steps.
        budget = f"Budget: {self.steps:,} steps (decisions), about {self.steps * task.interface.frames_per_step:,} game frames"
        return "\n".join([budget, f"Training on {task.describe_training()}, on {self.model.device}", *self.plan.describe()])

    def _resume_hint(self) -> str:
        return self.options.resume_hint or f"To resume, add -i {shlex.quote(str(self.model_path))}"

    def _say(self, text: str) -> None:
        if self.options.verbose >= 0:
            print(text)
