"""
Copies a sweep's finished runs to benchmarks/runs, with only what a report reads:

    python benchmarks/scripts/collect.py logs/procgen16
"""

import argparse
import json
import shutil
from pathlib import Path

import pandas as pd

COLUMNS = ["time/game_frames", "time/run_seconds", "rollout/ep_rew_mean", "eval/mean_reward"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sweep", type=Path)
sweep = parser.parse_args().sweep
for scores_file in sweep.rglob("scores.json"):
    run, scores = scores_file.parent, json.loads(scores_file.read_text())
    copy = Path(__file__).parents[1] / "runs" / sweep.name / run.relative_to(sweep)
    copy.mkdir(parents=True, exist_ok=True)
    shutil.copy(run / "run.json", copy)
    (copy / "scores.json").write_text(json.dumps({**scores, "episodes": []}, indent=1))
    pd.read_csv(run / "progress.csv").reindex(columns=COLUMNS).round(3).to_csv(copy / "progress.csv", index=False)
