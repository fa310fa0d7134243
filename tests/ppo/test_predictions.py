from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack

from sb3_fruitbot import (
    CuriosityCallback,
    PlayerCenteredCNN,
    PredictEvents,
    PredictLastAction,
    ProcgenPPO,
    VecTimedActions,
    make,
    make_procgen_vec_env,
    train,
)
from tests.helpers import TINY_IMPALA, TINY_SIZES, weights


def rollout(actions, rewards, dones):
    """A finished rollout of one env."""
    actions, rewards, starts = (np.array(values, np.float32)[:, None] for values in (actions, rewards, [0, *dones]))
    buffer = SimpleNamespace(actions=actions[..., None], rewards=rewards, episode_starts=starts[:-1])
    return SimpleNamespace(rollout_buffer=buffer, outcomes=SimpleNamespace(shaped_rewards=rewards, dones=starts[1:] > 0))


def test_the_last_action_is_unknown_where_a_rollout_or_an_episode_starts():
    targets = PredictLastAction().targets(rollout([5, 6, 7, 8], [0] * 4, [0, 1, 0, 0]))
    assert targets["last_action"][:, 0].tolist() == [-100, 5, -100, 7]


def test_events_count_from_their_step_on_and_never_from_the_next_episode():
    targets = PredictEvents(horizon=3).targets(rollout([5, 6, 7, 8], [0, 2, -1, 0], [0, 1, 0, 1]))
    gains, losses, ends = targets["coming_events"][:, 0].transpose(1, 0, 2).tolist()
    assert gains == [[0, 1, 1], [1, 1, 1], [0, 0, 0], [0, 0, 0]]
    assert losses == [[0, 0, 0], [0, 0, 0], [1, 1, 1], [0, 0, 0]]
    assert ends == [[0, 1, 1], [1, 1, 1], [0, 1, 1], [1, 1, 1]]
    assert targets["coming_actions"][:2, 0].tolist() == [[5, 6, 7], [6, 7, 8]]
    assert targets["is_in_rollout"][:, 0].sum(axis=1).tolist() == [3, 3, 2, 1]


@pytest.mark.parametrize(("kept", "dropped"), [("PredictEvents", "PredictLastAction"), ("PredictLastAction", "PredictEvents")])
def test_each_trains_the_extractor_of_the_general_recipe(kept, dropped):
    def first_layer(weight):
        changes = {f"policy_kwargs.objectives.{kept}.weight": weight, f"policy_kwargs.objectives.{dropped}.weight": 0}
        changes |= {"callback": None, "learning_rate": 1e-3}
        model, _ = make("starpilot", seed=0, overrides={"n_envs": 2, "n_steps": 16, "batch_size": 32, **changes})
        return model.learn(32).policy.features_extractor.stem[0].weight

    assert not th.allclose(first_layer(0), first_layer(1))


@pytest.mark.parametrize("policy", ["CnnPolicy", "ProcgenCnnPolicy"])
def test_a_locator_that_nothing_teaches_is_refused_with_the_settings_that_teach_it(policy):
    options = {"features_extractor_class": PlayerCenteredCNN}
    model = PPO(policy, Walker(), n_steps=8, batch_size=8, n_epochs=1, policy_kwargs=options)
    with pytest.raises(ValueError, match=r'policy="ProcgenCnnPolicy" and policy_kwargs\["objectives"\] = '):
        model.learn(8)
    assert model.num_timesteps == 0 and model.predict(model.env.reset())[0].shape == (1,)

    options["objectives"] = ["sb3_fruitbot.PredictLastAction"]
    model = PPO("ProcgenCnnPolicy", Walker(), n_steps=8, batch_size=8, n_epochs=1, policy_kwargs=options)
    before = weights(model.policy.features_extractor.locator)
    assert not th.equal(weights(model.learn(8).policy.features_extractor.locator), before)


class Walker(gym.Env):
    """A square that goes where it is told, on a random spot in each episode, beside one that moves by itself."""

    observation_space, action_space = gym.spaces.Box(0, 255, (32, 32, 3), np.uint8), gym.spaces.Discrete(4)
    moves = np.array([[-2, 0], [0, -2], [2, 0], [0, 2]])

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.places = self.np_random.integers(29, size=(2, 2))
        return self.picture(), {}

    def step(self, action):
        self.places = (self.places + self.moves[[action, self.np_random.integers(4)]]).clip(0, 28)
        return self.picture(), 0.0, self.np_random.random() < 0.1, False, {}

    def picture(self):
        picture = np.zeros((32, 32, 3), np.uint8)
        for colour, (row, column) in enumerate(self.places):
            picture[row : row + 4, column : column + 4, colour] = 255
        return picture


@pytest.mark.parametrize(("warm_up", "n_steps"), [(0, 12_000), (4_000, 4_000)])
def test_the_last_action_alone_teaches_the_network_where_the_player_is(warm_up, n_steps):
    env = VecFrameStack(make_vec_env(Walker, 32, seed=0), 2)
    options = {"features_extractor_class": "player_centered_cnn", "features_extractor_kwargs": {"depths": [16], "n_blocks": 0}}
    options |= {"objectives": [PredictLastAction(warm_up=warm_up)], "optimizer_class": "muon", "ortho_init": False}
    settings = {"n_steps": 16, "n_epochs": 1, "learning_rate": 0.003, "normalize_advantage": False, "vf_coef": 0}
    model = ProcgenPPO("ProcgenCnnPolicy", env, policy_kwargs=options, seed=0, **settings)

    def share_found():
        env.reset()
        frames = model.policy.obs_to_tensor(env.step(np.arange(32) % 4)[0])[0]
        found = 32 * model.policy.features_extractor.locate(frames).flip(1).numpy()
        return (np.abs(found - np.array(env.get_attr("places"))[:, 0] - 2).max(axis=1) <= 6).mean()

    assert share_found() < 0.6
    model.learn(n_steps)
    assert share_found() > 0.85


@pytest.mark.usefixtures("in_tmp_path")
def test_the_warm_up_trains_only_what_finds_the_player_and_is_not_repeated_by_fine_tuning():
    def weights_after(warm_up, **changes):
        changes |= {"policy_kwargs.objectives.PredictLastAction.warm_up": warm_up, "learning_rate": 1e-3}
        run = train("maze", frames=128, seed=0, overrides=TINY_SIZES | changes, verbose=0)
        return run, dict(run.model.policy.features_extractor.named_parameters())

    def differing_layers(first, second):
        return {name.split(".")[0] for name in first if not th.equal(first[name], second[name])}

    (_, cold), (run, warm) = weights_after(0), weights_after(64)
    assert differing_layers(cold, warm) == {"stem", "locator"}
    assert differing_layers(*(weights_after(steps, fine_tune=str(run.folder))[1] for steps in (0, 64))) == set()


@pytest.mark.parametrize("objective", [PredictEvents, PredictLastAction])
def test_continuous_actions_are_refused(objective):
    with pytest.raises(ValueError, match=f"{objective.__name__} needs discrete actions"):
        ProcgenPPO("GmmMlpPolicy", "Pendulum-v1", policy_kwargs={"objectives": [objective]})


@pytest.mark.parametrize("algorithm", [ProcgenPPO, PPO])
@pytest.mark.parametrize("callback", [None, CuriosityCallback(weight=1, n_updates=1, layers=[4])], ids=["plain", "curious"])
def test_neither_a_timeouts_value_nor_a_bonus_is_taken_for_a_reward(algorithm, callback):
    # Standing still, the mouse finds no cheese, and maze times out after 500 frames.
    env = VecTimedActions(make_procgen_vec_env("maze", seed=0), 100, [[4, 0]])
    options = {**TINY_IMPALA, "objectives": [PredictEvents]}
    model = algorithm("ProcgenCnnPolicy", env, n_steps=8, batch_size=8, n_epochs=1, policy_kwargs=options, seed=0)
    gains, losses, ends = model.learn(8, callback)._samples.whole().targets["coming_events"].sum(dim=(0, 2))
    assert model.rollout_buffer.rewards[4] != 0
    assert gains == losses == 0 < ends
