"""The callback that keeps a run's books: frames, validation, logs and checkpoints."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from sb3_fruitbot.evaluation.scores import Score
from sb3_fruitbot.games.catalog import GYM_GAMES
from sb3_fruitbot.procgen.setup import count_frames
from sb3_fruitbot.runs.info import RunInfo
from sb3_fruitbot.runs.logs import ValidationLog
from sb3_fruitbot.runs.models import BEST_MODEL_FILE, save_model
from sb3_fruitbot.training.update import NonFiniteLossError


@dataclass
class Interval:
    """Is due once each time the step count passes a multiple of ``steps``; never, if that is not positive."""

    steps: int
    last: int = 0

    def is_due(self, now: int) -> bool:
        due = self.steps > 0 and now // self.steps > self.last // self.steps
        self.last = now
        return due


class RunCallback(BaseCallback):
    """
    After an update it validates, then logs, then saves. In that order, the logs always reach as far as any checkpoint.

    :param validate: Plays the validation levels
    :param checkpoint_path: Names the checkpoint of a step count
    :param target_return: Training ends after a validation with this mean
    """

    def __init__(
        self,
        run: RunInfo,
        folder: Path,
        validate: Callable[[], Score],
        validation_log: ValidationLog,
        checkpoint_path: Callable[[int], Path],
        steps_per_rollout: int,
        target_return: float | None,
        log_steps: int,
        validation_steps: int,
        checkpoint_steps: int,
    ) -> None:
        super().__init__()
        self.run = run
        self.folder = folder
        self.validate = validate
        self.validation_log = validation_log
        self.checkpoint_path = checkpoint_path
        self.logging, self.validation, self.checkpoints = map(Interval, (log_steps, validation_steps, checkpoint_steps))
        self.steps_per_rollout = steps_per_rollout
        self.target_return = target_return
        self.reached_target = False
        self.validation_seconds = 0.0

    def _on_training_start(self) -> None:
        self._rollout_start = self.logging.last = self.validation.last = self.checkpoints.last = self.model.num_timesteps
        self._started = time.perf_counter()
        self._earlier_seconds, self._earlier_frames = self.run.seconds, self.run.frames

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
        if not self._rollout_is_complete() and self.checkpoints.is_due(steps):
            self.save(self.checkpoint_path(steps))
        return True

    def save(self, path: Path) -> None:
        """Save the model with all that resuming needs."""
        if not all(parameter.isfinite().all() for parameter in self.model.policy.parameters()):
            raise NonFiniteLossError(f"The weights are not finite at step {self.model.num_timesteps:,}")
        self._count()
        if (normalizer := self.model.get_vec_normalize_env()) is not None:
            returns = normalizer.ret_rms
            self.run.reward_statistics = [float(returns.mean), float(returns.var), float(returns.count)]
        save_model(self.model, path, self.run)

    def settle_after_stop(self) -> None:
        """Put the counts and the log at a rollout's end, so that a resumed run keeps its rhythm and its budget."""
        if not self._rollout_is_complete():
            self._drop_unfinished_rollout()
        elif self.logging.is_due(self.model.num_timesteps):
            self._log()

    def _drop_unfinished_rollout(self) -> None:
        """Nothing has been learnt from it."""
        self.model.num_timesteps = self._rollout_start
        frames, self.run.episodes = self._counts_at_rollout_start
        self._earlier_frames -= count_frames(self.training_env) - frames

    def _rollout_is_complete(self) -> bool:
        return bool(self.model.num_timesteps - self._rollout_start == self.steps_per_rollout)

    def _count(self) -> None:
        self.run.frames = self._earlier_frames + count_frames(self.training_env)
        self.run.seconds = self._earlier_seconds + time.perf_counter() - self._started

    def _after_update(self, final: bool) -> None:
        steps = self.model.num_timesteps
        if steps == self._rollout_start:
            return
        self._rollout_start = steps
        validation_due = self.validation.is_due(steps) or (final and self.validation.steps > 0)
        is_best = validation_due and self._validate(final)
        if self.logging.is_due(steps) or validation_due or final:
            self._log()
        if is_best:
            self.save(self.folder / BEST_MODEL_FILE)
        if self.checkpoints.is_due(steps):
            self.save(self.checkpoint_path(steps))

    def _validate(self, final: bool) -> bool:
        started = time.perf_counter()
        score = self.validate()
        self.validation_seconds += time.perf_counter() - started
        self.validation_log.add(self.model.num_timesteps, score)
        self.logger.record("eval/mean_reward", score.mean_return)
        self.logger.record("eval/mean_ep_length", np.mean([episode.frames for episode in score.episodes]))
        if not final and self.target_return is not None and score.mean_return >= self.target_return:
            self.reached_target = True
            # The run is finished, with nothing left of its budget to resume.
            self.model._total_timesteps = self.model.num_timesteps
        if self.run.best_score is not None and score.mean_return <= self.run.best_score:
            return False
        self.run.best_score = score.mean_return
        return True

    def _log(self) -> None:
        model, run, record = self.model, self.run, self.logger.record
        self._count()
        seconds = run.seconds - self._earlier_seconds
        frames_per_second = int((run.frames - self._earlier_frames) / seconds)
        steps_left = max(0, model._total_timesteps - model.num_timesteps)
        record("time/game_frames", run.frames)
        record("time/game_fps", frames_per_second)
        record("time/run_seconds", round(run.seconds, 1))
        record("time/percent_done", round(100 - 100 * steps_left / model._total_timesteps, 1), exclude="tensorboard")
        record(
            "time/seconds_left",
            int(seconds * steps_left / (model.num_timesteps - model._num_timesteps_at_start)),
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
        for name in GYM_GAMES[run.game].family.metrics if run.game in GYM_GAMES and model.ep_info_buffer else ():
            record(f"rollout/{name}_mean", np.mean([episode[name] for episode in episodes]))
        model.dump_logs()
