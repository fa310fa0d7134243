"""
Random keys, each held for two frames, on each game's test levels:

    python benchmarks/scripts/random_play.py
"""

import json
import warnings
from pathlib import Path

from sb3_fruitbot import evaluate, make
from sb3_fruitbot.envs.procgen.games import GAMES

HELD_KEYS = [[key, 2] for key in range(15)]

warnings.filterwarnings("ignore", "These settings call for")
scores = {}
for game in GAMES:
    # The untrained model only brings its wrappers.
    model, _ = make(game, preset="general", overrides={"n_envs": 8, "vec_env_wrapper.VecTimedActions.actions": HELD_KEYS})
    result = evaluate(model, random_actions=True, start_level=200, num_levels=1000).to_dict()
    scores[game] = {key: result[key] for key in ("start_level", "num_levels", "mean_return", "ci95", "normalized_score")}
    print(game, scores[game])
(Path(__file__).parents[1] / "runs" / "random_play.json").write_text(json.dumps(scores, indent=2) + "\n")
