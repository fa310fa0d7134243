"""The model and the env of ``rl_zoo3 enjoy``. Each function stands in for the zoo's own, which it is given first."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.common.errors import one_line_errors
from sb3_fruitbot.common.trust import NeedsCodeError, may_run_code
from sb3_fruitbot.envs.ids import GAMES_BY_ID
from sb3_fruitbot.envs.procgen.many_games import ManyGamesTask
from sb3_fruitbot.envs.task import MONITOR_FILE
from sb3_fruitbot.envs.window import NoDisplayError
from sb3_fruitbot.evaluation.trained_model import restore_for_play
from sb3_fruitbot.integrations.zoo.command import typed_flags
from sb3_fruitbot.settings.python_text import read_as_data
from sb3_fruitbot.storage.finding import find_model, newest_model
from sb3_fruitbot.storage.model_file import ModelFile
from sb3_fruitbot.storage.record import RunRecord
from sb3_fruitbot.storage.shipped import SHIPPED_MODELS, read_listing

#: The zoo's default folder, for agents from its hub.
_HUB_FOLDER = "rl-trained-agents"
#: The tags that the zoo itself writes, which build nothing but containers.
_PLAIN_TAGS = (None, "tag:yaml.org,2002:python/object/apply:collections.OrderedDict", "tag:yaml.org,2002:python/tuple")
#: The model that the zoo is about to play. It asks for the env next, and does not say for which model.
_chosen: list[ModelFile] = []


def get_model_path(stock: Callable[..., tuple[str, str, str]], **arguments: Any) -> tuple[str, str, str]:
    """:return: The model's name, its file, and the folder to which a video would go"""
    folder = arguments["folder"]
    env_name = arguments["env_name"]
    if folder in SHIPPED_MODELS and not Path(folder).is_dir():
        _check_game(folder, getattr(env_name, "gym_id", env_name))
        found = folder, str(find_model(folder)), str(Path("logs", folder))
    elif folder == _HUB_FOLDER and not Path(folder).is_dir():
        # The hub has none of our agents, and train's default is logs.
        try:
            found = stock(**{**arguments, "folder": "logs"})
        except (AssertionError, ValueError) as error:
            raise SystemExit(f"{error}. Name the log folder, or a shipped agent, with -f") from error
    else:
        found = stock(**arguments)
    _chosen[:] = [_open(Path(found[1]), Path(found[2], env_name))]
    return found


@one_line_errors("rl_zoo3 enjoy")
def create_test_env(
    stock: Callable[..., VecEnv],
    env_id: str,
    n_envs: int = 1,
    stats_path: str | None = None,
    seed: int = 0,
    log_dir: str | None = None,
    should_render: bool = True,
    hyperparams: dict[str, Any] | None = None,
    env_kwargs: dict[str, Any] | None = None,
    **_: Any,
) -> VecEnv:
    """The model's game with its wrappers, on unseen levels unless the command asks for others."""
    env_kwargs = dict(env_kwargs or {})
    typed = typed_flags()
    typed_keys = {pair.partition(":")[0] for pair in typed.env_kwargs}
    render_mode = env_kwargs.pop("render_mode", "human" if should_render else None)
    on_game = env_kwargs.pop("on_game", None)
    entry = {**(hyperparams or {}), "env_kwargs": env_kwargs}
    run = RunRecord(game=_game_of(env_id), algo="", seed=None, hyperparams=entry)
    if file := _model_to_play(stats_path):
        run = restore_for_play(file.info.run or run, file.origin)
        # The zoo adds what it finds in the run's folder, which no one has checked.
        if not file.origin.is_trusted:
            env_kwargs = {key: value for key, value in env_kwargs.items() if key in typed_keys}

    task = run.task_with(run.task.env_kwargs | env_kwargs)
    if on_game or isinstance(task, ManyGamesTask):
        task = task.changed(on_game or task.trained_levels[0].game, {})
        print(f"Playing {task.game}. To choose another game, pass --env-kwargs \"on_game:'GAME'\"")
    if task.levels.numbers == run.task.levels.numbers and not typed_keys & {"start_level", "num_levels"}:
        task = task.on_levels(task.split(run.trained_levels).test or task.levels)
    label, overlaps = task.label(run.trained_levels)
    print(f"Playing {task.describe()} ({label}), with {'greedy' if typed.deterministic else 'sampled'} actions.", *overlaps)

    monitor_file = log_dir and str(Path(log_dir, MONITOR_FILE))
    try:
        return task.make_env(n_envs, seed, False, monitor_file, render_mode)
    except NoDisplayError as error:
        print(f"{error} Playing without a window.", file=sys.stderr)
        return task.make_env(n_envs, seed, False, monitor_file)


@one_line_errors("rl_zoo3 enjoy")
def _open(path: Path, settings_folder: Path) -> ModelFile:
    """The zoo is about to read the model and its own settings freely, so an untrusted run must hold nothing but data."""
    file = ModelFile(path)
    file.check_safe_for_sb3()
    with file.origin.using():
        for name in ("config.yml", "args.yml"):
            if not may_run_code() and (settings_folder / name).is_file():
                _check_is_data(settings_folder / name)
    if file.origin.is_trusted:
        file.origin.put_code_first()
    return file


def _check_is_data(path: Path) -> None:
    content = path.read_bytes()
    for event in yaml.parse(content):
        tag = getattr(event, "tag", None)
        if tag not in _PLAIN_TAGS:
            raise NeedsCodeError(f"{tag} in {path}")
    settings = yaml.unsafe_load(content)
    # The zoo evaluates this text.
    if isinstance(settings, dict) and isinstance(read_as_data(settings.get("normalize")), str):
        raise NeedsCodeError(f"the text of normalize in {path}")


def _model_to_play(stats_path: str | None) -> ModelFile | None:
    if _chosen:
        return _chosen.pop()
    if stats_path and (path := newest_model(Path(stats_path).parent)):
        return ModelFile(path)
    return None


def _game_of(env_id: str) -> str:
    return GAMES_BY_ID.get(env_id, (env_id,))[0]


@one_line_errors("rl_zoo3 enjoy")
def _check_game(agent: str, env_id: str) -> None:
    game = read_listing()[agent].game
    if _game_of(env_id) != game:
        raise ValueError(f"The agent {agent} plays {game}, so it needs --env {game}")
