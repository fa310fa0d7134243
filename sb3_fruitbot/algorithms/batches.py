"""Minibatches of feed-forward and recurrent PPO in one form, and their division into chunks."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch as th
from gymnasium import spaces
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.buffers import RolloutBuffer


class Batch(NamedTuple):
    """
    ``n_sequences`` sequences of one length, laid end to end. Without an LSTM, each sample is a sequence.

    :param mask: False where a sample only pads its sequence
    :param targets: Each sample's part of what the objectives' ``targets()`` returned
    :param lstm_states: The state before each sequence; already cleared where the sequence starts an episode
    """

    observations: Any
    actions: th.Tensor
    old_values: th.Tensor
    old_log_prob: th.Tensor
    advantages: th.Tensor
    returns: th.Tensor
    mask: th.Tensor
    targets: dict[str, th.Tensor]
    lstm_states: RNNStates | None = None

    @property
    def n_sequences(self) -> int:
        return len(self.mask) if self.lstm_states is None else self.lstm_states.pi[0].shape[1]

    def with_normalized_advantages(self) -> "Batch":
        # Selecting by the mask makes the host wait for the device.
        real = self.advantages if self.lstm_states is None else self.advantages[self.mask]
        return self._replace(advantages=(self.advantages - real.mean()) / (real.std() + 1e-8)) if len(real) > 1 else self

    def chunks(self, size: int | None) -> Iterator["Batch"]:
        """Parts of about ``size`` samples that together hold each real sample once. No sequence is cut."""
        if size is None:
            yield self
        elif self.lstm_states is None:
            for start in range(0, len(self.mask), size):
                yield self.select(slice(start, start + size))
        else:
            # Grouping sequences of like length leaves out most of the padding.
            lengths, order = self.mask.view(self.n_sequences, -1).sum(dim=1).sort(descending=True, stable=True)
            start = 0
            while start < self.n_sequences:
                length = int(lengths[start])
                count = max(1, size // length)
                yield self.select(order[start : start + count], length)
                start += count

    def select(self, sequences: slice | th.Tensor, length: int = 1) -> "Batch":
        def take(values: Any) -> Any:
            if isinstance(values, dict):
                return {key: take(value) for key, value in values.items()}
            if self.lstm_states is not None:
                return values.unflatten(0, (self.n_sequences, -1))[sequences, :length].flatten(0, 1)
            if isinstance(sequences, slice):
                return values[sequences]
            # Only contiguous rows are copied whole, and not value by value.
            if values.ndim == 4 and not values.is_contiguous():
                return values.movedim(1, 3).index_select(0, sequences).movedim(3, 1)
            return values.index_select(0, sequences)

        states = self.lstm_states and RNNStates(*(tuple(state[:, sequences] for state in pair) for pair in self.lstm_states))
        return Batch._make([*map(take, self[:-1]), states])


class Minibatches:
    """
    Each iteration is an epoch over a finished rollout, in the order in which its buffer's ``get()`` would yield it.

    :param targets: Arrays shaped ``(steps, envs, ...)`` that go with the samples
    """

    def __init__(self, buffer: RolloutBuffer, batch_size: int, targets: dict[str, np.ndarray]) -> None:
        self.buffer, self.batch_size = buffer, batch_size
        # With SB3's own sampling, the rollout can go to the device once, and not a minibatch at a time.
        self._is_stock = type(buffer).get is RolloutBuffer.get and type(buffer)._get_samples is RolloutBuffer._get_samples
        if targets and not self._is_stock:
            raise ValueError(f"An objective with targets needs PPO's usual rollout buffer, not a {type(buffer).__name__}")
        if self._is_stock:
            self._observations = self._by_env(buffer.observations)
            self._targets = {name: self._by_env(array) for name, array in targets.items()}

    def __iter__(self) -> Iterator[Batch]:
        buffer = self.buffer
        if not self._is_stock:
            yield from map(self._from_samples, buffer.get(self.batch_size))
            return
        actions, *arrays = map(
            self._by_env, (buffer.actions, buffer.values, buffer.log_probs, buffer.advantages, buffer.returns)
        )
        mask = th.ones(len(actions), dtype=th.bool, device=buffer.device)
        rollout = Batch._make([self._observations, self._actions(actions), *arrays, mask, self._targets, None])
        order = th.as_tensor(np.random.permutation(len(mask)), device=buffer.device)
        yield from map(rollout.select, order.split(self.batch_size))

    def _by_env(self, array: np.ndarray) -> th.Tensor:
        return th.as_tensor(array).transpose(0, 1).flatten(0, 1).to(self.buffer.device)

    def _actions(self, actions: th.Tensor) -> th.Tensor:
        return actions.long().flatten() if isinstance(self.buffer.action_space, spaces.Discrete) else actions.float()

    def _from_samples(self, samples: Any) -> Batch:
        batch = Batch._make([*samples[:6], th.ones_like(samples.returns, dtype=th.bool), {}, None])
        batch = batch._replace(actions=self._actions(batch.actions))
        if not hasattr(samples, "lstm_states"):
            return batch
        # An episode can only start where a sequence does. Clearing the state here spares the LSTM a Python loop.
        keep = 1 - samples.episode_starts.view(1, samples.lstm_states.pi[0].shape[1], -1)[:, :, :1]
        states = RNNStates(*(tuple(state * keep for state in pair) for pair in samples.lstm_states))
        return batch._replace(mask=samples.mask > 0, lstm_states=states)
