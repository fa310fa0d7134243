"""Arguments that several subcommands share."""

import argparse
import re
from pathlib import Path


def user_path(text: str) -> Path:
    return Path(text).expanduser()


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file, a checkpoint, a run folder, or 'pretrained'")
    parser.add_argument("--start-level", type=int, metavar="S", help="first level to play")
    parser.add_argument("--num-levels", "--episodes", type=int, metavar="N", help="number of levels or episodes to play")
    parser.add_argument("--stages", nargs="+", metavar="STAGE", help="Mario's stages to play, such as 1-1")
    parser.add_argument("--distribution-mode", metavar="MODE", help="default: the mode of training")
    parser.add_argument("--deterministic", action="store_true", help="take the likeliest action instead of sampling")
    parser.add_argument("--seed", type=int, default=0, help="seeds the sampling of actions (default: 0)")
    add_device_argument(parser)
    own_code = parser.add_argument_group("for a model that does not record its training")
    own_code.add_argument("--game", help="default: fruitbot")
    own_code.add_argument(
        "--train-levels", type=int, nargs=2, metavar=("S", "N"), help="its start_level and num_levels (default: 0 200)"
    )


def add_device_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", type=_device, default="auto", help="cpu, cuda or cuda:N (default: CUDA if present)")


def _device(text: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", text.lower()):
        raise argparse.ArgumentTypeError(f"expected auto, cpu, mps, cuda or cuda:N, not {text!r}")
    return text.lower()
