"""Compare runs in one self-contained HTML page."""

import argparse
from pathlib import Path

from sb3_fruitbot_cli.arguments import user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    runs_help = "a run folder, or a folder with runs below it; NAME=RUN gives their method a name"
    parser.add_argument("runs", nargs="*", metavar="RUN", help=runs_help)
    output_help = "the page, or a folder for report.html; figures and tables go beside it (default: report/)"
    parser.add_argument("-o", "--output", type=user_path, default=Path("report"), metavar="PATH", help=output_help)
    parser.add_argument("--clips", type=int, metavar="K", help="worst levels to show of each method on each game")
    parser.add_argument("--published", action="store_true", help="put published scores beside yours")
    parser.add_argument("--baseline", action="store_true", help="put this package's results on the 16 games beside yours")
    parser.add_argument("--games", nargs="+", default=[], metavar="GAME", help="show only these games")
    parser.add_argument("--methods", nargs="+", default=[], metavar="NAME", help="show only these methods, in this order")
    smooth_help = "average each training curve over N logged points (default: 1, as it was logged)"
    parser.add_argument("--smooth", type=int, default=1, metavar="N", help=smooth_help)
    load_help = "load the models of unfinished runs, and the modules that runs name, for clips; only for runs that you trust"
    parser.add_argument("--load-models", action="store_true", help=load_help)


def run(args: argparse.Namespace) -> None:
    if not args.runs and not args.baseline:
        raise ValueError("Give a folder of runs, or --baseline. Folders go before --games and --methods")

    from sb3_fruitbot.common.checks import check_integer
    from sb3_fruitbot.common.files import check_writable
    from sb3_fruitbot.report.baseline import read_baseline
    from sb3_fruitbot.report.page import write_report
    from sb3_fruitbot.report.runs import find_runs

    if args.clips is not None:
        check_integer("--clips", args.clips, 0, 20)
    smooth = check_integer("--smooth", args.smooth, 1, 10_000)
    runs = []
    if args.baseline:
        runs += read_baseline()
    if args.runs:
        runs += find_runs(args.runs)
    page = args.output
    if page.suffix.lower() not in (".html", ".htm"):
        page = page / "report.html"
    page.parent.mkdir(parents=True, exist_ok=True)
    check_writable(page)
    write_report(
        runs, page, args.clips, args.published, args.load_models, games=args.games, methods=args.methods, smooth=smooth
    )
    print(f"Wrote {page}")
