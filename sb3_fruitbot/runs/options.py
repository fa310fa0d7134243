"""How a run is carried out, as opposed to what it trains."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv


@dataclass(frozen=True)
class RunOptions:
    """
    None of these changes the weights that a run trains. Those that are not listed are the zoo's flags of the same name.

    :param folder: Where the run goes. A run that is found there goes on. By default, a new numbered folder.
    :param folder_flag: What the user types to choose another ``folder``
    :param seconds_to_wait: For another process to leave ``folder``
    :param log_folder: Holds the numbered folders, as ``ALGO/NAME_N``
    :param folder_suffix: Follows a folder's number
    :param name: Of the numbered folder, the final model and the folder for the zoo's files; by default, the game's
    :param verbose: -1 is silent, 0 prints the plan and the scores, 1 adds a line of progress, and 2 SB3's tables
    :param checkpoint_name: Gives the file that ``save_freq`` keeps for a step count
    :param tensorboard_log: The run gets a numbered folder below this and its game's name
    :param tensorboard_in_folder: Log to ``tensorboard/`` in the run's own folder instead
    :param wandb_project: The project of Weights & Biases to log to
    :param command: What was typed to start the run; empty for a call in Python
    :param resume_words: A command that finishes the run once its model's path is added; by default, our own
    """

    device: str = "auto"
    folder: Path | None = None
    folder_flag: str = "folder"
    seconds_to_wait: float = 0
    log_folder: Path = Path("logs")
    folder_suffix: str = ""
    name: str | None = None
    verbose: int = 1
    save_freq: int = 0
    checkpoint_name: Callable[[int], str] = "rl_model_{}_steps.zip".format
    save_replay_buffer: bool = False
    tensorboard_log: Path | None = None
    tensorboard_in_folder: bool = False
    wandb_project: str | None = None
    log_interval: int | None = None
    eval_freq: int | None = None
    eval_episodes: int | None = None
    eval_env_kwargs: Mapping[str, Any] = field(default_factory=dict)
    vec_env_class: type[VecEnv] = DummyVecEnv
    progress_bar: bool = False
    command: str = ""
    resume_words: Sequence[str] = ()

    def resume_hint(self, model: Path, has_callbacks: bool) -> str:
        """
        How the user can finish a run that was stopped.

        :param model: Where it saved its model
        :param has_callbacks: Whether the caller gave it any, which no file holds
        """
        if self.folder:
            return "To resume, run the same command or call again."
        if self.resume_words:
            return f"To finish its budget: {shlex.join([*self.resume_words, str(model)])}"

        given = {"resume": model.parent, "tensorboard_log": self.tensorboard_log, "wandb_project": self.wandb_project}
        arguments = {name: str(value) for name, value in given.items() if value}
        if self.command:
            flags = [f"--{name.replace('_', '-')} {shlex.quote(value)}" for name, value in arguments.items()]
            return f"To finish its budget: sb3-fruitbot train {' '.join(flags)}"
        keywords = [f"{name}={value!r}" for name, value in arguments.items()]
        if has_callbacks:
            keywords.append("callbacks=...")
        return f"To finish its budget, call sb3_fruitbot.train({', '.join(keywords)})"
