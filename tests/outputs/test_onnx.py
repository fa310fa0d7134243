import json
from pathlib import Path

import numpy as np
import pytest

from sb3_fruitbot import evaluate, load, make_procgen_vec_env
from tests.helpers import need, run_cli

pytestmark = pytest.mark.usefixtures("in_tmp_path")
STORED = Path(__file__).parents[1] / "data/format1"


def open_export(model, *flags):
    need("onnxruntime")
    import onnxruntime

    run_cli("export", model, "-o", "out.onnx", *flags)
    return onnxruntime.InferenceSession("out.onnx")


def export(model):
    session = open_export(model)
    assert [each.name for each in (*session.get_inputs(), *session.get_outputs())] == ["observations", "actions", "scores"]
    return lambda observations: session.run(["actions"], {"observations": observations})[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", ["pretrained", STORED / "runs/general", STORED / "own_code.zip", STORED / "runs/dqn"], ids=str
)
def test_onnx_takes_the_same_greedy_actions_at_any_batch_size(model):
    act, (loaded, env) = export(model), load(model, n_envs=7, seed=0)
    observations = env.reset()
    for size in (1, 2, 7) * 5:
        expected = loaded.predict(observations, deterministic=True)[0]
        assert act(observations[:size]).tolist() == expected[:size].tolist()
        observations = env.step(expected)[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "player", [None, [f"sb3_fruitbot.{name}Player" for name in ("Mirror", "AvoidRepeats", "Temperature")]], ids=str
)
def test_a_file_with_a_memory_plays_the_models_episodes(player):
    session = open_export("pretrained-maze", *(["--player", json.dumps(player)] if player else []))
    options = {"num_levels": 8, "deterministic": True}
    expected = evaluate("pretrained-maze", player=player, **options).episodes
    assert expected != evaluate("pretrained-maze", player=(player or [None])[0] or False, **options).episodes
    for episode in expected:
        env = load("pretrained-maze", start_level=episode.level, num_levels=1)[1]
        feed = {"observations": env.reset(), "memory": np.zeros((1, 4096), np.int64), "noise": np.zeros((1, 19), np.float32)}
        done = False
        while not done:
            actions, _, feed["memory"] = session.run(["actions", "scores", "next_memory"], feed)
            feed["observations"], _, (done,), (info,) = env.step(actions)
        assert info["episode_actions"].tolist() == episode.actions

    # Noise that forces an action is what the memory then holds against that action.
    feed["memory"][:] = 0
    before = session.run(["scores"], feed)[0][0]
    feed["noise"][0, 3] = 1000
    actions, feed["memory"] = session.run(["actions", "next_memory"], feed)
    change = session.run(["scores"], feed)[0][0] - before
    temperature = 0.33 if player else 1
    assert actions.tolist() == [3] and change[3] - change[4] == pytest.approx(-3 / temperature, abs=1e-3)


def test_a_player_that_cannot_go_into_the_file_is_refused():
    with pytest.raises(SystemExit, match="its player AvoidRepeatsPlayer cannot go into the file"):
        open_export("pretrained-maze", "--player", "[sb3_fruitbot.AvoidRepeatsPlayer, sb3_fruitbot.MirrorPlayer]")
    with pytest.raises(SystemExit, match="its player Player cannot go into the file"):
        open_export("pretrained-maze", "--player", "sb3_fruitbot.Player")
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_the_exporters_own_remarks_are_hidden(python):
    need("onnxruntime")
    # In a process of its own, since pytest would catch the exporter's logs and warnings.
    output = python("-m", "sb3_fruitbot", "export", "pretrained-maze", "-o", "out.onnx")
    assert "Wrote out.onnx" in output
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
