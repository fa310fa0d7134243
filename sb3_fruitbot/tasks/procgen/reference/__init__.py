"""
Published results, all for easy mode with 200 training levels.

The paper's curves are summarised from the logs in https://github.com/openai/train-procgen (Cobbe et al. 2020, MIT licence):
means of 3 runs. The final scores are means of the 10 runs released with https://github.com/google-research/rliable
(Agarwal et al. 2021, Apache-2.0).
"""

import functools
from pathlib import Path

import pandas as pd

PUBLISHED_FRAMES = 25_000_000
SETTING = {"distribution_mode": "easy", "num_levels": 200, "start_level": 0}
_FOLDER = Path(__file__).parent


@functools.cache
def paper_curve(game: str) -> pd.DataFrame:
    """The paper's PPO, with the columns ``frames``, ``train`` and ``test``."""
    if game == "fruitbot":
        finer = pd.read_csv(_FOLDER / "procgen_paper_fruitbot_easy200.csv")
        return finer.rename(columns={"timesteps": "frames", "train_return_mean": "train", "test_return_mean": "test"})
    return pd.read_csv(_FOLDER / "procgen_paper_easy200.csv").query("game == @game")


def published_scores() -> pd.DataFrame:
    """Returns on unseen levels, with the columns ``method``, ``game``, ``runs``, ``mean`` and ``std``."""
    return pd.read_csv(_FOLDER / "published_scores.csv")
