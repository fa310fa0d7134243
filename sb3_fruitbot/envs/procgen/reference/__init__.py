"""
Published results on Procgen's four tracks: easy mode on 200 levels, hard mode on 500, and each mode on unlimited levels.

The paper's curves (``procgen_paper_*.csv``) are summarised from the logs in https://github.com/openai/train-procgen
(Cobbe et al. 2020, MIT licence): means of 3 runs. The final scores in ``published_scores.csv`` are means of the 10 runs
released with https://github.com/google-research/rliable (Agarwal et al. 2021, Apache-2.0).
"""

import functools
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from sb3_fruitbot.envs.procgen.config import GameConfig

_FOLDER = Path(__file__).parent
_PAPER_RUNS = 3
_RLIABLE_FRAMES = 25_000_000


class Track(NamedTuple):
    """
    A setting for which there are published results.

    :param num_levels: The number of training levels, or 0 for unlimited levels
    """

    distribution_mode: str
    num_levels: int


EASY_200 = Track("easy", 200)
_CURVE_FILES = {
    EASY_200: "procgen_paper_easy200.csv",
    Track("hard", 500): "procgen_paper_hard500.csv",
    Track("easy", 0): "procgen_paper_easy_unlimited.csv",
    Track("hard", 0): "procgen_paper_hard_unlimited.csv",
}


def track_of(config: GameConfig) -> Track | None:
    """
    The track that a run is on, or ``None`` if nothing was published for its mode, levels and visuals.

    :param config: The game that the run trains on
    """
    track = Track(config.distribution_mode, config.to_kwargs()["num_levels"])
    if track not in _CURVE_FILES or config.levels.start != 0 or config.visual_options:
        return None
    return track


def paper_curve(config: GameConfig) -> pd.DataFrame | None:
    """
    The paper's PPO, with the columns ``frames``, ``train`` and ``test``, or ``None`` if the run is on no track.

    :param config: The game that the run trains on
    """
    track = track_of(config)
    if track is None:
        return None
    return _game_curve(track, config.game)


def published_scores(track: Track = EASY_200) -> pd.DataFrame:
    """
    Final test returns, with the columns ``method``, ``game``, ``frames``, ``runs``, ``mean``, ``std`` and ``source``.

    :param track: ``EASY_200`` has six methods. The others have only the end of the paper's curve, with no ``std``.
    """
    if track == EASY_200:
        return pd.read_csv(_FOLDER / "published_scores.csv").assign(frames=_RLIABLE_FRAMES, source="Agarwal et al. 2021")
    curves = _curves(track)
    last = curves.loc[curves.groupby("game")["frames"].idxmax(), ["game", "frames", "test"]]
    return last.rename(columns={"test": "mean"}).assign(
        method="PPO", runs=_PAPER_RUNS, std=float("nan"), source="Cobbe et al. 2020"
    )


@functools.cache
def _game_curve(track: Track, game: str) -> pd.DataFrame:
    if track == EASY_200 and game == "fruitbot":
        finer = pd.read_csv(_FOLDER / "procgen_paper_fruitbot_easy200.csv")
        return finer.rename(columns={"timesteps": "frames", "train_return_mean": "train", "test_return_mean": "test"})
    return _curves(track).query("game == @game")


def _curves(track: Track) -> pd.DataFrame:
    curves = pd.read_csv(_FOLDER / _CURVE_FILES[track])
    if track.num_levels == 0:
        # Nearly every training level is a new one, so the paper gives the training return as the score.
        curves["test"] = curves["train"]
    return curves
