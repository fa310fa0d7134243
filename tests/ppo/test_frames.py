"""A rollout holds each frame once, and nobody can tell."""

import numpy as np
import pytest
import torch as th
from stable_baselines3.common import on_policy_algorithm
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback, StopTrainingOnMaxEpisodes
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize

from sb3_fruitbot import ProcgenPPO, VecTimedActions, make_procgen_vec_env
from sb3_fruitbot.envs.frame_stack import FastFrameStack
from sb3_fruitbot.ppo.buffers import FrameRolloutBuffer
from tests.helpers import TINY_IMPALA, weights

N_ENVS = 3
N_STEPS = 8


class ReusesItsArray(VecEnvWrapper):
    def reset(self):
        self.frames = self.venv.reset()
        return self.frames

    def step_wait(self):
        self.frames[:], *rest = self.venv.step_wait()
        return self.frames, *rest


class TimesOut(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        frames, rewards, dones, infos = self.venv.step_wait()
        return frames, rewards, dones, [info | {"TimeLimit.truncated": done} for info, done in zip(infos, dones, strict=True)]


class BlanksNewFrames(BaseCallback):
    def _on_step(self):
        self.locals["new_obs"][:, :, :20] = 0
        return True


def blank_in_a_function(local_values, _):
    local_values["new_obs"][:, :, :20] = 0
    return True


class BlanksTheRollout(BaseCallback):
    def _on_step(self):
        return True

    def _on_rollout_end(self):
        self.model.rollout_buffer.observations[2:4] = 7


def trained(buffer_class, n_stack=2, wrap=lambda env: env, callback=None):
    # With so many frames a step, episodes end within each rollout.
    env = wrap(VecTimedActions(make_procgen_vec_env(n_envs=N_ENVS, seed=0), 40))
    env = VecNormalize(FastFrameStack(env, n_stack), norm_obs=False)
    settings = {"n_steps": N_STEPS, "batch_size": 12, "n_epochs": 1, "rollout_buffer_class": buffer_class}
    model = ProcgenPPO("ProcgenCnnPolicy", env, policy_kwargs=TINY_IMPALA, seed=0, **settings)
    return model.learn(3 * N_STEPS * N_ENVS, callback)


@pytest.mark.parametrize("n_stack", [1, 2, 4])
def test_each_frame_is_held_once_and_the_samples_are_the_stock_ones(n_stack):
    ours, stock = trained(FrameRolloutBuffer, n_stack), trained(RolloutBuffer, n_stack)
    buffer = ours.rollout_buffer
    assert buffer.episode_starts[1:].any()
    assert "observations" not in vars(buffer)
    assert buffer._store._rows.shape == (N_ENVS * (N_STEPS + n_stack - 1) + 1, 64, 64, 3)
    th.testing.assert_close(weights(ours.policy), weights(stock.policy))
    assert np.array_equal(buffer.observations, stock.rollout_buffer.observations)


def test_the_host_stacks_no_frame_and_sb3_sends_only_a_rollouts_first_and_last_stacks(monkeypatch):
    sent = []
    send = on_policy_algorithm.obs_as_tensor
    monkeypatch.setattr(on_policy_algorithm, "obs_as_tensor", lambda obs, to: sent.append(obs.size > 0) or send(obs, to))
    monkeypatch.setattr("sb3_fruitbot.envs.frame_stack.push_frames", None)
    trained(FrameRolloutBuffer)
    assert sent == 3 * [True, *[False] * (N_STEPS - 1), True]


def test_training_goes_on_alike_after_a_rollout_that_was_cut_short():
    ours, stock = (trained(each, callback=StopTrainingOnMaxEpisodes(1)) for each in (FrameRolloutBuffer, RolloutBuffer))
    assert ours.num_timesteps % (N_STEPS * N_ENVS) > N_ENVS and np.array_equal(ours._last_obs, stock._last_obs)
    for model in (ours, stock):
        th.manual_seed(0)
        np.random.seed(0)
        model.learn(N_STEPS * N_ENVS, reset_num_timesteps=False)
    assert np.array_equal(ours.rollout_buffer.observations, stock.rollout_buffer.observations)
    th.testing.assert_close(weights(ours.policy), weights(stock.policy))


def test_a_hook_on_the_policy_sees_whole_stacks():
    model, shapes = trained(FrameRolloutBuffer), set()
    model.policy.register_forward_pre_hook(lambda _, inputs: shapes.add(inputs[0].shape))
    model.learn(N_STEPS * N_ENVS)
    assert shapes == {(N_ENVS, 6, 64, 64)}


def test_sb3s_own_sampling_works():
    samples = []
    for buffer_class in (RolloutBuffer, FrameRolloutBuffer):
        samples.append(next(trained(buffer_class).rollout_buffer.get()).observations)
    assert th.equal(*samples)


@pytest.mark.parametrize(
    "options",
    [
        {"wrap": ReusesItsArray},
        {"wrap": TimesOut},
        {"callback": BlanksNewFrames()},
        {"callback": blank_in_a_function},
        {"callback": BlanksTheRollout()},
    ],
    ids=["wrapper", "timeouts", "step", "function", "rollout"],
)
def test_what_the_users_code_does_to_frames_is_learnt_from(options):
    ours, stock = trained(FrameRolloutBuffer, **options), trained(RolloutBuffer, **options)
    assert np.array_equal(ours.rollout_buffer.observations, stock.rollout_buffer.observations)
    th.testing.assert_close(weights(ours.policy), weights(stock.policy))
