import sys
from pathlib import Path

import pytest
from stable_baselines3.common.monitor import load_results
from stable_baselines3.common.policies import BasePolicy

import sb3_fruitbot
from tests.helpers import run_zoo

pytestmark = pytest.mark.usefixtures("in_tmp_path")

MANAGER_NAMES = """
import argparse
for env in ("fruitbot", "CartPole-v1"):
    print(type(ExperimentManager(argparse.Namespace(), "ppo", env, "logs")).__name__)
"""
USERS_MODULE = "import gymnasium\nMINE = True\ngymnasium.register('Mine-v0', 'gymnasium.envs.classic_control:CartPoleEnv')\n"


@pytest.mark.parametrize("first_import", ["", "import rl_zoo3.train", "import sb3_fruitbot"])
def test_only_our_games_get_our_manager_in_any_import_order(python, first_import):
    script = f"{first_import}\nfrom rl_zoo3.exp_manager import ExperimentManager{MANAGER_NAMES}"
    assert python("-c", script).split()[-2:] == ["ZooManager", "ExperimentManager"]


@pytest.mark.parametrize(("place", "explicit_import"), [("append(", ""), ("insert(0, ", "import sb3_fruitbot")])
def test_users_own_custom_envs_still_loads(python, tmp_path, place, explicit_import):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/custom_envs.py").write_text(USERS_MODULE)
    script = f"""
import sys
sys.path.append({str(Path(sb3_fruitbot.__file__).parents[1])!r})  # Where an editable install keeps our custom_envs.
sys.path.{place}"mine")
from rl_zoo3.train import ExperimentManager
import custom_envs, gymnasium
assert custom_envs.MINE and "Mine-v0" in gymnasium.registry
{explicit_import}{MANAGER_NAMES}"""
    assert python("-c", script).split()[-2] == "ZooManager"


def test_other_envs_train_as_without_the_plugin(python):
    script = """
import sys
if sys.argv.pop() == "without":
    sys.modules["custom_envs"] = None
from rl_zoo3.train import train
from stable_baselines3 import PPO
sys.argv = "train --env CartPole-v1 -n 256 --seed 0 --verbose 0 -f".split() + sys.argv[1:]
train()
print("sb3_fruitbot" in sys.modules, hash(tuple(PPO.load(sys.argv[-1] + "/ppo/CartPole-v1_1/CartPole-v1.zip").policy.parameters_to_vector())))
"""  # noqa: E501
    plugin, stock = (python("-c", script, name, name).split()[-2:] for name in ("with", "without"))
    assert (plugin[0], stock[0]) == ("True", "False") and plugin[1] == stock[1]


@pytest.mark.parametrize(("flags", "deterministic"), [((), False), (("--deterministic",), True)])
def test_enjoy_samples_and_reports_raw_scores(tiny_run, monkeypatch, capsys, flags, deterministic):
    modes, predict = set(), BasePolicy.predict
    monkeypatch.setattr(BasePolicy, "predict", lambda *args: modes.add(args[-1]) or predict(*args))
    run_zoo(
        "enjoy", "--env", "fruitbot", "-f", tiny_run.parents[1], "--no-render", "-n", 200, "--reward-log", "rewards", *flags
    )
    episodes = load_results("rewards")
    printed = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines() if line.startswith("Episode Reward")]
    assert modes == {deterministic} and printed == episodes["r"].tolist()
    assert episodes["level_seed"].between(200, 1199).all()


def test_enjoy_plays_training_levels_on_request(tiny_run, capsys):
    run_zoo("enjoy", "--env", "fruitbot", "-f", tiny_run.parents[1], "--no-render", "-n", 1, "--env-kwargs", "start_level:0")
    assert "200 of the 200 levels overlap the training levels" in capsys.readouterr().out


def test_enjoy_draws_every_frame_in_a_window(tiny_run, monkeypatch):
    import pygame

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    shown = []
    monkeypatch.setattr(pygame.display, "flip", lambda: shown.append(pygame.surfarray.array3d(pygame.display.get_surface())))
    run_zoo("enjoy", "--env", "fruitbot", "-f", tiny_run.parents[1], "-n", 2)
    assert len({frame.tobytes() for frame in shown}) == 8 and shown[0].shape == (512, 512, 3)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_enjoy_without_a_display_says_so(tiny_run, monkeypatch, capsys):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    run_zoo("enjoy", "--env", "fruitbot", "-f", tiny_run.parents[1], "-n", 2)
    assert "No display" in capsys.readouterr().err


def test_users_own_folder_of_envs_and_own_ids_still_load(python, tmp_path):
    (tmp_path / "custom_envs").mkdir()
    (tmp_path / "custom_envs/mine.py").write_text(USERS_MODULE.replace("Mine-v0", "snake-v0"))
    script = f"""
from rl_zoo3.train import ExperimentManager
import custom_envs.mine, gymnasium
assert gymnasium.make("snake-v0").action_space.n == 2{MANAGER_NAMES}"""
    assert python("-c", script).split()[-2] == "ZooManager"


@pytest.mark.parametrize("name", ["theirs.py", "theirs.yml"])
def test_the_zoos_own_config_is_left_to_the_zoo(python, name):
    entry = {"CartPole-v1": {"policy": "MlpPolicy", "n_timesteps": 32, "n_steps": 32, "batch_size": 32}}
    Path("theirs.py").write_text(f"print('It ran.')\nhyperparams = {entry}")
    Path("theirs.yml").write_text(f"# It extends no task.\n{entry}")
    output = python("-m", "rl_zoo3.train", "--env", "CartPole-v1", "-conf", name, "--eval-freq", -1)
    assert Path("logs/ppo/CartPole-v1_1/CartPole-v1.zip").exists() and not Path("logs/ppo/CartPole-v1_1/run.json").exists()
    assert output.count("It ran.") == (name == "theirs.py")
