"""Objects work where names do, and survive in a process that cannot import them."""

import base64
import functools
import json
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch as th
from stable_baselines3.common.callbacks import BaseCallback

from sb3_fruitbot import Objective, PredictEvents, ProcgenPPO, VecCrashPenalty, evaluate, load, make, train
from tests.helpers import TINY_SIZES, run_cli, run_zoo

pytestmark = pytest.mark.usefixtures("in_tmp_path")
TINY = TINY_SIZES | {"n_timesteps": 64}
CLASSES = """
import gymnasium as gym
import numpy as np
import torch as th
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
import sb3_fruitbot

class Net(BaseFeaturesExtractor):
    def __init__(self, observation_space):
        super().__init__(observation_space, 4)
        self.layer = th.nn.Linear(observation_space.shape[0], 4)
    def forward(self, observations):
        return self.layer(observations)

class Size(sb3_fruitbot.Objective):
    def forward(self, policy, batch, output):
        return {"size": output.values.square()}

class Doubled(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward

class Marks(BaseCallback):
    def _on_step(self):
        self.logger.record("mine/mark", 1)
        return True

class Straight(sb3_fruitbot.Player):
    def act(self, observations, memories):
        return np.zeros(len(memories), int)

class Mine(sb3_fruitbot.ProcgenPPO):
    pass

entry = {
    "algorithm": Mine, "policy": "GmmMlpPolicy", "env_wrapper": [Doubled], "callback": [Marks()], "player": Straight,
    "policy_kwargs": {"features_extractor_class": Net, "objectives": [{Size: {"weight": 0.5}}]},
    "learning_rate": lambda progress: 0.001, "n_timesteps": 64, "n_steps": 32, "batch_size": 32,
    "evaluation": {"every": 0, "test_episodes": 2},
}
hyperparams = {"snake": entry}
"""


def assert_has_every_class(folder):
    progress = pd.read_csv(Path(folder, "progress.csv"))
    assert progress["mine/mark"].iloc[-1] == 1 and progress["train/size"].iloc[-1] > 0
    model, env = load(folder)
    assert model.predict(env.reset())[0].tolist() == [0]
    assert [type(part).__name__ for part in (model, model.policy.features_extractor)] == ["Mine", "Net"]
    assert "Doubled" in str(env.unwrapped.envs[0])
    assert {action for episode in evaluate(folder).episodes for action in episode.actions} == {0}


def test_the_classes_of_a_python_config_are_resumed_and_fine_tuned_without_the_file():
    Path("conf.py").write_text(CLASSES)
    run_zoo("train", "--env", "snake", "-conf", "conf.py")
    Path("conf.py").unlink()
    run_zoo("train", "--env", "snake", "-i", "logs/ppo/snake_1/snake.zip")
    assert_has_every_class("logs/ppo/snake_2")
    assert_has_every_class(train("snake", fine_tune="logs/ppo/snake_2", verbose=0).folder)


def test_the_classes_of_a_script_reach_later_processes(python):
    python("-c", f"{CLASSES}\nsb3_fruitbot.train('snake', preset=entry, folder='first')")
    assert_has_every_class(train(resume="first", frames=64, verbose=0).folder)
    Path("conf.py").write_text(CLASSES)
    Path("sweep.yml").write_text("env: snake\nvariants: {tuned: {fine_tune: first}, config: {conf: conf.py}}")
    run_cli("sweep", "sweep.yml")
    for variant in ("tuned", "config"):
        assert_has_every_class(f"logs/sweep/{variant}/seed1")


def test_a_config_run_of_an_earlier_release_takes_its_extractor_from_its_model():
    others = ["algorithm", "env_wrapper", "callback", "player", "learning_rate"]
    Path("conf.py").write_text(f"{CLASSES}\nfor key in {others}: del entry[key]")
    model = train("snake", preset="conf.py", verbose=0).model
    # Earlier releases stored no objects with the record.
    del model.fruitbot_run["pickles"]
    model.save("earlier.zip")
    assert (
        type(train(resume="earlier.zip", frames=64, trust_code=True, verbose=0).model.policy.features_extractor).__name__
        == "Net"
    )


def test_a_report_unpickles_nothing():
    Path("conf.py").write_text(CLASSES)
    folder = train("snake", preset="conf.py", verbose=0).folder
    record = json.loads((folder / "run.json").read_text())
    makes_marker = base64.b64encode(b"cos\nmkdir\n(Vmarker\ntR.").decode()
    (folder / "run.json").write_text(json.dumps(record | {"pickles": dict.fromkeys(record["pickles"], makes_marker)}))
    with pytest.warns(UserWarning, match="runs no code from a file"):
        run_cli("report", "logs", "--clips", 1)
    assert not Path("marker").exists()


def test_an_objectives_instance_is_set_up_weighted_and_told_from_another():
    def call(objective):
        changes = {"policy_kwargs.objectives": None, "policy_kwargs.objectives+": objective}
        changes["policy_kwargs.features_extractor_class"] = "motion_cnn"
        return train("bigfish", seed=1, overrides=TINY | changes, folder="run", verbose=0)

    (objective,) = call(given := PredictEvents(weight=0.5, horizon=3)).model.policy.objectives
    assert (objective.weight, objective.horizon) == (0.5, 3) and hasattr(objective, "head") and not hasattr(given, "head")
    assert len(call(PredictEvents(weight=0.5, horizon=3)).scores.episodes) == 2
    with pytest.raises(ValueError, match="differs in policy_kwargs"):
        call(PredictEvents(weight=0.5, horizon=4))


def test_a_class_that_is_given_as_an_object_has_its_module_copied():
    Path("myobjects.py").write_text(CLASSES)
    sys.path.insert(0, str(Path.cwd()))
    import myobjects

    assert (train("snake", preset=myobjects.entry, verbose=0).folder / "code/myobjects.py").read_text() == CLASSES


def test_a_partial_is_a_wrapper_and_an_instance_that_cannot_be_one_is_refused():
    _, env = make("fruitbot", overrides=TINY | {"vec_env_wrapper+": functools.partial(VecCrashPenalty, penalty=3)})
    assert env.venv.penalty == 3
    with pytest.raises(ValueError, match="vec_env_wrapper cannot take an instance of VecCrashPenalty"):
        make("fruitbot", overrides={"vec_env_wrapper+": [object.__new__(type("VecCrashPenalty", (), {}))]})


def test_an_object_that_cannot_be_pickled_still_trains():
    class Counts(BaseCallback):
        def _on_step(self):
            return next(numbers) >= 0

    numbers = (number for number in range(1000))
    with pytest.warns(UserWarning, match="cannot be stored with the run"):
        train("snake", overrides=TINY | {"callback": [Counts]}, verbose=0)
    assert next(numbers) == 16


class OwnCritic(Objective):
    """A network that only its own optimiser trains, and a count."""

    training_state = ("optimizer", "n_phases")

    def setup(self, policy):
        self.network = th.nn.Linear(policy.observation_space.shape[0], 1)
        self.optimizer = th.optim.Adam(self.network.parameters())
        self.n_phases = 0

    def train_phase(self, model):
        def loss_terms(batch):
            errors = (self.network(batch.observations).flatten() - batch.rewards).square()
            return {"own_loss": errors, "loss": errors}

        model.optimize(model.minibatches(), loss_terms, self.optimizer)
        self.n_phases += 1


class WithNetwork(ProcgenPPO):
    training_state = ("network",)

    def setup_training(self):
        self.network = th.nn.Linear(1, 1)


def test_declared_state_comes_back_on_a_resume():
    changes = {"algorithm": WithNetwork, "policy": "GmmMlpPolicy", "policy_kwargs.objectives": [OwnCritic]}
    first = train("snake", overrides=TINY | changes, verbose=0)
    resumed = train(resume=first, frames=64, verbose=0)
    (objective,) = resumed.model.policy.objectives
    assert objective.n_phases == 2 and objective.optimizer.state[objective.network.bias]["step"] == 4
    assert objective.network.bias not in resumed.model.policy.optimizer.state
    assert th.equal(resumed.model.network.weight, first.model.network.weight)
    assert pd.read_csv(resumed.folder / "progress.csv")["train/own_loss"].notna().all()
