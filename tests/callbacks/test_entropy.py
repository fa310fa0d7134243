import math

import pytest
import torch as th
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback

from sb3_fruitbot import LinearEntropyCallback, ScaledEntropyCallback
from tests.helpers import LotteryEnv, weights


def make_model(prize, ent_coef=0.1):
    return PPO("MlpPolicy", LotteryEnv([prize]), n_steps=16, batch_size=16, ent_coef=ent_coef, seed=0)


def coefficients_used(model, callback, updates):
    used = []
    with model.policy.optimizer.register_step_pre_hook(lambda *_: used.append(model.ent_coef)):
        model.learn(16 * updates, callback, log_interval=None, reset_num_timesteps=False)
    assert model.logger.name_to_value["train/ent_coef"] == used[-1]
    return used[:: model.n_epochs]


def scaled(prize):
    return 0.1 * (1 / (1 + math.exp(-prize)) - 0.5)


@pytest.mark.parametrize(
    ("prize", "options", "expected"),
    [(1, {}, scaled(1)), (1, {"ent_scalar": 3}, scaled(3)), (-2, {}, scaled(-2)), (-2, {"floor": 0.001}, 0.001)],
)
def test_scaled_coefficient(prize, options, expected):
    assert coefficients_used(make_model(prize), ScaledEntropyCallback(**options), 3) == pytest.approx([expected] * 3, rel=1e-4)


def test_the_loss_uses_the_coefficient():
    with_callback = make_model(1).learn(32, ScaledEntropyCallback())
    th.testing.assert_close(weights(with_callback.policy), weights(make_model(1, scaled(1)).learn(32).policy))
    assert not th.allclose(weights(with_callback.policy), weights(make_model(1).learn(32).policy))


def test_linear_schedule():
    used = coefficients_used(make_model(1), LinearEntropyCallback(0.02, end_fraction=0.8), 5)
    assert used == pytest.approx([0.08, 0.06, 0.04, 0.02, 0.02])


@pytest.mark.parametrize(("load_options", "factor"), [({}, 1), ({"ent_coef": 0.2}, 2)])
def test_resuming_does_not_compound(tmp_path, load_options, factor):
    class SaveWhileScaled(BaseCallback):
        def _on_step(self):
            return True

        def _on_rollout_end(self):
            self.model.save(tmp_path / "model")

    assert make_model(1).learn(32, [ScaledEntropyCallback(), SaveWhileScaled()]).ent_coef == 0.1
    resumed = PPO.load(tmp_path / "model", LotteryEnv([1]), **load_options)
    assert coefficients_used(resumed, ScaledEntropyCallback(), 2) == pytest.approx([factor * scaled(1)] * 2, rel=1e-4)


def test_off_policy_algorithms_are_refused():
    with pytest.raises(ValueError, match="on-policy"):
        DQN("MlpPolicy", LotteryEnv(), buffer_size=10).learn(1, ScaledEntropyCallback())


def test_scaling_a_coefficient_of_zero_gets_a_warning():
    with pytest.warns(UserWarning, match="ent_coef, which is 0"):
        make_model(1, ent_coef=0).learn(16, ScaledEntropyCallback())
