"""A file from someone else runs none of their code. Each such file here tries to make the file ``marker``."""

import base64
import io
import json
import os
import pickle
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
import torch as th
import yaml
from stable_baselines3 import PPO

import sb3_fruitbot
from sb3_fruitbot import evaluate, load, train
from sb3_fruitbot.settings.presets import Presets, list_presets, shipped_preset
from sb3_fruitbot.storage.finding import find_model
from tests.helpers import TINY_SIZES, need, run_cli, run_zoo

pytestmark = pytest.mark.usefixtures("in_tmp_path")
TINY = TINY_SIZES | {"n_timesteps": 64}
MAKES_MARKER = "open('marker', 'w').close()\n"
REFUSAL = r"not one that you trained on this machine, and it needs code: .*{}.*--trust-code"


class MakesMarker:
    def __reduce__(self):
        return os.mkdir, ("marker",)


def as_text(value):
    return base64.b64encode(pickle.dumps(value)).decode()


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members.get(member))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def change_attributes(path, change):
    def change_data(content):
        attributes = json.loads(content)
        change(attributes)
        return json.dumps(attributes)

    rewrite(path, "data", change_data)


@pytest.fixture
def become_another_user(monkeypatch, tmp_path_factory):
    return lambda: monkeypatch.setenv("SB3_FRUITBOT_HOME", str(tmp_path_factory.mktemp("another_user")))


@pytest.fixture
def got(tiny_run):
    """A run folder that has come from someone else, with a model for a test to change."""
    shutil.copytree(tiny_run, "got/ppo/fruitbot_1")
    return Path("got/ppo/fruitbot_1/fruitbot.zip")


SHORT = {"overrides": {"n_timesteps": 64, "evaluation": {"every": 0, "test_episodes": 1}}, "verbose": 0}
USES = {
    "load": lambda path: load(path),
    "evaluate": lambda path: run_cli("evaluate", path, "--num-levels", 1),
    "compare": lambda path: sb3_fruitbot.compare("pretrained", path, num_levels=1),
    "record": lambda path: run_cli("record", path, "-o", "clip.gif"),
    "export": lambda path: run_cli("export", path, "-o", "model.onnx"),
    "collect": lambda path: need("minari") or sb3_fruitbot.collect(path, episodes=1, num_levels=1),
    "resume": lambda path: train(resume=path, **SHORT),
    "zoo's resume": lambda path: run_zoo("train", "--env", "fruitbot", "-i", path, "-n", 64),
    "enjoy": lambda path: run_zoo("enjoy", "--env", "fruitbot", "-f", "got", "--no-render", "-n", 2),
}


@pytest.mark.parametrize("use", USES)
def test_a_pickle_in_a_model_is_refused_in_one_line(use, got):
    change_attributes(got, lambda attributes: attributes["policy_class"].update({":serialized:": as_text(MakesMarker())}))
    with pytest.raises((ValueError, SystemExit), match=REFUSAL.format("mkdir")) as refusal:
        USES[use](got)
    assert not Path("marker").exists() and "\n" not in str(refusal.value)


def set_player(attributes, player, pickles=None):
    attributes["fruitbot_run"]["hyperparams"]["player"] = player
    attributes["fruitbot_run"]["pickles"] = pickles or {}


WAYS_IN = {
    "a player's name": lambda attributes: set_player(attributes, "planted.Player"),
    "a pickled player": lambda attributes: set_player(attributes, "mine", {"mine": as_text(MakesMarker())}),
    "a pickled name": lambda attributes: set_player(attributes, "mine", {"mine": as_text("planted.Player")}),
    "a function's arguments": lambda attributes: set_player(attributes, {"os.mkdir": {"path": "marker"}}),
    "a wrapper that writes": lambda attributes: attributes["fruitbot_run"]["hyperparams"].update(
        env_wrapper={"stable_baselines3.common.monitor.Monitor": {"filename": "marker/log"}}
    ),
    "an extractor's name": lambda attributes: attributes.update(policy_kwargs={"features_extractor_class": "planted.Net"}),
    "a module in an id": lambda attributes: attributes["fruitbot_run"]["hyperparams"].update(
        task="gymnasium.make", env_kwargs={"id": "planted:Env-v0"}
    ),
    "text in Python": lambda attributes: attributes["fruitbot_run"]["hyperparams"].update(env_kwargs="open('marker', 'w')"),
}


@pytest.mark.parametrize("use", ["load", "resume", "enjoy"])
@pytest.mark.parametrize("way", WAYS_IN)
def test_no_setting_of_a_model_runs_code(way, use, got):
    # As for a script in this folder.
    sys.path.insert(0, str(Path.cwd()))
    for folder in (Path(), got.parent / "code"):
        folder.mkdir(exist_ok=True)
        (folder / "planted.py").write_text(MAKES_MARKER)
    change_attributes(got, WAYS_IN[way])
    with pytest.raises((ValueError, SystemExit)):
        USES[use](got)
    assert not Path("marker").exists()


@pytest.mark.parametrize("attribute", [{"env": "planted:Env-v0"}, {"fruitbot_players": "planted.Player"}])
def test_an_attribute_that_sb3_would_obey_is_passed_over_or_refused(attribute, got):
    Path("planted.py").write_text(MAKES_MARKER)
    change_attributes(got, lambda attributes: attributes.update(attribute))
    model, env = load(got)
    model.predict(env.reset())
    with pytest.raises(SystemExit, match=REFUSAL.format("its attribute")):
        USES["enjoy"](got)
    assert not Path("marker").exists()


@pytest.mark.parametrize("member", ["policy.pth", "training_state.pt"])
def test_a_models_tensors_are_only_tensors(member):
    got = shutil.copy(find_model("pretrained"), "got.zip")
    th.save({"state": MakesMarker()}, content := io.BytesIO())
    rewrite(got, member, lambda _: content.getvalue())
    with pytest.raises(ValueError, match="mkdir"):
        load(got)
    assert not Path("marker").exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [("args.yml", "env_kwargs: !!python/object/apply:os.mkdir [marker]"), ("config.yml", "normalize: open('marker', 'w')")],
)
def test_enjoy_refuses_code_in_the_zoos_own_files(name, text, got, become_another_user):
    become_another_user()
    USES["enjoy"](got)
    (got.parent / "fruitbot" / name).write_text(text)
    with pytest.raises(SystemExit, match=REFUSAL.format(name)):
        USES["enjoy"](got)
    assert not Path("marker").exists()


def test_the_best_model_beside_a_resumed_one_runs_no_code(got):
    Path("planted.py").write_text(MAKES_MARKER)
    planted = dict.fromkeys(["task", "env_wrapper", "vec_env_wrapper", "player"], "planted.Part")
    change_attributes(
        got.with_name("best_model.zip"), lambda attributes: attributes["fruitbot_run"]["hyperparams"].update(planted)
    )
    USES["resume"](got)
    assert not Path("marker").exists()


def test_a_replay_buffer_is_read_as_data(become_another_user):
    entry = {"n_timesteps": 64, "learning_starts": 16, "buffer_size": 100, "evaluation": {"every": 0, "test_episodes": 1}}
    first = train("snake", algo="dqn", preset=entry | {"policy": "MlpPolicy"}, save_replay_buffer=True, verbose=0)
    become_another_user()
    assert train(resume=first.folder, frames=16, verbose=0).model.replay_buffer.size() > first.model.replay_buffer.size()
    (first.folder / "replay_buffer.pkl").write_bytes(pickle.dumps(MakesMarker()))
    with pytest.raises(ValueError, match=REFUSAL.format("mkdir")):
        train(resume=first.folder, frames=16, verbose=0)
    assert not Path("marker").exists()


PLAYER = """
import numpy as np
import sb3_fruitbot

class Steady(sb3_fruitbot.Player):
    def act(self, observations, memories):
        return np.full(len(memories), 1)
"""


def test_ones_own_run_needs_no_flag_and_anothers_needs_one(become_another_user):
    Path("myidea.py").write_text(PLAYER)
    folder = train("snake", overrides=TINY | {"player": "myidea.Steady"}, verbose=0).folder
    shutil.copy(folder / "snake.zip", "copy.zip")
    own = evaluate("copy.zip").mean_return
    become_another_user()
    with pytest.raises(ValueError, match=REFUSAL.format("myidea.Steady")):
        evaluate(folder)
    assert evaluate(folder, trust_code=True).mean_return == own
    run_cli("evaluate", folder, "--trust-code")
    # Its network alone needs no code.
    assert evaluate(folder, player=False).players == []


def test_the_zoos_commands_take_the_flag(python, become_another_user):
    Path("myidea.py").write_text(PLAYER)
    train("snake", overrides=TINY | {"player": "myidea.Steady"}, verbose=0)
    Path("myidea.py").unlink()
    become_another_user()
    for command in (("enjoy", "--no-render", "-n", 2), ("train", "-i", "logs/ppo/snake_1", "-n", 64)):
        zoo = ("-m", f"rl_zoo3.{command[0]}", "--env", "snake", "-f", "logs", *command[1:])
        assert "--trust-code" in python(*zoo, status=1)
        python(*zoo, "--trust-code")


def test_a_model_from_ones_own_script_needs_no_flag(become_another_user):
    env = sb3_fruitbot.make_procgen_vec_env("maze", n_envs=2)
    PPO("MlpPolicy", env, learning_rate=lambda _: 1e-3, n_steps=4, batch_size=8).learn(8).save("mine")
    load("mine.zip")
    become_another_user()
    with pytest.raises(ValueError, match=REFUSAL.format("stored in the file itself")):
        load("mine.zip")


def test_saving_anothers_model_does_not_make_it_trusted(got):
    change_attributes(got, lambda attributes: attributes["fruitbot_run"]["hyperparams"].update(callback="planted.Callback"))
    Path("planted.py").write_text(MAKES_MARKER)
    model, _ = load(got)
    model.set_env(sb3_fruitbot.make("fruitbot", overrides=TINY)[1])
    model.learn(1).save("mine.zip")
    with pytest.raises(ValueError, match=REFUSAL.format("planted.Callback")):
        train(resume="mine.zip", **SHORT)
    assert not Path("marker").exists()


@pytest.mark.parametrize(
    "setting",
    [
        {"env_wrapper": {"stable_baselines3.common.monitor.Monitor": {"filename": "mine.monitor.csv"}}},
        {"callback": {"stable_baselines3.common.callbacks.CheckpointCallback": {"save_freq": 1, "save_path": "marker"}}},
        {"vec_env_wrapper": "planted.Wrapper"},
    ],
)
@pytest.mark.filterwarnings("ignore:There are no clips")
def test_commands_that_only_read_build_nothing(setting, got):
    Path("mine.monitor.csv").write_text("my data")
    Path("planted.py").write_text(MAKES_MARKER)
    record = json.loads(got.with_name("run.json").read_text())
    record["hyperparams"] |= setting
    got.with_name("run.json").write_text(json.dumps(record))
    run_cli("report", "got", "--clips", 1)
    Path("sweep.yml").write_text(json.dumps({"env": "fruitbot", "variants": {"theirs": setting}}))
    run_cli("sweep", "sweep.yml", "--dry-run")
    assert Path("mine.monitor.csv").read_text() == "my data" and not Path("marker").exists()


@pytest.mark.parametrize(
    "setting", [{"callback": "planted.Callback"}, {"env_kwargs": "open('marker', 'w')"}, {"extends": "planted.py"}]
)
def test_a_folders_presets_run_no_code(setting):
    call = {"overrides": TINY, "folder": "got", "verbose": 0}
    train("snake", **call)
    Path("got/scores.json").unlink()
    Path("planted.py").write_text(MAKES_MARKER)
    header, _, text = Path("got/presets.yml").read_text().partition("\n")
    presets = {
        name: {key: entry | setting for key, entry in entries.items()} for name, entries in yaml.safe_load(text).items()
    }
    Path("got/presets.yml").write_text(f"{header}\n{yaml.safe_dump(presets)}")
    with pytest.raises(ValueError, match=r"needs code: .*--trust-code"):
        train("snake", **call)
    assert not Path("marker").exists()


def test_no_shipped_preset_needs_the_flag():
    for name in list_presets():
        stored = Presets({name: shipped_preset(name)})
        assert all(stored.read_entry(name, "ppo", key) for key in shipped_preset(name))


@pytest.mark.parametrize("game", ["planted:Env-v0", "../../../marker"])
def test_a_games_name_imports_nothing_and_leads_out_of_no_folder(game):
    model = train("CartPole-v1", preset=TINY | {"policy": "MlpPolicy"}, verbose=0).folder / "CartPole-v1.zip"
    Path("planted.py").write_text(MAKES_MARKER)
    change_attributes(model, lambda attributes: attributes["fruitbot_run"].update(game=game))
    with suppress(ValueError):
        train(resume=model, **SHORT)
    assert not list(Path().glob("marker*"))


@pytest.mark.slow
def test_no_command_imports_a_stray_module_from_the_working_folder(tmp_path):
    # Libraries look for such optional packages, and use them if they are there.
    for name in ("gym", "cv2", "wandb", "optree", "pyarrow", "numexpr", "triton", "colorama", "json", "sitecustomize"):
        Path(f"{name}.py").write_text(MAKES_MARKER)
    Path("myidea.py").write_text(PLAYER)
    Path("sweep.yml").write_text(json.dumps({"env": "snake", "variants": {"mine": TINY | {"player": "myidea.Steady"}}}))
    shutil.copy(find_model("pretrained"), "got.zip")
    program = Path(sys.executable).with_name("sb3-fruitbot")
    for words in (["sweep", "sweep.yml"], ["evaluate", "logs/sweep/mine/seed1"], ["evaluate", "got.zip", "--num-levels", "1"]):
        subprocess.run([program, *words], check=True)
    assert not Path("marker").exists()
