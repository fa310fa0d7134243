"""Film a saved model as an MP4 or a GIF. No display is needed."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from sb3_fruitbot.cli.arguments import add_model_arguments, user_path
from sb3_fruitbot.evaluation.recording import film_level
from sb3_fruitbot.evaluation.splits import Scorer
from sb3_fruitbot.evaluation.subject import Subject
from sb3_fruitbot.evaluation.video import check_video_path, write_video
from sb3_fruitbot.runs.files import check_writable
from sb3_fruitbot.validation import check_integer

MAX_FILMED_LEVELS = 100
_DEFAULT_LEVELS_TO_RANK = 100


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
    check_integer("--seed", args.seed, 0)
    subject = Subject.load(
        args.model, args.game, args.distribution_mode, args.train_levels, device=args.device, stages=args.stages
    )
    output = args.output or Path(f"{subject.run.game}.mp4")
    check_video_path(output)
    if args.frames_dir:
        args.frames_dir.mkdir(parents=True, exist_ok=True)
        check_writable(args.frames_dir / "frame.png")
    write_video(output, _film(subject, _choose_levels(subject, args), args), subject.setup.video_fps())
    print(f"Wrote {output}")


def _choose_levels(subject: Subject, args: argparse.Namespace) -> list[int]:
    n_ranked = check_integer("--best", args.best, 0) + check_integer("--worst", args.worst, 0)
    if args.levels:
        if n_ranked or args.start_level is not None or args.num_levels is not None:
            raise ValueError("--levels cannot be combined with a range, --best or --worst")
        levels = [subject.levels(level, 1).start for level in args.levels]
    else:
        default_count = min(_DEFAULT_LEVELS_TO_RANK, subject.n_test_levels) if n_ranked else 1
        candidates = subject.levels(args.start_level, default_count if args.num_levels is None else args.num_levels)
        levels = list(candidates)
    check_integer("The number of levels to film", n_ranked or len(levels), 1, min(len(levels), MAX_FILMED_LEVELS))
    if not n_ranked:
        return levels
    scorer = Scorer(subject.setup, subject.split, args.seed, args.deterministic, progress_bar=True)
    ranked = sorted(scorer.score(subject.policy, "ranking", candidates).episodes, key=lambda episode: episode.score)
    return [episode.level for episode in ranked[::-1][: args.best] + ranked[: args.worst]]


def _film(subject: Subject, levels: list[int], args: argparse.Namespace) -> Iterator[Image.Image]:
    unit = subject.setup.config.unit
    for level in levels:
        episode, pictures = film_level(subject, level, args.seed, args.deterministic, args.panel)
        print(f"{unit.title()} {level}: return {episode.score:g}, {episode.frames} frames")
        for index, picture in enumerate(pictures):
            if args.frames_dir:
                picture.save(args.frames_dir / f"{unit}{level}_{index:04}.png", compress_level=1)
            yield picture
