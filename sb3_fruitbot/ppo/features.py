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


def forward_with_features(policy: ProcgenPolicyBase) -> Callable[..., Any]:
    """The policy's ``forward``, with the features after its other results. A CUDA graph can pass them on only that way."""
    plain_forward = policy.forward
    plain_extract = policy._extract

    def forward(*args: Any, **kwargs: Any) -> Any:
        found = []

        def extract(obs: PyTorchObs, extractor: BaseFeaturesExtractor) -> th.Tensor:
            features = plain_extract(obs, extractor)
            if extractor is policy.pi_features_extractor:
                found.append(features.detach())
            return features

        with replaced(policy, "_extract", extract):
            results = plain_forward(*args, **kwargs)
        return *results, found[0] if found else th.empty(0)

    return forward


def noting_features(forward_with_features: Callable[..., Any], noted: list[th.Tensor]) -> Callable[..., Any]:
    """A ``forward`` with the usual results again, which adds the features to ``noted``. Only a rollout calls that method."""

    def forward(*args: Any, **kwargs: Any) -> Any:
        *results, features = forward_with_features(*args, **kwargs)
        if len(features) > 0:
            noted.append(features)
        return tuple(results)

    return forward


@th.no_grad()
def features_of_rollout(policy: ProcgenPolicyBase, buffer: RolloutBuffer, noted: list[th.Tensor]) -> np.ndarray:
    """
    Shaped ``(steps, envs, features)``.

    :param noted: Unless it has one entry for each step, they are computed again.
    """
    if len(noted) != buffer.buffer_size:
        noted = []
        for step in range(buffer.buffer_size):
            observations = tree_map(lambda values, step=step: values[step], buffer.observations)
            noted.append(policy.actor_features(obs_as_tensor(observations, policy.device)))
    return th.stack(noted).cpu().numpy()
