"""One run, from its settings to its scores."""

import json
import math
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from pprint import pprint

import yaml
from rl_zoo3.utils import ALGOS
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, ProgressBarCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.callbacks.base import OnPolicyCallback
from sb3_fruitbot.common.files import write_text
from sb3_fruitbot.common.lookup import parse_parts
from sb3_fruitbot.common.signals import StopCallback, StopRequested, deferring_stops, stop_if_asked
from sb3_fruitbot.envs.normalization import read_statistics
from sb3_fruitbot.envs.task import count_frames
from sb3_fruitbot.evaluation.by_game import EvaluationByGame
from sb3_fruitbot.evaluation.scores import SCORES_FILE, Evaluation
from sb3_fruitbot.imitation import ImitateAgents
from sb3_fruitbot.ppo.base import NonFiniteLossError
from sb3_fruitbot.ppo.cpu import uses_bfloat16
from sb3_fruitbot.runs.board import Board, board_folder, final_figures
from sb3_fruitbot.runs.bookkeeping import Bookkeeper, Interval
from sb3_fruitbot.runs.checkpoints import Checkpoints, check_weights, final_model_name, restore_normalizer
from sb3_fruitbot.runs.evaluation_plan import EvaluationPlan
from sb3_fruitbot.runs.fine_tuning import fresh_layers
from sb3_fruitbot.runs.logs import ValidationLog, make_logger, plot_episodes, start_episode_log
from sb3_fruitbot.runs.models import make_model
from sb3_fruitbot.runs.options import RunOptions
from sb3_fruitbot.runs.resume import Resumption, after_model
from sb3_fruitbot.runs.user_code import changed_modules, keep_user_code
from sb3_fruitbot.runs.wandb_log import WandbLog
from sb3_fruitbot.settings.spec import RunSpec
from sb3_fruitbot.storage.history import HISTORY_ATTRIBUTE
from sb3_fruitbot.storage.kept_code import CODE_FOLDER
from sb3_fruitbot.storage.record import RunRecord
from sb3_fruitbot.storage.saving import save_model

_LOG_ROWS = 100
#: So a run that is killed loses 5% of its budget at most.
_CHECKPOINTS_PER_RUN = 20


def make_record(spec: RunSpec, options: RunOptions, resumption: Resumption | None) -> RunRecord:
    record = spec.new_record(command=options.command, engine=spec.task.engine_version)
    if resumption:
        record = resumption.continue_record(record)
    elif spec.fine_tuned:
        record = after_model(record, spec.fine_tuned.info)
    for part in parse_parts("objectives", spec.policy_kwargs.get("objectives")):
        if part.is_a(ImitateAgents):
            record = part.make().add_teachers_to(record, spec.task)
    return record


def _precision_of(model: BaseAlgorithm) -> str:
    return "bfloat16" if uses_bfloat16(getattr(model.policy, "mixed_precision", False), model.device) else "float32"


class Run:
    """
    What :func:`.train` returns, with its ``model``, ``folder`` and ``scores``.

    Making one builds its ``model``, refuses whatever can be refused, and writes nothing. ``open_run`` gives it its
    ``folder``, and ``complete`` its ``scores``. A run that is stopped can be resumed.
    """

    folder: Path
    scores: Evaluation | EvaluationByGame
    #: Whether its folder had its scores before it was opened.
    is_finished = False

    def __init__(self, spec: RunSpec, options: RunOptions, resumption: Resumption | None = None) -> None:
        self.spec, self.options, self.resumption = spec, options, resumption
        self.record = make_record(spec, options, resumption)
        self.plan = EvaluationPlan.of(spec, self.record.trained_levels, options)
        if resumption and not resumption.adds_budget:
            self.steps = spec.whole_rollouts(resumption.model.steps_left)
        else:
            self.steps = spec.whole_rollouts(spec.entry.n_timesteps)
        self._wandb: WandbLog | None = None
        self._callbacks = spec.make_callbacks()
        self.model = self._make_model()
        self.record.precisions = sorted({*self.record.precisions, _precision_of(self.model)})
        #: What is given up when the run ends: its env, its folder's lock, and its run in Weights & Biases.
        self.resources = ExitStack()
        # Some games refuse to be closed twice, and a stack runs each of its callbacks once.
        self._open_env = self.resources.enter_context(ExitStack())
        self._open_env.callback(self._env.close)
        self._check_parts()

    def __repr__(self) -> str:
        return f"<Run of {self.spec.game} in {getattr(self, 'folder', 'no folder yet')}>"

    def __fspath__(self) -> str:
        """A run stands for its folder, wherever a model is asked for."""
        return str(self.folder)

    @property
    def model_path(self) -> Path:
        return self.folder / f"{final_model_name(self.name)}.zip"

    @property
    def _env(self) -> VecEnv:
        assert self.model.env is not None
        return self.model.env

    @property
    def name(self) -> str:
        return self.options.name or self.spec.game.replace("/", "-")

    def start_in(self, folder: Path) -> None:
        """Write the run's settings into ``folder``, and start its logs there."""
        self.folder, record, options, model = folder, self.record, self.options, self.model
        self._say(self._describe())
        if options.verbose > 0:
            pprint(record.to_dict()["hyperparams"], width=120, compact=True)
        source, steps = None, model.num_timesteps
        if self.resumption:
            source = self.resumption.folder
            self.resumption.bring_best_model(record, folder)
            self.resumption.file.close()
        record.write(folder)
        # The zoo's enjoy looks for this.
        write_text(self.model_path.with_suffix("") / "config.yml", yaml.safe_dump(record.to_dict()["hyperparams"]))
        keep_user_code(folder, record, steps, source)
        board = self._board = self._make_board()
        model.set_logger(make_logger(folder, source, steps, options.verbose, board))
        start_episode_log(self._env, folder, record.game, source, record.episodes, record.seconds)

        rollout = self.spec.steps_per_rollout
        n_rollouts = math.ceil((steps + self.steps) / rollout)
        n_budgeted = math.ceil((steps + self.steps - record.steps_before_budget) / rollout)
        self._checkpoints = Checkpoints(model, record, folder, options.save_replay_buffer)
        self._bookkeeper = Bookkeeper(
            self._checkpoints,
            self.plan,
            ValidationLog(folder, source, steps, self.plan.n_validation_episodes),
            board,
            steps_per_rollout=rollout,
            logging=Interval(rollout * (options.log_interval or math.ceil(n_rollouts / _LOG_ROWS))),
            refreshing=Interval(rollout * max(1, n_budgeted // _CHECKPOINTS_PER_RUN)),
            keeping=Interval(options.save_freq),
            kept_name=options.checkpoint_name,
        )

    def complete(self, callbacks: Sequence[BaseCallback] = ()) -> "Run":
        """
        Train, save and score. A run that is already finished is only scored, and its folder stays as it is.

        :param callbacks: Run after those of the entry
        """
        self._has_callers_callbacks = bool(callbacks)
        with self.resources:
            if self.is_finished:
                self._score_again()
            else:
                if self.options.wandb_project:
                    self._start_wandb(self.options.wandb_project)
                self._learn(callbacks)
                self._finish()
        return self

    def try_out(self, callbacks: Sequence[BaseCallback], model_path: Path | None) -> float:
        """
        Train as a trial of a search, which has no folder and never plays the test levels.

        :param model_path: Where to save the model, if anywhere
        :return: The mean validation return at the end
        """
        model = self.model
        with self.resources:
            model.learn(self.steps, [*self._callbacks, *callbacks], reset_num_timesteps=False)
        if model_path:
            trained = self.record.changed(
                frames=self.record.frames + count_frames(self._env),
                observation_statistics=read_statistics(model.get_vec_normalize_env()),
            )
            save_model(model, model_path, trained, with_stores=False)
        return self.plan.validate(model).mean_return

    def close(self) -> None:
        """Give up a run without completing it."""
        self.resources.close()

    def _learn(self, callbacks: Sequence[BaseCallback] = ()) -> None:
        model, progress_bar = self.model, ProgressBarCallback()
        callbacks = [*self._callbacks, *callbacks, self._bookkeeper, StopCallback()]
        if self.options.progress_bar:
            callbacks.append(progress_bar)
        try:
            with deferring_stops():
                self._learn_until_stopped(callbacks)
        except (NonFiniteLossError, OSError) as error:
            raise type(error)(f"Training stopped: {error}. The checkpoints in {self.folder} are as they were.") from error
        except (ValueError, RuntimeError):
            # torch's distributions are often the first to notice weights that have diverged.
            check_weights(model)
            raise
        finally:
            if hasattr(progress_bar, "pbar"):
                progress_bar.pbar.close()
            # The games' memory is free for scoring.
            self._open_env.close()
            model.logger.close()
            # Drop the model's history. Its RunRecord already covers this training.
            vars(model).pop(HISTORY_ATTRIBUTE, None)

    def _finish(self) -> None:
        try:
            with deferring_stops():
                self._save(is_finished=True)
                plot_episodes(self.folder)
                if self._bookkeeper.reached_target:
                    self._say(f"Reached the target return at step {self.model.num_timesteps:,}")
                self._say(self._bookkeeper.describe_training())
                self._score()
        except KeyboardInterrupt:
            print(f"Stopped before the final scores. {self._resume_hint()}")
            raise
        # First, since a run that has its scores file is never opened again.
        self._log_final_scores()
        write_text(self.folder / SCORES_FILE, json.dumps(self.scores.to_dict()))

    def _score_again(self) -> None:
        if changed := changed_modules(self.folder):
            warnings.warn(
                f"The run in {self.folder} is finished, and was trained by another version of {', '.join(changed)}, "
                f"which is in {self.folder / CODE_FOLDER}. To train with the present one, choose another folder",
                stacklevel=2,
            )
        self._say(f"The run in {self.folder} is already finished")
        self._score()

    def _resume_hint(self) -> str:
        return self.options.resume_hint(self.model_path, self._has_callers_callbacks)

    def _learn_until_stopped(self, callbacks: list[BaseCallback]) -> None:
        """A second signal is only noted too, so it cannot cut the saving short."""
        try:
            self.model.learn(self.steps, callbacks, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
            stop_if_asked()
        except StopRequested as stop:
            self._bookkeeper.settle_after_stop()
            self._save(is_finished=False)
            print(f"Stopped by {stop} at step {self.model.num_timesteps:,}. {self._resume_hint()}")
            raise

    def _score(self) -> None:
        self.scores = self.plan.test(self.model, self.record.frames, progress_bar=self.options.verbose > 0)
        self._say("\n".join(self.scores.lines()))

    def _make_model(self) -> BaseAlgorithm:
        seed, resumption, options = self.spec.seed, self.resumption, self.options
        if resumption and seed is not None:
            # With its first seed again, a resumed run would replay the levels that it began with.
            seed = (seed + resumption.model.steps) % 2**32
        saved = resumption.file if resumption else None
        model = make_model(
            self.spec, seed, saved, options.vec_env_class, verbose=int(options.verbose > 1), device=options.device
        )
        if resumption and isinstance(model, OffPolicyAlgorithm):
            resumption.refill_replay_buffer(model)
        earlier = resumption.model.run if resumption else None
        if earlier is None or earlier.task.env_kwargs != self.record.task.env_kwargs:
            # The logged means must not include episodes of other levels.
            model.ep_info_buffer = None
        restore_normalizer(model, self.record)
        return model

    def _check_parts(self) -> None:
        for callback in self._callbacks:
            if isinstance(callback, OnPolicyCallback):
                callback.check(self.model)
        if self.spec.entry.player:
            with closing(self.plan.task.make_env(1, None, training=False)) as env:
                self.plan.agent(self.model).make_player(env)

    def _make_board(self) -> Board | None:
        if self.options.tensorboard_in_folder:
            folder = self.folder / "tensorboard"
        elif root := self.options.tensorboard_log:
            folder = board_folder(root / self.name, ALGOS[self.spec.algo].__name__, self.folder, self._continued_folder())
        else:
            return None
        return Board(folder, self.model.num_timesteps, self.record)

    def _continued_folder(self) -> Path | None:
        """The folder of the run whose latest model this one resumes, if there is one."""
        if self.resumption and self.resumption.is_latest:
            return self.resumption.folder
        return None

    def _start_wandb(self, project: str) -> None:
        wandb = self._wandb = WandbLog(project, self.record, self.folder, self._continued_folder())
        self.resources.callback(lambda: wandb.finish(is_complete=hasattr(self, "scores")))
        self.model.logger.output_formats.append(self._wandb)
        self._say(self._wandb.describe())

    def _log_final_scores(self) -> None:
        figures = final_figures(self.scores)
        if self._board:
            self._board.add_final_figures(figures, self.model.num_timesteps)
        if self._wandb:
            self._wandb.add_final_figures(figures)

    def _save(self, is_finished: bool) -> None:
        self._bookkeeper.count()
        self._checkpoints.save_last(self.model_path, is_finished)
        self._say(f"Saved to {self.folder}")

    def _describe(self) -> str:
        task = self.spec.task
        # An episode's last step plays fewer frames, and Atari's no-op starts play some between steps.
        budget = f"Budget: {self.steps:,} steps (decisions), about {self.steps * task.interface.frames_per_step:,} game frames"
        training = f"Training on {task.describe_training()}, on {self.model.device}"
        if self.spec.fine_tuned and not self.resumption and (fresh := fresh_layers(self.model.policy, self.spec.fine_tuned)):
            training += f"\nThe model has no weights that fit these layers, so they start fresh: {', '.join(fresh)}"
        return "\n".join([budget, training, *self.plan.describe(self.model.num_timesteps, self.steps)])

    def _say(self, text: str) -> None:
        if self.options.verbose >= 0:
            print(text)
