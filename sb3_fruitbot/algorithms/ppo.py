"""The algorithm classes, and the adapter that gives SB3's own classes the same update."""

import functools
from collections.abc import Callable
from typing import Any

from gymnasium import spaces
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO

from sb3_fruitbot.algorithms.actor_critic import ProcgenPolicyBase
from sb3_fruitbot.algorithms.buffers import FrameRolloutBuffer
from sb3_fruitbot.algorithms.planner.policy_base import PlannerPolicyBase
from sb3_fruitbot.algorithms.planner.update import PlannerUpdate
from sb3_fruitbot.algorithms.update import PPOUpdate


class ProcgenPPO(PPOUpdate, PPO):
    """
    SB3's ``PPO`` for this package's policies, with the same arguments and model files.
    Subclass it and override ``loss_terms`` to change the loss, or ``train`` to add a phase to each update.
    """

    def _setup_model(self) -> None:
        _check_policy(self, "ProcgenCnnPolicy")
        if self.rollout_buffer_class is None and isinstance(self.observation_space, spaces.Box):
            self.rollout_buffer_class = FrameRolloutBuffer
        super()._setup_model()


class RecurrentProcgenPPO(PPOUpdate, RecurrentPPO):
    """The same for sb3-contrib's ``RecurrentPPO``."""

    def _setup_model(self) -> None:
        _check_policy(self, "ProcgenCnnLstmPolicy")
        super()._setup_model()


def _check_policy(model: PPO | RecurrentPPO, example: str) -> None:
    if not issubclass(model.policy_class, ProcgenPolicyBase):
        raise ValueError(f"{type(model).__name__} needs a policy such as {example}, not {model.policy_class.__name__}")


def with_our_updates(stock_train: Callable[[Any], None]) -> Callable[[Any], None]:
    """A ``train()`` that runs our update if the policy is ours, so that ``PPO("GmmCnnPolicy", env)`` works."""

    @functools.wraps(stock_train)
    def train(model: Any) -> None:
        for policy_class, update in ((ProcgenPolicyBase, PPOUpdate), (PlannerPolicyBase, PlannerUpdate)):
            if isinstance(model.policy, policy_class):
                twin: Any = object.__new__(_combined(update, model.__class__))
                twin.__dict__ = model.__dict__
                return update.train(twin)
        return stock_train(model)

    return train


@functools.cache
def _combined(update: type, algorithm: type) -> type:
    return algorithm if issubclass(algorithm, update) else type(algorithm.__name__, (update, algorithm), {})
