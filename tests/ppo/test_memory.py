"""A long run needs no more memory than a short one."""

import gc
import weakref

import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback

from sb3_fruitbot import ProcgenPPO, RecurrentProcgenPPO


class WatchFrames(BaseCallback):
    def _on_training_start(self):
        self.frames = []

    def _on_step(self):
        self.frames.append(weakref.ref(self.locals["new_obs"]))
        return True


@pytest.fixture
def no_cycle_collection():
    """Python seldom looks for cycles among old objects, so what one holds can pile up for hours."""
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize(
    "algorithm, policy",
    [(PPO, "ProcgenCnnPolicy"), (ProcgenPPO, "ProcgenCnnPolicy"), (RecurrentProcgenPPO, "ProcgenCnnLstmPolicy")],
)
def test_the_frames_of_earlier_rollouts_are_freed(algorithm, policy, no_cycle_collection):
    watcher = WatchFrames()
    kwargs = {"features_extractor_class": "motion_cnn"}
    model = algorithm(policy, "procgen-fruitbot-v0", n_steps=2, batch_size=2, n_epochs=1, policy_kwargs=kwargs)
    model.learn(4 * 2, watcher)
    assert len(watcher.frames) == 8
    assert [frame() is None for frame in watcher.frames[:6]] == [True] * 6
