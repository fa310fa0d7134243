"""The env of ``rl_zoo3 enjoy``, and the shipped agents in it."""

import sys
from pathlib import Path
from typing import Any

from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.errors import one_line_errors
from sb3_fruitbot.evaluation.trained_model import warn_of_unused_player
from sb3_fruitbot.integrations.zoo.command import typed_flags
from sb3_fruitbot.storage.models import ModelInfo, newest_model, search_beside
from sb3_fruitbot.storage.record import PLAYING_KEYS, RunRecord
from sb3_fruitbot.storage.shipped import SHIPPED_MODELS, read_listing
from sb3_fruitbot.tasks.base import MONITOR_FILE
from sb3_fruitbot.tasks.ids import GAMES_BY_ID
from sb3_fruitbot.tasks.window import NoDisplayError


def _game_of(env_id: str) -> str:
    return GAMES_BY_ID.get(env_id, (env_id,))[0]


@one_line_errors("rl_zoo3 enjoy")
def find_shipped_agent(folder: str | None, env_id: str) -> Path | None:
    """:param folder: The value of ``-f``. It may be the name of a shipped agent, unless a real folder has that name."""
    if folder not in SHIPPED_MODELS or Path(folder).is_dir():
        return None
    game = read_listing()[folder].game
    if _game_of(env_id) != game:
        raise ValueError(f"The agent {folder} plays {game}, so it needs --env {game}")
    return SHIPPED_MODELS[folder]


@one_line_errors("rl_zoo3 enjoy")
def create_test_env(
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
    """Stands in for the zoo's function of this name. It plays unseen levels, unless it is asked for others."""
    env_kwargs, typed = dict(env_kwargs or {}), typed_flags()
    render_mode = env_kwargs.pop("render_mode", "human" if should_render else None)
    # A folder from the hub has the model, and no run.json.
    if model := find_shipped_agent(typed.folder, env_id) or (stats_path and newest_model(Path(stats_path).parent)):
        search_beside(model)
    game = _game_of(env_id)
    run = (model and ModelInfo.read(model).run) or RunRecord(
        game=game, algo="", seed=None, hyperparams={**(hyperparams or {}), "env_kwargs": env_kwargs}
    )
    run = run.with_objects(PLAYING_KEYS)
    warn_of_unused_player(run, "enjoy")
    typed_keys = [pair.partition(":")[0] for pair in typed.env_kwargs]
    task = run.task_with(run.task.env_kwargs | env_kwargs)
    if task.levels == run.task.levels and not {"start_level", "num_levels"} & set(typed_keys):
        task = task.on_levels(task.split(run.exposure).test or task.levels)
    label, overlaps = task.label(run.exposure, task.split(run.exposure))
    print(f"Playing {task.describe()} ({label}), with {'greedy' if typed.deterministic else 'sampled'} actions.", *overlaps)
    monitor_file = log_dir and str(Path(log_dir, MONITOR_FILE))
    try:
        return task.make_env(n_envs, seed, False, monitor_file, render_mode)
    except NoDisplayError as error:
        print(f"{error} Playing without a window.", file=sys.stderr)
        return task.make_env(n_envs, seed, False, monitor_file)
