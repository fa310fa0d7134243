import json
from pathlib import Path

import numpy as np
import pytest

from sb3_fruitbot import evaluate, load, make_procgen_vec_env, train
from tests.helpers import TINY_SIZES, need, run_cli

pytestmark = pytest.mark.usefixtures("in_tmp_path")
STORED = Path(__file__).parents[1] / "data/format1"


def export(model):
    need("onnxruntime")
    import onnxruntime

    run_cli("export", model, "-o", "out.onnx")
    session = onnxruntime.InferenceSession("out.onnx")
    return lambda observations: session.run(["actions"], {"observations": observations})[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", ["pretrained", "pretrained-heist", STORED / "runs/general", STORED / "own_code.zip", STORED / "runs/dqn"], ids=str
)
def test_onnx_takes_the_same_greedy_actions_at_any_batch_size(model):
    act, (loaded, env) = export(model), load(model, n_envs=7, seed=0)
    observations = env.reset()
    for size in (1, 2, 7) * 5:
        expected = loaded.predict(observations, deterministic=True)[0]
        assert act(observations[:size]).tolist() == expected[:size].tolist()
        observations = env.step(expected)[0]


@pytest.mark.slow
def test_the_general_recipe_exports_without_its_memory_and_says_so():
    run = train("maze", frames=512, overrides=TINY_SIZES, verbose=0)
    with pytest.warns(UserWarning, match="AvoidRepeatsPlayer"):
        act, (loaded, env) = export(run.folder), load(run, n_envs=7, seed=0)
    observations = env.reset()
    assert act(observations).tolist() == loaded.predict(observations, deterministic=True)[0].tolist()


@pytest.mark.slow
def test_the_exporters_own_remarks_are_hidden_and_ours_are_not(python):
    need("onnxruntime")
    # In a process of its own, since pytest would catch the exporter's logs and warnings.
    output = python("-m", "sb3_fruitbot", "export", "pretrained-maze", "-o", "out.onnx")
    assert "AvoidRepeatsPlayer" in output
    assert not [remark for remark in ("torchvision", "LeafSpec", "constant folding") if remark in output]


@pytest.mark.slow
def test_the_table_of_keys_plays_the_default_agents_episode_in_the_bare_game():
    act, table = export("pretrained-ppo"), json.loads(Path("out.actions.json").read_text())
    assert table["actions"][0] == {"name": "left x3", "keys": [1, 1, 1, 4]}
    game = make_procgen_vec_env(start_level=200, num_levels=1)
    frames, done = game.reset(), False
    while not done:
        frames, _, (done,), (info,) = game.step(np.array([table["actions"][act(frames)[0]]["keys"]]))
    assert info["episode_actions"].tolist() == evaluate("pretrained-ppo", num_levels=1, deterministic=True).episodes[0].actions


def test_a_policy_that_cannot_be_exported_is_refused_by_name():
    with pytest.raises(SystemExit, match="This ProcgenCnnLstmPolicy cannot be exported: its LSTM"):
        export(STORED / "runs/lstm")
    assert not list(Path().iterdir())
