"""Keeping the samples of past rollouts."""

from collections.abc import Callable
from typing import Any

import torch as th

from sb3_fruitbot.common.checks import check_integer
from sb3_fruitbot.ppo.batch import Batch, map_tensors, take_rows


class ReplayStore:
    """
    The latest samples that were added. Name it in its owner's ``training_state``, and a resumed run gets them back.

    :param capacity: Samples to keep. Each new one past that takes the place of the oldest.
    :param device: Where they are kept
    :param sample_type: The named tuple of tensors that is added and drawn
    """

    def __init__(self, capacity: int, device: th.device | str = "cpu", sample_type: Callable[..., Any] = Batch) -> None:
        self.capacity = check_integer("A store's capacity", capacity, 1)
        self.device = device
        self.sample_type = sample_type
        self._fields: dict[str, Any] = {}
        self._n_added = 0

    def __len__(self) -> int:
        return min(self._n_added, self.capacity)

    def add(self, samples: Any) -> None:
        """
        Keep a copy of some samples.

        :param samples: A batch, such as ``model.rollout_batch()``
        """
        if getattr(samples, "lstm_states", None) is not None:
            raise ValueError("A ReplayStore keeps single steps, so it needs a policy without an LSTM")
        self._add_fields(samples._asdict())

    def sample(self, count: int) -> Any:
        """
        A batch drawn evenly, with replacement, on the store's device.

        :param count: Its number of samples
        """
        if len(self) == 0:
            raise ValueError("The store is empty: add a rollout before drawing from it")
        return self.select(th.randint(len(self), (count,), device=self.device))

    def select(self, indices: th.Tensor) -> Any:
        """
        A batch of chosen samples, on the store's device.

        :param indices: Each from 0 to below ``len(store)``
        """
        return self.sample_type(**map_tensors(lambda values: take_rows(values, indices), self._fields))

    def clear(self) -> None:
        """Forget all samples."""
        self._n_added = 0

    def state_dict(self) -> dict[str, Any]:
        fields = self._fields
        if len(self) < self.capacity:
            # torch would save the whole of a tensor's memory with a slice of it.
            fields = map_tensors(lambda values: values[: len(self)].clone(), fields)
        oldest = 0
        if self._n_added >= self.capacity:
            oldest = self._n_added % self.capacity
        return {"fields": fields, "oldest": oldest}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.clear()
        if state["fields"]:
            self._add_fields(map_tensors(lambda values: values[state["oldest"] :], state["fields"]))
            self._add_fields(map_tensors(lambda values: values[: state["oldest"]], state["fields"]))

    def _add_fields(self, fields: dict[str, Any]) -> None:
        new = _by_path(map_tensors(lambda values: values.detach()[-self.capacity :], fields))
        if not self._fields:
            self._fields = map_tensors(self._allocate, fields)
        stored = _by_path(self._fields)
        if stored.keys() != new.keys():
            raise ValueError(f"The store holds {', '.join(stored)}, and these samples have {', '.join(new)}")
        count = len(next(iter(new.values())))
        start = self._n_added % self.capacity
        n_before_wrapping = min(count, self.capacity - start)
        for path, values in new.items():
            stored[path][start : start + n_before_wrapping].copy_(values[:n_before_wrapping])
            stored[path][: count - n_before_wrapping].copy_(values[n_before_wrapping:])
        self._n_added += count

    def _allocate(self, example: th.Tensor) -> th.Tensor:
        layout = th.contiguous_format
        if example.ndim == 4 and not example.is_contiguous():
            layout = th.channels_last
        return th.empty((self.capacity, *example.shape[1:]), dtype=example.dtype, device=self.device, memory_format=layout)


def _by_path(fields: dict[str, Any]) -> dict[str, th.Tensor]:
    """The tensors in nested dicts, by keys such as ``targets.last_action``."""
    tensors = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            tensors.update({f"{name}.{path}": inner for path, inner in _by_path(value).items()})
        elif value is not None:
            tensors[name] = value
    return tensors
