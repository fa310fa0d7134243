"""Training, making and loading models from Python."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.callbacks.attached import CALLBACKS_ATTRIBUTE
from sb3_fruitbot.common.lookup import resolve
from sb3_fruitbot.common.trust import trusting_code
from sb3_fruitbot.evaluation.eval_callback import layered_as_in_training
from sb3_fruitbot.evaluation.trained_model import TrainedModel
from sb3_fruitbot.runs.checkpoints import restore_normalizer
from sb3_fruitbot.runs.driver import Request
from sb3_fruitbot.runs.models import make_model
from sb3_fruitbot.runs.options import RunOptions
from sb3_fruitbot.runs.run import Run, make_record
from sb3_fruitbot.settings.choosing import EnvChoice, PresetChoice, choose_spec
from sb3_fruitbot.storage.history import RECORD_ATTRIBUTE


def train(
    env: EnvChoice | None = None,
    *,
    preset: PresetChoice = None,
    algo: str | type[BaseAlgorithm] | None = None,
    frames: float | None = None,
    seed: int | None = None,
    folder: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    fine_tune: str | os.PathLike[str] | None = None,
    resume: str | os.PathLike[str] | None = None,
    callbacks: Sequence[BaseCallback] = (),
    method: str | None = None,
    save_freq: int = 0,
    save_replay_buffer: bool = False,
    tensorboard_log: str | Path | None = None,
    wandb_project: str | None = None,
    device: str = "auto",
    trust_code: bool = False,
    verbose: int = 1,
) -> Run:
    """
    Train, validate, save and score a model, as ``rl_zoo3 train`` does.

    :param env: A game, a list of Procgen's games or ``"all"``, a Gymnasium id, an env's class, a function that makes an env,
        or the name of an entry that has a ``task``.
        By default FruitBot, or the game of the model to ``resume``.
    :param preset: A preset's name, a YAML file, or an entry itself. By default, the game's preset or the model's own settings.
    :param algo: A name of the zoo's, or a subclass of one of its algorithms. By default ``ppo``, or that of the model.
    :param frames: The budget in game frames, rounded down to whole rollouts. By default, the entry's.
    :param seed: By default, that of the run to resume, or else a random one
    :param folder: Where the run goes. The same call resumes a run that it finds there, and only scores a finished one.
        By default ``logs/ALGO/GAME_N``.
    :param overrides: Changes to the entry, by key or by a dotted path such as ``policy_kwargs.value_head``.
        ``None`` removes a key, and a path that ends in ``+`` adds to a list.
    :param fine_tune: A model whose weights to start from, with fresh schedules and a fresh optimiser
    :param resume: A run or a model to go on training with its step count, schedules and logs, as with the zoo's ``-i``.
        It finishes its own budget, unless ``frames`` gives it a further one.
    :param callbacks: Run after those of the entry
    :param method: The setting's name in a report; by default, the preset's
    :param save_freq: Steps between checkpoints that are kept, besides the one that is always replaced by the next
    :param save_replay_buffer: Save an off-policy algorithm's buffer with each checkpoint, and keep it at the end
    :param tensorboard_log: A folder for TensorBoard's logs
    :param wandb_project: A project of Weights & Biases to log to, which needs the ``wandb`` extra
    :param device: As in SB3
    :param trust_code: Let a model that you did not train on this machine run the code that it holds or names
    :param verbose: 0 is silent, 1 shows a line of progress, and 2 SB3's tables
    :return: The run, with its ``model``, ``folder`` and ``scores``
    """
    request = Request(
        env=env,
        preset=preset,
        algo=algo,
        frames=frames,
        seed=seed,
        overrides=overrides or {},
        fine_tune=fine_tune,
        resume=resume,
        method=method,
    )
    options = RunOptions(
        device=device,
        folder=Path(folder).expanduser() if folder else None,
        verbose=verbose or -1,
        save_freq=save_freq,
        save_replay_buffer=save_replay_buffer,
        tensorboard_log=Path(tensorboard_log) if tensorboard_log else None,
        wandb_project=wandb_project,
    )
    with trusting_code(trust_code):
        run = request.open(options)
    return run.complete(callbacks)


def make(
    env: EnvChoice = "fruitbot",
    *,
    preset: PresetChoice = None,
    algo: str | type[BaseAlgorithm] | None = None,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> tuple[BaseAlgorithm, VecEnv]:
    """
    A preset's untrained model and its training env, for a loop of your own. Its ``learn`` runs the preset's callbacks.
    The arguments are those of :func:`train`.

    >>> model, env = make("fruitbot", overrides={"n_envs": 2, "batch_size": 32})
    >>> model.predict(env.reset())[0].shape
    (2,)
    """
    spec = choose_spec(env, preset, algo, seed, None, overrides)
    model = make_model(spec, seed, device=device)
    setattr(model, CALLBACKS_ATTRIBUTE, spec.make_callbacks())
    record = make_record(spec, RunOptions(), None)
    restore_normalizer(model, record)
    record.keep_private()
    setattr(model, RECORD_ATTRIBUTE, record.to_dict())
    assert model.env is not None
    return model, model.env


def load(
    model: str | os.PathLike[str] = "pretrained",
    *,
    n_envs: int = 1,
    seed: int | None = None,
    render_mode: str | None = None,
    device: str = "auto",
    trust_code: bool = False,
    wrap_env: Callable[[VecEnv], VecEnv] | None = None,
    env_wrapper: object = None,
    on_game: str | None = None,
    **env_kwargs: Any,
) -> tuple[BaseAlgorithm, VecEnv]:
    """
    A saved model, and the env that it must be played in: its game and wrappers, on its test levels, with raw rewards.

    >>> model, env = load("pretrained", start_level=205, num_levels=1)
    >>> env.step(model.predict(env.reset())[0])[3][0]["level_seed"]
    205

    :param model: A model file, a run folder, or the name of a shipped agent, such as ``"pretrained-maze"``
    :param n_envs: Games in the batch
    :param seed: Decides which levels are drawn
    :param render_mode: ``rgb_array``, or ``human`` for a window
    :param device: As in SB3
    :param trust_code: Let a model that you did not train on this machine run the code that it holds or names
    :param wrap_env: As for :func:`evaluate`
    :param env_wrapper: As for :func:`evaluate`
    :param on_game: As for :func:`evaluate`
    :param env_kwargs: Changes to the game's options, such as its levels
    """
    trained = TrainedModel.open(
        model, device="cpu", trust_code=trust_code, wrap_env=wrap_env, env_wrapper=env_wrapper, on_game=on_game
    )
    assert trained.file is not None
    for note in trained.notes:
        warnings.warn(note, stacklevel=2)
    entry = trained.run.hyperparams
    loaded = trained.file.load_model(resolve("algorithm", entry.get("algorithm") or trained.file.algorithm), device=device)

    requested = trained.requested()
    task = trained.run.task_with(requested.env_kwargs | env_kwargs, requested.game)
    task = replace(task, wrappers=trained.task.wrappers)
    env = task.make_env(n_envs, seed, training=False, render_mode=render_mode)
    if entry.get("normalize"):
        env = layered_as_in_training(env, task.wrappers, is_transposed=env.observation_space != loaded.observation_space)
    return loaded, env
