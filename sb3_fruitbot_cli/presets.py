"""List the hyperparameter presets, or print one."""

import argparse
import itertools


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="print this preset's YAML, with all that it inherits written out")


def run(args: argparse.Namespace) -> None:
    import yaml

    from sb3_fruitbot.common.checks import check_choice
    from sb3_fruitbot.settings.presets import list_presets, shipped_preset

    texts = {name: path.read_text(encoding="utf-8") for name, path in list_presets().items()}
    if not args.name:
        for name, text in texts.items():
            print(f"{name:17} {text.splitlines()[0].removeprefix('# ')}")
        print("\nChoose one with: sb3-fruitbot train GAME --preset NAME")
        return
    name = check_choice("preset", args.name, texts)
    # A preset that inherits nothing is printed with its comments.
    if "extends:" not in texts[name]:
        print(texts[name], end="")
        return
    print(*itertools.takewhile(lambda line: line.startswith("#"), texts[name].splitlines()), sep="\n")
    print(yaml.safe_dump(shipped_preset(name), sort_keys=False, default_flow_style=None, width=120), end="")
