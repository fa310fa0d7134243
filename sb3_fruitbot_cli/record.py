"""Film a saved model as an MP4 or a GIF. No display is needed."""

import argparse
from pathlib import Path

from sb3_fruitbot_cli.arguments import add_model_arguments, user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("-o", "--output", type=user_path, metavar="FILE", help="an .mp4 or .gif (default: GAME.mp4)")
    parser.add_argument("--levels", type=int, nargs="+", metavar="LEVEL", help="film these (default: the first test level)")
    parser.add_argument(
        "--best", type=int, default=0, metavar="K", help="evaluate the range (default: 100 test levels), film the best K"
    )
    parser.add_argument("--worst", type=int, default=0, metavar="K", help="the same for the worst K")
    parser.add_argument("--panel", action="store_true", help="show the action probabilities and the critic's estimate")
    parser.add_argument("--frames-dir", type=user_path, metavar="FOLDER", help="also save every frame there as a PNG")


def run(args: argparse.Namespace) -> None:
    from sb3_fruitbot.evaluation.recording import Filming
    from sb3_fruitbot.evaluation.trained_model import TrainedModel

    trained = TrainedModel.load(
        args.model, args.game, args.distribution_mode, args.train_levels, None, args.device, args.stages
    )
    output = args.output or Path(f"{trained.run.game.replace('/', '-')}.mp4")
    filming = Filming(trained, output, args.seed, args.deterministic, args.panel, args.frames_dir)
    for episode in filming.write(filming.choose_levels(args.levels, args.start_level, args.num_levels, args.best, args.worst)):
        print(f"{trained.task.unit.title()} {episode.level}: return {episode.score:g}, {episode.frames} frames")
    print(f"Wrote {output}")
