"""Time this package's training beside the stock stack's. Run it on an idle machine."""

import argparse
import json

from sb3_fruitbot_cli.arguments import add_device_argument, user_path

# Each of our rows, and the stock row that it is compared with.
_USUAL = {
    **dict.fromkeys(["default", "default_loop", "best", "general", "general_loop", "paper"], "stock"),
    **dict.fromkeys(["default_lstm", "impala_lstm"], "stock_lstm"),
}
# bfloat16 takes many minutes on a CPU without instructions for it, and Atari needs its extra.
_COMPARISONS = {**_USUAL, "paper_bfloat16": "stock", "impala_lstm_bfloat16": "stock_lstm", "general_atari": "stock_atari"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", type=user_path, metavar="FILE", help="write the figures")
    parser.add_argument("--presets", nargs="+", choices=list(_COMPARISONS), default=list(_USUAL), help="the rows to time")
    parser.add_argument(
        "--batch-size", type=int, default=2048, help="minibatch of the IMPALA rows (default: the paper's 2048)"
    )
    add_device_argument(parser)


def run(args: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.table import Table

    from sb3_fruitbot.benchmark import describe_machine, measure_in_fresh_process
    from sb3_fruitbot.common.checks import check_integer
    from sb3_fruitbot.common.files import check_writable, write_text
    from sb3_fruitbot.common.replacing import check_replaceable, is_json_with

    if check_integer("--batch-size", args.batch_size, 64, 16384) % 64:
        raise ValueError("--batch-size must be a multiple of 64, the number of envs")
    if args.json:
        check_writable(args.json)
        check_replaceable(args.json, "a benchmark's JSON", lambda path: is_json_with(path, ("format", "machine", "rows")))
    names = ["game"]
    for preset in args.presets:
        names += [_COMPARISONS[preset], preset]
    timings = {}
    for name in dict.fromkeys(names):
        print(f"Timing {name}...", flush=True)
        timings[name] = measure_in_fresh_process(name, args.batch_size, args.device)

    speeds = {name: timing["frames_per_second"] for name, timing in timings.items()}
    # The game is compared with the first stock row, and a stock row with itself.
    baselines = {**_COMPARISONS, "game": _COMPARISONS[args.presets[0]]}
    speedups = {name: speed / speeds[baselines.get(name, name)] for name, speed in speeds.items()}

    machine = describe_machine(args.device)
    print(", ".join(f"{key}: {value}" for key, value in machine.items()))
    table = Table("", "frames/s", "x stock", "of limit", "game", "inference", "update", "other", "peak MiB", box=None)
    rows = {}
    for name, timing in timings.items():
        share_of_limit = speeds[name] / speeds["game"]
        rows[name] = {**timing, "speedup": speedups[name], "share_of_limit": share_of_limit}
        shares = [f"{share:.1%}" for share in (share_of_limit, *timing["time_shares"].values())]
        table.add_row(name, f"{speeds[name]:,.0f}", f"{speedups[name]:.2f}", *shares, f"{timing['peak_memory_mib']:,.0f}")
    Console(width=110).print(table)
    if args.json:
        write_text(args.json, json.dumps({"format": 1, "machine": machine, "rows": rows}, indent=2))
