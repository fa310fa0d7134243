"""Stacking a rollout's frames on the model's device, so that each is sent there once and never copied on the host."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch as th
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from sb3_fruitbot.common.patching import replaced
from sb3_fruitbot.envs.frame_stack import FastFrameStack, push_frames, stack_last_frame


class DeviceFrameStack:
    """
    Does the work of a ``FastFrameStack`` for one rollout. Until the last step, SB3's loop is handed observations with no
    channels, and the policy is shown the real ones in their place.
    """

    #: What the policy was last shown, channels first.
    shown: th.Tensor
    #: The newest frames of that, channels last, unless they are from before the rollout.
    newest_shown: th.Tensor | None

    def __init__(self, stack: FastFrameStack, model: OnPolicyAlgorithm) -> None:
        self._stack = stack
        self._model = model
        self._steps_left = model.n_steps
        self._stacked = th.as_tensor(stack.stacked_obs.stacked_obs, device=model.device)
        self._newest: th.Tensor | None = None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        model = self._model
        try:
            with (
                replaced(self._stack, "step_wait", self._step_wait),
                replaced(model.policy, "forward", self._showing_stacks(model.policy.forward)),
            ):
                yield
        finally:
            # The rollout was cut short, and a later one goes on from here.
            if np.size(model._last_obs) == 0:  # type: ignore[arg-type]
                model._last_obs = self.shown.cpu().numpy()
            if self._steps_left > 0:
                self._hand_back()

    def _showing_stacks(self, forward: Callable[..., Any]) -> Callable[..., Any]:
        def forward_on_stacks(observations: th.Tensor, *args: Any, **kwargs: Any) -> Any:
            if observations.numel() == 0:
                observations = self._stacked.movedim(3, 1)
            self.shown, self.newest_shown = observations, self._newest
            return forward(observations, *args, **kwargs)

        return forward_on_stacks

    def _step_wait(self) -> VecEnvStepReturn:
        frames, rewards, dones, infos = self._stack.venv.step_wait()
        assert isinstance(frames, np.ndarray)
        for index in np.flatnonzero(dones).tolist():
            # SB3 reads an episode's last observation only after a timeout.
            if infos[index].get("TimeLimit.truncated"):
                stack_last_frame(infos[index], self._stacked[index].cpu().numpy())
        # This copies on a CPU too, since a wrapper may write every step's frames into one array.
        self._newest = th.tensor(np.ascontiguousarray(frames), device=self._stacked.device)
        self._push(dones)
        self._steps_left -= 1
        if self._steps_left == 0:
            return self._hand_back(), rewards, dones, infos
        return frames[..., :0], rewards, dones, infos

    def _push(self, dones: np.ndarray) -> None:
        old, self._stacked = self._stacked, th.empty_like(self._stacked)
        push_frames(self._stacked, old, self._newest, dones)

    def _hand_back(self) -> np.ndarray:
        stacked = self._stack.stacked_obs.stacked_obs = self._stacked.cpu().numpy()
        return stacked
