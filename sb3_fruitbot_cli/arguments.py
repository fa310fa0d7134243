"""Arguments that several subcommands share."""

import argparse
import re
from pathlib import Path
from typing import Any

MODEL_HELP = "a model file, a checkpoint, a run folder, or a shipped agent such as 'pretrained-maze'"
PLAYER_HELP = "a player's dotted path, or any list of players as YAML, in place of the model's own; 'none' leaves none"


def user_path(text: str) -> Path:
    return Path(text).expanduser()


def add_playing_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--start-level", type=int, metavar="S", help="first level to play")
    parser.add_argument("--num-levels", "--episodes", type=int, metavar="N", help="number of levels or episodes to play")
    parser.add_argument("--stages", nargs="+", metavar="STAGE", help="Mario's stages to play, such as 1-1")
    parser.add_argument("--distribution-mode", metavar="MODE", help="default: the mode of training")
    parser.add_argument("--deterministic", action="store_true", help="take the likeliest action instead of sampling")
    parser.add_argument("--seed", type=int, default=0, help="seeds the sampling of actions (default: 0)")
    add_device_argument(parser)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    add_playing_arguments(parser)
    parser.add_argument("--levels", type=int, nargs="+", metavar="LEVEL", help="play just these, in place of a range")
    parser.add_argument("--player", metavar="PLAYER", help=PLAYER_HELP)
    changed = parser.add_argument_group("to see what a model overfits to")
    add_game_argument(changed)
    add_looks_argument(changed)
    changed.add_argument(
        "--visuals", type=_switch, nargs="+", default=[], metavar="OPTION=BOOL", help="such as use_backgrounds=false"
    )
    own_code = parser.add_argument_group("for a model that does not record its training")
    own_code.add_argument("--game", help="default: fruitbot")
    own_code.add_argument(
        "--train-levels", type=int, nargs=2, metavar=("S", "N"), help="its start_level and num_levels (default: 0 200)"
    )


def add_game_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--on-game", metavar="GAME", help="play this Procgen game: another than that of training, or one of several"
    )


def add_looks_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--looks",
        nargs="+",
        metavar="LOOK",
        help="'all', names such as noise or monochrome, or dotted paths of functions on a frame",
    )


def add_device_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", type=_device, default="auto", help="cpu, cuda or cuda:N (default: CUDA if present)")


def boolean(text: str) -> bool:
    words = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
    if text.lower() not in words:
        raise argparse.ArgumentTypeError(f"expected True or False, not {text!r}")
    return words[text.lower()]


def _switch(text: str) -> tuple[str, bool]:
    name, *value = re.split("[=:]", text, maxsplit=1)
    return name, boolean(value[0]) if value else True


def model_options(args: argparse.Namespace) -> dict[str, Any]:
    """What :func:`add_model_arguments` parsed, as ``evaluate`` and ``record`` both take it."""
    names = "start_level num_levels levels distribution_mode stages deterministic seed game train_levels on_game looks device"
    options = {name: getattr(args, name) for name in names.split()}
    return {**options, "visuals": dict(args.visuals), "player": player_setting(args.player)}


def player_setting(text: str | None) -> Any:
    """A flag's text as ``evaluate`` takes it."""
    from sb3_fruitbot.settings.yaml_files import read_yaml_value

    if text is None:
        return None
    if text.lower() == "none":
        return False
    return read_yaml_value("The player", text) or False


def _device(text: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", text.lower()):
        raise argparse.ArgumentTypeError(f"expected auto, cpu, mps, cuda or cuda:N, not {text!r}")
    return text.lower()
