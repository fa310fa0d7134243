"""Run folders with chosen scores, laid out as a real run's are."""

import json
from pathlib import Path

import numpy as np

from sb3_fruitbot.tasks.procgen.games import GAMES

STORED = Path(__file__).parents[1] / "data/format1/runs/default"


def write_run(method, game, seed, normalized, gap=0.1, folder="runs"):
    """Its curves rise in a straight line to its score, over 2M frames."""
    low, high = GAMES[game].easy_range
    unseen, training = (low + score * (high - low) for score in (normalized, normalized + gap))
    (path := Path(folder, str(abs(hash(method))), game, f"seed{seed}")).mkdir(parents=True)
    record, scores = (json.loads((STORED / name).read_text()) for name in ("run.json", "scores.json"))
    record.update(method=method, game=game, seed=seed, run_id=str(path))
    scores.update(mean_return=unseen, train_frames=2_000_000, training={**scores["training"], "mean_return": training})
    (path / "run.json").write_text(json.dumps(record))
    (path / "scores.json").write_text(json.dumps(scores))
    rows = [f"{2e6 * x},{600 * x},{low + x * (training - low)},{low + x * (unseen - low)}\n" for x in np.linspace(0.1, 1, 10)]
    (path / "progress.csv").write_text(
        "".join(["time/game_frames,time/run_seconds,rollout/ep_rew_mean,eval/mean_reward\n", *rows])
    )
    return path
