"""
The ``sb3-fruitbot`` command. Each subcommand is a module with ``add_arguments`` and ``run``.

It lies outside ``sb3_fruitbot``, whose import loads torch, and imports that only inside ``run``. So ``--help`` is quick.
"""

import argparse
import importlib.metadata
import shlex
import sys
from collections.abc import Sequence

from sb3_fruitbot_cli import (
    agents,
    bench,
    collect,
    compare,
    evaluate,
    export,
    play,
    presets,
    record,
    report,
    study,
    sweep,
    train,
)

_MODULES = (train, evaluate, compare, record, play, export, collect, report, sweep, bench, presets, agents, study)
_OPEN_MODELS = (train, evaluate, compare, record, play, export, collect, sweep, study)
_TRUST_HELP = "let a model that you did not train on this machine run the code that it holds or names"
_COMMANDS = {module.__name__.rpartition(".")[2]: module for module in _MODULES}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="sb3-fruitbot", description="Train and evaluate agents on Procgen.")
    parser.add_argument("--version", action="version", version=importlib.metadata.version("sb3-fruitbot"))
    parser.set_defaults(trust_code=False)
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(subparser)
        if module in _OPEN_MODELS:
            subparser.add_argument("--trust-code", action="store_true", help=_TRUST_HELP)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    parser = make_parser()
    parser.set_defaults(command_line=shlex.join([parser.prog, *argv]))
    args = parser.parse_args(argv)

    from sb3_fruitbot.common.errors import one_line_errors
    from sb3_fruitbot.common.trust import trusting_code

    with one_line_errors(f"{parser.prog} {args.command}"), trusting_code(args.trust_code):
        _COMMANDS[args.command].run(args)
