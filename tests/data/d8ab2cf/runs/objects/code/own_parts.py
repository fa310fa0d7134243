
import gymnasium as gym
import numpy as np

from sb3_fruitbot import Objective, ReplayStore


class SelfImitation(Objective):
    training_state = ("store",)

    def setup(self, policy):
        self.store = ReplayStore(capacity=8)

    def train_phase(self, model):
        def loss_terms(batch):
            output = model.evaluate_batch(batch)
            return {"loss": -self.weight * output.log_prob * (batch.returns - output.values.detach()).relu()}

        self.store.add(model.rollout_batch())
        model.optimize([self.store.sample(4)], loss_terms)


class Lamps(gym.Env):
    observation_space = gym.spaces.Box(0, 255, (16, 16, 3), np.uint8)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.light_one(), {}

    def step(self, action):
        reward = float(action == self.lit)
        self.steps += 1
        return self.light_one(), reward, self.steps == 12, False, {}

    def light_one(self):
        self.lit = int(self.np_random.integers(2))
        frame = np.zeros((16, 16, 3), np.uint8)
        frame[:, 8 * self.lit : 8 * self.lit + 8] = 255
        return frame
