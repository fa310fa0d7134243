import json
import shutil
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch as th
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO

from sb3_fruitbot import VecTimedActions, evaluate, load, make_procgen_vec_env
from sb3_fruitbot.envs import levels
from sb3_fruitbot.envs.episode import Episode
from sb3_fruitbot.envs.factory import make_task
from sb3_fruitbot.evaluation.players import Memory
from sb3_fruitbot.evaluation.playing import _choose
from sb3_fruitbot.evaluation.scores import Evaluation, Score
from sb3_fruitbot.settings.choosing import choose_spec
from sb3_fruitbot.storage.record import RunRecord
from sb3_fruitbot.storage.shipped import PRETRAINED
from tests.helpers import TINY_IMPALA, run_cli

pytestmark = pytest.mark.usefixtures("in_tmp_path")
SMALL_NETWORK = {"features_extractor_class": "column_cnn", "features_extractor_kwargs": {"channels": 2, "column_dim": 4}}


def actions(evaluation):
    return [episode.actions for episode in evaluation.episodes]


def test_statistics_on_known_episodes():
    rewards = [[1, 2, -4, 20], [-3, 0, 11], [-8, 1], [1, 16]]
    episodes = [Episode(index, [4] * len(row), row, index != 2, index == 2) for index, row in enumerate(rewards)]
    statistics = Score("unseen", make_task("fruitbot", {}), episodes).statistics()
    margin = 3.18245 * np.std([19, 8, -7, 17], ddof=1) / 2
    assert statistics.pop("ci95") == pytest.approx((9.25 - margin, 9.25 + margin), abs=1e-4)
    expected = {"mean_return": 9.25, "interquartile_mean": 12.5, "normalized_score": 10.75 / 33.9, "completion_rate": 0.75}
    expected |= {"mean_frames": 2.75, "fruit": 7 / 4, "other_food": 5 / 4, "crashes": 0.25}
    assert {key: statistics[key] for key in expected} == pytest.approx(expected)


def test_sampling_follows_the_probabilities():
    generators = [SimpleNamespace(random=lambda index=index: (index + 0.5) / 100) for index in range(100)]
    actions = _choose(np.tile([0.25, 0, 0.75], (100, 1)), list(map(Memory, generators)), deterministic=False)
    assert np.bincount(actions).tolist() == [25, 0, 75]


@pytest.mark.slow
def test_default_is_training_and_test_levels_with_their_gap(tiny_run, monkeypatch, capsys):
    monkeypatch.setattr(levels, "N_HELD_OUT_LEVELS", 130)
    shutil.copy(tiny_run / "fruitbot.zip", "alone.zip")
    run_cli("evaluate", "alone.zip", "--json", "out.json", "--csv", "out.csv")
    result, table, output = json.loads(Path("out.json").read_text()), pd.read_csv("out.csv"), capsys.readouterr().out
    assert [episode["level"] for episode in result["episodes"]] == table["level"].tolist() == list(range(200, 330))
    assert result["mean_return"] == pytest.approx(table["return"].mean())
    assert result["gap"] == pytest.approx(result["training"]["mean_return"] - result["mean_return"])
    assert (table["fruit"] - 4 * table["other_food"] == table["return"])[~table["completed"]].all()
    assert result["train_frames"] == pd.read_csv(tiny_run / "progress.csv")["time/game_frames"].max()
    assert "training levels 0-199" in output and "unseen levels 200-329" in output and "Gap" in output


def test_episodes_replay_in_the_official_game(engine):
    episodes = evaluate("pretrained", start_level=7, num_levels=4).to_dict()["episodes"]
    assert any(episode["completed"] for episode in episodes)
    for episode in episodes:
        if engine == "procgen":
            from procgen import ProcgenGym3Env

            game = ProcgenGym3Env(1, "fruitbot", distribution_mode="easy", start_level=episode["level"], num_levels=1)
            steps = [game.act(np.array([action])) or game.observe()[::2] for action in episode["actions"]]
        else:
            game = make_procgen_vec_env(start_level=episode["level"], num_levels=1, engine=engine)
            game.reset()
            steps = [game.step(np.array([action]))[1:3] for action in episode["actions"]]
        rewards, ends = np.array(steps)[:, :, 0].T
        assert rewards.sum() == episode["return"] and np.flatnonzero(ends).tolist() == [episode["frames"] - 1]


def test_shipped_agent_plays_well_and_says_how_it_was_made():
    assert PRETRAINED.stat().st_size < 3e6
    assert evaluate("pretrained", start_level=10**9, num_levels=30).mean_return > 25
    assert PPO.load(PRETRAINED).fruitbot_run["hyperparams"] == choose_spec("fruitbot", "best").hyperparams


def test_an_agent_of_an_earlier_recipe_plays_as_it_did():
    result = evaluate(Path(__file__).parents[1] / "data" / "robot_centered_agent.zip", start_level=10**9, num_levels=4)
    assert [episode.score for episode in result.episodes] == [33, 24, 28, 26]


def test_one_seed_gives_one_result_in_any_range(tiny_run):
    first = evaluate(tiny_run, start_level=300, num_levels=4, seed=1)
    assert actions(evaluate(tiny_run, start_level=302, num_levels=2, seed=1)) == actions(first)[2:]
    assert actions(evaluate(tiny_run, start_level=300, num_levels=4, seed=2)) != actions(first)
    greedy = [actions(evaluate(tiny_run, num_levels=2, seed=seed, deterministic=True)) for seed in (1, 2)]
    assert greedy[0] == greedy[1]


@pytest.mark.parametrize(
    ("start_level", "label", "note"),
    [
        (198, "requested", "2 of the 3 levels overlap the training"),
        (10**9 - 2, "requested", "1 of the 3 levels overlap the validation"),
        (200, "unseen", ""),
    ],
)
def test_overlap_is_stated(tiny_run, start_level, label, note):
    result = evaluate(tiny_run, start_level=start_level, num_levels=3)
    assert result.scores[0].label == label and " ".join(result.notes).startswith(note) and bool(result.notes) == bool(note)


def test_training_on_all_levels_leaves_none_unseen(capsys):
    DQN("CnnPolicy", make_procgen_vec_env(), buffer_size=1).save("model")
    run_cli("evaluate", "model", "--train-levels", 0, 0, "--start-level", 5000, "--num-levels", 2)
    assert "unseen" not in capsys.readouterr().out
    assert RunRecord(game="fruitbot", algo="ppo", seed=0, hyperparams={"env_kwargs": {"num_levels": 0}}).split.is_fresh


def test_another_mode_plays_another_game(tiny_run):
    easy, hard = (evaluate(tiny_run, num_levels=3, distribution_mode=mode) for mode in (None, "hard"))
    assert hard.to_dict()["distribution_mode"] == "hard" and actions(hard) != actions(easy)


@pytest.mark.parametrize(
    ("algorithm", "policy", "options"), [(PPO, "CnnPolicy", {}), (RecurrentPPO, "ProcgenCnnLstmPolicy", SMALL_NETWORK)]
)
def test_greedy_play_equals_predict(algorithm, policy, options):
    model = algorithm(policy, make_procgen_vec_env(), n_steps=8, batch_size=8, policy_kwargs=options, seed=0)
    if algorithm is RecurrentPPO:
        # Strong recurrent weights make the action depend on the memory.
        th.nn.init.normal_(model.policy.lstm_actor.weight_hh_l0, std=0.2)
    model.save("model")
    result = evaluate("model.zip", start_level=200, num_levels=3, deterministic=True)
    assert "assume fruitbot easy levels 0-199" in result.notes[0]
    for episode in result.episodes:
        env = make_procgen_vec_env(start_level=episode.level, num_levels=1)
        frames, state = env.reset(), None
        for expected in episode.actions[:20]:
            action, state = model.predict(frames, state, deterministic=True)
            assert action[0] == expected
            frames = env.step(action)[0]


def test_model_from_python_with_wrappers():
    model = PPO(
        "ProcgenCnnPolicy", VecTimedActions(make_procgen_vec_env()), n_steps=8, batch_size=8, policy_kwargs=TINY_IMPALA
    ).learn(8)
    recorded, given = (evaluate(model, num_levels=2, wrap_env=wrap) for wrap in (None, VecTimedActions))
    assert recorded.train_frames == 32 and set(actions(recorded)[0]) == {1, 4, 7} and actions(recorded) == actions(given)
    with pytest.raises(ValueError, match="wrap_env"):
        evaluate(model, wrap_env=lambda env: env)


@pytest.mark.parametrize("command", ["evaluate", "record"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.zip"], "No such file"),
        (["empty.zip"], "is empty"),
        (["truncated.zip"], "truncated"),
        (["foreign.zip"], "not a Stable-Baselines3 model"),
        (["folder"], "holds no model"),
        (["cartpole.zip"], "another game or observation shape"),
        (["good.zip", "--game", "coinrun"], "trained on fruitbot"),
        (["good.zip", "--num-levels", 0], "num_levels"),
        (["good.zip", "--seed", -1], "seed"),
        (["good.zip", "OUTPUT", "nowhere/out.gif"], "Cannot write"),
    ],
)
def test_bad_input_gets_one_line(tiny_run, command, arguments, message):
    Path("empty.zip").touch()
    Path("folder").mkdir()
    shutil.copy(tiny_run / "fruitbot.zip", "good.zip")
    Path("truncated.zip").write_bytes(Path("good.zip").read_bytes()[:5000])
    with zipfile.ZipFile("foreign.zip", "w") as archive:
        archive.writestr("holiday.txt", "")
    PPO("MlpPolicy", "CartPole-v1").save("cartpole")
    output_flag = "--json" if command == "evaluate" else "--output"
    with pytest.raises(SystemExit, match=message) as error:
        run_cli(command, *(output_flag if argument == "OUTPUT" else argument for argument in arguments))
    assert "\n" not in error.value.code


def test_a_list_of_levels_is_played_and_labelled(tiny_run):
    result = evaluate(tiny_run, levels=[905, 203, 204])
    assert result.episodes[:2] == evaluate(tiny_run, start_level=203, num_levels=2).episodes
    assert result.to_dataframe()["level"].tolist() == [203, 204, 905]
    assert repr(result).startswith(f"Score on unseen levels 203-905 (3 of them): {result.mean_return:.2f}")
    assert evaluate(tiny_run, levels=[7, 203]).notes == ["The model has seen these in training or validation: 7."]


def test_the_worst_levels_and_the_lost_points_are_named(capsys):
    rewards = {200: [1, -4, 20], 201: [1, 1, 0], 202: [2, 11], 203: [-8, 0]}
    episodes = [Episode(level, [4] * len(row), row, row[-1] > 0, row[-1] == 0) for level, row in rewards.items()]
    result = Evaluation(
        [Score("unseen", make_task("fruitbot", {"env_kwargs": {"start_level": 200, "num_levels": 4}}), episodes)], 0, 0, False
    )
    lost = {key: value for key, value in result.to_dict().items() if key.startswith("lost_to")}
    assert list(lost.values()) == [13, 3, 10, 2.5] and result.mean_return + sum(lost.values()) == 34.5
    result.print()
    assert "Worst levels: 203 (-8), 201 (2), 202 (13), 200 (17)" in capsys.readouterr().out


def test_a_model_can_be_played_with_other_visuals_or_on_another_game():
    usual = evaluate("pretrained", num_levels=4)
    run_cli("evaluate", "pretrained", "--num-levels", 4, "--visuals", "use_monochrome_assets=true", "--json", "out.json")
    plain = json.loads(Path("out.json").read_text())
    assert plain["mean_return"] < 5 < 20 < usual.mean_return and plain["visuals"] == {"use_monochrome_assets": True}
    other = evaluate("pretrained", num_levels=1, on_game="starpilot").to_dict()
    assert (other["game"], other["notes"]) == ("starpilot", ["The model was trained on fruitbot, and plays starpilot."])
    with pytest.raises(ValueError, match="Did you mean 'use_backgrounds'"):
        evaluate("pretrained", visuals={"use_background": False})


def test_compare_pairs_two_models_level_by_level(tiny_run, capsys):
    differences = np.subtract(*(evaluate(model, num_levels=3).scores[0].returns for model in ("pretrained", tiny_run)))
    run_cli("compare", "pretrained", tiny_run, "--num-levels", 3)
    lines, margin = capsys.readouterr().out.splitlines(), 4.3027 * differences.std(ddof=1) / 3**0.5
    assert lines[2].endswith(
        f"{differences.mean():+.2f} (95% interval {differences.mean() - margin:.2f} to {differences.mean() + margin:.2f})"
    )
    assert "ahead on 3 levels" in lines[3] and lines[4].startswith(f"  level {200 + differences.argmax()}:")
    with pytest.raises(SystemExit, match="not fruitbot easy and bigfish easy"):
        run_cli("compare", "pretrained", Path(__file__).parents[1] / "data/format1/runs/general")


def test_compare_plays_levels_that_neither_model_has_seen(capsys):
    DQN("CnnPolicy", make_procgen_vec_env(start_level=200, num_levels=300), buffer_size=1).learn(1).save("model")
    run_cli("compare", "pretrained", "model", "--num-levels", 1)
    assert capsys.readouterr().out.count("unseen level 500") == 2


def test_the_shipped_ppo_agent_is_the_default_recipes_and_plays_well():
    assert load("pretrained-ppo")[0].fruitbot_run["hyperparams"] == choose_spec("fruitbot").hyperparams
    assert evaluate("pretrained-ppo", start_level=10**9, num_levels=30).mean_return > 23


@pytest.mark.parametrize("is_terminal", [True, False])
def test_the_progress_bar_stays_out_of_logs(is_terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    evaluate("pretrained", start_level=200, num_levels=1, progress_bar=True)
    assert ("level/s" in capsys.readouterr().err) == is_terminal
