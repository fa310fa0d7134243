"""A FruitBot that needs memory, for memory.yml."""

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn


class Blink(VecEnvWrapper):
    """Shows every `period`-th observation of an episode, and black in place of the others."""

    def __init__(self, venv: VecEnv, period: int) -> None:
        super().__init__(venv)
        self.period, self.steps = period, np.zeros(venv.num_envs, int)

    def reset(self) -> VecEnvObs:
        self.steps[:] = 0
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        self.steps = np.where(dones, 0, self.steps + 1)
        return observations * (self.steps % self.period == 0)[:, None, None, None], rewards, dones, infos
