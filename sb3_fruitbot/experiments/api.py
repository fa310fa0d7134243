"""Training, making and loading models from Python."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rl_zoo3.utils import ALGOS
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.dqn.policies import DQNPolicy

from sb3_fruitbot.evaluation.trained_model import TrainedModel
from sb3_fruitbot.experiments.choosing import choose_spec
from sb3_fruitbot.experiments.folders import as_begun, claim_numbered_folder, exclusive_use
from sb3_fruitbot.experiments.models import make_model
from sb3_fruitbot.experiments.resume import Resumption
from sb3_fruitbot.experiments.run import Run, RunOptions, make_record, resumption_in
from sb3_fruitbot.lookup import resolve
from sb3_fruitbot.storage.history import RECORD_ATTRIBUTE
from sb3_fruitbot.storage.models import find_model, opening
from sb3_fruitbot.storage.record import RUN_FILE, RunRecord
from sb3_fruitbot.tasks.factory import make_task


def train(
    env: str = "fruitbot",
    *,
    preset: str | Path | dict[str, Any] | None = None,
    algo: str | type[BaseAlgorithm] | None = None,
    frames: float | None = None,
    seed: int | None = None,
    folder: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    fine_tune: str | Path | None = None,
    resume: str | Path | None = None,
    callbacks: Sequence[BaseCallback] = (),
    method: str | None = None,
    save_freq: int = 0,
    save_replay_buffer: bool = False,
    tensorboard_log: str | Path | None = None,
    device: str = "auto",
    verbose: int = 1,
) -> Run:
    """
    Train, validate, save and score a model, as ``rl_zoo3 train`` does.

    :param env: A game, or the name of an entry that has a ``task``
    :param preset: A preset's name, a YAML file, or an entry itself. By default, the game's preset or the model's own settings.
    :param algo: A name of the zoo's, or a subclass of one of its algorithms. By default ``ppo``, or that of the model.
    :param frames: The budget in game frames, rounded down to whole rollouts. By default, the entry's.
    :param seed: By default, a random one
    :param folder: Where the run goes. The same call resumes a run that it finds there. By default ``logs/ALGO/GAME_N``.
    :param overrides: Changes to the entry, by key or by a dotted path such as ``policy_kwargs.value_head``. ``None`` removes.
    :param fine_tune: A model whose weights to start from, with fresh schedules and a fresh optimiser
    :param resume: A model to go on training with its step count, schedules and logs, as with the zoo's ``-i``
    :param callbacks: Run after those of the entry
    :param method: The setting's name in a report; by default, the preset's
    :param save_freq: Steps between checkpoints
    :param save_replay_buffer: Save an off-policy algorithm's buffer beside its model
    :param tensorboard_log: A folder for TensorBoard's logs
    :param device: As in SB3
    :param verbose: 0 is silent, 1 shows a line of progress, and 2 SB3's tables
    :return: The run, with its ``model``, ``folder`` and ``scores``
    """
    if fine_tune and resume:
        raise ValueError("Give fine_tune or resume, not both")
    overrides = {**(overrides or {}), **({"fine_tune": str(fine_tune)} if fine_tune else {})}
    folder = folder and Path(folder).expanduser()
    if seed is None:
        is_started = folder and Path(folder, RUN_FILE).is_file()
        seed = RunRecord.read(Path(folder or "")).seed if is_started else int(np.random.default_rng().integers(2**32))
    has_budget = frames is not None or "n_timesteps" in overrides
    resumption = Resumption.of(find_model(resume), has_budget or None) if resume else None
    choose = partial(choose_spec, env, preset, algo, seed, frames, overrides, resumption.model.run if resumption else None)
    spec = as_begun(choose, lambda spec: {Path(folder): spec.new_record()} if folder else {})
    spec = replace(spec, method=method or spec.method)
    hint = "To resume, make the same call again." if folder else "To resume, pass its folder as resume."
    options = RunOptions(device, verbose or -1, save_freq, save_replay_buffer=save_replay_buffer, resume_hint=hint)
    with ExitStack() as stack:
        if folder:
            stack.enter_context(exclusive_use(Path(folder)))
            resumption = resumption_in(Path(folder), spec, "folder") or resumption
        run = Run(spec, options, resumption)
        name = spec.game.replace("/", "-")
        board = claim_numbered_folder(Path(tensorboard_log, name), ALGOS[spec.algo].__name__) if tensorboard_log else None
        run.open(Path(folder) if folder else claim_numbered_folder(Path("logs", spec.algo), name), board)
        run.learn(callbacks)
        run.finish()
    return run


def make(
    env: str = "fruitbot",
    *,
    preset: str | Path | dict[str, Any] | None = None,
    algo: str | type[BaseAlgorithm] | None = None,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> tuple[BaseAlgorithm, VecEnv]:
    """
    A preset's untrained model and its training env, for a loop of your own. The arguments are those of :func:`train`.

    >>> model, env = make("fruitbot", overrides={"n_envs": 2, "batch_size": 32})
    >>> model.predict(env.reset())[0].shape
    (2,)
    """
    spec = choose_spec(env, preset, algo, seed, None, overrides)
    if callbacks := [type(callback).__name__ for callback in spec.make_callbacks()]:
        warnings.warn(f"These settings call for {', '.join(callbacks)}, which you must pass to learn() yourself", stacklevel=2)
    model = make_model(spec, seed, device=device)
    setattr(model, RECORD_ATTRIBUTE, make_record(spec, RunOptions(), None).to_dict())
    assert model.env is not None
    return model, model.env


def load(
    model: str | Path = "pretrained",
    *,
    n_envs: int = 1,
    seed: int | None = None,
    render_mode: str | None = None,
    device: str = "auto",
    **env_kwargs: Any,
) -> tuple[BaseAlgorithm, VecEnv]:
    """
    A saved model, and the env that it must be played in: its game and wrappers, on its test levels, with raw rewards.
    Model files hold pickles, so they must come from a source that you trust.

    >>> model, env = load("pretrained", start_level=205, num_levels=1)
    >>> env.step(model.predict(env.reset())[0])[3][0]["level_seed"]
    205

    :param model: A model file, a run folder, ``"pretrained"`` or ``"pretrained-ppo"``
    :param n_envs: Games in the batch
    :param seed: Decides which levels are drawn
    :param render_mode: ``rgb_array``, or ``human`` for a window
    :param device: As in SB3
    :param env_kwargs: Changes to the game's options, such as its levels
    """
    trained = TrainedModel.load(path := find_model(model), device="cpu")
    for note in trained.notes:
        warnings.warn(note, stacklevel=2)
    entry, policy = trained.run.hyperparams, trained.policy
    task = make_task(trained.run.game, entry | {"env_kwargs": trained.requested().env_kwargs | env_kwargs})
    guess = "ppo_lstm" if isinstance(policy, RecurrentActorCriticPolicy) else "dqn" if isinstance(policy, DQNPolicy) else "ppo"
    algorithm = resolve("algorithm", entry.get("algorithm") or ALGOS[trained.run.algo or guess])
    with opening(path), path.open("rb") as file:
        loaded = algorithm.load(file, device=device)
    return loaded, task.make_env(n_envs, seed, training=False, render_mode=render_mode)
