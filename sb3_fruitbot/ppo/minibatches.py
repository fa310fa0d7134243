"""Cutting a finished rollout into minibatches."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.buffers import RolloutBuffer

from sb3_fruitbot.common.patching import replaced
from sb3_fruitbot.ppo.batch import Batch, map_tensors
from sb3_fruitbot.ppo.buffers import FrameRolloutBuffer, observations_by_env
from sb3_fruitbot.ppo.outcomes import Outcomes


class RolloutSamples:
    """
    The samples of a finished rollout, on the buffer's device.

    :param buffer: SB3's buffer. Its advantages may change between epochs.
    :param outcomes: The rollout's rewards and episode ends
    :param targets: Arrays shaped ``(steps, envs, ...)`` that go with the samples
    """

    def __init__(self, buffer: RolloutBuffer, outcomes: Outcomes, targets: dict[str, np.ndarray]) -> None:
        self.buffer = buffer
        self._extras = {
            "rewards": self._by_env(outcomes.rewards),
            "dones": self._by_env(outcomes.dones),
            "targets": {name: self._by_env(array) for name, array in targets.items()},
        }
        # With SB3's own sampling, the rollout can go to the device once, and not a minibatch at a time.
        has_stock_get = type(buffer).get in (RolloutBuffer.get, FrameRolloutBuffer.get)
        self._is_stock = has_stock_get and type(buffer)._get_samples is RolloutBuffer._get_samples
        self._observations: th.Tensor | None = None
        if self._is_stock and not (isinstance(buffer, FrameRolloutBuffer) and buffer.uses_store):
            self._observations = observations_by_env(buffer)

    def whole(self) -> Batch:
        """All samples. Those of SB3's usual buffer come env by env, each env's in the order of play."""
        buffer = self.buffer
        if not self._is_stock:
            (rollout,) = self._from_buffer(buffer.buffer_size * buffer.n_envs)
            return rollout
        if self._observations is None:
            self._observations = observations_by_env(buffer)
        return self._as_stored()

    def _as_stored(self) -> Batch:
        """Its ``observations`` are ``None`` while only the buffer's store holds them."""
        buffer = self.buffer
        returns = self._by_env(buffer.returns)
        return Batch(
            observations=self._observations,
            actions=self._typed_actions(self._by_env(buffer.actions)),
            old_values=self._by_env(buffer.values),
            old_log_prob=self._by_env(buffer.log_probs),
            advantages=self._by_env(buffer.advantages),
            returns=returns,
            mask=th.ones_like(returns, dtype=th.bool),
            **self._extras,  # type: ignore[arg-type]
        )

    def epoch(self, batch_size: int) -> Iterator[Batch]:
        """Each sample once, in the order in which the buffer's ``get()`` would yield it."""
        if not self._is_stock:
            yield from self._from_buffer(batch_size)
            return
        rollout = self._as_stored()
        order = th.as_tensor(np.random.permutation(len(rollout.mask)), device=self.buffer.device)
        for indices in order.split(batch_size):
            batch = rollout.select(indices)
            if batch.observations is None:
                assert isinstance(self.buffer, FrameRolloutBuffer)
                batch = batch._replace(observations=self.buffer.observations_at(indices))
            yield batch

    def _by_env(self, array: np.ndarray) -> th.Tensor:
        return th.as_tensor(array).transpose(0, 1).flatten(0, 1).to(self.buffer.device)

    def _typed_actions(self, actions: th.Tensor) -> th.Tensor:
        if isinstance(self.buffer.action_space, spaces.Discrete):
            return actions.long().flatten()
        return actions.float()

    def _from_buffer(self, batch_size: int) -> Iterator[Batch]:
        """Minibatches from the buffer's own ``get()``. They do not say which steps they hold, so its indices are noted."""
        get_samples = self.buffer._get_samples
        gathered: list[np.ndarray] = []

        def noting_indices(indices: np.ndarray, *args: Any, **kwargs: Any) -> Any:
            gathered.append(indices)
            return get_samples(indices, *args, **kwargs)

        all_samples = iter(self.buffer.get(batch_size))
        while True:
            with replaced(self.buffer, "_get_samples", noting_indices):
                samples = next(all_samples, None)
            if samples is None:
                return
            batch = self._as_batch(samples)
            if gathered:
                batch = batch._replace(**self._extras_at(gathered.pop(), batch))
            elif self._extras["targets"]:
                raise ValueError(f"An objective with targets needs one of SB3's buffers, not a {type(self.buffer).__name__}")
            yield batch

    def _as_batch(self, samples: Any) -> Batch:
        batch = Batch(
            observations=samples.observations,
            actions=self._typed_actions(samples.actions),
            old_values=samples.old_values,
            old_log_prob=samples.old_log_prob,
            advantages=samples.advantages,
            returns=samples.returns,
            mask=th.ones_like(samples.returns, dtype=th.bool),
            targets={},
        )
        if not hasattr(samples, "lstm_states"):
            return batch
        # An episode can only start where a sequence does. Clearing the state here spares the LSTM a Python loop.
        n_sequences = samples.lstm_states.pi[0].shape[1]
        keep = 1 - samples.episode_starts.view(1, n_sequences, -1)[:, :, :1]
        states: RNNStates = map_tensors(lambda state: state * keep, samples.lstm_states)
        return batch._replace(mask=samples.mask > 0, lstm_states=states)

    def _extras_at(self, indices: np.ndarray, batch: Batch) -> dict[str, Any]:
        """The rewards, episode ends and targets of ``batch``, whose real samples are the steps ``indices``."""
        rows = th.as_tensor(indices, device=self.buffer.device)

        def gather(values: th.Tensor) -> th.Tensor:
            padded = values.new_zeros(len(batch.mask), *values.shape[1:])
            padded[batch.mask] = values[rows]
            return padded

        return map_tensors(gather, self._extras)
