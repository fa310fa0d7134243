"""Training on a GPU. The tests without the cuda marker stand in for one with torch's meta device, which holds no values."""

import pytest
import torch as th

from sb3_fruitbot import evaluate, make, record, train
from sb3_fruitbot.networks.augmentation import AUGMENTATIONS
from sb3_fruitbot.ppo.minibatches import RolloutSamples
from sb3_fruitbot.ppo.update import Coefficients
from tests.helpers import TINY_SIZES, saved, weights
from tests.pretend_cuda import pretending_cuda

pytestmark = pytest.mark.usefixtures("in_tmp_path")
SMALL_IMPALA = {"policy_kwargs.features_extractor_kwargs.depths": [16, 16]}
SETTINGS = {
    "default": ("ppo", {}),
    "general": ("general", {"callback": None}),
    "normalised": ("paper", {**SMALL_IMPALA, "policy_kwargs.normalize_values": True}),
    "drac": (
        "ppo",
        {"policy_kwargs.augmentation": AUGMENTATIONS, "policy_kwargs.drac_coef": 0.1, "policy_kwargs.value_head": "gmm"},
    ),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_minibatch_reads_no_value_back_and_takes_no_tensor_from_the_host(name):
    preset, changes = SETTINGS[name]
    model = make(preset=preset, overrides=TINY_SIZES | changes, device="cpu")[0].learn(64)
    model.policy.to("meta").set_training_mode(True)
    targets = {name: array for objective in model.policy.objectives for name, array in objective.targets(model).items()}
    assert model.rollout_buffer.observations.shape[:2] == (16, 4)
    model.rollout_buffer.device = th.device("meta")
    batch = next(RolloutSamples(model.rollout_buffer, model.outcomes, targets).epoch(32))
    assert batch.observations.dtype == th.uint8 and batch.observations.is_contiguous(memory_format=th.channels_last)
    coefficients = Coefficients(*th.empty(4, device="meta"))
    _, means, gradients = model._compute_gradients(batch, coefficients)
    assert means.is_meta and all(gradient.is_meta for gradient in gradients)


@pytest.mark.cuda
@pytest.mark.parametrize("name", [*SETTINGS, "planner"])
@pytest.mark.parametrize("graphs", [False, "auto"])
def test_the_minibatches_of_an_update_never_wait_for_the_gpu(name, graphs):
    preset, changes = SETTINGS.get(name, ("best", {}))
    changes = changes | {"batch_size": 16, "n_epochs": 1, "policy_kwargs.cuda_graphs": graphs}
    model = make(preset=preset, overrides=TINY_SIZES | changes)[0].learn(256)
    modes = iter(["error", "error", "error", "default"])
    model.policy.optimizer.register_step_post_hook(lambda *_: th.cuda.set_sync_debug_mode(next(modes)))
    try:
        model.learn(64)
    finally:
        th.cuda.set_sync_debug_mode("default")
    assert next(modes, None) is None


@pytest.mark.cuda
@pytest.mark.parametrize("first, second", [("cuda", "cpu"), ("cpu", "cuda")])
@pytest.mark.parametrize("preset, algo", [("ppo", "ppo"), ("best", "ppo"), ("ppo_lstm", "ppo_lstm")])
def test_a_model_moves_between_a_gpu_and_a_cpu(preset, algo, first, second):
    run = train(preset=preset, algo=algo, frames=1024, overrides=TINY_SIZES, device=first, verbose=0)
    resumed = train(resume=run.folder, frames=1024, device=second, verbose=0)
    assert (resumed.model.device.type, saved(resumed.model_path).steps) == (second, 512)
    assert not th.equal(weights(resumed.model.policy), weights(run.model.policy))
    assert len(evaluate(resumed.folder, num_levels=2, device=first).episodes) == 2


def test_the_pretended_gpu_refuses_what_a_real_one_does():
    with pretending_cuda():
        on_gpu = th.ones(2, device="cuda")
        assert on_gpu.is_cuda and (on_gpu * 2).cpu().numpy().tolist() == [2, 2]
        with pytest.raises(RuntimeError, match="two devices"):
            on_gpu + th.ones(2)
        with pytest.raises(TypeError, match="NumPy cannot read"):
            on_gpu.numpy()


@pytest.mark.skipif(th.cuda.is_available(), reason="the tests with the cuda marker use the real one")
@pytest.mark.parametrize(
    ("preset", "algo", "changes"),
    [
        ("ppo", "ppo", {"policy_kwargs.value_head": "gmm", "policy_kwargs.augmentation": "flip,crop"}),
        ("general", "ppo", {"algorithm": "sb3_fruitbot.ProcgenPPG", "n_policy_updates": 2, "n_aux_epochs": 1}),
        ("ppo_lstm", "ppo_lstm", {"policy_kwargs.objectives": "sb3_fruitbot.PredictEvents"}),
        ("best", "ppo", {}),
    ],
)
def test_a_run_trains_resumes_plays_and_is_filmed_on_a_pretended_gpu(preset, algo, changes):
    with pretending_cuda() as gpu:
        run = train(preset=preset, algo=algo, overrides=TINY_SIZES | changes | {"n_timesteps": 64}, verbose=0)
        resumed = train(resume=run, overrides={"n_timesteps": 128}, verbose=0)
        assert resumed.model.device.type == "cuda" and all(weight.is_cuda for weight in resumed.model.policy.parameters())
        before = gpu.n_gpu_calls
        assert evaluate(resumed, num_levels=1).episodes == record(resumed, panel=True).episodes
        assert gpu.n_gpu_calls > before
    assert saved(resumed.model_path).steps == 192
