import numpy as np
import pytest
import torch as th
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO

from sb3_fruitbot import MirrorPlayer, VecActionSubset, make_procgen_vec_env
from sb3_fruitbot.evaluation.agent import Agent
from tests.helpers import TINY_IMPALA, probabilities_of, weights


def train(policy, game="fruitbot", actions=(1, 7, 4)):
    env = VecActionSubset(make_procgen_vec_env(game, n_envs=4, seed=0), actions)
    return PPO(policy, env, 0.01, n_steps=8, batch_size=32, n_epochs=2, policy_kwargs=TINY_IMPALA, seed=0).learn(64)


def probabilities(policy, frames):
    return policy.get_distribution(th.as_tensor(frames)).distribution.probs.detach()


def test_it_trains_as_the_plain_policy_and_plays_the_product_of_both_views(tmp_path):
    plain = train("ProcgenCnnPolicy")
    train("MirrorCnnPolicy").save(tmp_path / "model")
    policy = PPO.load(tmp_path / "model").policy
    assert th.equal(weights(policy), weights(plain.policy))

    frames = plain.env.reset()
    product = probabilities(plain.policy, frames) * probabilities(plain.policy, frames[..., ::-1].copy())[:, [1, 0, 2]]
    expected = product / product.sum(dim=1, keepdim=True)
    assert (expected - probabilities(plain.policy, frames)).abs().max() > 1e-3
    th.testing.assert_close(probabilities(policy, frames), expected)
    for agent in (Agent.of(policy), Agent.of(plain.policy, MirrorPlayer), Agent.of(policy, MirrorPlayer)):
        np.testing.assert_allclose(probabilities_of(agent, plain.env)(frames), expected, atol=1e-6)
    np.testing.assert_allclose(
        probabilities_of(Agent(policy), plain.env)(frames), probabilities(plain.policy, frames), atol=1e-6
    )


def test_with_an_lstm_each_view_has_its_own_memory(tmp_path):
    options = TINY_IMPALA | {"lstm_hidden_size": 8, "n_lstm_layers": 2}
    for name in ("ProcgenCnnLstmPolicy", "MirrorCnnLstmPolicy"):
        env = VecActionSubset(make_procgen_vec_env(n_envs=4, seed=0), (1, 7, 4))
        model = RecurrentPPO(name, env, 0.01, n_steps=8, batch_size=32, n_epochs=2, policy_kwargs=options, seed=0)
        model.learn(64).save(tmp_path / name)
    loaded = RecurrentPPO.load(tmp_path / "MirrorCnnLstmPolicy")
    plain, policy = RecurrentPPO.load(tmp_path / "ProcgenCnnLstmPolicy").policy, loaded.policy
    assert th.equal(weights(policy), weights(plain))

    upright, mirrored, both = (probabilities_of(Agent.of(each), model.env) for each in (plain, plain, policy))
    state = None
    for _ in range(5):
        frames = model.env.step(np.arange(4) % 3)[0]
        own = upright(frames)
        product = own * mirrored(frames[..., ::-1].copy())[:, [1, 0, 2]]
        expected = product / product.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(both(frames), expected, atol=1e-6)
        actions, state = loaded.predict(frames, state, deterministic=True)
        assert actions.tolist() == expected.argmax(axis=1).tolist()
        assert all("lstm" in memory.inner and "lstm" in memory["mirror image"] for memory in state.memories)
    assert abs(expected - own).max() > 1e-3


@pytest.mark.parametrize("game, actions", [("fruitbot", [1, 4]), ("starpilot", [1, 4, 7])])
def test_without_a_mirror_image_it_plays_from_the_frame_alone(game, actions):
    with pytest.warns(UserWarning, match="no mirror image"):
        model = train("MirrorCnnPolicy", game, actions)
    frames = model.env.reset()
    plain = train("ProcgenCnnPolicy", game, actions)
    assert th.equal(probabilities(model.policy, frames), probabilities(plain.policy, frames))


def test_vectors_are_refused():
    with pytest.raises(ValueError, match="needs images"):
        PPO("MirrorCnnPolicy", "CartPole-v1", policy_kwargs={"features_extractor_class": "mlp"})
