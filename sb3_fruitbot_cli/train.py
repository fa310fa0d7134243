"""Train an agent, and score it on levels that it never saw."""

import argparse
from typing import Any

from sb3_fruitbot_cli.arguments import add_device_argument, user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "game",
        nargs="?",
        metavar="GAME",
        help="such as starpilot, maze+heist, all, Breakout, or a Gymnasium id (default: fruitbot)",
    )
    add("--preset", metavar="NAME", help="a preset or a YAML file (default: the game's own)")
    add("--frames", metavar="N", help="the budget in game frames (default: the preset's)")
    add("--seed", type=int, metavar="S", help="default: a random one")
    add("--set", nargs="+", action="extend", metavar="KEY=VALUE", help="change a key or a dotted path; values are YAML")
    add("-o", "--output", type=user_path, metavar="FOLDER", help="the same command resumes there (default: logs/ALGO/GAME_N)")
    add("--algo", help="such as ppo_lstm or dqn (default: ppo)")
    add("--resume", metavar="RUN", help="go on training a run or a model, on its own game")
    add("--fine-tune", metavar="MODEL", help="start from a model's weights")
    add("--tensorboard-log", type=user_path, metavar="FOLDER", help="also log to TensorBoard")
    add("--wandb-project", metavar="NAME", help="also log to this project of Weights & Biases")
    add_device_argument(parser)


def run(args: argparse.Namespace) -> None:
    from sb3_fruitbot.runs.driver import Request
    from sb3_fruitbot.runs.options import RunOptions
    from sb3_fruitbot.settings.yaml_files import read_yaml_value

    request = Request(
        env=args.game,
        preset=args.preset,
        algo=args.algo,
        frames=None if args.frames is None else read_yaml_value("--frames", args.frames),
        seed=args.seed,
        overrides=_read_changes(args.set or []),
        fine_tune=args.fine_tune,
        resume=args.resume,
    )
    options = RunOptions(
        device=args.device,
        folder=args.output,
        tensorboard_log=args.tensorboard_log,
        wandb_project=args.wandb_project,
        command=args.command_line,
    )
    request.open(options).complete()


def _read_changes(pairs: list[str]) -> dict[str, Any]:
    from sb3_fruitbot.settings.yaml_files import read_yaml_value

    changes: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not (key.strip() and equals):
            raise ValueError(f"--set takes KEY=VALUE, as in gamma=0.99, and not {pair}")
        if key.strip() in changes:
            raise ValueError(f"--set gives {key} twice")
        changes[key.strip()] = read_yaml_value(f"--set {key}", text)
    return changes
