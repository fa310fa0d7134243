"""Minibatches of feed-forward and recurrent PPO in one form, and their division into chunks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch as th
from sb3_contrib.common.recurrent.type_aliases import RNNStates


@dataclass
class Batch:
    """
    ``n_sequences`` sequences of one length, laid end to end. Without an LSTM, each sample is a sequence.

    :param mask: False where a sample only pads its sequence
    :param lstm_states: The state before each sequence; already cleared where the sequence starts an episode
    """

    observations: Any
    actions: th.Tensor
    old_values: th.Tensor
    old_log_prob: th.Tensor
    advantages: th.Tensor
    returns: th.Tensor
    mask: th.Tensor
    lstm_states: RNNStates | None = None

    @classmethod
    def from_samples(cls, samples: Any) -> "Batch":
        """Convert what a rollout buffer of SB3 or sb3-contrib yields."""
        if not hasattr(samples, "lstm_states"):
            return cls(*samples[:6], mask=th.ones_like(samples.returns, dtype=th.bool))  # type: ignore[misc]
        # An episode can only start where a sequence does. Clearing the state here spares the LSTM a Python loop.
        n_sequences = samples.lstm_states.pi[0].shape[1]
        keep = 1 - samples.episode_starts.view(1, n_sequences, -1)[:, :, :1]
        states = RNNStates(*(tuple(state * keep for state in pair) for pair in samples.lstm_states))
        return cls(*samples[:6], mask=samples.mask > 0, lstm_states=states)  # type: ignore[misc]

    @property
    def n_sequences(self) -> int:
        return len(self.mask) if self.lstm_states is None else self.lstm_states.pi[0].shape[1]

    def chunks(self, size: int | None) -> Iterator["Batch"]:
        """Parts of about ``size`` samples that together hold each real sample once. No sequence is cut."""
        if size is None:
            yield self
        elif self.lstm_states is None:
            for start in range(0, len(self.mask), size):
                yield self._select(slice(start, start + size), 1)
        else:
            # Grouping sequences of like length leaves out most of the padding.
            lengths, order = self.mask.view(self.n_sequences, -1).sum(dim=1).sort(descending=True, stable=True)
            start = 0
            while start < self.n_sequences:
                length = int(lengths[start])
                count = max(1, size // length)
                yield self._select(order[start : start + count], length)
                start += count

    def _select(self, sequences: slice | th.Tensor, length: int) -> "Batch":
        def take(values: Any) -> Any:
            if isinstance(values, dict):
                return {key: take(value) for key, value in values.items()}
            if self.lstm_states is None:
                return values[sequences]
            return values.unflatten(0, (self.n_sequences, -1))[sequences, :length].flatten(0, 1)

        selected = replace(self, **{name: take(value) for name, value in vars(self).items() if name != "lstm_states"})
        if self.lstm_states is not None:
            selected.lstm_states = RNNStates(*(tuple(state[:, sequences] for state in pair) for pair in self.lstm_states))
        return selected
