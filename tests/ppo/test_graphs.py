import copy

import pytest
import torch as th
from torch.optim.adam import adam

from sb3_fruitbot import ImpalaCNN, ProcgenPPO, evaluate, make
from sb3_fruitbot.networks import EXTRACTORS
from sb3_fruitbot.networks.augmentation import AUGMENTATIONS
from sb3_fruitbot.ppo.graphs import Graphed
from tests.helpers import TINY_SIZES, weights

pytestmark = pytest.mark.usefixtures("in_tmp_path")


class OwnCNN(ImpalaCNN):
    pass


class OwnPPO(ProcgenPPO):
    def loss_terms(self, batch, coefficients):
        return super().loss_terms(batch, coefficients)


def own_objective(policy, batch, output):
    return {"own": output.values.square()}


def own_augmentation(images):
    return images


def tiny_model(preset="ppo", **changes):
    return make(preset=preset, seed=0, overrides=TINY_SIZES | {"callback": None} | changes)[0]


def replayed(model):
    return {name.split(".")[-1] for name, (_, function) in model._graphs.graphs.items() if function._graphs}


@pytest.fixture
def graphed_calls(monkeypatch):
    """Makes the policy choose as on a GPU, and lists each call that would be a graph's there."""
    calls = []
    monkeypatch.setattr("sb3_fruitbot.ppo.graphs._DEVICE_TYPES", ("cpu", "cuda"))
    monkeypatch.setattr(Graphed, "__call__", lambda self, *args: calls.append(self) or self.function(*args))
    return calls


@pytest.mark.parametrize(
    "changes, is_graphed",
    [
        ({}, True),
        ({"policy_kwargs.augmentation": "crop"}, True),
        ({"policy_kwargs.cuda_graphs": False}, False),
        ({"policy_kwargs.features_extractor_class": OwnCNN}, False),
        ({"policy_kwargs.features_extractor_class": OwnCNN, "policy_kwargs.cuda_graphs": True}, True),
        ({"policy_kwargs.objectives": [own_objective]}, False),
        ({"policy_kwargs.augmentation": [own_augmentation]}, False),
        ({"algorithm": OwnPPO}, False),
    ],
)
def test_the_users_code_enters_a_graph_only_if_asked(graphed_calls, changes, is_graphed):
    tiny_model(**changes).learn(64)
    names = {call.function.__name__ for call in graphed_calls}
    assert ({"forward", "_compute_gradients"} <= names) == is_graphed == ("_compute_gradients" in names)


@pytest.mark.parametrize("preset", ["general", "best"])
def test_a_hook_keeps_its_policy_out_of_graphs(graphed_calls, preset):
    model = tiny_model(preset)
    handle = list(model.policy.modules())[-1].register_forward_hook(lambda *_: None)
    model.learn(64)
    assert not graphed_calls
    handle.remove()
    model.learn(64)
    assert graphed_calls


@pytest.mark.parametrize(
    "change, is_kept",
    [
        (lambda model: setattr(model, "ent_coef", 0.5), True),
        (lambda model: setattr(model, "max_grad_norm", 2.0), False),
        (lambda model: setattr(model.policy.objectives[0], "weight", 0.5), False),
        (lambda model: model.policy.action_net.requires_grad_(False), False),
        (lambda model: setattr(model.policy.action_net.bias, "data", model.policy.action_net.bias.data.clone()), False),
    ],
)
def test_a_graph_is_dropped_when_what_it_recorded_changes(graphed_calls, change, is_kept):
    model = tiny_model("general").learn(64)
    change(model)
    model.learn(64)
    assert (len({call for call in graphed_calls if call.function.__name__ == "_compute_gradients"}) == 1) == is_kept


@pytest.mark.parametrize(
    "preset, changes",
    [("general", {}), ("best", {}), ("ppo", {"policy_kwargs.optimizer_class": "adam", "policy_kwargs.optimizer_kwargs": {}})],
)
def test_the_optimisers_whole_step_suits_a_graph(monkeypatch, preset, changes):
    plain = tiny_model(preset, **changes).learn(192)
    steps = []

    def as_when_recorded(self, *args):
        if self.function.__name__ != "step_in_graph":
            return self.function(*args)
        steps.append(self)
        gradients, rates = args
        # On a CPU, Adam takes a tensor only one weight at a time.
        return self.function(gradients, rates if changes else [th.tensor(rate) for rate in rates])

    monkeypatch.setattr("sb3_fruitbot.ppo.graphs._DEVICE_TYPES", ("cpu",))
    monkeypatch.setattr(Graphed, "__call__", as_when_recorded)
    monkeypatch.setattr("sb3_fruitbot.networks.muon.adam", lambda *args, lr, **kwargs: adam(*args, lr=float(lr), **kwargs))
    graphed = tiny_model(preset, **changes).learn(192)
    assert len(steps) > 1 and len(set(steps)) == 1
    assert isinstance(graphed.policy.optimizer.param_groups[0]["lr"], float)
    start = weights(tiny_model(preset, **changes).policy)
    assert (weights(graphed.policy) - weights(plain.policy)).norm() < 0.1 * (weights(plain.policy) - start).norm()


def test_a_graph_of_the_step_is_dropped_with_the_optimisers_state(graphed_calls):
    model = tiny_model().learn(128)
    optimizer = model.policy.optimizer
    optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    model.learn(64)
    assert len({call for call in graphed_calls if call.function.__name__ == "step_in_graph"}) == 2


@pytest.mark.parametrize(
    "change",
    [
        lambda policy: setattr(policy.action_net.bias, "data", policy.action_net.bias.data.clone()),
        lambda policy: setattr(policy, "action_net", copy.deepcopy(policy.action_net)),
        lambda policy: policy.action_net.register_forward_hook(lambda *_: None),
    ],
)
def test_acting_notices_a_change_within_a_rollout(graphed_calls, change):
    model = tiny_model()
    model.learn(64, lambda values, _: values["n_steps"] != 4 or change(model.policy) or True)
    calls = [call for call in graphed_calls if call.function.__name__ == "forward"]
    assert calls.count(calls[0]) == 5


def test_a_graph_passes_on_the_rollouts_features(graphed_calls):
    model = tiny_model(
        "general", **{"policy_kwargs.objectives": ["sb3_fruitbot.PredictLastAction", "sb3_fruitbot.PredictChanges"]}
    )
    assert len(model.learn(64)._noted_features) == 16 and graphed_calls


def test_scoring_keeps_one_shape_for_its_graph(graphed_calls, monkeypatch):
    graphed = evaluate("pretrained-ppo", num_levels=3)
    shapes = []
    monkeypatch.setattr(Graphed, "__call__", lambda self, frames: shapes.append(len(frames)) or self.function(frames))
    assert evaluate("pretrained-bigfish", num_levels=3).episodes and set(shapes) == {3}
    monkeypatch.undo()
    assert graphed_calls and graphed.episodes == evaluate("pretrained-ppo", num_levels=3).episodes


@pytest.mark.cuda
@pytest.mark.parametrize("name", ["pretrained-ppo", "pretrained-maze"])
def test_scoring_in_a_graph_plays_as_a_cpu_does(name):
    on_gpu, on_cpu = (evaluate(name, num_levels=20, device=device).episodes for device in ("cuda", "cpu"))
    assert sum(first.actions[:10] == second.actions[:10] for first, second in zip(on_gpu, on_cpu, strict=True)) >= 18


@pytest.mark.cuda
@pytest.mark.parametrize(
    "preset, changes",
    [
        ("ppo", {"clip_range": "lin_0.2"}),
        ("general", {}),
        ("best", {}),
        ("paper", {"policy_kwargs.normalize_values": True, "n_epochs": 1}),
        ("ppo", {"algorithm": "sb3_fruitbot.ProcgenPPG", "n_policy_updates": 1, "n_aux_epochs": 1, "n_epochs": 1}),
    ],
)
def test_graphs_compute_what_plain_calls_do(preset, changes, monkeypatch):
    # Drawing fixed actions, both runs see the same rollouts.
    monkeypatch.setattr(th.distributions.Categorical, "sample", lambda self: th.arange(len(self.logits), device="cuda"))
    monkeypatch.setattr(th.backends.cudnn, "deterministic", True)
    monkeypatch.setattr(th.backends.cudnn, "allow_tf32", False)
    start, plain, graphed = (
        tiny_model(preset, **changes, **{"policy_kwargs.cuda_graphs": flag}).learn(steps)
        for flag, steps in ((False, 0), (False, 384), ("auto", 384))
    )
    assert {"forward", "_compute_gradients"} <= replayed(graphed)
    assert "step_in_graph" in replayed(graphed)
    start, plain, graphed = (weights(model.policy) for model in (start, plain, graphed))
    assert (graphed - plain).norm() < 0.02 * (plain - start).norm()


@pytest.mark.cuda
def test_each_replay_draws_new_actions():
    model = tiny_model().learn(64)
    model.policy.set_training_mode(False)
    observations = model.policy.obs_to_tensor(model.env.reset())[0]
    with th.no_grad():
        draws = {tuple(model._graphed_forward()(observations)[0].tolist()) for _ in range(20)}
    assert "forward" in replayed(model) and len(draws) > 5


@pytest.mark.cuda
@pytest.mark.parametrize(
    "options",
    [
        *({"features_extractor_class": name, "value_head": "lbmdp"} for name in EXTRACTORS),
        {"augmentation": AUGMENTATIONS, "drac_coef": 0.1, "value_head": "gmm", "mixed_precision": True},
    ],
)
def test_each_of_our_parts_runs_inside_a_graph(options):
    model = tiny_model(**{f"policy_kwargs.{key}": value for key, value in options.items()}).learn(128)
    assert {"forward", "_compute_gradients"} <= replayed(model)
