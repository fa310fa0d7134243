import numpy as np
import pytest
from stable_baselines3.common.vec_env import VecFrameStack, VecTransposeImage

from sb3_fruitbot import VecTimedActions, make_procgen_vec_env
from sb3_fruitbot.envs.frame_stack import FastFrameStack


@pytest.mark.parametrize("n_stack", [1, 2, 3])
@pytest.mark.parametrize("wrap", [lambda env: env, VecTransposeImage], ids=["channels last", "channels first"])
def test_gives_what_sb3s_stack_does(n_stack, wrap):
    def play(stack):
        env = stack(wrap(VecTimedActions(make_procgen_vec_env(n_envs=2, seed=0), 20)), n_stack)
        seen = [env.reset()]
        for _ in range(10):
            observations, _, _, infos = env.step(np.array([0, 4]))
            seen += [observations, *(info["terminal_observation"] for info in infos if "terminal_observation" in info)]
        return seen

    ours, stock = play(FastFrameStack), play(VecFrameStack)
    assert len(ours) == len(stock) > 11 and all(map(np.array_equal, ours, stock))
