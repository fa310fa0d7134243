"""``load`` gives a model's own algorithm, and the env that it was trained for."""

import gymnasium as gym
import pytest
from rl_zoo3.utils import ALGOS
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv

import sb3_fruitbot
from sb3_fruitbot import evaluate, load, make, train
from sb3_fruitbot.settings.presets import list_presets, shipped_preset
from sb3_fruitbot.storage.model_file import ModelFile
from tests.helpers import TINY_SIZES

pytestmark = pytest.mark.usefixtures("in_tmp_path")
SMALL = {"net_arch": [4]}


@pytest.mark.parametrize("name", ["a2c", "ppo", "dqn", "qrdqn", "trpo", "ppo_lstm", "ppo_mask"])
@pytest.mark.filterwarnings("ignore:The model does not say")
def test_a_model_of_discrete_actions_comes_back_as_its_algorithm(name):
    algorithm = (ALGOS | {"ppo_mask": MaskablePPO})[name]
    options = {"buffer_size": 10} if "dqn" in name else {"n_steps": 64}
    policy = "CnnLstmPolicy" if name == "ppo_lstm" else "CnnPolicy"
    algorithm(policy, sb3_fruitbot.make_procgen_vec_env("fruitbot", n_envs=2), policy_kwargs=dict(SMALL), **options).save(
        "model.zip"
    )
    model, env = load("model.zip")
    assert type(model) is algorithm and model.predict(env.reset())[0].shape == (1,)


@pytest.mark.parametrize("name", ["sac", "td3", "ddpg", "tqc", "crossq", "ars"])
def test_the_algorithm_of_continuous_actions_is_told_from_its_file(name):
    ALGOS[name]("MlpPolicy", "Pendulum-v1", policy_kwargs=dict(SMALL)).save("model.zip")
    file = ModelFile.open("model.zip")
    assert not file.origin.is_trusted
    assert type(file.load_model(file.algorithm)) is ALGOS[name]


class UpsideDown(gym.ObservationWrapper):
    def observation(self, observation):
        return observation[::-1].copy()


def test_a_gymnasium_wrapper_is_never_dropped():
    env = DummyVecEnv([lambda: UpsideDown(gym.make("sb3_fruitbot/fruitbot-v0"))])
    PPO("CnnPolicy", env, n_steps=8, batch_size=8).learn(8).save("model.zip")
    for use in (load, evaluate):
        with pytest.raises(ValueError, match=r"trained under UpsideDown.*env_wrapper"):
            use("model.zip")
    levels = {"start_level": 300, "num_levels": 1}
    wrapped, bare = (load("model.zip", env_wrapper=given, **levels)[1].reset() for given in (UpsideDown, []))
    assert (wrapped == bare[:, ::-1]).all()
    assert evaluate("model.zip", env_wrapper=UpsideDown, **levels).episodes


RECIPES = [name for name in list_presets() if {"fruitbot", "procgen"} & shipped_preset(name).keys()]


@pytest.mark.parametrize("preset", RECIPES)
@pytest.mark.filterwarnings("ignore:Training and eval env")
def test_the_loaded_env_serves_an_eval_callback(preset):
    algo = "ppo_lstm" if "lstm" in preset else "ppo"
    sizes = {"n_envs": 2, "n_steps": 16, "batch_size": 16, "n_epochs": 1}
    model, _ = make("fruitbot", preset=preset, algo=algo, seed=1, overrides=sizes)
    model.save("model.zip")
    callback = EvalCallback(load("model.zip")[1], n_eval_episodes=1, eval_freq=4, verbose=0)
    model.set_logger(Logger(None, []))
    callback.init_callback(model)
    for _ in range(4):
        callback.on_step()
    assert callback.last_mean_reward > -100


def test_a_setting_that_is_removed_on_a_resume_is_gone_from_the_model():
    first = train("snake", overrides=TINY_SIZES | {"n_timesteps": 64, "target_kl": 0.5, "gamma": 0.5}, verbose=0)
    run = train(resume=first.folder, frames=64, overrides={"target_kl": None, "gamma": None}, verbose=0)
    assert not {"target_kl", "gamma"} & run.record.hyperparams.keys()
    assert (run.model.target_kl, run.model.gamma, run.model.rollout_buffer.gamma) == (None, 0.99, 0.99)
