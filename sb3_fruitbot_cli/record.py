"""Film a saved model as an MP4 or a GIF. No display is needed."""

import argparse

from sb3_fruitbot_cli.arguments import add_model_arguments, model_options, user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("-o", "--output", type=user_path, metavar="FILE", help="an .mp4 or .gif (default: GAME.mp4)")
    parser.add_argument(
        "--best", type=int, default=0, metavar="K", help="evaluate the range (default: 100 test levels), film the best K"
    )
    parser.add_argument("--worst", type=int, default=0, metavar="K", help="the same for the worst K")
    parser.add_argument(
        "--panel",
        action="store_true",
        help="show the action probabilities, the critic's estimate, and where the agent thinks that it is",
    )
    parser.add_argument("--saliency", action="store_true", help="tint the parts of the frame that the action depends on")
    parser.add_argument("--frames-dir", type=user_path, metavar="FOLDER", help="also save every frame there as a PNG")


def run(args: argparse.Namespace) -> None:
    from sb3_fruitbot.outputs.recording import record

    shown = {name: getattr(args, name) for name in ("best", "worst", "panel", "saliency", "frames_dir")}
    video = record(args.model, args.output, **model_options(args), **shown)
    for episode in video.episodes:
        print(f"{video.unit.title()} {episode.level}: return {episode.score:g}, {episode.frames} frames")
    print(f"Wrote {video.path}")
