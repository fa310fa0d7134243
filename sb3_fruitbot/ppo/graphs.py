"""CUDA graphs. These networks are so small that launching their kernels takes a GPU longer than running them."""

import gc
import operator
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal

import torch as th
from stable_baselines3.common.distributions import CategoricalDistribution
from stable_baselines3.common.policies import BasePolicy
from torch import nn
from torch.distributions import Categorical
from torch.utils._pytree import tree_map_only

from sb3_fruitbot.common.lookup import is_library_code

CudaGraphs = bool | Literal["auto"]

#: cuDNN and the allocator settle during these calls.
_CALLS_BEFORE_CAPTURE = 3
#: Each shape of the arguments has a graph, with memory of its own.
_MAX_GRAPHS = 4
_DEVICE_TYPES = ("cuda",)
#: Arguments of these types may change between replays.
_INPUT_TYPES = (th.Tensor, float)


class UncheckedCategorical(CategoricalDistribution):
    """A distribution without torch's check of the logits, which waits for the device. The update checks the losses."""

    def proba_distribution(self, action_logits: th.Tensor) -> "UncheckedCategorical":
        self.distribution = Categorical(logits=action_logits, validate_args=False)
        return self


class PolicyGraphs:
    """
    One model's graphs. A replay runs no Python, so a graph is dropped when a setting that it was recorded with changes.
    With ``cuda_graphs="auto"``, only code that is known to suit a graph goes into one: no hook, and no part of the user's.
    """

    def __init__(self) -> None:
        self.graphs: dict[str, tuple[list[object], Graphed]] = {}

    def of(self, function: Callable[..., Any], policy: BasePolicy, *reads: object) -> Callable[..., Any]:
        """
        ``function``, as a graph where the policy's ``cuda_graphs`` and its device call for one.

        :param reads: The numbers and functions that it uses besides its arguments and the policy's modules
        """
        if not asks_for_graphs(policy):
            return function
        modules = list(policy.modules())
        if policy.cuda_graphs == "auto" and not suits_a_graph(modules, reads):
            return function
        state = [*recorded_state(modules), *reads]
        name = function.__qualname__
        if name not in self.graphs or self.graphs[name][0] != state:
            self.graphs[name] = state, Graphed(function)
        return self.graphs[name][1]


def asks_for_graphs(policy: BasePolicy) -> bool:
    """Whether the policy's ``cuda_graphs`` is on, and its device has graphs."""
    return bool(policy.cuda_graphs) and policy.device.type in _DEVICE_TYPES


def suits_a_graph(modules: list[nn.Module], reads: tuple[object, ...]) -> bool:
    """Whether the modules have no hooks, and all the code is torch's, SB3's or ours."""
    code = [*map(type, modules), *filter(callable, reads)]
    has_hooks = any(_hooks(modules)) or any(weight._backward_hooks for weight in _own_tensors(modules))
    return not has_hooks and all(map(is_library_code, code))


def recorded_state(modules: list[nn.Module]) -> list[object]:
    """What a graph fixes when it is recorded: the modules' numbers, and where their tensors lie in memory."""
    numbers = [value for module in modules for value in vars(module).values() if type(value) in (bool, int, float)]
    return [*numbers, *((tensor.data_ptr(), tensor.requires_grad) for tensor in _own_tensors(modules))]


def _own_tensors(modules: list[nn.Module]) -> list[th.Tensor]:
    """The modules' parameters and buffers."""
    return [
        part for module in modules for part in (*module._parameters.values(), *module._buffers.values()) if part is not None
    ]


def _hooks(modules: list[nn.Module]) -> list[dict[int, Any]]:
    return [hooks for part in modules for hooks in (part._forward_hooks, part._forward_pre_hooks, part._backward_hooks)]


class _PolicySnapshot:
    """Notices what :func:`recorded_state` would, and new layers and hooks, in a small part of the time that a step takes."""

    def __init__(self, policy: nn.Module) -> None:
        modules = list(policy.modules())
        places: list[tuple[dict[str, Any], str]] = []
        for module in modules:
            places += [(vars(module), name) for name, value in vars(module).items() if type(value) in (bool, int, float)]
            places += [(parts, name) for parts in (module._parameters, module._buffers, module._modules) for name in parts]
        self._holders, self._names = zip(*places, strict=True)
        self._values = [holder[name] for holder, name in places]
        self._tensors = _own_tensors(modules)
        self._hooks = _hooks(modules)
        self._counts = self._count()

    def is_outdated(self) -> bool:
        values = map(dict.get, self._holders, self._names)
        return any(map(operator.is_not, values, self._values)) or self._count() != self._counts

    def _count(self) -> list[int]:
        return [*map(th.Tensor.data_ptr, self._tensors), *map(len, self._hooks)]


def kept_up_to_date(find_graph: Callable[[], Callable[..., Any]], policy: nn.Module) -> Callable[..., Any]:
    """For a graph that is replayed on every step. It is looked for again only once the policy has changed."""
    snapshot: _PolicySnapshot | None = None
    graph: Callable[..., Any]

    def call(*args: object) -> Any:
        nonlocal snapshot, graph
        if snapshot is None or snapshot.is_outdated():
            snapshot = _PolicySnapshot(policy)
            graph = find_graph()
        return graph(*args)

    return call


class Graphed:
    """
    Calls ``function``, and soon replays a recording of its kernels instead.

    Arguments are CUDA tensors and floats, in any tuples, lists and dicts. Floats arrive as tensors, so they may change
    between calls. The function must not wait for the device, and its results hold only until the next call.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._calls: Counter[str] = Counter()
        self._graphs: dict[str, tuple[th.cuda.CUDAGraph, list[th.Tensor], object]] = {}
        self._stream: th.cuda.Stream | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.function,)

    def __call__(self, *args: object) -> Any:
        leaves: list[th.Tensor | float] = []

        def note_shape(leaf: th.Tensor | float) -> tuple[int, ...]:
            leaves.append(leaf)
            return getattr(leaf, "shape", ())

        key = repr(tree_map_only(_INPUT_TYPES, note_shape, args))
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
                if isinstance(leaf, th.Tensor):
                    stored.copy_(leaf)
                else:
                    stored.fill_(leaf)
            graph.replay()
            return results

    def _call_aside(self, args: tuple[object, ...]) -> object:
        """
        Call the function without a graph, on the stream that will be captured. Autograd ties each weight to the stream
        that it was first used on, and the default one cannot be captured.
        """
        th.cuda.synchronize()
        with th.cuda.stream(self._stream):
            results = self.function(*args)
        th.cuda.synchronize()
        return results

    def _capture(self, args: tuple[object, ...], device: th.device) -> tuple[th.cuda.CUDAGraph, list[th.Tensor], object]:
        """Record a call. Return its graph, the tensors from which a replay reads, and the results that it overwrites."""
        inputs: list[th.Tensor] = []

        def store(leaf: th.Tensor | float) -> th.Tensor:
            inputs.append(th.as_tensor(leaf, device=device).clone())
            return inputs[-1]

        # A graph that was freed during this capture would spoil it.
        gc.collect()
        stored = tree_map_only(_INPUT_TYPES, store, args)
        graph = th.cuda.CUDAGraph()
        with th.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            return graph, inputs, self.function(*stored)
