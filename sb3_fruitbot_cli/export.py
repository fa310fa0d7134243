"""Write a model as ONNX, with its preprocessing and players inside, and the table from its outputs to the game's keys."""

import argparse
from pathlib import Path

from sb3_fruitbot_cli.arguments import MODEL_HELP, PLAYER_HELP, player_setting, user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("-o", "--output", type=user_path, metavar="FILE", help="default: GAME.onnx")
    parser.add_argument("--player", metavar="PLAYER", help=PLAYER_HELP)


def run(args: argparse.Namespace) -> None:
    from sb3_fruitbot.evaluation.trained_model import TrainedModel
    from sb3_fruitbot.outputs.onnx import export_onnx

    trained = TrainedModel.open(args.model, device="cpu", player=player_setting(args.player))
    output = args.output or Path(f"{trained.run.game.replace('/', '-')}.onnx")
    print(f"Wrote {output} and {export_onnx(trained, output)}")
