"""Double and dueling Q-learning, as a policy for SB3's own ``DQN``."""

from typing import Any

import torch as th
from stable_baselines3.common.torch_layers import create_mlp
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import nn


class DuelingHead(nn.Module):
    """Equation 9 of Wang et al. 2016, https://arxiv.org/abs/1511.06581: a state's value plus centred advantages."""

    def __init__(self, value: nn.Module, advantages: nn.Module) -> None:
        super().__init__()
        self.value = value
        self.advantages = advantages

    def forward(self, features: th.Tensor) -> th.Tensor:
        advantages = self.advantages(features)
        return self.value(features) + advantages - advantages.mean(dim=1, keepdim=True)


class DoubleTarget(QNetwork):
    """
    The target network of double Q-learning. ``DQN.train`` takes the maximum of its output, so it gives one value alone:
    that of the action which the online network prefers.
    """

    def __init__(self, target: QNetwork, online: QNetwork) -> None:
        vars(self).update(vars(target))
        # In a tuple, its weights do not count among this module's.
        self._online = (online,)

    def forward(self, obs: PyTorchObs) -> th.Tensor:
        return super().forward(obs).gather(1, self._online[0](obs).argmax(dim=1, keepdim=True))


class DoubleDuelingPolicy(DQNPolicy):
    """
    A policy that makes ``DQN`` double and dueling. Other arguments are those of SB3's ``DQNPolicy``.

    :param double: The online network chooses the next action, and the target network values it
        (van Hasselt et al. 2015, https://arxiv.org/abs/1509.06461)
    :param dueling: Two streams, each of ``net_arch``, estimate the state's value and the actions' advantages
    """

    def __init__(self, *args: Any, double: bool = True, dueling: bool = True, **kwargs: Any) -> None:
        # nn.Module has a method called double.
        self.is_double = double
        self.is_dueling = dueling
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        super()._build(lr_schedule)
        if self.is_double:
            self.q_net_target = DoubleTarget(self.q_net_target, self.q_net)

    def make_q_net(self) -> QNetwork:
        network = super().make_q_net()
        if self.is_dueling:
            value = nn.Sequential(*create_mlp(network.features_dim, 1, network.net_arch, network.activation_fn))
            network.add_module("q_net", DuelingHead(value, network.q_net))
        return network.to(self.device)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {**super()._get_constructor_parameters(), "double": self.is_double, "dueling": self.is_dueling}
