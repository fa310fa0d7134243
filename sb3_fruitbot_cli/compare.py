"""Play two models on the same levels, and give their paired difference."""

import argparse

from sb3_fruitbot_cli.arguments import (
    MODEL_HELP,
    PLAYER_HELP,
    add_game_argument,
    add_looks_argument,
    add_playing_arguments,
    player_setting,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="A", help=MODEL_HELP)
    parser.add_argument("second", metavar="B", help="another")
    add_playing_arguments(parser)
    add_game_argument(parser)
    add_looks_argument(parser)
    parser.add_argument("--player-a", metavar="PLAYER", help=f"for A: {PLAYER_HELP}")
    parser.add_argument("--player-b", metavar="PLAYER", help="the same for B")


def run(args: argparse.Namespace) -> None:
    from sb3_fruitbot.evaluation.comparison import compare

    comparison = compare(
        args.first,
        args.second,
        start_level=args.start_level,
        num_levels=args.num_levels,
        distribution_mode=args.distribution_mode,
        stages=args.stages,
        on_game=args.on_game,
        looks=args.looks,
        deterministic=args.deterministic,
        seed=args.seed,
        players=(player_setting(args.player_a), player_setting(args.player_b)),
        device=args.device,
        progress_bar=True,
    )
    print(comparison)
