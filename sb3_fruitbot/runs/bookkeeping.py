"""The callback that keeps a run's books: frames, validation, logs and checkpoints."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from sb3_fruitbot.common.patching import replaced
from sb3_fruitbot.envs.procgen.many_games import ManyGamesTask
from sb3_fruitbot.envs.task import count_frames
from sb3_fruitbot.evaluation.by_game import ScoreByGame
from sb3_fruitbot.evaluation.scores import Score
from sb3_fruitbot.runs.board import Board
from sb3_fruitbot.runs.checkpoints import Checkpoints
from sb3_fruitbot.runs.evaluation_plan import EvaluationPlan
from sb3_fruitbot.runs.game_logs import GameLogs
from sb3_fruitbot.runs.logs import ValidationLog
from sb3_fruitbot.storage.finding import CHECKPOINT_FILE

#: For the columns that plotting scripts written for OpenAI Baselines read.
_ONLY_IN_CSV = ("stdout", "tensorboard")


@dataclass
class Interval:
    """
    Says when something that a run does regularly is due.

    :param steps: It is due at each multiple of this, if this is positive
    :param extra: Further step counts at which it is due
    :param last: The step count at the last call of :meth:`is_due`
    """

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
        self.checkpoints = checkpoints
        self.run = checkpoints.record
        self.plan = plan
        self.validation_log = validation_log
        self.board = board
        self.steps_per_rollout = steps_per_rollout
        self.logging = logging
        self.refreshing = refreshing
        self.keeping = keeping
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
        self._earlier_seconds = self.run.seconds
        self._earlier_frames = self.run.frames
        self._dropped_frames = 0
        self._game_logs = None
        if isinstance(self.plan.task, ManyGamesTask):
            self._game_logs = GameLogs(self.plan.task, self.model._stats_window_size)
        # SB3 logs the time, and the steps a second, since these.
        self.model.start_time -= int(self.run.seconds * 1e9)
        if self.run.seconds > 0:
            self.model._num_timesteps_at_start = 0

    def _on_rollout_start(self) -> None:
        self._after_update(final=False)
        self._frames_at_rollout_start = count_frames(self.training_env)
        self._episodes_at_rollout_start = self.run.episodes

    def _on_training_end(self) -> None:
        if self.reached_target:
            # SB3 can only be stopped after a step of the next rollout.
            self._drop_unfinished_rollout()
        self._after_update(final=True)

    def _on_step(self) -> bool:
        self.run.episodes += sum("episode" in info for info in self.locals["infos"])
        if self._game_logs:
            self._game_logs.note(self.locals["infos"])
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
        self.run.frames = self._earlier_frames + count_frames(self.training_env) - self._dropped_frames
        self.run.seconds = self._earlier_seconds + time.perf_counter() - self._started

    def describe_training(self) -> str:
        """The frames and the time since training started or resumed, and the model's total if that is more."""
        frames = self.run.frames - self._earlier_frames
        seconds = self.run.seconds - self._earlier_seconds
        text = f"Trained on {frames:,} game frames in {seconds:,.0f} s ({self.validation_seconds:,.0f} s of validation)"
        if self._earlier_frames:
            text += f". With its earlier training, the model has had {self.run.frames:,}"
        return text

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
        self.run.episodes = self._episodes_at_rollout_start
        self._dropped_frames = count_frames(self.training_env) - self._frames_at_rollout_start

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

    def _log_validation(self, score: Score | ScoreByGame) -> None:
        if isinstance(score, ScoreByGame):
            assert self._game_logs is not None
            self._game_logs.log_validation(self.logger, score)
            return
        figures = score.statistics()
        record = self.logger.record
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
        if self._game_logs is None:
            self._log_row()
            return
        self._game_logs.log_training(self.logger)
        # SB3's usual figures become means over the games, with returns normalised.
        with replaced(self.model, "ep_info_buffer", self._game_logs.typical_episodes()):
            self._log_row()

    def _log_row(self) -> None:
        self.count()
        self._log_progress()
        self._log_episodes()
        paper = self.plan.paper_curve
        if paper is not None and paper["frames"].min() <= self.run.frames <= paper["frames"].max():
            self.logger.record("paper/ep_rew_mean", np.interp(self.run.frames, paper["frames"], paper["train"]), exclude="csv")
        self.model.dump_logs()

    def _log_progress(self) -> None:
        record = self.logger.record
        new_frames = self.run.frames - self._earlier_frames
        new_seconds = self.run.seconds - self._earlier_seconds
        frames_per_second = int(new_frames / new_seconds)
        record("time/game_frames", self.run.frames)
        if self._earlier_frames:
            record("time/new_frames", new_frames)
        record("time/game_fps", frames_per_second)
        record("time/run_seconds", round(self.run.seconds, 1))
        record("fps", frames_per_second, exclude=_ONLY_IN_CSV)
        record("misc/total_timesteps", self.run.frames, exclude=_ONLY_IN_CSV)

        budget = max(1, self.model._total_timesteps - self.run.steps_before_budget)
        steps_left = max(0, self.model._total_timesteps - self.model.num_timesteps)
        new_steps = max(1, self.model.num_timesteps - self._first_step)
        record("time/percent_done", round(100 - 100 * steps_left / budget, 1), exclude="tensorboard")
        record("time/seconds_left", int(new_seconds * steps_left / new_steps), exclude="tensorboard")

    def _log_episodes(self) -> None:
        record = self.logger.record
        episodes = self.model.ep_info_buffer
        if not episodes:
            record("eprewmean", np.nan, exclude=_ONLY_IN_CSV)
            record("eplenmean", np.nan, exclude=_ONLY_IN_CSV)
            return
        record("eprewmean", np.mean([episode["r"] for episode in episodes]), exclude=_ONLY_IN_CSV)
        record("eplenmean", np.mean([episode["episode_frames"] for episode in episodes]), exclude=_ONLY_IN_CSV)
        for key, name in self.plan.task.logged_metrics.items():
            record(f"rollout/{name}", np.mean([episode[key] for episode in episodes]))
