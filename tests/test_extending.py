"""Each section of docs/extending.md, used as that page says."""

import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch as th
import yaml

from sb3_fruitbot import evaluate, load, train
from sb3_fruitbot.settings.choosing import choose_spec
from tests.helpers import TINY_SIZES, run_cli, run_zoo, saved, weights

pytestmark = pytest.mark.usefixtures("in_tmp_path")
PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text()
SECTIONS = {
    title: (code, lines)
    for title, code, lines in re.findall(r"^## ([^\n]*)\n.*?```python\n(.*?)```\s*```yaml\n(.*?)```", PAGE, re.S | re.M)
}
TINY = {**TINY_SIZES, "n_timesteps": 64, "learning_rate": 0.003}
LOGGED = {
    "An extra objective": "train/reward_loss",
    "A replay loss": "train/imitation_loss",
    "A separate value network": "train/critic_loss",
    "A callback": "mine/advantage",
    "An algorithm": "train/size",
}


def write_idea(title, folder="idea"):
    """A file that extends the general recipe by the section's lines, beside the section's code."""
    code, lines = SECTIONS[title]
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "myidea.py").write_text(code)
    Path(folder, "mine.yml").write_text(f"extends: general\n{lines}{yaml.safe_dump(TINY)}")
    return Path(folder, "mine.yml")


@pytest.fixture(scope="module")
def plain_weights(tmp_path_factory):
    run = train(preset="general", seed=1, overrides=TINY, folder=tmp_path_factory.mktemp("plain"), verbose=0)
    return weights(run.model.policy)


def test_every_section_has_an_example_that_is_run():
    assert list(SECTIONS) == re.findall(r"^## (.*)", PAGE, re.M) and PAGE.count("```") == 4 * len(SECTIONS)


def test_a_file_changes_only_what_it_names():
    Path("mine.yml").write_text("extends: general\ngamma: 0.99\npolicy_kwargs.objectives.PredictEvents.weight: 1.0")
    mine, general = (choose_spec("starpilot", preset).hyperparams for preset in ("mine.yml", "general"))
    general["policy_kwargs"]["objectives"][1]["sb3_fruitbot.PredictEvents"]["weight"] = 1
    assert mine == general | {"gamma": 0.99}


@pytest.mark.parametrize("title", [title for title in SECTIONS if title != "A task"])
def test_an_idea_beside_the_yaml_takes_effect_and_its_model_evaluates(title, plain_weights):
    run_zoo("train", "--env", "fruitbot", "-conf", write_idea(title), "--seed", 1)
    folder = Path("logs/ppo/fruitbot_1")
    assert LOGGED.get(title, "train/loss") in pd.read_csv(folder / "progress.csv")
    assert th.equal(weights(saved(folder / "fruitbot.zip").policy), plain_weights) == (title in ("A callback", "A player"))

    # As on another machine, which has only the run's folder.
    shutil.rmtree("idea")
    del sys.modules["myidea"]
    assert len(evaluate(folder, num_levels=2).episodes) == 2
    model, env = load(folder)
    assert env.step(model.predict(env.reset())[0])[1][0] % 1 == 0


def test_an_objectives_layers_are_trained_and_its_targets_follow_their_samples():
    Path("myidea.py").write_text(
        SECTIONS["An extra objective"][0]
        + """

class Checked(PredictReward):
    def targets(self, model):
        self.before = self.head.weight.clone()
        return {"returns": model.rollout_buffer.returns}

    def forward(self, policy, batch, output):
        assert batch.targets["returns"].equal(batch.returns)
        return super().forward(policy, batch, output)

def size(policy, batch, output, power):
    return {"size": output.values.mean() ** power}
"""
    )
    objectives = ["myidea.Checked", {"myidea.size": {"weight": 0, "power": 0}}]
    run = train(overrides=TINY | {"policy_kwargs.objectives": objectives}, verbose=0)
    checked = run.model.policy.objectives[0]
    assert not th.equal(checked.before, checked.head.weight)
    assert th.equal(load(run.folder)[0].policy.objectives[0].head.weight.cpu(), checked.head.weight.cpu())
    assert pd.read_csv(run.folder / "progress.csv")["train/size"].tolist() == [1]


def test_the_replay_losses_store_comes_back_on_a_resume_and_stays_out_of_the_final_model():
    first = train(preset=write_idea("A replay loss"), verbose=0)
    resumed = train(resume=first.model_path, frames=128, verbose=0)
    assert pd.read_csv(resumed.folder / "progress.csv")["replay/samples"].tolist() == [64, 128]
    before, after = (run.model.policy.objectives[-1].store.select(th.arange(64)) for run in (first, resumed))
    th.testing.assert_close(before, after)
    assert len(load(first.model_path)[0].policy.objectives[-1].store) == 0


def test_daacs_critic_is_trained_by_its_own_optimizer_alone_which_comes_back_on_a_resume():
    first = train(preset=write_idea("A separate value network"), verbose=0)
    model = train(resume=first, frames=128, verbose=0).model
    critic = list(model.policy.vf_features_extractor.parameters())
    assert not any(model.policy.optimizer.state.get(parameter) for parameter in critic)
    # Two rollouts, each of three epochs of two minibatches.
    assert {int(model.value_optimizer.state[parameter]["step"]) for parameter in critic} == {12}


def write_task():
    code, lines = SECTIONS["A task"]
    Path("myidea.py").write_text(code)
    Path("mine.yml").write_text(yaml.safe_dump({"my-pendulum": yaml.safe_load(lines)["my-pendulum"] | TINY}))


def test_a_task_with_continuous_actions_trains_evaluates_and_reports():
    write_task()
    run = train("my-pendulum", preset="mine.yml", verbose=0)
    sampled, greedy, random = (
        evaluate(run.folder, **options).episodes for options in ({}, {"deterministic": True}, {"random_actions": True})
    )
    assert sampled == run.scores.episodes and [episode.frames for episode in sampled] == [50, 50]
    assert len({episodes[0].score for episodes in (sampled, greedy, random)}) == 3
    assert list(run.spec.task.replay(0, sampled[0].actions))[-1][1] == pytest.approx(sum(sampled[0].rewards[:-1]))
    with pytest.warns(UserWarning, match="and so not myidea"):
        run_cli("report", "logs")
    assert pd.read_csv("report/report_runs.csv")["test return"][0] == pytest.approx(run.scores.mean_return)


def test_a_task_trains_under_the_zoo(python):
    write_task()
    output = python(Path(sys.executable).with_name("rl_zoo3"), "train", "--env", "my-pendulum", "-conf", "mine.yml")
    assert "Score on test episodes 0-1" in output


@pytest.mark.slow
def test_an_idea_works_in_a_sweep():
    write_idea("An extra objective")
    Path("idea/sweep.yml").write_text("conf: mine.yml\ngrid: {policy_kwargs.objectives.PredictReward.weight: [0.5]}")
    run_cli("sweep", "idea/sweep.yml")
    assert "train/reward_loss" in pd.read_csv("logs/sweep/weight=0.5/seed1/progress.csv")
    assert Path("logs/sweep/weight=0.5/seed1/code/myidea.py").is_file()


def test_a_missing_file_is_named_with_where_it_was_looked_for(in_tmp_path):
    conf = write_idea("An augmentation")
    Path("idea/myidea.py").unlink()
    with pytest.raises(SystemExit, match=re.escape(f"no myidea.py in {in_tmp_path / 'idea'}, {in_tmp_path},")):
        run_zoo("train", "--env", "fruitbot", "-conf", conf)
    assert not Path("logs").exists()


def test_an_error_in_the_users_own_code_keeps_its_traceback():
    conf = write_idea("An augmentation")
    Path("idea/myidea.py").write_text("def noise(images):\n    return int('mine')")
    with pytest.raises(ValueError, match="mine"):
        run_zoo("train", "--env", "fruitbot", "-conf", conf)


@pytest.mark.parametrize(
    ("key", "code", "message"),
    [
        ("augmentation", "def idea(images): return images[0]", "tensor of the shape that it gets"),
        ("objectives", "def idea(policy, batch, output): return {'mine': output.latent_pi}", "one value per sample"),
        ("objectives", "def idea(policy, batch, output): return {'value_loss': output.values}", "rename it"),
        ("objectives", "class idea: pass", "subclass of sb3_fruitbot.Objective"),
        ("value_head", "class idea: pass", "subclass of sb3_fruitbot.ValueHead"),
    ],
)
def test_an_idea_of_the_wrong_form_is_refused(key, code, message):
    Path("myidea.py").write_text(code)
    with pytest.raises(ValueError, match=message):
        train(overrides=TINY | {f"policy_kwargs.{key}": "myidea.idea"}, verbose=0)
