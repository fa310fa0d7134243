"""The callback that keeps a run's books: frames, validation, logs and checkpoints."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from sb3_fruitbot.envs.task import count_frames
from sb3_fruitbot.evaluation.scores import Score
from sb3_fruitbot.runs.board import Board
from sb3_fruitbot.runs.checkpoints import Checkpoints
from sb3_fruitbot.runs.evaluation_plan import EvaluationPlan
from sb3_fruitbot.runs.logs import ValidationLog
from sb3_fruitbot.storage.finding import CHECKPOINT_FILE


@dataclass
class Interval:
    """Is due each time the step count passes one of ``extra`` or, if it is positive, a multiple of ``steps``."""

    steps: int
    extra: tuple[int, ...] = ()
    last: int = 0

    def is_due(self, now: int) -> bool:
        due = self.steps > 0 and now // self.steps > self.last // self.steps
        due = due or any(self.last < steps <= now for steps in self.extra)
        self.last = now
        return due


class Bookkeeper(BaseCallback):
    """
    After an update it validates, then logs, then saves. In that order, the logs always reach as far as any checkpoint.

    :param logging: When a row is logged
    :param refreshing: When the one checkpoint that every run has is replaced
    :param keeping: When a checkpoint is saved to be kept
    :param kept_name: Gives the file of such a checkpoint, from its step count
    """

    def __init__(
        self,
        checkpoints: Checkpoints,
        plan: EvaluationPlan,
        validation_log: ValidationLog,
        board: Board | None,
        *,
        steps_per_rollout: int,
        logging: Interval,
        refreshing: Interval,
        keeping: Interval,
        kept_name: Callable[[int], str],
    ) -> None:
        super().__init__()
        self.checkpoints, self.run, self.plan = checkpoints, checkpoints.record, plan
        self.validation_log, self.board = validation_log, board
        self.steps_per_rollout = steps_per_rollout
        self.logging, self.refreshing, self.keeping = logging, refreshing, keeping
        self.validation = Interval(plan.validation_steps, plan.early_validations)
        self.kept_name = kept_name
        self.reached_target = False
        self.validation_seconds = 0.0

    def _on_training_start(self) -> None:
        steps = self._first_step = self._rollout_start = self.model.num_timesteps
        for interval in (self.logging, self.refreshing, self.keeping, self.validation):
            interval.last = steps
        # A run may have been stopped within the validation of its last update.
        if steps > self.run.steps_before_budget and steps not in self.validation_log:
            self.validation.last -= self.steps_per_rollout
        self._started = time.perf_counter()
        self._earlier_seconds, self._earlier_frames = self.run.seconds, self.run.frames
        # SB3 logs the time, and the steps a second, since these.
        self.model.start_time -= int(self.run.seconds * 1e9)
        if self.run.seconds > 0:
            self.model._num_timesteps_at_start = 0

    def _on_rollout_start(self) -> None:
        self._after_update(final=False)
        self._counts_at_rollout_start = count_frames(self.training_env), self.run.episodes

    def _on_training_end(self) -> None:
        if self.reached_target:
            # SB3 can only be stopped after a step of the next rollout.
            self._drop_unfinished_rollout()
        self._after_update(final=True)

    def _on_step(self) -> bool:
        self.run.episodes += sum("episode" in info for info in self.locals["infos"])
        if self.reached_target:
            return False
        steps = self.model.num_timesteps
        # A checkpoint that is due on a rollout's last step waits for the update, and so includes it.
        if not self._rollout_is_complete() and self.keeping.is_due(steps):
            self.count()
            self.checkpoints.save(self.kept_name(steps))
        return True

    def count(self) -> None:
        """Bring the frames and the time in the run's record up to date."""
        self.run.frames = self._earlier_frames + count_frames(self.training_env)
        self.run.seconds = self._earlier_seconds + time.perf_counter() - self._started

    def settle_after_stop(self) -> None:
        """Put the counts and the log at a rollout's end, so that a resumed run keeps its rhythm and its budget."""
        steps = self.model.num_timesteps
        if steps != self._rollout_start and not self._rollout_is_complete():
            self._drop_unfinished_rollout()
        elif self.logging.is_due(steps):
            self._log()

    def _drop_unfinished_rollout(self) -> None:
        """Nothing has been learnt from it."""
        self.model.num_timesteps = self._rollout_start
        frames, self.run.episodes = self._counts_at_rollout_start
        self._earlier_frames -= count_frames(self.training_env) - frames

    def _rollout_is_complete(self) -> bool:
        return bool(self.model.num_timesteps - self._rollout_start == self.steps_per_rollout)

    def _after_update(self, final: bool) -> None:
        steps = self.model.num_timesteps
        # A run may have been stopped between its last update and its last validation.
        lacks_last_validation = final and self.validation.steps > 0 and steps not in self.validation_log
        validation_due = self.validation.is_due(steps) or lacks_last_validation
        if steps == self._rollout_start and not validation_due:
            return
        self._rollout_start = steps
        is_best = validation_due and self._validate(final)
        if self.logging.is_due(steps) or validation_due or final:
            self._log()
        self.count()
        if is_best:
            self.checkpoints.save_best()
        if self.keeping.is_due(steps):
            self.checkpoints.save(self.kept_name(steps))
        if self.refreshing.is_due(steps):
            self.checkpoints.save(CHECKPOINT_FILE)

    def _validate(self, final: bool) -> bool:
        started = time.perf_counter()
        score = self.plan.validate(self.model)
        self.validation_log.add(self.model.num_timesteps, score)
        self._log_validation(score)
        self.validation_seconds += time.perf_counter() - started
        if not final and self.plan.target_return is not None and score.mean_return >= self.plan.target_return:
            self.reached_target = True
            # The run is finished, with nothing left of its budget to resume.
            self.model._total_timesteps = self.model.num_timesteps
        if self.run.best_score is not None and score.mean_return <= self.run.best_score:
            return False
        self.run.best_score = score.mean_return
        return True

    def _log_validation(self, score: Score) -> None:
        figures, record = score.statistics(), self.logger.record
        record("eval/mean_reward", score.mean_return)
        # Under SB3's name for it, this would be taken for steps.
        record("eval/mean_ep_length", figures["mean_frames"], exclude=("stdout", "tensorboard"))
        record("eval/ep_len_frames", figures["mean_frames"], exclude="csv")
        if "completion_rate" in figures:
            record("eval/completion_rate", figures["completion_rate"])
        if episodes := self.model.ep_info_buffer:
            record("eval/gap", np.mean([episode["r"] for episode in episodes]) - score.mean_return)
        if self.board:
            self.board.add_clip(score, self.model.num_timesteps)

    def _log(self) -> None:
        model, run, record = self.model, self.run, self.logger.record
        self.count()
        seconds = run.seconds - self._earlier_seconds
        frames_per_second = int((run.frames - self._earlier_frames) / seconds)
        steps_left = max(0, model._total_timesteps - model.num_timesteps)
        record("time/game_frames", run.frames)
        record("time/game_fps", frames_per_second)
        record("time/run_seconds", round(run.seconds, 1))
        record("time/percent_done", round(100 - 100 * steps_left / model._total_timesteps, 1), exclude="tensorboard")
        record(
            "time/seconds_left",
            int(seconds * steps_left / max(1, model.num_timesteps - self._first_step)),
            exclude="tensorboard",
        )
        # The columns that plotting scripts written for OpenAI Baselines read.
        episodes = model.ep_info_buffer or [{"r": np.nan, "episode_frames": np.nan}]
        for name, value in {
            "eprewmean": np.mean([episode["r"] for episode in episodes]),
            "eplenmean": np.mean([episode["episode_frames"] for episode in episodes]),
            "fps": frames_per_second,
            "misc/total_timesteps": run.frames,
        }.items():
            record(name, value, exclude=("stdout", "tensorboard"))
        for key, name in self.plan.task.logged_metrics.items() if model.ep_info_buffer else ():
            record(f"rollout/{name}", np.mean([episode[key] for episode in episodes]))
        if (paper := run.task.reference_curve()) is not None and paper["frames"].min() <= run.frames <= paper["frames"].max():
            record("paper/ep_rew_mean", np.interp(run.frames, paper["frames"], paper["train"]), exclude="csv")
        model.dump_logs()
