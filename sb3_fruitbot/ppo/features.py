"""The features that the actor's extractor gave at each step of a rollout."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch as th
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.common.utils import obs_as_tensor
from torch.utils._pytree import tree_map

from sb3_fruitbot.common.patching import replaced
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase


def noting_forward(policy: ProcgenPolicyBase, noted: list[th.Tensor]) -> Callable[..., Any]:
    """The policy's ``forward``, which also adds its features to ``noted``. Only a rollout calls that method."""
    plain_forward = policy.forward
    plain_extract = policy._extract

    def extract(obs: PyTorchObs, extractor: BaseFeaturesExtractor) -> th.Tensor:
        features = plain_extract(obs, extractor)
        if extractor is policy.pi_features_extractor:
            noted.append(features.detach())
        return features

    def forward(*args: Any, **kwargs: Any) -> Any:
        with replaced(policy, "_extract", extract):
            return plain_forward(*args, **kwargs)

    return forward


@th.no_grad()
def features_of_rollout(policy: ProcgenPolicyBase, buffer: RolloutBuffer, noted: list[th.Tensor]) -> np.ndarray:
    """
    Shaped ``(steps, envs, features)``.

    :param noted: Unless it has one entry for each step, they are computed again. A CUDA graph notes none.
    """
    if len(noted) != buffer.buffer_size:
        noted = []
        for step in range(buffer.buffer_size):
            observations = tree_map(lambda values, step=step: values[step], buffer.observations)
            noted.append(policy.actor_features(obs_as_tensor(observations, policy.device)))
    return th.stack(noted).cpu().numpy()
