"""The ``sb3-fruitbot`` command. Each subcommand is a module with ``add_arguments`` and ``run``."""

import argparse
import sys
from collections.abc import Sequence

from sb3_fruitbot import __version__
from sb3_fruitbot.cli import bench, evaluate, presets, record, report, sweep, train

_COMMANDS = {
    "train": train,
    "evaluate": evaluate,
    "record": record,
    "report": report,
    "sweep": sweep,
    "bench": bench,
    "presets": presets,
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="sb3-fruitbot", description="Train and evaluate agents on Procgen FruitBot.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        module.add_arguments(subparsers.add_parser(name, help=module.__doc__, description=module.__doc__))
    args = parser.parse_args(argv)
    try:
        _COMMANDS[args.command].run(args)
    except (ValueError, OSError, ImportError) as error:
        sys.exit(f"sb3-fruitbot {args.command}: error: {' '.join(str(error).split())}")
    except KeyboardInterrupt:
        sys.exit(130)
