"""Score a saved model on its training levels and on unseen ones."""

import argparse

from sb3_fruitbot_cli.arguments import add_model_arguments, model_options, user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--random", action="store_true", help="score random actions in the model's place, as a baseline")
    parser.add_argument("--json", type=user_path, metavar="FILE", help="write the scores, and every episode's actions")
    parser.add_argument("--csv", type=user_path, metavar="FILE", help="write one row per episode")


def run(args: argparse.Namespace) -> None:
    from sb3_fruitbot.common.files import check_writable
    from sb3_fruitbot.evaluation.evaluate import evaluate
    from sb3_fruitbot.evaluation.scores import check_csv_path, check_json_path
    from sb3_fruitbot.storage.finding import find_model

    model = find_model(args.model)
    outputs = [path for path in (args.json, args.csv) if path]
    if len({path.resolve() for path in (model, *outputs)}) <= len(outputs):
        raise ValueError("The model, --json and --csv must be different files")
    for path in outputs:
        check_writable(path)
    if args.json:
        check_json_path(args.json)
    if args.csv:
        check_csv_path(args.csv)
    evaluation = evaluate(model, **model_options(args), random_actions=args.random, progress_bar=True)
    print(f"Model: {model}")
    evaluation.print()
    if args.json:
        evaluation.save_json(args.json)
    if args.csv:
        evaluation.save_csv(args.csv)
