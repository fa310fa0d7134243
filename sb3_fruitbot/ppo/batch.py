"""Samples of feed-forward and recurrent PPO in one form, and their division into chunks."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import torch as th
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from torch.utils._pytree import tree_map_only

Tree = TypeVar("Tree")


class Batch(NamedTuple):
    """
    ``n_sequences`` sequences of one length, laid end to end. Without an LSTM, each sample is a sequence.

    :param observations: A tensor, or a dict of tensors
    :param actions: The actions that were taken
    :param old_values: The critic's estimates during the rollout
    :param old_log_prob: The log probabilities of the actions during the rollout
    :param advantages: From GAE
    :param returns: The critic's targets
    :param mask: False where a sample only pads its sequence
    :param targets: Each sample's part of what the objectives' ``targets()`` returned
    :param lstm_states: The state before each sequence; already cleared where the sequence starts an episode
    :param rewards: The game's own reward for each action, with no scaling, penalty, bonus or value of a timeout
    :param dones: Whether each action ended its episode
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
    rewards: th.Tensor | None = None
    dones: th.Tensor | None = None

    @property
    def n_sequences(self) -> int:
        if self.lstm_states is None:
            return len(self.mask)
        return self.lstm_states.pi[0].shape[1]

    def to(self, device: th.device | str) -> "Batch":
        """The same samples on another device."""
        return map_tensors(lambda values: values.to(device), self)

    def with_normalized_advantages(self) -> "Batch":
        real = self.advantages
        # Selecting by the mask makes the host wait for the device, and only sequences are padded.
        if self.lstm_states is not None:
            real = real[self.mask]
        if len(real) < 2:
            return self
        return self._replace(advantages=(self.advantages - real.mean()) / (real.std() + 1e-8))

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
        """
        Some of the samples or, with an LSTM, some of the sequences.

        :param sequences: A slice, or a tensor of indices
        :param length: With an LSTM, how much of each sequence to keep
        """
        if self.lstm_states is None:
            return map_tensors(lambda values: take_rows(values, sequences), self)

        def take_sequences(values: th.Tensor) -> th.Tensor:
            return values.unflatten(0, (self.n_sequences, -1))[sequences, :length].flatten(0, 1)

        samples = map_tensors(take_sequences, self._replace(lstm_states=None))
        return samples._replace(lstm_states=map_tensors(lambda state: state[:, sequences], self.lstm_states))


def take_rows(values: th.Tensor, rows: slice | th.Tensor) -> th.Tensor:
    """``values[rows]``, made fast for frames."""
    if isinstance(rows, slice):
        return values[rows]
    # torch copies only contiguous rows whole, and channels-last frames value by value.
    if values.ndim == 4 and not values.is_contiguous():
        return values.movedim(1, 3).index_select(0, rows).movedim(3, 1)
    return values.index_select(0, rows)


def map_tensors(function: Callable[[th.Tensor], th.Tensor], tree: Tree) -> Tree:
    """Apply ``function`` to each tensor within nested tuples and dicts."""
    return tree_map_only(th.Tensor, function, tree)
