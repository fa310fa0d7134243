"""Train or evaluate with the flags of the CS182 FruitBot study's trainer."""

import argparse
from pathlib import Path
from typing import Any

from sb3_fruitbot_cli.arguments import add_device_argument, boolean, user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def add(flag: str, help: str, **options: Any) -> None:
        if "default" in options:
            help += " (default: %(default)s)"
        parser.add_argument(flag, help=help, **options)

    add("--env_name", help="the game; fruitbot unless it is given, or a model is evaluated")
    add("--num_envs", type=int, default=32, help="games played at once")
    add(
        "--distribution_mode",
        type=str.lower,
        choices=["easy", "hard", "exploration", "memory", "extreme"],
        help="difficulty; easy unless it is given, or a model is evaluated",
    )
    add("--num_levels", type=int, default=0, help="number of levels; 0 for all from --start_level on")
    add("--start_level", type=int, default=0, help="first level")
    add("--num_timesteps", type=float, default=5_000_000, help="game frames to train or evaluate for")
    add("--save_frequency", type=int, default=60, help="updates between checkpoints; 0 for none")
    add("--model_loc", type=user_path, help="the model to evaluate, or to go on training with its own network")
    add("--results_loc", type=user_path, default=Path("exp/run"), help="the run's folder")
    add("--eval", type=boolean, nargs="?", const=True, default=False, help="evaluate instead of training")
    add(
        "--data_aug",
        nargs="+",
        default=["normal"],
        help="normal, gray, cutout, cutout_color, flip, rotate, color_jitter, crop, wide_crop",
    )
    add("--gray_p", type=float, default=0.8, help="chance that gray turns a sample grey")
    add("--drac_coef", type=float, help="augment in DrAC's regularised form, with this weight (its paper uses 0.1)")
    add("--value_fn", type=str.lower, default="fc", choices=["fc", "gmm", "lbmdp"], help="value head")
    add(
        "--cnn_fn",
        type=str.lower,
        default="impala_cnn",
        choices=["impala_cnn", "nature_cnn", "impala_cnn_lstm", "lstm"],
        help="network",
    )
    add("--entropy_fn", type=str.lower, default="constant", choices=["constant", "scaled"], help="entropy coefficient")
    add("--ent_coef", type=float, default=0.01, help="weight of the entropy bonus")
    add("--ent_scalar", type=float, default=1.0, help="how sharply scaled entropy follows the returns")
    add("--gamma", type=float, default=0.999, help="discount")
    add("--lam", type=float, default=0.95, help="GAE lambda")
    add("--lr", type=float, default=5e-4, help="learning rate")
    for stage, channels in enumerate((16, 64, 64), start=1):
        add(f"--imp_h{stage}", type=int, default=channels, help=f"channels of IMPALA's stage {stage}")
    add("--seed", type=int, default=0, help="of training, or of the sampled actions")
    add_device_argument(parser)


def run(args: argparse.Namespace) -> None:
    from sb3_fruitbot.integrations import study

    if args.eval:
        study.evaluate(args)
    else:
        study.train(args)
