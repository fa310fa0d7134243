"""A policy as an ONNX file, which plays without torch, SB3 or this package."""

import importlib.util
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.dqn.policies import DQNPolicy

from sb3_fruitbot.common.files import check_writable, write_bytes, write_text
from sb3_fruitbot.envs.task import Task
from sb3_fruitbot.evaluation.trained_model import TrainedModel

#: Neither is the batch size that the network is traced with.
_CHECKED_BATCH_SIZES = (1, 16)


class _GreedyNetwork(th.nn.Module):
    """From observations as the env gives them, to the best action and each action's log probability or Q-value."""

    def __init__(self, policy: BasePolicy, is_transposed: bool) -> None:
        super().__init__()
        self.policy: Any = policy
        self.is_transposed = is_transposed

    def forward(self, observations: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
        inputs = observations.permute(0, 3, 1, 2) if self.is_transposed else observations
        is_q_network = isinstance(self.policy, DQNPolicy)
        scores = self.policy.q_net(inputs) if is_q_network else self.policy.get_distribution(inputs).distribution.logits
        return scores.argmax(dim=1), scores


def export_onnx(trained: TrainedModel, path: Path) -> Path:
    """Write the network, once ``onnxruntime`` is seen to take its actions, and return the path of its action table."""
    if not all(map(importlib.util.find_spec, ("onnxscript", "onnxruntime"))):
        raise ImportError("export needs the onnx extra. In a clone of sb3-fruitbot: pip install '.[onnx]'")
    if path.suffix.lower() != ".onnx":
        raise ValueError(f"The output must be an .onnx file, not {path}")
    check_writable(path)
    policy, task = trained.policy, trained.task
    _check_exportable(policy, task)
    if trained.agent.has_own_predict:
        raise ValueError("This model cannot be exported: it has a predict of its own, which would not be inside the file")
    space = task.interface.observation_space
    network = _GreedyNetwork(policy, space.shape != policy.observation_space.shape).eval()
    table = {
        "game": task.game,
        "input_shape": space.shape,
        "frame_stack": task.wrappers.frame_stack or 1,
        "actions": _actions(task),
    }
    try:
        content = _convert(network, _observations(task), json.dumps(table))
    # The exporter and the runtime each raise errors of their own.
    except Exception as error:
        raise ValueError(
            f"This {type(policy).__name__} cannot be exported: {str(error.__cause__ or error).splitlines()[0]}"
        ) from error
    write_bytes(path, content)
    write_text(table_path := path.with_suffix(".actions.json"), json.dumps(table))
    return table_path


def _check_exportable(policy: BasePolicy, task: Task) -> None:
    foreign = [part.name for part in task.wrappers.batched if not str(part.name).startswith("sb3_fruitbot.")]
    reasons = {
        "its LSTM carries a state from step to step": isinstance(policy, RecurrentActorCriticPolicy),
        "it is neither an actor-critic nor a DQN": not isinstance(policy, ActorCriticPolicy | DQNPolicy),
        "its actions are not discrete": not isinstance(policy.action_space, spaces.Discrete),
        "its observations are not one array": not isinstance(policy.observation_space, spaces.Box),
        "it needs wrappers that would not be inside the file": task.wrappers.single or foreign,
        "it needs normalised observations": task.wrappers.observation_statistics,
    }
    if found := [reason for reason, applies in reasons.items() if applies]:
        raise ValueError(f"This {type(policy).__name__} cannot be exported: {found[0]}")


def _actions(task: Task) -> list[dict[str, Any]]:
    """For each output, the game's own actions to play on consecutive frames."""
    env = task.make_env(1, None, training=False)
    keys = env.get_attr("action_keys")[0] if env.has_attr("action_keys") else np.arange(env.action_space.n)[:, None]  # type: ignore[attr-defined]
    env.close()
    names = dict(enumerate(task.interface.action_names))
    return [{"name": names.get(index, str(index)), "keys": row} for index, row in enumerate(np.asarray(keys).tolist())]


def _observations(task: Task) -> np.ndarray:
    env = task.make_env(max(_CHECKED_BATCH_SIZES), 0, training=False)
    env.reset()
    for _ in range(10):
        observations = env.step(np.arange(env.num_envs) % env.action_space.n)[0]  # type: ignore[attr-defined]
    env.close()
    return np.asarray(observations)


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


def _convert(network: _GreedyNetwork, observations: np.ndarray, table: str) -> bytes:
    import onnxruntime

    with th.no_grad():
        expected = network(th.as_tensor(observations))[1].numpy()
    # A distribution's check of its arguments is a branch on data, which cannot be traced.
    was_validating = th.distributions.Distribution._validate_args
    th.distributions.Distribution.set_default_validate_args(False)
    try:
        names: Any = {"input_names": ["observations"], "output_names": ["actions", "scores"]}
        example, shapes = th.as_tensor(observations[:3]), ({0: th.export.Dim.DYNAMIC},)
        with _quiet_exporter():
            program = th.onnx.export(network, (example,), dynamic_shapes=shapes, dynamo=True, verbose=False, **names)
    finally:
        th.distributions.Distribution.set_default_validate_args(was_validating)
    assert program is not None
    model = program.model_proto
    # Each node would hold a stack trace, with this machine's paths.
    for node in model.graph.node:
        node.ClearField("metadata_props")
    model.metadata_props.add(key="sb3_fruitbot", value=table)
    session = onnxruntime.InferenceSession(content := model.SerializeToString())
    for size in _CHECKED_BATCH_SIZES:
        actions = session.run(["actions"], {"observations": observations[:size]})[0]
        if not np.allclose(expected[np.arange(size), actions], expected[:size].max(axis=1), atol=1e-3):
            raise ValueError("under onnxruntime it takes other actions")
    return bytes(content)
