import numpy as np
import pytest

from sb3_fruitbot import load
from sb3_fruitbot.evaluation.agent import Agent
from tests.helpers import probabilities_of


@pytest.mark.parametrize("temperature", [0.01, 0.33, 1, 4])
def test_it_divides_the_logits(temperature):
    model, env = load("pretrained-maze", n_envs=3, seed=0)
    frames = env.reset()
    plain = probabilities_of(Agent(model.policy), env)(frames)
    agent = Agent.of(model.policy, {"sb3_fruitbot.TemperaturePlayer": {"temperature": temperature}})
    logits = np.log(plain.astype(float)) / temperature
    expected = np.exp(logits - logits.max(axis=1, keepdims=True))
    assert probabilities_of(agent, env)(frames) == pytest.approx(expected / expected.sum(axis=1, keepdims=True), abs=1e-5)
