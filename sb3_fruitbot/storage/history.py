"""
What a model is trained on outside this package's runs, as by ``model.learn()`` in the user's own code.

Every SB3 model passes through here when it starts to learn. If its env is Procgen, it gets an attribute of plain data,
which SB3 saves with it.
"""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecFrameStack

from sb3_fruitbot.common.lookup import has_own_predict
from sb3_fruitbot.envs.procgen.config import GameConfig
from sb3_fruitbot.envs.task import count_frames
from sb3_fruitbot.storage.migrations.records import mend_schedule, migrate_history

#: The model's :class:`RunRecord`, and what it has been trained on since that was written.
RECORD_ATTRIBUTE, HISTORY_ATTRIBUTE = "fruitbot_run", "fruitbot_history"
_CHANGE_NOTHING_FOR_PLAY = ("VecMonitor", "VecTransposeImage", "VecCheckNan", "VecVideoRecorder")


def describe_env(env: VecEnv | None) -> dict[str, Any] | None:
    """The game, levels and wrappers of a Procgen env, or ``None`` for any other."""
    configs = []
    # Some VecEnvs of others do not implement get_attr.
    with suppress(NotImplementedError):
        if env is not None and env.has_attr("game_config"):
            configs = env.get_attr("game_config")
    if env is None or not configs or not isinstance(configs[0], GameConfig):
        return None
    description: dict[str, Any] = {
        "format": 2,
        "game": configs[0].game,
        "env_kwargs": configs[0].to_kwargs(),
        "levels": [asdict(levels) for levels in dict.fromkeys(config.levels for config in configs)],
        "frames_per_step": getattr(env, "n_frames", 1),
        "wrappers": {"vec_env_wrapper": [], "frame_stack": None},
        "unknown_wrappers": [],
    }
    while isinstance(env, VecEnvWrapper):
        name = type(env).__name__
        if type(env).__module__ == "sb3_fruitbot.envs.procgen.wrappers":
            description["wrappers"]["vec_env_wrapper"].insert(0, {f"sb3_fruitbot.{name}": env.arguments})
        elif isinstance(env, VecFrameStack):
            description["wrappers"]["frame_stack"] = env.stacked_obs.n_stack
        elif name not in _CHANGE_NOTHING_FOR_PLAY and vars(env).get("norm_obs", True):
            description["unknown_wrappers"].append(name)
        env = env.venv
    return description


def note_training(model: BaseAlgorithm, resets_steps: bool) -> None:
    """Add the env that the model is about to learn in to its history."""
    record, earlier = getattr(model, RECORD_ATTRIBUTE, None), getattr(model, HISTORY_ATTRIBUTE, None)
    if record:
        mend_schedule(model)
    history = describe_env(model.env)
    if history is None:
        if earlier:
            earlier.pop("env_frames", None)
        return

    if earlier:
        earlier = migrate_history(earlier)
        history["levels"] += [levels for levels in earlier["levels"] if levels not in history["levels"]]
        history.update(frames=frames_in(earlier, model.num_timesteps), is_whole=earlier["is_whole"])
    else:
        unrecorded_steps = 0 if record else model.num_timesteps
        history.update(frames=unrecorded_steps * history["frames_per_step"], is_whole=not unrecorded_steps)
    assert model.env is not None
    history["first_step"] = 0 if resets_steps else model.num_timesteps
    history["env_frames"] = count_frames(model.env)
    history["own_predict"] = type(model).__name__ if has_own_predict(type(model)) else None
    setattr(model, HISTORY_ATTRIBUTE, history)


def note_step(model: BaseAlgorithm, infos: list[dict[str, Any]]) -> None:
    """Count the frames that the games say they have played, which holds under any wrapper."""
    history = getattr(model, HISTORY_ATTRIBUTE, None)
    if not history or "env_frames" not in history or model.env is None:
        return
    if all("frames_played" in info for info in infos):
        env_frames = sum(info["frames_played"] for info in infos)
    else:
        env_frames = count_frames(model.env)
    history["frames"] += env_frames - history["env_frames"]
    history.update(env_frames=env_frames, first_step=model.num_timesteps)


def frames_in(history: dict[str, Any], steps: int) -> int:
    """The game frames of the training in ``history``. Steps that were not counted are taken to be as long as they can be."""
    return int(history["frames"] + (steps - history["first_step"]) * history["frames_per_step"])
