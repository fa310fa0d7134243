"""Which weights of a policy are twins, if its network is a ``SymmetricCNN``."""

import torch as th

from sb3_fruitbot.networks.reflection import Reflection, Reflections, WeightTies, of_layer
from sb3_fruitbot.networks.symmetric import SymmetricCNN
from sb3_fruitbot.networks.value_heads import LinearHead
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase
from sb3_fruitbot.ppo.steered import SteeredActions


def find_weight_ties(policy: ProcgenPolicyBase) -> WeightTies | None:
    """``None`` for any other network. The policy must have read its env."""
    reflections: Reflections = {}
    for module in policy.modules():
        if isinstance(module, SymmetricCNN):
            reflections |= module.reflections()
    if not reflections:
        return None
    return WeightTies(reflections | _of_heads(policy))


def _of_heads(policy: ProcgenPolicyBase) -> Reflections:
    """The heads stay free where the actions have no known mirror image, or where further layers come first."""
    extractor = policy.pi_features_extractor
    action_net = policy.action_net
    if not (isinstance(extractor, SymmetricCNN) and isinstance(action_net, SteeredActions) and action_net.mirror_images):
        return {}
    features = extractor.features_reflection
    actions = Reflection.of_order(th.tensor(action_net.mirror_images))
    found = of_layer(action_net, actions, features)
    for module in policy.value_net.modules():
        if isinstance(module, LinearHead) and len(policy.mlp_extractor.value_net) == 0:
            found |= of_layer(module, Reflection.unchanged(1), features)
    for objective in policy.objectives:
        found |= objective.reflections(extractor, actions)
    return found
