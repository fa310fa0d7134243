"""A run's log files, which survive being killed and carry on from a checkpoint without a gap or a repeat."""

import csv
import io
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from stable_baselines3.common.logger import KVWriter, Logger, filter_excluded_keys, make_output_format
from stable_baselines3.common.monitor import ResultsWriter
from stable_baselines3.common.vec_env import VecEnv, VecMonitor, unwrap_vec_wrapper

from sb3_fruitbot.common.files import atomic_path, complete_lines, write_text
from sb3_fruitbot.envs.task import MONITOR_FILE
from sb3_fruitbot.evaluation.by_game import ScoreByGame
from sb3_fruitbot.evaluation.scores import Score
from sb3_fruitbot.runs.board import Board
from sb3_fruitbot.runs.progress_line import ProgressLine

PROGRESS_FILE = "progress.csv"
VALIDATION_FILE = "evaluations.npz"
REWARD_PLOT_FILE = "rewards.png"
#: What a run of a sweep prints.
OUTPUT_FILE = "output.txt"
LOG_FILES = (PROGRESS_FILE, VALIDATION_FILE, REWARD_PLOT_FILE, OUTPUT_FILE, MONITOR_FILE)


def read_progress(folder: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(complete_lines(folder / PROGRESS_FILE)))


class ProgressWriter(KVWriter):
    """
    Writes ``progress.csv``. SB3's own CSV writer empties the file when it opens it,
    and rewrites it in place when a column is added.

    :param source: The folder of the run that this one continues
    :param steps: The step count that it continues from
    """

    def __init__(self, folder: Path, source: Path | None, steps: int) -> None:
        self._path = folder / PROGRESS_FILE
        earlier = read_progress(source) if source else []
        self._rows: list[dict[str, Any]] = [row for row in earlier if int(row["time/total_timesteps"]) <= steps]
        self._columns = list(earlier[0]) if earlier else []
        self._rewrite()

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, tuple[str, ...]], step: int = 0) -> None:
        row = {**filter_excluded_keys(key_values, key_excluded, "csv"), "time/total_timesteps": step}
        # A run that was stopped at its last step validates there once it is resumed.
        is_repeat = bool(self._rows) and int(self._rows[-1]["time/total_timesteps"]) == step
        if is_repeat:
            self._rows[-1].update(row)
        else:
            self._rows.append(row)
        new_columns = sorted(row.keys() - set(self._columns))
        if new_columns or is_repeat:
            self._columns += new_columns
            self._rewrite()
        else:
            with self._path.open("a", encoding="utf-8", newline="") as file:
                csv.DictWriter(file, self._columns).writerow(row)

    def close(self) -> None:
        pass

    def _rewrite(self) -> None:
        text = io.StringIO()
        if self._columns:
            writer = csv.DictWriter(text, self._columns)
            writer.writeheader()
            writer.writerows(self._rows)
        write_text(self._path, text.getvalue())


def make_logger(folder: Path, source: Path | None, steps: int, verbose: int, board: Board | None) -> Logger:
    """A logger for a run that starts at ``steps``, after what the run in ``source`` had logged until then."""
    writers: list[KVWriter] = [ProgressWriter(folder, source, steps)]
    if verbose == 1:
        writers.append(ProgressLine())
    elif verbose > 1:
        writers.append(make_output_format("stdout", str(folder)))
    if board is None:
        return Logger(str(folder), writers)
    return Logger(str(board.folder), [*writers, board])


class ValidationLog:
    """Writes ``evaluations.npz`` as SB3's ``EvalCallback`` does, which is what the zoo's plots read."""

    def __init__(self, folder: Path, source: Path | None, steps: int, n_episodes: int) -> None:
        self._path = folder / VALIDATION_FILE
        self._arrays: dict[str, Any] = {"timesteps": [], "results": [], "ep_lengths": []}
        if source and (source / VALIDATION_FILE).is_file():
            with np.load(source / VALIDATION_FILE) as earlier:
                # The file's arrays are rectangular, so validations of another size cannot be kept.
                keep = (earlier["timesteps"] <= steps) & (earlier["results"].shape[1] == n_episodes)
                self._arrays = {name: earlier[name][keep].tolist() for name in self._arrays}

    def __contains__(self, steps: int) -> bool:
        return steps in self._arrays["timesteps"]

    def add(self, steps: int, score: Score | ScoreByGame) -> None:
        self._arrays["timesteps"].append(steps)
        self._arrays["results"].append(score.returns)
        self._arrays["ep_lengths"].append([episode.frames for episode in score.episodes])
        with atomic_path(self._path) as partial, partial.open("wb") as file:
            np.savez(file, **self._arrays)


def start_episode_log(env: VecEnv, folder: Path, game: str, source: Path | None, episodes: int, seconds: float) -> None:
    """Make the env's monitor write ``0.monitor.csv``, after the first ``episodes`` rows of the one in ``source``."""
    monitor = unwrap_vec_wrapper(env, VecMonitor)
    assert isinstance(monitor, VecMonitor)
    monitor.t_start = time.time() - seconds
    earlier = []
    if source and episodes:
        # Two lines of headers come first.
        earlier = complete_lines(source / MONITOR_FILE)[: 2 + episodes]
    if earlier:
        write_text(folder / MONITOR_FILE, "".join(earlier))
    header: dict[str, float | str] = {"t_start": monitor.t_start, "env_id": game}
    monitor.results_writer = ResultsWriter(
        str(folder / MONITOR_FILE), header, monitor.info_keywords, override_existing=not earlier
    )


def plot_episodes(folder: Path) -> None:
    """Draw the returns in ``0.monitor.csv``, with their mean over the last 100 episodes."""
    # matplotlib is slow to import.
    from matplotlib.figure import Figure

    episodes = pd.read_csv(folder / MONITOR_FILE, skiprows=1)
    returns = episodes["r"].astype(float)
    figure = Figure(figsize=(5.6, 3.8), dpi=130, layout="constrained")
    axes = figure.subplots()
    if "game" in episodes and len(episodes) > 0:
        for game, of_game in returns.groupby(episodes["game"]):
            axes.plot(of_game.rolling(100, min_periods=1).mean(), label=game)
        axes.legend(fontsize="x-small", ncols=2)
        axes.set(xlabel="Training episode", ylabel="Mean return of the game's last 100")
    else:
        axes.plot(returns, ".", markersize=2, color="0.75")
        axes.plot(returns.rolling(100, min_periods=1).mean())
        axes.set(xlabel="Training episode", ylabel="Return, and the mean of the last 100")
    with atomic_path(folder / REWARD_PLOT_FILE) as partial:
        figure.savefig(partial, format="png")
