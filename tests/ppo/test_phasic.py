import math

import pytest
import torch as th

from sb3_fruitbot import Objective, ProcgenPPG, evaluate, train
from sb3_fruitbot.ppo.batch import Batch
from tests.helpers import TINY_SIZES, LotteryEnv, weights


def make_model(shared=True, **settings):
    options = {"features_extractor_class": "mlp", "features_extractor_kwargs": {"layers": [8]}}
    options["share_features_extractor"] = shared
    sizes = {"n_steps": 16, "batch_size": 16, "n_epochs": 1, "aux_batch_size": 16, "learning_rate": 0.01}
    return ProcgenPPG("ProcgenCnnPolicy", LotteryEnv([2.0]), policy_kwargs=options, seed=0, **sizes | settings)


def test_the_auxiliary_loss_on_known_numbers():
    model = make_model(clone_coef=10)
    for layer, bias in ((model.policy.action_net, 0), (model.policy.value_net, 1), (model.policy.objectives[0].head, -1)):
        layer.weight.data.zero_(), layer.bias.data.fill_(bias)
    zero, before = th.zeros(1), {"log_probs": th.tensor([[0.25, 0.75]]).log()}
    terms = model.auxiliary_terms(Batch(th.ones(1, 1), zero.long(), zero, zero, zero, zero + 2, zero == 0, before))
    divergence = 0.25 * math.log(0.5) + 0.75 * math.log(1.5)
    expected = {"aux_value_loss": 9, "aux_critic_loss": 1, "aux_kl": divergence, "loss": 5 + 10 * divergence}
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("shared", [True, False])
def test_only_the_auxiliary_phase_teaches_the_actors_features_the_values(shared):
    model = make_model(shared, n_policy_updates=3, n_aux_epochs=40)
    # Through weights of zero, the policy's own loss does not reach the features.
    model.policy.action_net.weight.requires_grad_(False).zero_()
    actor, critic = model.policy.pi_features_extractor, model.policy.value_net
    start, start_of_critic = weights(actor), weights(critic)
    model.learn(32)
    assert th.equal(weights(actor), start) and not th.equal(weights(critic), start_of_critic)
    model.learn(16, reset_num_timesteps=False)
    assert not th.equal(weights(actor), start)
    assert model.policy.objectives[0].head(actor(th.ones(1, 1))).item() == pytest.approx(2, abs=0.1)


def test_cloning_holds_the_policy_in_place():
    def divergence(clone_coef):
        model = make_model(n_policy_updates=1, n_aux_epochs=60, clone_coef=clone_coef)
        model.policy.action_net.weight.data.normal_()
        return model.learn(16).logger.name_to_value["train/aux_kl"]

    assert divergence(100) < divergence(0) / 10


def test_a_phase_larger_than_the_memory_is_refused():
    with pytest.raises(ValueError, match="Lower n_policy_updates"):
        make_model(n_policy_updates=10**12).learn(16)


def test_the_preset_trains_resumes_and_is_scored(in_tmp_path):
    changes = {"n_policy_updates": 1, "n_aux_epochs": 1, "policy_kwargs.features_extractor_kwargs.depths": [2, 2]}
    run = train("maze", preset="ppg", frames=64, overrides=TINY_SIZES | changes, verbose=0)
    resumed = train("maze", resume=run.folder, frames=64, verbose=0)
    before, after = (each.model.policy.objectives for each in (run, resumed))
    assert len(after) == 1 and not th.equal(weights(before), weights(after))
    assert len(evaluate(resumed.folder, num_levels=1).episodes) == 1


def test_the_auxiliary_phase_goes_on_training_the_objectives():
    class PredictReward(Objective):
        def setup(self, policy):
            self.head = th.nn.Linear(policy.mlp_extractor.latent_dim_pi, 1)

        def forward(self, policy, batch, output):
            return {"reward_loss": (self.head(output.latent_pi).flatten() - batch.rewards).square()}

    options = {"features_extractor_class": "mlp", "features_extractor_kwargs": {"layers": [8]}, "objectives": [PredictReward]}
    sizes = {"n_steps": 16, "batch_size": 16, "n_epochs": 1, "n_policy_updates": 1, "n_aux_epochs": 60, "aux_batch_size": 16}
    model = ProcgenPPG("ProcgenCnnPolicy", LotteryEnv([2.0]), 0.02, policy_kwargs=options, seed=0, **sizes).learn(16)
    latent = model.policy.pi_features_extractor(th.ones(1, 1))
    assert model.policy.objectives[0].head(latent).item() == pytest.approx(2, abs=0.2)
    assert model.logger.name_to_value["train/aux_reward_loss"] < model.logger.name_to_value["train/reward_loss"]


def test_a_saved_model_goes_on_with_its_policy_phase_and_its_auxiliary_optimizer(tmp_path):
    model = make_model(n_policy_updates=2, n_aux_epochs=1).learn(48)
    model.save(tmp_path / "model")
    loaded = ProcgenPPG.load(tmp_path / "model", model.env)
    assert len(loaded.store) == 16
    th.testing.assert_close(loaded.aux_optimizer.state_dict()["state"], model.aux_optimizer.state_dict()["state"])
    assert "train/aux_kl" in loaded.learn(16, reset_num_timesteps=False).logger.name_to_value
