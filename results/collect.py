"""Copies a sweep's finished runs here, with only what a report reads: `python results/collect.py logs/procgen16`."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd

COLUMNS = ["time/game_frames", "time/run_seconds", "rollout/ep_rew_mean", "eval/mean_reward"]

sweep = Path(sys.argv[1])
for scores in sweep.rglob("scores.json"):
    run = scores.parent
    copy = Path(__file__).parent / sweep.name / run.relative_to(sweep)
    copy.mkdir(parents=True, exist_ok=True)
    shutil.copy(run / "run.json", copy)
    (copy / "scores.json").write_text(json.dumps({**json.loads(scores.read_text()), "episodes": []}, indent=1))
    pd.read_csv(run / "progress.csv").reindex(columns=COLUMNS).round(3).to_csv(copy / "progress.csv", index=False)
