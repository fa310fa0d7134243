import numpy as np
import pandas as pd
import pytest
import torch as th
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger

from sb3_fruitbot import PrioritizedDQN, load, train
from tests.helpers import LotteryEnv, weights


def with_rewards(rewards, algorithm=PrioritizedDQN, **options):
    """A model that predicts 0, with one stored last step of two envs for each pair of rewards."""
    policy_kwargs = {"net_arch": [], "optimizer_class": th.optim.SGD}
    model = algorithm("MlpPolicy", make_vec_env(LotteryEnv, 2), buffer_size=8, policy_kwargs=policy_kwargs, seed=0, **options)
    th.nn.utils.vector_to_parameters(0 * weights(model.policy), model.policy.parameters())
    model.set_logger(Logger(None, []))
    for pair in np.reshape(rewards, (-1, 2)):
        add(model, pair)
    return model


def add(model, rewards):
    model.replay_buffer.add(np.ones((2, 1)), np.ones((2, 1)), np.zeros(2), rewards, np.ones(2), [{}, {}])


def test_transitions_are_drawn_in_proportion_with_the_papers_weights():
    buffer = with_rewards([10, 11, 12, 13]).replay_buffer
    buffer.prioritize(np.arange(4), np.array([1.0, 4, 2, 9]))
    indices, importance = buffer.draw(16, beta=0.5)
    assert np.bincount(indices).tolist() == [1, 4, 2, 9]
    assert importance == pytest.approx(np.array([1, 1 / 2, 0.5**0.5, 1 / 3])[indices])
    assert buffer.gather(indices, None).rewards.flatten().tolist() == (10 + indices).tolist()


def test_a_priority_is_the_last_errors_power_and_new_transitions_get_the_highest():
    model = with_rewards([4, -9, 0, 1], alpha=0.5)
    model.train(1, batch_size=4)
    add(model, [0, 0])
    assert model.replay_buffer.priorities.ravel() == pytest.approx([2, 3, 0.001, 1, 3, 3, 0, 0], rel=1e-5)


@pytest.mark.parametrize(("beta", "step"), [(0, (0.2 + 3 * 0.6) / 4), (1, (0.2 + 0.6) / 4)])
def test_importance_weights_undo_the_bias(beta, step):
    model = with_rewards([0.2, 0.6], beta=beta, learning_rate=1)
    model.replay_buffer.prioritize(np.arange(2), np.array([1.0, 3]))
    model.train(1, batch_size=4)
    assert model.q_net.q_net[0].bias.tolist() == pytest.approx([step, 0])


def test_with_equal_priorities_it_takes_dqns_step():
    models = [with_rewards([3, 3], algorithm, learning_rate=0.1, gamma=0.5) for algorithm in (DQN, PrioritizedDQN)]
    for model in models:
        model.replay_buffer.dones[:] = 0
        model.q_net_target.q_net[0].bias.data = th.tensor([-5.0, -7.0])
        model.train(2, batch_size=4)
    assert weights(models[1].q_net).any() and th.allclose(*(weights(model.q_net) for model in models))


def test_a_run_anneals_beta_and_resumes_with_its_priorities(tmp_path):
    entry = {"policy": "DoubleDuelingPolicy", "algorithm": "sb3_fruitbot.PrioritizedDQN", "alpha": 0.7, "learning_starts": 8}
    entry |= {"n_timesteps": 32, "buffer_size": 100, "evaluation": {"every": 0, "test_episodes": 1}}
    first = train("snake", preset=entry, algo="dqn", folder=tmp_path / "first", save_replay_buffer=True, verbose=0)
    assert pd.read_csv(first.folder / "progress.csv")["train/beta"].dropna().iloc[0] == pytest.approx(0.4 + 0.6 * 12 / 32)
    assert load(first.folder)[0].alpha == 0.7
    second = train("snake", resume=first.folder, frames=4, folder=tmp_path / "second", verbose=0)
    before, after = (run.model.replay_buffer.priorities[:32] for run in (first, second))
    assert len(np.unique(before)) > 8 and 0 < (before == after).sum() < 32


@pytest.mark.parametrize("option", [{"n_steps": 3}, {"optimize_memory_usage": True}, {"alpha": 2}])
def test_what_it_cannot_do_is_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        with_rewards([], **option)
