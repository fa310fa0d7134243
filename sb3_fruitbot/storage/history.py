"""
What a model is trained on outside this package's runs, as by ``model.learn()`` in the user's own code.

Every SB3 model passes through here when it starts to learn. If its env is Procgen, it gets an attribute of plain data,
which SB3 saves with it.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import gymnasium as gym
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecEnvWrapper, VecFrameStack, VecNormalize

from sb3_fruitbot.common.lookup import has_own_predict
from sb3_fruitbot.common.trust import note_as_own
from sb3_fruitbot.envs.levels import Levels
from sb3_fruitbot.envs.procgen.config import GameConfig
from sb3_fruitbot.envs.task import TrainingOnlyWrapper, count_frames
from sb3_fruitbot.storage.migrations.records import mend_schedule, migrate_history

#: The model's :class:`RunRecord`, and what it has been trained on since that was written.
RECORD_ATTRIBUTE, HISTORY_ATTRIBUTE = "fruitbot_run", "fruitbot_history"
#: Marks a model that was read as data. It may carry settings that were never looked at, so saving does not make it trusted.
UNTRUSTED_ATTRIBUTE = "fruitbot_untrusted"
_CHANGE_NOTHING_FOR_PLAY = (
    *("VecMonitor", "VecTransposeImage", "VecCheckNan", "VecVideoRecorder"),
    *("Monitor", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "TimeLimit"),
    *("HumanRendering", "RecordVideo", "RenderCollection"),
    *("AllowBacktracking", "ClipReward", "ClipRewardEnv", "NormalizeReward", "ScaleReward", "TransformReward"),
)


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
        "env_wrappers": _env_wrappers(env.unwrapped),
    }
    # A batch of several games names itself.
    description.update(getattr(env.unwrapped, "games_identity", {}))
    while isinstance(env, VecEnvWrapper):
        name = type(env).__name__
        if type(env).__module__ == "sb3_fruitbot.envs.procgen.wrappers":
            description["wrappers"]["vec_env_wrapper"].insert(0, {f"sb3_fruitbot.{name}": env.arguments})
        elif isinstance(env, VecFrameStack):
            description["wrappers"]["frame_stack"] = env.stacked_obs.n_stack
        elif _changes_play(env):
            description["unknown_wrappers"].append(name)
        env = env.venv
    return description


def _changes_play(wrapper: VecEnvWrapper) -> bool:
    if isinstance(wrapper, VecNormalize):
        return wrapper.norm_obs
    return not (type(wrapper).__name__ in _CHANGE_NOTHING_FOR_PLAY or isinstance(wrapper, TrainingOnlyWrapper))


def _env_wrappers(batch: VecEnv) -> list[str]:
    """The classes of the Gymnasium wrappers that may change what a model sees or does."""
    if isinstance(batch, DummyVecEnv):
        names, env = [], batch.envs[0]
        while isinstance(env, gym.Wrapper):
            if not isinstance(env, gym.RewardWrapper):
                names.append(type(env).__name__)
            env = env.env
    elif isinstance(batch, SubprocVecEnv):
        # The wrappers are in another process. Their text is such as <Monitor<TimeLimit<ProcgenEnv instance>>>.
        names = re.findall(r"<(\w+)", batch.env_method("__str__", indices=0)[0].partition("<ProcgenEnv")[0])
    else:
        return []
    return [name for name in names if name not in _CHANGE_NOTHING_FOR_PLAY]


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
    try:
        env_frames = sum([info["frames_played"] for info in infos])
    except KeyError:
        env_frames = count_frames(model.env)
    history["frames"] += env_frames - history["env_frames"]
    history.update(env_frames=env_frames, first_step=model.num_timesteps)


def note_levels(model: BaseAlgorithm, levels: Sequence[Levels]) -> None:
    """Add levels that the model learns of without playing them."""
    if history := getattr(model, HISTORY_ATTRIBUTE, None):
        history["levels"] += [stored for stored in map(asdict, levels) if stored not in history["levels"]]


def frames_in(history: dict[str, Any], steps: int) -> int:
    """The game frames of the training in ``history``. Steps that were not counted are taken to be as long as they can be."""
    return int(history["frames"] + (steps - history["first_step"]) * history["frames_per_step"])


def note_saving(model: BaseAlgorithm, path: object) -> None:
    """
    Trust a model that the user's own code has trained on one of our games, and saved.

    :param path: As SB3's ``save`` takes it
    """
    is_trained_here = hasattr(model, HISTORY_ATTRIBUTE) and not getattr(model, UNTRUSTED_ATTRIBUTE, False)
    if is_trained_here and isinstance(path, str | os.PathLike):
        saved = Path(path) if Path(path).suffix else Path(f"{path}.zip")
        note_as_own(saved, getattr(model, RECORD_ATTRIBUTE, {}).get("run_id"))
