"""Run folders with chosen scores, laid out as a real run's are."""

import json
from pathlib import Path

import numpy as np

from sb3_fruitbot.envs.procgen.games import GAMES
from sb3_fruitbot.report.runs import find_runs
from sb3_fruitbot.report.selection import select

STORED = Path(__file__).parents[1] / "data/format1/runs/default"
RESULTS = Path(__file__).parents[2] / "benchmarks/runs/procgen16"
STUDY_GAMES = ("bigfish", "maze", "starpilot")
#: Seeds by games.
SCORES = np.array([[0.1, 0.2, 0.6], [0.2, 0.3, 0.7], [0.3, 0.4, 1.7]])


def write_run(method, game, seed, normalized, gap=0.1, frames=2_000_000, mode="easy", levels=200, **hyperparams):
    """Its curves have ten points, and rise in a straight line to its score."""
    low, high = GAMES[game].easy_range if mode == "easy" else GAMES[game].hard_range
    unseen, training = (low + score * (high - low) for score in (normalized, normalized + gap))
    Path("runs").mkdir(exist_ok=True)
    # Runs are read in the order of their folders' names, which is the order in which they were written.
    path = Path("runs", f"{len(list(Path('runs').iterdir())):04}")
    path.mkdir()

    record, scores = (json.loads((STORED / name).read_text()) for name in ("run.json", "scores.json"))
    record.update(method=method, game=game, seed=seed, run_id=str(path))
    record["hyperparams"]["env_kwargs"].update(distribution_mode=mode, num_levels=levels)
    record["hyperparams"].update(n_timesteps=frames // 4, **hyperparams)
    scores.update(mean_return=unseen, train_frames=frames, training={**scores["training"], "mean_return": training})
    if levels == 0:
        scores.update(label="training")
        scores["training"]["mean_return"] = unseen
    (path / "run.json").write_text(json.dumps(record))
    (path / "scores.json").write_text(json.dumps(scores))
    shares = np.linspace(0.1, 1, 10)
    write_log(path, frames * shares, low + shares * (training - low), low + shares * (unseen - low))
    return path


def write_log(folder, frames, training, validation):
    rows = [
        f"{count},{count / 3000},{first},{second}\n" for count, first, second in zip(frames, training, validation, strict=True)
    ]
    header = "time/game_frames,time/run_seconds,rollout/ep_rew_mean,eval/mean_reward\n"
    (folder / "progress.csv").write_text("".join([header, *rows]))


def write_study(**scores):
    for method, by_seed in scores.items():
        for (seed, game), score in np.ndenumerate(by_seed):
            write_run(method, STUDY_GAMES[game], seed, score)


def read_groups():
    return select(find_runs(["runs"]))[0]


def read_sections(**options):
    return select(find_runs(["runs"]), **options)[1]
