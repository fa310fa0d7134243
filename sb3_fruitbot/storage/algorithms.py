"""Telling which algorithm a saved model is of."""

from collections.abc import Mapping
from typing import Any

from sb3_contrib import ARS, QRDQN, TQC, TRPO, CrossQ, MaskablePPO, RecurrentPPO
from sb3_contrib.ars.policies import ARSPolicy
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.crossq.policies import CrossQPolicy
from sb3_contrib.qrdqn.policies import QRDQNPolicy
from sb3_contrib.tqc.policies import TQCPolicy
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import SACPolicy
from stable_baselines3.td3.policies import TD3Policy

from sb3_fruitbot.dqn.prioritized import PrioritizedDQN
from sb3_fruitbot.ppo.phasic import ProcgenPPG

#: The policies that only one algorithm has.
_SOLE_ALGORITHMS: dict[type[BasePolicy], type[BaseAlgorithm]] = {
    ARSPolicy: ARS,
    CrossQPolicy: CrossQ,
    MaskableActorCriticPolicy: MaskablePPO,
    QRDQNPolicy: QRDQN,
    RecurrentActorCriticPolicy: RecurrentPPO,
    SACPolicy: SAC,
    TQCPolicy: TQC,
}
#: The algorithms of a plain actor-critic, by an attribute that none of the later ones has.
_TELLING_ATTRIBUTES: dict[str, type[BaseAlgorithm]] = {"n_policy_updates": ProcgenPPG, "cg_max_steps": TRPO, "clip_range": PPO}


def infer_algorithm(policy_class: type[BasePolicy], attributes: Mapping[str, Any]) -> type[BaseAlgorithm]:
    """
    The algorithm of a saved model, which SB3 does not store.

    :param attributes: Those of the model. Algorithms that share a policy differ in them.
    """
    if issubclass(policy_class, DQNPolicy):
        return PrioritizedDQN if {"alpha", "beta"} <= attributes.keys() else DQN
    if issubclass(policy_class, TD3Policy):
        is_ddpg = attributes.get("policy_delay") == 1 and attributes.get("target_noise_clip") == 0
        return DDPG if is_ddpg else TD3
    for policy_base, algorithm in _SOLE_ALGORITHMS.items():
        if issubclass(policy_class, policy_base):
            return algorithm
    for attribute, algorithm in _TELLING_ATTRIBUTES.items():
        if attribute in attributes:
            return algorithm
    return A2C
