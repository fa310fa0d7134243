"""Play two models on the same levels, and give their paired difference."""

import argparse

from sb3_fruitbot_cli.arguments import MODEL_HELP, add_playing_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="A", help=MODEL_HELP)
    parser.add_argument("second", metavar="B", help="another")
    add_playing_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from sb3_fruitbot.evaluation.comparison import Comparison
    from sb3_fruitbot.evaluation.trained_model import TrainedModel

    first, second = (
        TrainedModel.load(name, distribution_mode=args.distribution_mode, device=args.device, stages=args.stages)
        for name in (args.first, args.second)
    )
    print(Comparison.play((first, second), args.start_level, args.num_levels, args.seed, args.deterministic))
