"""
Published scores on Atari. Games go by ALE's names for them, such as ``ms_pacman``.

The random and human scores are those of Wang et al. 2016 (https://arxiv.org/abs/1511.06581), as
https://github.com/google-deepmind/dqn_zoo lists them. The curves are the training returns of whole games in the logs of
https://github.com/DLR-RM/rl-trained-agents (MIT licence): one run each, without sticky actions.
"""

import functools
from pathlib import Path

import pandas as pd

_FOLDER = Path(__file__).parent
ZOO_SOURCE = "RL Baselines3 Zoo's logs"


@functools.cache
def score_ranges() -> dict[str, tuple[float, float]]:
    """The random and the human score of each of the usual 57 games."""
    rows = pd.read_csv(_FOLDER / "human_scores.csv").itertuples(index=False)
    return {game: (random, human) for game, random, human in rows}


@functools.cache
def zoo_curves() -> pd.DataFrame:
    """With the columns ``algo``, ``game``, ``frames`` and ``return``."""
    return pd.read_csv(_FOLDER / "zoo_curves.csv")
