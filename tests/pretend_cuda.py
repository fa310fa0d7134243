"""
CPU tensors that claim to be on a GPU, and are held to its rules: they mix with no CPU tensor, and NumPy cannot read them.
It runs no CUDA kernel, so it finds misplaced tensors and nothing else.
"""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import torch as th
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from sb3_fruitbot.ppo.graphs import Graphed

CUDA = th.device("cuda", 0)
#: These may be given tensors of both devices.
CROSS_DEVICES = {"copy_", "_has_compatible_shallow_copy_type", "_group_tensors_by_device_and_dtype"}


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, th.Tensor)]


def is_on_gpu(tensor):
    return vars(tensor).get("_is_on_gpu", False)


def placed(tree, on_gpu):
    for tensor in tensors_in(tree):
        vars(tensor).pop("_is_on_gpu", None)
        if on_gpu:
            vars(tensor)["_is_on_gpu"] = True
    return tree


def names_gpu(device):
    return str(device).startswith("cuda")


class PretendCuda(TorchFunctionMode):
    n_gpu_calls = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name in ("__get__", "__set__"):
            return self._access_property(function, name, args)
        if name == "_parse_to":
            return function(*args, **kwargs)
        if name in ("cpu", "cuda"):
            return self._move(lambda tensor: tensor, args[:1], {}, name == "cuda")
        if name == "to" and len(args) > 1 and isinstance(args[1], str | th.device):
            return self._move(function, (args[0], "cpu", *args[2:]), kwargs, names_gpu(args[1]))
        if name == "to" and len(args) > 1 and isinstance(args[1], th.Tensor):
            return self._move(function, args, kwargs, is_on_gpu(args[1]))
        if kwargs.get("device") is not None:
            return self._move(function, args, kwargs | {"device": "cpu"}, names_gpu(kwargs["device"]))

        inputs = tensors_in((args, kwargs))
        if name in CROSS_DEVICES or not any(map(is_on_gpu, inputs)):
            return function(*args, **kwargs)
        self.n_gpu_calls += 1
        self._check(name, args, inputs)
        result = function(*args, **kwargs)
        placed([tensor for tensor in tensors_in(result) if not any(tensor is given for given in inputs)], True)
        return result

    def _access_property(self, function, name, args):
        tensor, attribute = args[0], getattr(function.__self__, "__name__", "")
        if name == "__set__":
            if attribute == "data":
                placed(tensor, is_on_gpu(args[1]))
            return function(*args)
        if not is_on_gpu(tensor):
            return function(*args)
        claims = {"device": CUDA, "is_cuda": True, "is_cpu": False}
        return claims[attribute] if attribute in claims else placed(function(*args), True)

    def _move(self, function, args, kwargs, to_gpu):
        result = function(*args, **kwargs)
        if any(result is given for given in tensors_in(args)) and is_on_gpu(result) != to_gpu:
            result = result.clone()
        return placed(result, to_gpu)

    def _check(self, name, args, inputs):
        if name in ("numpy", "__array__"):
            raise TypeError("NumPy cannot read a tensor on a GPU")
        if name in ("__getitem__", "__setitem__"):
            if not is_on_gpu(args[0]) and any(is_on_gpu(index) and index.ndim for index in tensors_in(args[1])):
                raise RuntimeError("Indices on a GPU cannot index a tensor on the CPU")
        elif any(not is_on_gpu(tensor) and tensor.ndim for tensor in inputs):
            raise RuntimeError(f"{name} was given tensors on two devices")
        if name == "lstm" and not all(state.is_contiguous() for state in args[1]):
            raise RuntimeError("cuDNN needs an LSTM's states to be contiguous")


@contextmanager
def pretending_cuda():
    # torch imports this when an optimiser is first made, and it must not see the pretence.
    import torch._dynamo  # noqa: F401

    real_load = th.load

    def load(*args, map_location=None, **kwargs):
        return placed(real_load(*args, map_location="cpu", **kwargs), names_gpu(map_location))

    torch_with_a_gpu = SimpleNamespace(**vars(th) | {"cuda": SimpleNamespace(is_available=lambda: True)})
    with (
        mock.patch("stable_baselines3.common.utils.th", torch_with_a_gpu),
        mock.patch.object(th, "load", load),
        mock.patch.object(th.cuda, "is_bf16_supported", lambda **_: False),
        mock.patch.object(th.nn.RNNBase, "flatten_parameters"),
        # The policy chooses graphs as on a GPU, and each is then the plain function.
        mock.patch.object(Graphed, "__call__", lambda self, *args: self.function(*args)),
        PretendCuda() as mode,
    ):
        yield mode
