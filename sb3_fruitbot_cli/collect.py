"""Record a model's play as a Minari dataset."""

import argparse

from sb3_fruitbot_cli.arguments import MODEL_HELP, PLAYER_HELP, add_device_argument, add_game_argument, player_setting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument(
        "--dataset-id", metavar="ID", help="its name in $MINARI_DATASETS_PATH or ~/.minari/datasets (default: procgen/GAME-v0)"
    )
    amount = parser.add_mutually_exclusive_group()
    amount.add_argument("--frames", type=float, metavar="N", help="game frames, in whole episodes, such as 1e6 (default: 1e5)")
    amount.add_argument("--episodes", type=int, metavar="N", help="episodes, in place of a number of frames")
    parser.add_argument("--start-level", type=int, metavar="S", help="first level to play (default: as in training)")
    parser.add_argument("--num-levels", type=int, metavar="N", help="levels to go round; 0 for all (default: as in training)")
    parser.add_argument("--distribution-mode", metavar="MODE", help="default: the mode of training")
    parser.add_argument("--random-share", type=float, default=0.0, metavar="P", help="share of random decisions (default: 0)")
    parser.add_argument("--deterministic", action="store_true", help="take the likeliest action instead of sampling")
    parser.add_argument("--seed", type=int, default=0, help="seeds the sampled and the random actions (default: 0)")
    parser.add_argument("--player", metavar="PLAYER", help=PLAYER_HELP)
    parser.add_argument(
        "--overwrite", action="store_true", help="replace a dataset of the same id, once the new one is complete"
    )
    parser.add_argument("--game", help="for a model that does not record its training (default: fruitbot)")
    add_game_argument(parser)
    add_device_argument(parser)


def run(args: argparse.Namespace) -> None:
    from sb3_fruitbot.outputs.datasets.collection import collect

    names = "frames episodes start_level num_levels distribution_mode random_share deterministic seed overwrite game"
    options = {name: getattr(args, name) for name in names.split()}
    collect(
        args.model, args.dataset_id, player=player_setting(args.player), on_game=args.on_game, device=args.device, **options
    )
