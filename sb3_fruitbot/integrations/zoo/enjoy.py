"""The model and the env of ``rl_zoo3 enjoy``. Each function stands in for the zoo's own, which it is given first."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.common.errors import one_line_errors
from sb3_fruitbot.envs.ids import GAMES_BY_ID
from sb3_fruitbot.envs.task import MONITOR_FILE
from sb3_fruitbot.envs.window import NoDisplayError
from sb3_fruitbot.integrations.zoo.command import typed_flags
from sb3_fruitbot.storage.finding import find_model, newest_model
from sb3_fruitbot.storage.model_file import ModelFile
from sb3_fruitbot.storage.record import PLAYING_KEYS, RunRecord
from sb3_fruitbot.storage.shipped import SHIPPED_MODELS, read_listing

#: The zoo's default folder, for agents from its hub.
_HUB_FOLDER = "rl-trained-agents"
#: The model that the zoo is about to play. It asks for the env next, and does not say for which model.
_chosen: list[Path] = []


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
    _chosen[:] = [Path(found[1])]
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
    render_mode = env_kwargs.pop("render_mode", "human" if should_render else None)
    run = _record_of_model(stats_path)
    if run is None:
        entry = {**(hyperparams or {}), "env_kwargs": env_kwargs}
        run = RunRecord(game=_game_of(env_id), algo="", seed=None, hyperparams=entry)

    task = run.task_with(run.task.env_kwargs | env_kwargs)
    typed_keys = {pair.partition(":")[0] for pair in typed.env_kwargs}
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


def _record_of_model(stats_path: str | None) -> RunRecord | None:
    """The record inside the model that is to be played. A folder from the hub has no ``run.json`` to read instead."""
    path = None
    if _chosen:
        path = _chosen.pop()
    elif stats_path:
        path = newest_model(Path(stats_path).parent)
    if path is None:
        return None
    file = ModelFile(path)
    file.search_for_code()
    return file.info.run and file.info.run.with_objects(PLAYING_KEYS)


def _game_of(env_id: str) -> str:
    return GAMES_BY_ID.get(env_id, (env_id,))[0]


@one_line_errors("rl_zoo3 enjoy")
def _check_game(agent: str, env_id: str) -> None:
    game = read_listing()[agent].game
    if _game_of(env_id) != game:
        raise ValueError(f"The agent {agent} plays {game}, so it needs --env {game}")
