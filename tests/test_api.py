import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch as th
import yaml
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import CallbackList

from sb3_fruitbot import ImpalaCNN, LinearEntropyCallback, ProcgenPPO, evaluate, load, make, train
from sb3_fruitbot.storage.shipped import PRETRAINED
from tests.helpers import TINY_RUN, TINY_SIZES, run_cli, run_zoo, saved, weights

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_train_gives_the_zoos_weights_and_returns_the_run(tiny_run, capsys):
    run = train("fruitbot", frames=1100, seed=1, overrides=TINY_SIZES, verbose=0)
    assert th.equal(weights(run.model.policy), weights(saved(tiny_run / "fruitbot.zip").policy))
    assert run.folder == Path("logs/ppo/fruitbot_1") and capsys.readouterr().out == ""
    assert run.scores.mean_return == json.loads((run.folder / "scores.json").read_text())["mean_return"]
    assert evaluate(run.model, num_levels=2).to_dict()["train_frames"] == run.scores.train_frames
    assert json.loads((run.folder / "run.json").read_text())["engine"] in ("envpool 1.2.5", "procgen 0.10.7")
    run_zoo("enjoy", "--env", "fruitbot", "--no-render", "-n", 1)


@pytest.mark.slow
def test_python_a_sweep_and_the_studys_flags_train_the_same_weights(monkeypatch):
    monkeypatch.setattr("sb3_fruitbot.envs.procgen.task.MIN_TEST_LEVELS", 2)
    sizes = ("--num_envs", 1, "--imp_h1", 2, "--imp_h2", 2, "--imp_h3", 2, "--num_timesteps", 256, "--num_levels", 9)
    run_cli("study", *sizes, "--seed", 5, "--results_loc", "study")
    sweep = {"conf": "study/hyperparams.yml", "seeds": [5], "set": {"evaluation": TINY_SIZES["evaluation"]}}
    Path("sweep.yml").write_text(yaml.safe_dump(sweep))
    run_cli("sweep", "sweep.yml", "-o", "sweep")
    in_python = weights(train(preset="study/hyperparams.yml", seed=5, verbose=0).model.policy)
    assert all(th.equal(weights(saved(f"{run}/fruitbot.zip").policy), in_python) for run in ("study", "sweep/base/seed5"))


def test_the_same_call_finds_its_run_in_its_folder():
    first, again = (train(frames=256, folder="run", overrides=TINY_SIZES, verbose=0) for _ in range(2))
    assert (
        th.equal(weights(first.model.policy), weights(again.model.policy)) and first.scores.episodes == again.scores.episodes
    )
    with pytest.raises(ValueError, match="differs in gamma"):
        train(frames=256, folder="run", overrides=TINY_SIZES | {"gamma": 0.5})


def test_classes_may_be_given_as_they_are():
    class Counting(ProcgenPPO):
        def __init__(self, *args, step=1, **kwargs):
            super().__init__(*args, **kwargs)
            self.step, self.count = step, 0

        def train(self):
            self.count += self.step
            super().train()

    network = {"features_extractor_class": ImpalaCNN, "features_extractor_kwargs": {"depths": [2]}}
    run = train(algo=Counting, frames=512, overrides=TINY_SIZES | {"policy_kwargs": network, "step": 5}, verbose=0)
    assert run.model.count == 10
    assert (
        saved(run.folder / "fruitbot.zip").run.hyperparams["policy_kwargs"]["features_extractor_class"].endswith(".ImpalaCNN")
    )


def test_make_gives_the_presets_untrained_model_for_a_loop_of_ones_own(tiny_run):
    model, env = make(seed=1, overrides=TINY_SIZES)
    assert (model.num_timesteps, env.num_envs, env.action_space.n) == (0, 4, 7)
    assert th.equal(weights(model.learn(256).policy), weights(saved(tiny_run / "fruitbot.zip").policy))
    assert evaluate(model, num_levels=1).train_frames == env.unwrapped.frames_played


def test_a_made_model_learns_with_its_presets_callbacks_whether_or_not_they_are_passed():
    def learn(**options):
        model, _ = make(seed=1, overrides=TINY_SIZES | {"ent_coef": "lin_0.1"})
        return weights(model.learn(256, **options).policy)

    run = train(seed=1, overrides=TINY_SIZES | {"ent_coef": "lin_0.1", "n_timesteps": 256}, verbose=0)
    for callback in (None, lambda *_: True, CallbackList([LinearEntropyCallback()])):
        assert th.equal(learn(callback=callback), weights(run.model.policy))
    assert not th.equal(learn(callback=LinearEntropyCallback(final_ent_coef=0.1)), weights(run.model.policy))


def test_load_gives_the_env_that_a_model_must_be_played_in(recwarn):
    model, env = load("pretrained", n_envs=4, seed=0)
    observations, scores = env.reset(), {}
    while len(scores) < 4:
        observations, _, dones, infos = env.step(model.predict(observations)[0])
        scores = {index: infos[index]["episode"] for index in np.flatnonzero(dones)} | scores
    assert np.mean([episode["r"] for episode in scores.values()]) > 20
    assert all(200 <= episode["level_seed"] < 1200 for episode in scores.values())
    assert not [warning for warning in recwarn if "wrong keys" in str(warning.message)]


@pytest.mark.parametrize("route", ["python", "key", "path"])
def test_fine_tuning_starts_from_the_weights_with_fresh_schedules(route):
    if route == "python":
        train(fine_tune="pretrained", frames=1024, overrides=TINY_SIZES | {"env_kwargs.start_level": 200}, verbose=0)
    else:
        start = ("fine_tune:'pretrained'",) if route == "key" else ("-i", PRETRAINED)
        run_zoo("train", *TINY_RUN, *start, "--env-kwargs", "start_level:200")
    folder = Path("logs/ppo/fruitbot_1")
    tuned, shipped = saved(folder / "fruitbot.zip"), saved(PRETRAINED)
    assert pd.read_csv(folder / "progress.csv")["train/learning_rate"].tolist() == pytest.approx([0.0015, 0.001, 0.0005, 0])
    assert 0 < (weights(tuned.policy) - weights(shipped.policy)).norm() < 0.2 * weights(shipped.policy).norm()
    assert (tuned.steps, tuned.run.split.test.numbers) == (256, range(400, 1400)) and tuned.run.frames > shipped.run.frames
    assert [levels.numbers for levels in tuned.run.trained_levels] == [range(200, 400), range(200)]


def test_fine_tuning_another_network_is_refused():
    with pytest.raises(ValueError, match="another network than these settings"):
        train(preset="ppo", fine_tune="pretrained")
    assert not Path("logs").exists()


def test_the_zoos_program_takes_the_shipped_agent_by_name_and_refuses_in_one_line(python):
    zoo = (Path(sys.executable).with_name("rl_zoo3"), "train")
    python(*zoo, *TINY_RUN, "-i", "pretrained")
    assert saved("logs/ppo/fruitbot_1/fruitbot.zip").run.hyperparams["fine_tune"] == "pretrained"
    for flags, message in [(("-i", "no.zip"), "No such file"), (("-params", "policy:GmmCnnPolicy"), "text needs quotes")]:
        output = python(*zoo, "--env", "fruitbot", *flags, status=1)
        assert message in output and "Traceback" not in output


def test_a_linear_learning_rate_never_falls_below_zero(tiny_run):
    for path in (tiny_run / "fruitbot.zip", Path(__file__).parent / "data/format1/runs/default/fruitbot.zip"):
        model = PPO.load(path, make(overrides=TINY_SIZES)[1]).learn(10)
        assert model.logger.name_to_value["train/learning_rate"] == 0


@pytest.mark.slow
def test_the_default_recipe_learns():
    sizes = {"n_envs": 64, "batch_size": 256, "evaluation": {"every": 0, "test_episodes": 1}}
    run = train(frames=120_000, seed=0, overrides=sizes, verbose=0)
    trained, random = (evaluate(run.model, start_level=10**9, num_levels=40, random_actions=flag) for flag in (False, True))
    assert trained.ci95[0] > random.ci95[1]
