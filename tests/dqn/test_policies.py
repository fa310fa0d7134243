import numpy as np
import pytest
import torch as th
from stable_baselines3 import DQN
from stable_baselines3.common.logger import Logger

from sb3_fruitbot import DoubleDuelingPolicy
from tests.helpers import LotteryEnv


def constant(layer, outputs):
    th.nn.init.zeros_(layer.weight)
    layer.bias.data = th.tensor(outputs)


def make_dqn(**options):
    return DQN("DoubleDuelingPolicy", LotteryEnv(), buffer_size=8, gamma=0.5, policy_kwargs={"net_arch": [], **options})


@pytest.mark.parametrize(("double", "target"), [(True, 1 + 0.5 * 4), (False, 1 + 0.5 * 10)])
def test_double_values_the_online_networks_choice(double, target):
    model = make_dqn(double=double, dueling=False)
    constant(model.q_net.q_net[0], [0.0, 1.0])
    constant(model.q_net_target.q_net[0], [10.0, 4.0])
    model.replay_buffer.add(np.ones((1, 1)), np.ones((1, 1)), np.array([0]), np.array([1.0]), np.array([False]), [{}])
    model.set_logger(Logger(None, []))
    model.train(gradient_steps=1, batch_size=4)
    # The Huber loss of predicting 0.
    assert model.logger.name_to_value["train/loss"] == pytest.approx(target - 0.5)


def test_dueling_adds_centred_advantages_to_the_value(tmp_path):
    model = make_dqn()
    constant(model.q_net.q_net.value[0], [5.0])
    constant(model.q_net.q_net.advantages[0], [1.0, 3.0])
    model.save(tmp_path / "model")
    model.policy.save(tmp_path / "policy")
    for policy in (model.policy, DQN.load(tmp_path / "model").policy, DoubleDuelingPolicy.load(tmp_path / "policy")):
        assert policy.q_net(th.ones(1, 1)).tolist() == [[4, 6]]
