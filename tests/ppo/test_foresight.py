from types import SimpleNamespace

import numpy as np
import pytest
import torch as th
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback

from sb3_fruitbot import PredictChanges, make


def test_changes_are_counted_within_the_episode_and_the_rollout():
    def column(*values):
        return np.array(values, np.float32)[:, None]

    model = SimpleNamespace(
        rollout_buffer=SimpleNamespace(actions=column(5, 6, 7, 8, 9)[..., None], values=column(1, 2, 4, 8, 16)),
        outcomes=SimpleNamespace(shaped_rewards=column(0, 10, 100, 1000, 0), dones=column(0, 0, 1, 0, 0) > 0),
        rollout_features=lambda: np.array([[0, 0], [1, 1], [3, 7], [9, 9], [5, 5]], np.float32)[:, None],
    )
    targets = {name: values[:, 0] for name, values in PredictChanges(horizon=2).targets(model).items()}
    assert targets["changing_actions"][:2].tolist() == [[5, 6], [6, 7]]
    assert targets["has_later_value"].tolist() == [[1, 1], [1, 1], [1, 1], [1, 0], [0, 0]]
    # The third step ends its episode, after which there is neither value nor reward.
    changes = np.array([2 - 1, 10 + 4 - 1, 10 + 4 - 2, 110 - 2, 100 - 4, 100 - 4, 1000 + 16 - 8])
    assert targets["value_changes"].flatten()[:7] == pytest.approx(changes / changes.std())
    assert targets["has_later_features"].tolist() == [1, 0, 0, 0, 0]
    assert targets["feature_changes"][0] == pytest.approx([3 / 2, 7 / 2])


def general_with(objective, **changes):
    sizes = {"n_envs": 2, "n_steps": 16, "batch_size": 32, "policy_kwargs.mixed_precision": False}
    in_its_place = {"policy_kwargs.objectives.PredictChanges": None, "policy_kwargs.objectives+": objective}
    return make("starpilot", seed=0, overrides=sizes | in_its_place | changes)[0]


def test_it_trains_the_extractor():
    def first_layer(weight):
        model = general_with(PredictChanges(weight), learning_rate=1e-3)
        return model.learn(32).policy.features_extractor.stem[0].weight

    assert not th.allclose(first_layer(0), first_layer(1))


class Checked(PredictChanges):
    def targets(self, model):
        self.n_noted = len(model._noted_features)
        frames = th.as_tensor(model.rollout_buffer.observations, device=model.device).flatten(0, 1)
        expected = model.policy.extract_features(frames).detach().cpu().numpy()
        assert np.allclose(model.rollout_features().reshape(expected.shape), expected, atol=1e-4)
        return super().targets(model)


class Asks(BaseCallback):
    def __init__(self, method):
        super().__init__()
        self.method = method

    def _on_step(self):
        getattr(self.model.policy, self.method)(th.zeros_like(self.locals["obs_tensor"]))
        return True


@pytest.mark.parametrize(("method", "n_noted"), [("get_distribution", 16), ("forward", 32)])
def test_the_features_are_those_of_the_rollout_whatever_a_callback_asks_the_policy(method, n_noted):
    model = general_with(Checked).learn(64, callback=Asks(method))
    assert model.policy.objectives[-1].n_noted == n_noted


def test_it_learns_under_sb3s_own_ppo_on_vectors():
    options = {"objectives": PredictChanges, "features_extractor_class": "flatten", "net_arch": [32]}
    model = PPO("ProcgenCnnPolicy", "CartPole-v1", n_steps=256, learning_rate=3e-3, policy_kwargs=options, seed=0)
    first = model.learn(256).logger.name_to_value["train/feature_change_loss"]
    assert model.learn(1024).logger.name_to_value["train/feature_change_loss"] < first / 2
