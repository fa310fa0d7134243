"""Sparing a rollout the copies of frames that SB3's loop and wrappers would make."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, EventCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv, VecNormalize, VecTransposeImage

from sb3_fruitbot.common.lookup import is_library_code
from sb3_fruitbot.common.patching import replaced
from sb3_fruitbot.envs.frame_stack import FastFrameStack
from sb3_fruitbot.ppo.buffers import FrameRolloutBuffer
from sb3_fruitbot.ppo.device_stack import DeviceFrameStack


@contextmanager
def sparing_copies(model: OnPolicyAlgorithm, callback: BaseCallback) -> Iterator[None]:
    """
    For the time of one rollout. The user's own code could change frames in place, so around that the copies stay.

    :param callback: The one that SB3's loop gives its locals to
    """
    buffer = model.rollout_buffer
    if not isinstance(buffer, FrameRolloutBuffer) or not is_library_code(type(buffer)):
        yield
        return
    assert model.env is not None
    layers = _outer_layers(model.env) if _is_from_libraries(callback) else []
    stack = next((layer for layer in layers if isinstance(layer, FastFrameStack)), None)

    with ExitStack() as undo:
        if stack is not None and _can_stack_on_device(model, stack):
            on_device = DeviceFrameStack(stack, model)
            undo.enter_context(on_device.in_use())
            n_stacked = stack.stacked_obs.n_stack
            undo.enter_context(replaced(buffer, "source", lambda: (on_device.shown, n_stacked, on_device.newest_shown)))
        else:
            undo.enter_context(replaced(buffer, "source", lambda: (callback.locals["obs_tensor"], 1, None)))
        for layer in layers:
            if isinstance(layer, VecNormalize):
                # It would make a deep copy of observations that it leaves as they are.
                undo.enter_context(replaced(layer, "normalize_obs", np.asarray))
        yield


def _can_stack_on_device(model: OnPolicyAlgorithm, stack: FastFrameStack) -> bool:
    observations = np.asarray(model._last_obs)
    # A hook would see SB3's empty observations, and images that were not transposed must keep their layout.
    if model.policy._forward_pre_hooks or model.policy._forward_hooks or observations.flags.c_contiguous:
        return False
    # After a rollout that was cut short, SB3's observations are a step behind.
    return np.array_equal(np.moveaxis(observations, 1, 3), stack.stacked_obs.stacked_obs)


def _outer_layers(env: VecEnv) -> list[VecEnv]:
    """The wrappers from the outermost inwards, as far as they pass frames on unchanged, and then any stack of frames."""
    layers: list[VecEnv] = []
    while type(env) is VecTransposeImage or (
        isinstance(env, VecNormalize) and is_library_code(type(env)) and not env.norm_obs
    ):
        layers.append(env)
        env = env.venv
    if type(env) is FastFrameStack and env.stacks_channels_last:
        layers.append(env)
    return layers


def _is_from_libraries(callback: BaseCallback | None) -> bool:
    if callback is None:
        return True
    inner: list[BaseCallback | None] = []
    if isinstance(callback, CallbackList):
        inner += callback.callbacks
    elif isinstance(callback, EventCallback):
        inner += [callback.callback, getattr(callback, "callback_on_new_best", None)]
    elif getattr(callback, "callback", None) is not None:
        # It calls a function of the user's.
        return False
    return is_library_code(type(callback)) and all(map(_is_from_libraries, inner))
