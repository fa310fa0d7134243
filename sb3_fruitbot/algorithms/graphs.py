"""CUDA graphs. These networks are so small that launching their kernels takes a GPU longer than running them."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch as th

#: cuDNN and the allocator settle during these calls.
_CALLS_BEFORE_CAPTURE = 3
#: Each shape of the arguments has a graph, with memory of its own.
_MAX_GRAPHS = 4


class Graphed:
    """
    Calls ``function``, and soon replays a recording of its kernels instead.

    Arguments are CUDA tensors and floats, in any tuples, lists and dicts. Floats arrive as tensors, so they may change
    between calls. The function must not wait for the device, and its results hold only until the next call.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._calls: Counter[str] = Counter()
        self._graphs: dict[str, tuple[th.cuda.CUDAGraph, list[th.Tensor], Any]] = {}
        self._stream: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.function,)

    def __call__(self, *args: Any) -> Any:
        leaves: list[Any] = []
        key = repr(_map_leaves(lambda leaf: leaves.append(leaf) or getattr(leaf, "shape", ()), args))  # type: ignore[func-returns-value]
        device = next(leaf.device for leaf in leaves if isinstance(leaf, th.Tensor))
        with th.cuda.device(device):
            if key not in self._graphs:
                self._calls[key] += 1
                self._stream = self._stream or th.cuda.Stream()
                if self._calls[key] <= _CALLS_BEFORE_CAPTURE or len(self._graphs) == _MAX_GRAPHS:
                    return self._call_aside(args)
                self._graphs[key] = self._capture(args, device)
            graph, inputs, results = self._graphs[key]
            for stored, leaf in zip(inputs, leaves, strict=True):
                stored.copy_(leaf) if isinstance(leaf, th.Tensor) else stored.fill_(leaf)
            graph.replay()
            return results

    def _call_aside(self, args: tuple[Any, ...]) -> Any:
        """Autograd ties each weight to the stream that it was first used on, and the default one cannot be captured."""
        th.cuda.synchronize()
        with th.cuda.stream(self._stream):
            results = self.function(*args)
        th.cuda.synchronize()
        return results

    def _capture(self, args: tuple[Any, ...], device: th.device) -> tuple[th.cuda.CUDAGraph, list[th.Tensor], Any]:
        inputs: list[th.Tensor] = []

        def store(leaf: Any) -> th.Tensor:
            inputs.append(th.as_tensor(leaf, device=device).clone())
            return inputs[-1]

        stored, graph = _map_leaves(store, args), th.cuda.CUDAGraph()
        with th.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            return graph, inputs, self.function(*stored)


def _map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _map_leaves(function, value) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return getattr(tree, "_make", type(tree))(_map_leaves(function, value) for value in tree)
    return function(tree) if isinstance(tree, th.Tensor | float) else tree
