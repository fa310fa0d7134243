"""This package's policies by their algorithms, and the class that trains each."""

import functools

from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy

from sb3_fruitbot.dqn.policies import DoubleDuelingPolicy
from sb3_fruitbot.networks import PlayerCenteredCNN
from sb3_fruitbot.networks.locator import Locator
from sb3_fruitbot.planner.policy import PlannerPolicy
from sb3_fruitbot.planner.update import PlannerPPO
from sb3_fruitbot.ppo.base import ProcgenAlgorithm
from sb3_fruitbot.ppo.mirror import MirrorCnnLstmPolicy, MirrorCnnPolicy
from sb3_fruitbot.ppo.policies import GmmCnnLstmPolicy, GmmCnnPolicy, GmmMlpPolicy, ProcgenCnnLstmPolicy, ProcgenCnnPolicy
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase, unused_options_error
from sb3_fruitbot.ppo.ppo import ProcgenPPO, RecurrentProcgenPPO
from sb3_fruitbot.ppo.predictions import PredictLastAction

#: The policies that each algorithm knows by name.
POLICIES: dict[type[BaseAlgorithm], tuple[type[BasePolicy], ...]] = {
    PPO: (ProcgenCnnPolicy, GmmCnnPolicy, GmmMlpPolicy, MirrorCnnPolicy, PlannerPolicy),
    RecurrentPPO: (ProcgenCnnLstmPolicy, GmmCnnLstmPolicy, MirrorCnnLstmPolicy),
    DQN: (DoubleDuelingPolicy,),
}
#: One of SB3's algorithms, a kind of our policies, and our subclass of the first that trains the second.
_TRAINERS: tuple[tuple[type[BaseAlgorithm], type[BasePolicy], type[ProcgenAlgorithm]], ...] = (
    (PPO, PlannerPolicy, PlannerPPO),
    (PPO, ProcgenPolicyBase, ProcgenPPO),
    (RecurrentPPO, ProcgenPolicyBase, RecurrentProcgenPPO),
)


@functools.cache
def algorithm_for(algorithm: type[BaseAlgorithm], policy_class: type[BasePolicy]) -> type[BaseAlgorithm]:
    """
    The class that trains a policy. If the policy is ours, our update takes the place of SB3's, also beneath a user's
    subclass of ``PPO`` or ``RecurrentPPO``. Any other algorithm stays as it is.
    """
    if issubclass(algorithm, ProcgenAlgorithm):
        return algorithm
    for stock, policy_base, ours in _TRAINERS:
        if issubclass(algorithm, stock) and issubclass(policy_class, policy_base):
            if algorithm is stock:
                return ours
            return type(algorithm.__name__, (algorithm, ours), {"__module__": algorithm.__module__})
    return algorithm


def check_algorithm(model: BaseAlgorithm) -> None:
    """Refuse a policy or a network of ours that the model's algorithm could train only in part."""
    policy = model.policy
    name = type(model).__name__
    if isinstance(policy, ProcgenCnnLstmPolicy) and not isinstance(model, RecurrentPPO):
        raise ValueError(f"{type(policy).__name__} is for RecurrentPPO. {name} takes ProcgenCnnPolicy")
    if isinstance(policy, ProcgenPolicyBase) and not isinstance(model, PPO | RecurrentPPO) and policy.update_options():
        raise unused_options_error(policy.update_options(), name)
    if _has_untaught_locator(policy):
        policy_name = "ProcgenCnnLstmPolicy" if isinstance(model, RecurrentPPO) else "ProcgenCnnPolicy"
        algorithm_name = "RecurrentPPO" if isinstance(model, RecurrentPPO) else "PPO"
        raise ValueError(
            f"Nothing would teach PlayerCenteredCNN to find the player. Train it under {algorithm_name} with "
            f'policy="{policy_name}" and policy_kwargs["objectives"] = ["sb3_fruitbot.PredictLastAction"], '
            "or use MotionCNN, which needs neither"
        )


def _has_untaught_locator(policy: BasePolicy) -> bool:
    """A locator's choice has no gradient, so only ``PredictLastAction`` trains it. A user may have frozen it on purpose."""
    locators = [module for module in policy.modules() if isinstance(module, Locator)]
    if not any(parameter.requires_grad for locator in locators for parameter in locator.parameters()):
        return False
    if not (isinstance(policy, ProcgenPolicyBase) and isinstance(policy.pi_features_extractor, PlayerCenteredCNN)):
        return True
    return not any(isinstance(objective, PredictLastAction) for objective in policy.objectives)
