"""Train a grid of settings times seeds, evaluate each run, and compare them in a report."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from sb3_fruitbot_cli.arguments import add_device_argument, user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sweep", metavar="FILE", help="a sweep's YAML file, or the name of a shipped sweep")
    parser.add_argument("-o", "--output", type=user_path, metavar="FOLDER", help="default: logs/ and the file's name")
    parser.add_argument(
        "--with",
        dest="methods",
        type=user_path,
        nargs="+",
        default=[],
        metavar="FILE",
        help="your own entries, as further variants",
    )
    parser.add_argument(
        "--threads", type=int, metavar="N", help="CPU threads of each run (default: 1, and with a GPU any spare cores)"
    )
    parser.add_argument("--workers", type=int, metavar="N", help="runs at a time (default: as many as the cores hold)")
    cluster = parser.add_mutually_exclusive_group()
    cluster.add_argument("--ray-address", metavar="ADDRESS", help="run on this Ray cluster, such as auto or HOST:6379")
    cluster.add_argument(
        "--slurm", nargs="*", metavar="OPTION=VALUE", help="queue the runs on Slurm, as in partition=gpu time=8:00:00 gpus=1"
    )
    parser.add_argument("--run", type=int, metavar="N", help="train only this run; --dry-run shows the numbers, from 1")
    parser.add_argument("--wandb-project", metavar="NAME", help="also log to this project of Weights & Biases")
    parser.add_argument(
        "--dry-run", action="store_true", help="check the file and list the runs, running no code that it names"
    )
    add_device_argument(parser)
    parser.add_argument(
        "--runs-per-gpu", type=int, metavar="N", help="runs that share a GPU (default: as many as fit its memory)"
    )


def run(args: argparse.Namespace) -> None:
    from sb3_fruitbot.common.trust import reading_only
    from sb3_fruitbot.runs.folders import exclusive_use
    from sb3_fruitbot.runs.wandb_log import check_wandb
    from sb3_fruitbot.sweeps import JobOptions
    from sb3_fruitbot.sweeps.grid import find_sweep
    from sb3_fruitbot.sweeps.plan import SweepPlan
    from sb3_fruitbot.sweeps.shared_folder import SharedFolder
    from sb3_fruitbot.sweeps.slots import make_slots
    from sb3_fruitbot.sweeps.slurm import SlurmQueue

    file = find_sweep(args.sweep)
    path = args.output or Path("logs", file.stem)
    if args.dry_run:
        with reading_only():
            print(SweepPlan(file, path, args.run, args.methods).describe())
        return

    if args.wandb_project is not None:
        check_wandb(args.wandb_project)
    plan = SweepPlan(file, path, args.run, args.methods)
    _check_report_is_replaceable(path)
    folder = SharedFolder(path, plan.run_names, _write_report)
    jobs = plan.unfinished_jobs()
    options = JobOptions(args.threads, args.device, args.wandb_project, args.trust_code)
    queue, slots = None, []
    if args.slurm is None:
        slots = make_slots(options, args.workers, args.runs_per_gpu, args.ray_address, jobs.values())
    else:
        queue = SlurmQueue(folder, args.slurm, options, args.workers)
    if args.run is None:
        print(f"{len(plan.run_names)} runs in {path}, of which {len(plan.run_names) - len(jobs)} are already finished")
    elif not jobs:
        print(f"Run {args.run}, in {path / plan.chosen[args.run]}, is already finished")
    plan.warn_of_changed_code()
    for job in jobs.values():
        job.keep_private()

    with ExitStack() as stack:
        # Single runs share the sweep's folder, and each locks only its own.
        if args.run is None:
            stack.enter_context(exclusive_use(path))
        with folder.taking_turns():
            plan.presets.write()
        if queue and jobs:
            queue.submit(jobs)
        else:
            folder.train(jobs, slots)


def _check_report_is_replaceable(folder: Path) -> None:
    from sb3_fruitbot.report.files import find_earlier_report

    find_earlier_report(folder / "report.html")


def _write_report(run_folders: list[Path], page: Path) -> None:
    from sb3_fruitbot.report.page import write_report
    from sb3_fruitbot.report.runs import find_runs

    write_report(find_runs(run_folders), page)
