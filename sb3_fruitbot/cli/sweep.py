"""Train a grid of settings times seeds, evaluate each run, and compare them in a report."""

import argparse
import importlib.util
from functools import partial
from pathlib import Path
from typing import Any

from sb3_fruitbot.cli.arguments import user_path
from sb3_fruitbot.runs.info import RUN_FILE
from sb3_fruitbot.validation import check_integer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sweep", metavar="FILE", help="a sweep's YAML file, or the name of a shipped sweep")
    parser.add_argument("-o", "--output", type=user_path, metavar="FOLDER", help="default: logs/ and the file's name")
    parser.add_argument("--threads", type=int, default=1, metavar="N", help="CPU threads of each run (default: 1)")
    parser.add_argument("--workers", type=int, metavar="N", help="runs at a time (default: as many as the cores hold)")
    parser.add_argument("--ray-address", metavar="ADDRESS", help="run on this Ray cluster, such as auto or HOST:6379")
    parser.add_argument("--dry-run", action="store_true", help="check the file and list the runs")


def run(args: argparse.Namespace) -> None:
    # These are slow to import, and only this command needs them.
    from sb3_fruitbot.report.page import write_report
    from sb3_fruitbot.report.runs import read_groups
    from sb3_fruitbot.sweep.grid import find_sweep, read_jobs
    from sb3_fruitbot.sweep.schedule import job_state, run_jobs
    from sb3_fruitbot.zoo.in_folder import exclusive_use

    path = find_sweep(args.sweep)
    folder = args.output or Path("logs", path.stem)
    jobs = read_jobs(path)
    states = [job_state(job, folder) for job in jobs]
    if args.dry_run:
        for job, state in zip(jobs, states, strict=True):
            print(
                f"{state:9}{folder / job.name}  {job.run.game}, {job.run.algo}, {job.run.hyperparams['n_timesteps']:,} steps"
            )
        return

    unfinished = [job for job, state in zip(jobs, states, strict=True) if state != "finished"]
    start, at_once = _cluster(args, len(jobs)) if args.ray_address else _this_machine(args)
    print(f"{len(jobs)} runs in {folder}, of which {len(jobs) - len(unfinished)} are already finished")
    with exclusive_use(folder):
        failed = run_jobs(unfinished, folder, start, at_once)
        if started := [folder / job.name for job in jobs if (folder / job.name / RUN_FILE).is_file()]:
            write_report(read_groups(started), page := folder / "report.html", n_clips=1)
            print(f"Wrote {page}")
    if failed:
        raise ValueError(f"{len(failed)} of {len(jobs)} runs failed: {', '.join(job.name for job in failed)}")


def _this_machine(args: argparse.Namespace) -> tuple[Any, int]:
    from sb3_fruitbot.sweep.local import LocalRun, count_cores

    threads = check_integer("--threads", args.threads, 1, count_cores())
    capacity = count_cores() // threads
    workers = capacity if args.workers is None else check_integer("--workers", args.workers, 1, capacity)
    return partial(LocalRun, threads=threads), workers


def _cluster(args: argparse.Namespace, n_jobs: int) -> tuple[Any, int]:
    if importlib.util.find_spec("ray") is None:
        raise ImportError("--ray-address needs the ray extra. In a clone of sb3-fruitbot: pip install '.[ray]'")
    from sb3_fruitbot.sweep.cluster import ClusterRun, connect

    threads = check_integer("--threads", args.threads, 1)
    workers = n_jobs if args.workers is None else check_integer("--workers", args.workers, 1)
    connect(args.ray_address, threads)
    return partial(ClusterRun, threads=threads), workers
