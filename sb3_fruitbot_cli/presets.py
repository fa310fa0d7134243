"""List the hyperparameter presets, or print one."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="print this preset's YAML")


def run(args: argparse.Namespace) -> None:
    from sb3_fruitbot.experiments.presets import list_presets
    from sb3_fruitbot.validation import check_choice

    texts = {name: path.read_text(encoding="utf-8") for name, path in list_presets().items()}
    if args.name:
        print(texts[check_choice("preset", args.name, texts)], end="")
        return
    for name, text in texts.items():
        print(f"{name:12} {text.splitlines()[0].removeprefix('# ')}")
    print("\nChoose one with: rl_zoo3 train --algo ALGO --env GAME -conf NAME")
