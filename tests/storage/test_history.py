"""A score is what its label says, however the model was trained."""

import shutil
from pathlib import Path

import gymnasium as gym
import pytest
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.atari_wrappers import MaxAndSkipEnv
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from sb3_fruitbot import VecCrashPenalty, VecMirror, VecTimedActions, evaluate, load, make_procgen_vec_env, train
from sb3_fruitbot.envs.levels import Levels
from sb3_fruitbot.evaluation.trained_model import TrainedModel
from sb3_fruitbot.settings.choosing import choose_spec
from sb3_fruitbot.storage.shipped import PRETRAINED
from tests.helpers import TINY_IMPALA, TINY_SIZES, run_zoo, saved

pytestmark = pytest.mark.usefixtures("in_tmp_path")
MOVES = [[1, 3], [1, 2], [1, 1], [4, 0], [7, 1], [7, 2], [7, 3]]


def small_model(env):
    return PPO("ProcgenCnnPolicy", env, n_steps=4, batch_size=4, n_epochs=1, policy_kwargs=TINY_IMPALA, seed=0)


def label(model, level, **options):
    return evaluate(model, start_level=level, num_levels=1, **options).scores[0].label


@pytest.mark.slow
def test_levels_that_the_shipped_agent_is_tuned_on_in_python_are_not_unseen():
    env = VecTimedActions(make_procgen_vec_env(n_envs=2, start_level=200, num_levels=500), 4, MOVES)
    PPO.load(PRETRAINED, env, n_steps=16).learn(32).save("tuned")
    assert [label("tuned", level) for level in (0, 200, 699, 700)] == ["requested"] * 3 + ["unseen"]
    assert label("tuned", 700, train_levels=(700, 10)) == "requested"
    result = evaluate("tuned", num_levels=1)
    assert result.episodes[0].level == 700 and result.train_frames == saved(PRETRAINED).run.frames + 128

    run_zoo(
        "train", "--env", "fruitbot", "-i", "tuned.zip", "-n", 32, "--eval-episodes", 1, "-params", "n_envs:2", "n_steps:16"
    )
    assert {levels.numbers for levels in saved("logs/ppo/fruitbot_1/fruitbot.zip").run.trained_levels} == {
        range(200),
        range(200, 700),
    }


def test_a_stock_model_knows_each_range_and_its_game():
    model = A2C("CnnPolicy", make_procgen_vec_env("starpilot", start_level=300, num_levels=5), n_steps=2).learn(2)
    model.set_env(make_vec_env("starpilot", env_kwargs={"start_level": 900, "num_levels": 5}))
    model.learn(4).save("model")
    for source in (model, "model.zip"):
        assert [label(source, level) for level in (0, 304, 904)] == ["unseen", "requested", "requested"]
        result = evaluate(source, num_levels=1)
        assert (result.scores[0].config.game, result.train_frames, result.notes) == ("starpilot", 6, [])


def test_an_untrained_model_plays_its_own_envs_game():
    assert evaluate(small_model(make_procgen_vec_env("starpilot")), num_levels=1).scores[0].config.game == "starpilot"


def test_training_before_a_model_kept_records_is_assumed_and_said():
    model = PPO.load(Path(__file__).parents[1] / "data/format1/own_code.zip", make_procgen_vec_env(n_envs=2, start_level=500))
    result = evaluate(model.learn(32), start_level=0, num_levels=1)
    assert result.scores[0].label == "requested" and "does not say what it was first trained on" in result.notes[0]


def test_our_wrappers_are_rebuilt_and_others_are_named():
    env = VecFrameStack(VecNormalize(VecTimedActions(VecMirror(make_procgen_vec_env())), norm_obs=False), 2)
    small_model(env).learn(4).save("model")
    env = load("model")[1]
    assert (env.observation_space.shape, env.action_space.n, hasattr(env, "ret_rms")) == ((64, 64, 6), 5, False)

    class Mine(VecTimedActions):
        pass

    model = small_model(Mine(make_procgen_vec_env())).learn(4)
    with pytest.raises(ValueError, match=r"trained under Mine.*wrap_env"):
        evaluate(model, num_levels=1)
    assert evaluate(model, num_levels=1, wrap_env=Mine).episodes


def test_training_wrappers_given_as_wrap_env_are_left_out():
    model = small_model(VecTimedActions(make_procgen_vec_env()))
    wraps = VecTimedActions, lambda env: VecCrashPenalty(VecTimedActions(VecMirror(env)))
    plain, with_mirror = (evaluate(model, num_levels=2, wrap_env=wrap).episodes for wrap in wraps)
    assert plain == with_mirror


def test_enjoy_plays_unseen_levels_from_a_folder_of_the_hub(tiny_run, capsys):
    # load_from_hub writes the model and the zoo's own files.
    shutil.copytree(tiny_run / "fruitbot", "hub/ppo/fruitbot_1/fruitbot")
    shutil.copy(tiny_run / "fruitbot.zip", "hub/ppo/fruitbot_1")
    run_zoo("enjoy", "--env", "fruitbot", "-f", "hub", "--no-render", "-n", 1)
    assert "Playing levels 200-1199 (unseen)" in capsys.readouterr().out


def test_levels_are_known_by_game_and_mode():
    on_maze = evaluate("pretrained-ppo", on_game="maze", start_level=0, num_levels=1)
    in_hard_mode = evaluate("pretrained-ppo", distribution_mode="hard", start_level=0, num_levels=1)
    assert [result.scores[-1].label for result in (on_maze, in_hard_mode)] == ["unseen", "unseen"]
    trained = TrainedModel.open("pretrained-ppo", on_game="maze")
    assert list(trained.task.final_tests(trained.split)) == ["unseen"]


@pytest.mark.parametrize("route", ["fine_tune", "own code"])
def test_a_model_that_moves_to_another_game_keeps_each_games_levels_apart(route, in_tmp_path):
    if route == "fine_tune":
        changes = TINY_SIZES | {"n_timesteps": 64}
        first = train("bigfish", overrides=changes, verbose=0)
        model = train("maze", fine_tune=first, overrides={"env_kwargs.start_level": 500}, verbose=0)
    else:
        model = PPO("ProcgenCnnPolicy", make_procgen_vec_env("bigfish"), n_steps=4, batch_size=4, policy_kwargs=TINY_IMPALA)
        model.learn(4).set_env(make_procgen_vec_env("maze", start_level=500))
        model.learn(4)
    assert TrainedModel.open(model).run.trained_levels == [Levels("maze", "easy", 500, 700), Levels("bigfish", "easy", 0, 200)]
    assert evaluate(model, levels=[3]).scores[-1].label == "unseen"
    assert evaluate(model, on_game="bigfish", levels=[3]).scores[-1].label == "requested"


def test_frames_are_counted_under_a_wrapper_that_is_not_ours(in_tmp_path):
    env = MaxAndSkipEnv(gym.make("fruitbot"), 4)
    model = PPO("ProcgenCnnPolicy", env, n_steps=4, batch_size=4, policy_kwargs=TINY_IMPALA, seed=0).learn(4)
    model.save("model")
    assert saved("model.zip").run.frames == 16
    entry = {"policy": "CnnPolicy", "env_wrapper": [{MaxAndSkipEnv: {"skip": 4}}], "n_steps": 4, "n_timesteps": 4}
    assert choose_spec("fruitbot", entry, frames=160).entry.n_timesteps == 40


def test_a_model_without_its_own_predict_is_refused(in_tmp_path):
    class Mine(PPO):
        def predict(self, *args, **kwargs):
            return super().predict(*args, **kwargs)

    Mine("ProcgenCnnPolicy", make_procgen_vec_env(), n_steps=4, batch_size=4, policy_kwargs=TINY_IMPALA).learn(4).save("model")
    with pytest.raises(ValueError, match="trained by Mine, whose own predict is not in the file"):
        evaluate("model", num_levels=1)
    assert evaluate(Mine.load("model"), num_levels=1).episodes
