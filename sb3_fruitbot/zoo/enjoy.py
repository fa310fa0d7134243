"""The env of ``rl_zoo3 enjoy``."""

import sys
from pathlib import Path
from typing import Any

from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.games.setup import make_setup
from sb3_fruitbot.procgen.levels import describe_levels, overlap
from sb3_fruitbot.procgen.setup import EnvSetup
from sb3_fruitbot.procgen.window import NoDisplayError
from sb3_fruitbot.runs.info import RUN_FILE, RunInfo
from sb3_fruitbot.zoo.flags import typed_values

_LEVEL_KEYS = ("start_level", "num_levels")


def create_test_env(
    env_id: str,
    n_envs: int = 1,
    stats_path: str | None = None,
    seed: int = 0,
    log_dir: str | None = None,
    should_render: bool = True,
    hyperparams: dict[str, Any] | None = None,
    env_kwargs: dict[str, Any] | None = None,
    vec_env_cls: type[VecEnv] | None = None,
    vec_env_kwargs: dict[str, Any] | None = None,
) -> VecEnv:
    """Stands in for the zoo's function of this name. In Procgen it plays unseen levels, unless it is asked for others."""
    folder = Path(stats_path or ".").parent
    run = (
        RunInfo.read(folder) if stats_path and (folder / RUN_FILE).is_file() else RunInfo(env_id, "", None, hyperparams or {})
    )
    env_kwargs = {**(run.hyperparams.get("env_kwargs") or {}), **(env_kwargs or {})}
    render_mode = env_kwargs.pop("render_mode", "human" if should_render else None)
    setup = make_setup(env_id, {**(hyperparams or {}), "env_kwargs": env_kwargs})
    if isinstance(setup, EnvSetup):
        setup = _choose_levels(setup, run, env_kwargs)
    print(f"Actions are {'greedy' if '--deterministic' in sys.argv else 'sampled'}")
    try:
        return setup.make(n_envs, seed, training=False, monitor_dir=log_dir, render_mode=render_mode)
    except NoDisplayError as error:
        print(f"{error} Playing without a window.", file=sys.stderr)
        return setup.make(n_envs, seed, training=False, monitor_dir=log_dir)


def _choose_levels(setup: EnvSetup, run: RunInfo, env_kwargs: dict[str, Any]) -> EnvSetup:
    trained_kwargs = run.hyperparams.get("env_kwargs") or {}
    typed_keys = [pair.partition(":")[0] for pair in typed_values("--env-kwargs")]
    asked_for_levels = any(key in typed_keys or env_kwargs.get(key) != trained_kwargs.get(key) for key in _LEVEL_KEYS)
    if not asked_for_levels and run.split.test and setup.config.distribution_mode != "exploration":
        setup = setup.with_config(levels=run.split.test)
    seen = any(overlap(setup.config.levels, levels) for levels in run.trained_levels)
    print(f"Playing {describe_levels(setup.config.levels)} ({'with training levels' if seen else 'unseen'})")
    return setup
