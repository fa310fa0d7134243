"""Compare runs in one self-contained HTML page."""

import argparse
from pathlib import Path

from sb3_fruitbot_cli.arguments import user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=user_path, metavar="RUN", help="a run folder, or a folder with runs below it")
    output_help = "the page, or a folder for report.html; PNG and CSV files go beside it (default: report/)"
    parser.add_argument("-o", "--output", type=user_path, default=Path("report"), metavar="PATH", help=output_help)
    parser.add_argument("--clips", type=int, default=3, metavar="K", help="worst levels to show per group (default: 3)")
    load_help = "load the models of unfinished runs, and the modules that runs name, for clips; only for runs that you trust"
    parser.add_argument("--load-models", action="store_true", help=load_help)


def run(args: argparse.Namespace) -> None:
    from sb3_fruitbot.report.page import write_report
    from sb3_fruitbot.report.runs import read_groups
    from sb3_fruitbot.storage.files import check_writable
    from sb3_fruitbot.validation import check_integer

    n_clips = check_integer("--clips", args.clips, 0, 20)
    groups = read_groups(args.runs)
    page = args.output if args.output.suffix.lower() in (".html", ".htm") else args.output / "report.html"
    page.parent.mkdir(parents=True, exist_ok=True)
    check_writable(page)
    write_report(groups, page, n_clips, args.load_models)
    print(f"Wrote {page}")
