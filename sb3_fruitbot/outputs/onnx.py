"""A model with its players as an ONNX file, which plays without torch, SB3 or this package."""

import importlib.util
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import torch as th
from gymnasium import spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.dqn.policies import DQNPolicy

from sb3_fruitbot.common.files import check_writable, write_bytes, write_text
from sb3_fruitbot.common.replacing import check_replaceable, is_json_with
from sb3_fruitbot.envs.task import Task
from sb3_fruitbot.evaluation.trained_model import TrainedModel
from sb3_fruitbot.outputs.onnx_networks import MEMORY_SIZE, GreedyNetwork, RememberingNetwork, network_for
from sb3_fruitbot.outputs.onnx_table import describe_use, is_described

#: Neither is the batch size that the network is traced with.
_CHECKED_BATCH_SIZES = (1, 16)
#: In the file's metadata.
_TABLE_KEY = "sb3_fruitbot"


def export_onnx(trained: TrainedModel, path: Path) -> Path:
    """Write the network, once ``onnxruntime`` is seen to take its actions, and return the path of its action table."""
    if not all(map(importlib.util.find_spec, ("onnxscript", "onnxruntime"))):
        raise ImportError("export needs the onnx extra. In a clone of sb3-fruitbot: pip install '.[onnx]'")
    if path.suffix.lower() != ".onnx":
        raise ValueError(f"The output must be an .onnx file, not {path}")
    check_writable(path)
    table_path = path.with_suffix(".actions.json")
    check_replaceable(path, "an exported model", _is_export)
    check_replaceable(table_path, "a table of actions", lambda file: is_json_with(file, ("game", "input_shape", "actions")))
    policy = trained.policy
    task = trained.task
    _check_exportable(policy, task)
    if trained.agent.has_own_predict:
        raise ValueError("This model cannot be exported: it has a predict of its own, which would not be inside the file")
    with closing(task.make_env(max(_CHECKED_BATCH_SIZES), 0, training=False)) as env:
        assert isinstance(env.action_space, spaces.Discrete)
        n_actions = int(env.action_space.n)
        table = {
            "game": task.game,
            "input_shape": env.observation_space.shape,
            "frame_stack": task.wrappers.frame_stack or 1,
            **describe_use(task, env),
        }
        try:
            network = network_for(trained.agent.make_player(env)).eval()
            content = _convert(network, _example_inputs(network, env, n_actions), json.dumps(table))
        # The exporter and the runtime each raise errors of their own.
        except Exception as error:
            reason = str(error.__cause__ or error).splitlines()[0]
            raise ValueError(f"This {type(policy).__name__} cannot be exported: {reason}") from error
    write_bytes(path, content)
    write_text(table_path, json.dumps(table))
    return table_path


def _is_export(path: Path) -> bool:
    import onnx

    return any(entry.key == _TABLE_KEY for entry in onnx.load(path, load_external_data=False).metadata_props)


def _check_exportable(policy: BasePolicy, task: Task) -> None:
    foreign = [part.name for part in task.wrappers.batched if not str(part.name).startswith("sb3_fruitbot.")]
    foreign += [part.name for part in task.wrappers.single if not is_described(part, task)]
    reasons = {
        "its LSTM carries a state from step to step": isinstance(policy, RecurrentActorCriticPolicy),
        "it is neither an actor-critic nor a DQN": not isinstance(policy, ActorCriticPolicy | DQNPolicy),
        "its actions are not discrete": not isinstance(policy.action_space, spaces.Discrete),
        "its observations are not one array": not isinstance(policy.observation_space, spaces.Box),
        "it needs wrappers that would not be inside the file": foreign,
        "it needs normalised observations": task.wrappers.observation_statistics,
    }
    for reason, applies in reasons.items():
        if applies:
            raise ValueError(f"This {type(policy).__name__} cannot be exported: {reason}")


def _example_inputs(network: GreedyNetwork | RememberingNetwork, env: VecEnv, n_actions: int) -> list[th.Tensor]:
    """A batch from real play, to trace the network with and to check the file on."""
    env.reset()
    for _ in range(10):
        observations = th.as_tensor(env.step(np.arange(env.num_envs) % n_actions)[0])
    if isinstance(network, GreedyNetwork):
        return [observations]
    noise = th.zeros(env.num_envs, n_actions)
    with th.no_grad():
        memory = network(observations, th.zeros(env.num_envs, MEMORY_SIZE, dtype=th.int64), noise)[2]
    return [observations, memory, noise]


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """Hide the exporter's remarks on its own workings, such as that torchvision is missing, which concern no user."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("torch.onnx", "onnxscript"))}
    try:
        for logger in levels:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _convert(network: GreedyNetwork | RememberingNetwork, inputs: list[th.Tensor], table: str) -> bytes:
    """The content of the ONNX file, with ``table`` in its metadata."""
    # This call also fills any cached tables, which cannot be computed while tracing.
    with th.no_grad():
        scores = network(*inputs)[1].numpy()
    # A distribution's check of its arguments is a branch on data, which cannot be traced.
    was_validating = th.distributions.Distribution._validate_args
    th.distributions.Distribution.set_default_validate_args(False)
    try:
        with _quiet_exporter():
            program = th.onnx.export(
                network,
                tuple(tensor[:3] for tensor in inputs),
                input_names=network.input_names,
                output_names=network.output_names,
                dynamic_shapes=tuple({0: th.export.Dim.DYNAMIC} for _ in inputs),
                dynamo=True,
                verbose=False,
            )
    finally:
        th.distributions.Distribution.set_default_validate_args(was_validating)
    assert program is not None
    model = program.model_proto
    # Each node would hold a stack trace, with this machine's paths.
    for node in model.graph.node:
        node.ClearField("metadata_props")
    model.metadata_props.add(key=_TABLE_KEY, value=table)
    content = bytes(model.SerializeToString())
    _check_same_actions(content, dict(zip(network.input_names, inputs, strict=True)), scores)
    return content


def _check_same_actions(content: bytes, inputs: dict[str, th.Tensor], scores: np.ndarray) -> None:
    """:param scores: What torch gives for ``inputs``"""
    import onnxruntime

    session = onnxruntime.InferenceSession(content)
    for size in _CHECKED_BATCH_SIZES:
        feed = {name: tensor[:size].numpy() for name, tensor in inputs.items()}
        actions = session.run(["actions"], feed)[0]
        if not np.allclose(scores[np.arange(size), actions], scores[:size].max(axis=1), atol=1e-3):
            raise ValueError("under onnxruntime it takes other actions")
