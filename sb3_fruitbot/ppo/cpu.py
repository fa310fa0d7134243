"""
Giving each CPU thread its own samples. torch divides every operation among the threads instead, which on small
convolutions leaves them waiting for each other, and passing activations from one core's cache to another's.
"""

import ctypes
import functools
import platform
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Literal

import torch as th

#: Runs a features extractor on a batch of inputs.
RunExtractor = Callable[[Any, Any], th.Tensor]
Network = Callable[[th.Tensor], th.Tensor]

#: With fewer, the threads lose more in waiting for each other than they gain from their caches.
SAMPLES_PER_THREAD = 64


@contextmanager
def threads_by_sample(run_extractor: RunExtractor) -> Iterator[RunExtractor]:
    """Yield a function that does what ``run_extractor`` does, for an extractor that treats each sample by itself."""
    n_threads = th.get_num_threads()
    try:
        with ThreadPoolExecutor(n_threads, initializer=_use_one_thread) as pool:

            def run(extractor: th.nn.Module, inputs: th.Tensor) -> th.Tensor:
                parameters = [weight for weight in extractor.parameters() if weight.requires_grad]
                network = functools.partial(run_extractor, extractor)
                return _Scattered.apply(pool, network, inputs.chunk(n_threads), th.is_grad_enabled(), *parameters)

            yield run
    finally:
        # The workers' setting is their own, but torch also keeps it as the default for threads that start later.
        th.set_num_threads(n_threads)


def _use_one_thread() -> None:
    # A thread's first question to torch applies the default, so it must come before the setting.
    th.get_num_threads()
    th.set_num_threads(1)


class _Scattered(th.autograd.Function):
    """
    Runs a network forwards and backwards on the parts of a batch, each on a thread of a pool.
    Autograd runs a backward pass on the thread that asks for it, so each part has a graph of its own.
    """

    @staticmethod
    def forward(
        ctx: Any, pool: Executor, module: Network, parts: tuple[th.Tensor, ...], with_graph: bool, *parameters: th.Tensor
    ) -> th.Tensor:
        ctx.pool = pool
        ctx.parameters = parameters
        if not with_graph:
            module = th.no_grad()(module)
        ctx.outputs = list(pool.map(module, parts))
        return th.cat(ctx.outputs)

    @staticmethod
    def backward(ctx: Any, gradient: th.Tensor) -> tuple[th.Tensor | None, ...]:
        gradients = gradient.split([len(output) for output in ctx.outputs])
        by_part = ctx.pool.map(lambda output, part: th.autograd.grad(output, ctx.parameters, part), ctx.outputs, gradients)
        return None, None, None, None, *(functools.reduce(th.add, shares) for shares in zip(*by_part, strict=True))


# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


@functools.cache
def keep_freed_memory() -> None:
    """
    Make glibc keep freed memory for reuse. Otherwise it hands each chunk's activations back to the system,
    and the next chunk pays a page fault for every 4 KiB.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 512 * 2**20)


MixedPrecision = bool | Literal["auto"]


def uses_bfloat16(setting: MixedPrecision, device: th.device) -> bool:
    """Whether to train in bfloat16. A device without instructions for it takes several times as long as in float32."""
    if setting == "auto" and device.type == "cuda":
        return th.cuda.is_bf16_supported(including_emulation=False)
    if setting == "auto":
        return device.type == "cpu" and th.cpu._is_avx512_bf16_supported()
    return bool(setting)
