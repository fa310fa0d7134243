import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO

from sb3_fruitbot import Player, VecActionSubset, collect, evaluate, make_procgen_vec_env, train
from sb3_fruitbot.envs.procgen.games import STAY
from sb3_fruitbot.envs.procgen.task import ProcgenTask
from sb3_fruitbot.outputs.datasets import filming
from tests.helpers import need, run_cli

ROOT = Path(__file__).parents[2]
#: It holds keys for four frames, and plays through MirrorPlayer.
AGENT = "pretrained-ppo"


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    need("minari")
    folder = tmp_path / "datasets"
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(folder))
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


def load(dataset_id="procgen/fruitbot-v0"):
    import minari

    return minari.load_dataset(dataset_id)


def small_model(env):
    return PPO("CnnPolicy", env, n_steps=2, batch_size=2, policy_kwargs={"features_extractor_kwargs": {"features_dim": 4}})


def actions_of(dataset):
    return [episode.actions.tolist() for episode in dataset]


def check_replays(dataset, episode):
    with dataset.recover_environment(start_level=int(episode.infos["level_seed"][0]), num_levels=1) as env:
        assert np.array_equal(env.reset()[0], episode.observations[0])
        for index, action in enumerate(episode.actions):
            frame, *outcome, info = env.step(action)
            assert np.array_equal(frame, episode.observations[index + 1])
            assert outcome == [episode.rewards[index], episode.terminations[index], episode.truncations[index]]
            assert info["level_complete"] == episode.infos["level_complete"][index + 1]
    assert episode.terminations[-1] or episode.truncations[-1]


def test_it_stores_every_frame_of_the_episodes_that_evaluate_plays(datasets, capsys):
    run_cli("collect", AGENT, "--episodes", 3, "--start-level", 5, "--num-levels", 3, "--seed", 7)
    dataset, evaluation = load(), evaluate(AGENT, start_level=5, num_levels=3, seed=7)
    assert actions_of(dataset) == [episode.actions for episode in evaluation.episodes]
    assert dataset.action_space == gym.spaces.Discrete(15)
    assert dataset.total_steps == sum(episode.frames for episode in evaluation.episodes)
    assert [each["level_seed"] for each in dataset.storage.get_episode_metadata(range(3))] == [5, 6, 7]
    check_replays(dataset, dataset[2])

    made = dataset.storage.metadata["sb3_fruitbot"]
    assert made["model_score"]["mean_return"] == made["dataset_score"]["mean_return"] == evaluation.mean_return
    assert (made["model"]["name"], made["model"]["players"], made["seed"]) == (AGENT, ["MirrorPlayer"], 7)
    for path in Path(dataset.spec.data_path).iterdir():
        assert str(ROOT).encode() not in path.read_bytes() and str(datasets).encode() not in path.read_bytes()
    stated = float(re.search(r"about ([\d.]+) MB", capsys.readouterr().out)[1])
    assert stated == pytest.approx(dataset.storage.get_size(), rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("game", ["bigfish", "coinrun", "heist"])
def test_other_games_replay_pixel_for_pixel(game):
    dataset = collect(AGENT, on_game=game, episodes=2, num_levels=2, random_share=0.5, player=False)
    check_replays(dataset, dataset[1])


def test_a_model_under_gymnasiums_wrappers_is_collected_in_the_bare_game(in_tmp_path):
    wrappers = [
        {"gymnasium.wrappers.RepeatAction": {"num_repeats": 2}},
        {"gymnasium.wrappers.TimeLimit": {"max_episode_steps": 5}},
    ]
    entry = {"policy": "CnnPolicy", "n_timesteps": 1, "n_steps": 2, "batch_size": 2, "env_wrapper": wrappers}
    run = train("bigfish", preset=entry | {"evaluation": {"every": 0, "test_episodes": 1}}, verbose=0)
    dataset = collect(run, episodes=2, num_levels=2)
    assert [(len(episode), episode.truncations[-1]) for episode in dataset] == [(10, True)] * 2
    assert str(in_tmp_path) not in json.dumps(dataset.storage.metadata["sb3_fruitbot"])


def test_running_out_of_time_is_a_truncation():
    dataset = collect(small_model(VecActionSubset(make_procgen_vec_env("maze"), [STAY])), episodes=1, num_levels=1)
    assert (len(dataset[0]), dataset[0].truncations.sum(), dataset[0].terminations.sum()) == (500, 1, 0)


def test_it_goes_round_the_levels_until_it_has_the_frames(monkeypatch):
    monkeypatch.setattr(filming, "_FRAMES_IN_MEMORY", 1000)
    dataset = collect(AGENT, frames=1800, num_levels=2)
    assert dataset.total_steps - len(dataset[-1]) < 1800 <= dataset.total_steps
    assert [episode.infos["level_seed"][0] for episode in dataset] == [0, 1, 0, 1, 0]
    assert len(set(map(tuple, actions_of(dataset)))) == 5
    check_replays(dataset, dataset[4])


@pytest.mark.parametrize("deterministic", [False, True])
def test_random_decisions_lower_the_datasets_score_and_not_the_models(deterministic):
    dataset = collect(AGENT, episodes=3, num_levels=3, random_share=1, deterministic=deterministic)
    made = dataset.storage.metadata["sb3_fruitbot"]
    assert made["dataset_score"]["mean_return"] < 5 and made["model_score"]["mean_return"] > 20
    assert {action for actions in actions_of(dataset) for action in actions} == {1, 4, 7}


def test_an_existing_dataset_is_replaced_only_when_asked():
    first = actions_of(collect(AGENT, episodes=1, num_levels=1))
    with pytest.raises(ValueError, match="exists"):
        collect(AGENT, episodes=1, num_levels=1, seed=1)
    assert actions_of(load()) == first
    assert actions_of(collect(AGENT, episodes=1, num_levels=1, seed=1, overwrite=True)) != first


def test_a_folder_that_is_no_dataset_is_never_deleted(datasets):
    (datasets / "mine-v0/other-v0").mkdir(parents=True)
    with pytest.raises(ValueError, match="not a Minari dataset"):
        collect(AGENT, "mine-v0", overwrite=True)


def test_an_interruption_keeps_whole_episodes(capsys):
    class Interrupting(Player):
        def observe(self, memories, actions, rewards, dones):
            if Path(os.environ["MINARI_DATASETS_PATH"], "procgen").exists():
                signal.raise_signal(signal.SIGTERM)

    with pytest.raises(KeyboardInterrupt):
        collect(AGENT, episodes=100, num_levels=2, player=Interrupting)
    assert len(load()) == 2 and "holds 2 whole episodes" in capsys.readouterr().out
    check_replays(load(), load()[1])


@pytest.mark.parametrize("amount", [{"frames": 10**6}, {"episodes": 1000}])
def test_what_cannot_fit_is_refused(amount, datasets, monkeypatch):
    usage = shutil.disk_usage(ROOT)._replace(free=10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(OSError, match=r"needs [\d.]+ GB"):
        collect(AGENT, num_levels=1, **amount)
    assert not list(datasets.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([AGENT, "--frames", 0], "frames must be"),
        ([AGENT, "--episodes", 10**7], "episodes must be"),
        ([AGENT, "--random-share", 1.5], "random_share must be"),
        ([AGENT, "--num-levels", -1], "num_levels"),
        ([AGENT, "--dataset-id", "expert"], "A dataset id is"),
    ],
)
def test_bad_input_is_refused(arguments, message, datasets):
    with pytest.raises(SystemExit, match=message):
        run_cli("collect", *arguments)
    assert not list(datasets.glob("*"))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "minari", None)
    with pytest.raises(SystemExit, match="needs the minari extra"):
        run_cli("collect", AGENT)


def eval_levels(dataset):
    with dataset.recover_environment(eval_env=True) as env:
        levels = env.unwrapped.game_config.levels
        assert env.reset(seed=0)[1]["level_seed"] in levels
        return levels.mode, levels.start, levels.stop


def test_the_evaluation_env_has_the_models_test_levels_and_scores_are_normalised_as_in_the_paper():
    import minari

    collect(AGENT, episodes=1, num_levels=1)
    assert eval_levels(load()) == ("easy", 200, 1200)
    assert minari.get_normalized_score(load(), np.array([-1.5, 32.4])).tolist() == [0, 1]


def test_a_dataset_on_test_levels_is_evaluated_on_others():
    with pytest.warns(UserWarning, match="test level 200. Score .* on levels 201-1200"):
        dataset = collect(AGENT, episodes=1, start_level=199, num_levels=2)
    assert eval_levels(dataset) == ("easy", 201, 1201)


def test_an_unlimited_range_is_evaluated_beyond_the_levels_that_it_can_reach(monkeypatch):
    monkeypatch.setattr(ProcgenTask, "levels_per_batch", 2)
    with pytest.warns(UserWarning, match="test levels 200-249"):
        dataset = collect(AGENT, frames=250, num_levels=0)
    assert eval_levels(dataset) == ("easy", 250, 1250)


def test_the_evaluation_env_avoids_the_models_training_levels():
    model = small_model(make_procgen_vec_env("maze", start_level=100, num_levels=400))
    assert eval_levels(collect(model, episodes=1, start_level=0, num_levels=1)) == ("easy", 500, 1500)


def test_explorations_one_level_is_evaluated_on_other_hard_ones():
    model = small_model(make_procgen_vec_env("maze", distribution_mode="exploration"))
    assert eval_levels(collect(model, episodes=1)) == ("hard", 200, 1200)


def test_minaris_folder_may_be_a_relative_path(in_tmp_path, monkeypatch):
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", "relative")
    assert collect(AGENT, "my/own/play-v0", episodes=1, num_levels=1).storage.get_size() > 1
    assert len(load("my/own/play-v0")[0]) > 100
    assert minari.namespace.list_local_namespaces() == ["my", "my/own"]


def test_minari_can_add_to_a_dataset_and_combine_it():
    import minari

    first, second = (collect(AGENT, f"play-v{seed}", episodes=1, num_levels=1, seed=seed) for seed in range(2))
    expected = actions_of(first) + actions_of(second)
    assert actions_of(minari.combine_datasets([first, second], "both-v0")) == expected
    first.storage.update_from_storage(second.storage)
    assert actions_of(load("play-v0")) == expected


def test_it_loads_without_this_package(python):
    dataset = collect(AGENT, episodes=1, num_levels=1)
    script = (
        "import sys; sys.modules['sb3_fruitbot'] = sys.modules['envpool'] = None\n"
        "import minari; print(minari.load_dataset('procgen/fruitbot-v0')[0].observations.sum())"
    )
    assert int(python("-c", script)) == dataset[0].observations.sum()


@pytest.mark.slow
def test_the_examples_of_the_docs_give_a_clone_that_beats_random_actions():
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/datasets.md").read_text(), re.DOTALL))
    # A smaller dataset, and a few validation levels.
    for full, small in {"frames=100_000": "frames=40_000", "200, num_levels=200": "10**9, num_levels=20"}.items():
        assert full in code
        code = code.replace(full, small)
    exec(code, names := {})
    assert names["cloned"].ci95[0] > names["random"].ci95[1]
