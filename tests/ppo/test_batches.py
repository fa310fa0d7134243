"""What a batch holds, and keeping batches."""

import io

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import CombinedExtractor

from sb3_fruitbot import Objective, ProcgenPPO, RecurrentProcgenPPO, ReplayStore, make
from sb3_fruitbot.ppo.batch import Batch
from tests.helpers import TINY_SIZES, LotteryEnv

FLAT = {"features_extractor_class": "flatten"}


class Counting(gym.Env):
    """It shows the number of its step, pays one more, and runs out of time after five."""

    observation_space = gym.spaces.Box(0, 9, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.count += 1
        return np.full(1, self.count, np.float32), self.count, False, self.count == 5, {}


class Collect(Objective):
    def setup(self, policy):
        self.batches = []

    def targets(self, model):
        return {"timeouts": model.outcomes.timeouts}

    def forward(self, policy, batch, output):
        self.batches.append(batch)
        return {}


@pytest.mark.parametrize("kind", ["ours", "stock", "lstm", "dict"])
def test_a_batch_has_each_steps_own_reward_end_and_targets(kind):
    env, options = Counting(), {**FLAT, "objectives": [Collect]}
    if kind == "dict":
        env = gym.wrappers.TransformObservation(
            env, lambda count: {"count": count}, gym.spaces.Dict(count=env.observation_space)
        )
        options["features_extractor_class"] = CombinedExtractor
    algorithm = {"stock": PPO, "lstm": RecurrentProcgenPPO}.get(kind, ProcgenPPO)
    policy = "ProcgenCnnLstmPolicy" if kind == "lstm" else "ProcgenCnnPolicy"
    model = algorithm(policy, env, n_steps=16, batch_size=8, n_epochs=1, policy_kwargs=options, seed=0).learn(32)
    batches = model.policy.objectives[0].batches
    assert sum(int(batch.mask.sum()) for batch in batches) == 32
    for batch in batches:
        counts = (batch.observations["count"] if kind == "dict" else batch.observations)[batch.mask, 0]
        assert th.equal(batch.rewards[batch.mask], counts + 1)
        assert th.equal(batch.dones[batch.mask], counts == 4) and th.equal(batch.targets["timeouts"], batch.dones)


@pytest.mark.parametrize("preset", ["ppo", "general"])
def test_the_rewards_are_the_games_own_under_penalties_and_scaling(preset):
    model, env = make("fruitbot", preset=preset, seed=0, overrides=TINY_SIZES | {"n_steps": 64})
    outcomes = model.learn(256).outcomes
    finished = [episode["r"] for episode in model.ep_info_buffer]
    unfinished = [env.unwrapped.episode_so_far(index)["episode_rewards"].sum() for index in range(4)]
    assert outcomes.rewards.sum() == sum(finished) + sum(unfinished) != 0
    assert outcomes.dones.sum() == len(finished) > 0 and not np.allclose(outcomes.rewards, outcomes.shaped_rewards)


@pytest.mark.parametrize(("per_rollout", "chunk_size"), [(False, None), (True, 4)])
def test_advantages_are_normalised_per_minibatch_or_per_rollout_and_chunks_have_their_size(per_rollout, chunk_size):
    settings = {"normalize_advantage_per_rollout": per_rollout, "chunk_size": chunk_size, "n_epochs": 1}
    options = {**FLAT, "objectives": [Collect]}
    model = ProcgenPPO("ProcgenCnnPolicy", Counting(), n_steps=16, batch_size=8, policy_kwargs=options, seed=0, **settings)
    batches = model.learn(16).policy.objectives[0].batches
    assert {len(batch.mask) for batch in batches} == {chunk_size or 8}
    advantages = th.cat([batch.advantages for batch in batches])
    raw = th.as_tensor(model.rollout_buffer.advantages).flatten()
    whole = ((raw - raw.mean()) / raw.std(correction=0)).sort().values
    assert th.allclose(advantages.sort().values, whole, atol=1e-5) == per_rollout


def numbered(start, stop):
    numbers = th.arange(start, stop)
    frames = numbers.view(-1, 1, 1, 1).expand(-1, 2, 2, 3).contiguous().permute(0, 3, 1, 2)
    return Batch(frames, numbers, numbers, numbers, numbers, numbers, numbers >= 0, {"number": numbers})


@given(st.integers(1, 9), st.lists(st.integers(1, 12), min_size=1, max_size=5), st.integers(1, 9))
def test_a_store_holds_the_latest_samples_also_after_it_is_saved(capacity, counts, later_capacity):
    store, total = ReplayStore(capacity), 0
    for count in counts:
        store.add(numbered(total, total := total + count))
    restored = ReplayStore(later_capacity)
    restored.load_state_dict(store.state_dict())
    restored.add(numbered(total, total + 1))
    for each, expected in ((store, range(total)[-capacity:]), (restored, range(total + 1)[-capacity - 1 :][-later_capacity:])):
        batch = each.select(th.arange(len(each)))
        assert sorted(batch.actions.tolist()) == list(expected)
        assert th.equal(batch.observations[:, 2, 1, 0], batch.actions) and th.equal(batch.targets["number"], batch.actions)


def test_mistakes_with_state_are_named():
    class Forgetful(ProcgenPPO):
        training_state = ("stroe",)

    with pytest.raises(ValueError, match="Forgetful lists stroe in its training_state"):
        Forgetful("GmmMlpPolicy", LotteryEnv())
    with pytest.raises(ValueError, match="store is empty"):
        ReplayStore(4).sample(1)


def test_sb3s_own_class_saves_and_restores_an_objectives_state(tmp_path):
    class Keeps(Objective):
        training_state = ("weight",)

    model = PPO("GmmMlpPolicy", LotteryEnv(), policy_kwargs={"objectives": [Keeps]})
    model.policy.objectives[0].weight = 7.0
    for file in (tmp_path / "model", io.BytesIO()):
        model.save(file)
        assert PPO.load(file).policy.objectives[0].weight == 7
