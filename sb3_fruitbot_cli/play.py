"""Play a Procgen level with the keyboard, and see an agent's score on it."""

import argparse

from sb3_fruitbot_cli.arguments import MODEL_HELP, add_game_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", default="pretrained", metavar="MODEL", help=f"{MODEL_HELP}; it decides the game")
    parser.add_argument("--level", type=int, help="default: the model's first test level")
    add_game_argument(parser)


def run(args: argparse.Namespace) -> None:
    from sb3_fruitbot.envs.procgen.config import GameConfig
    from sb3_fruitbot.envs.procgen.keyboard import play_by_keyboard
    from sb3_fruitbot.envs.window import NoDisplayError, check_display
    from sb3_fruitbot.evaluation.playing import play_levels
    from sb3_fruitbot.evaluation.trained_model import TrainedModel

    trained = TrainedModel.open(args.model, device="cpu", on_game=args.on_game)
    task = trained.requested(args.level, 1)
    config = GameConfig.parse(task.game, **task.env_kwargs)
    try:
        check_display()
    except NoDisplayError:
        raise ValueError("There is no display to open a window on") from None
    (episode,) = play_levels(trained.agent, task)
    print(f"The agent scores {episode.score:g} on {task.describe()}. Arrows move, D fires, and any of those starts the game.")
    score = play_by_keyboard(config, f"{task.game}, {task.describe()}: the agent scores {episode.score:g}")
    print(f"You scored {score:g}, and the agent {episode.score:g}.")
