"""
Giving each CPU thread its own samples. torch divides every operation among the threads instead, which on small
convolutions leaves them waiting for each other, and passing activations from one core's cache to another's.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch as th

Network = Callable[[th.Tensor], th.Tensor]
RunModule = Callable[[Network, Iterable[th.Tensor], th.Tensor], th.Tensor]


@contextmanager
def threads_by_sample() -> Iterator[RunModule]:
    """Yield a function that does what ``module(inputs)`` does, for a module that treats each sample by itself."""
    n_threads = th.get_num_threads()
    try:
        with ThreadPoolExecutor(n_threads, initializer=_use_one_thread) as pool:

            def run(module: Network, weights: Iterable[th.Tensor], inputs: th.Tensor) -> th.Tensor:
                parameters = [weight for weight in weights if weight.requires_grad]
                return _Scattered.apply(pool, module, inputs.chunk(n_threads), th.is_grad_enabled(), *parameters)

            yield run
    finally:
        # The workers' setting is their own, but torch also keeps it as the default for threads that start later.
        th.set_num_threads(n_threads)


def _use_one_thread() -> None:
    # A thread's first question to torch applies the default, so it must come before the setting.
    th.get_num_threads()
    th.set_num_threads(1)


class _Scattered(th.autograd.Function):
    """Autograd runs a backward pass on the thread that asks for it, so each part has a graph of its own."""

    @staticmethod
    def forward(
        ctx: Any, pool: Executor, module: Network, parts: tuple[th.Tensor, ...], with_graph: bool, *parameters: th.Tensor
    ) -> th.Tensor:
        ctx.pool, ctx.parameters = pool, parameters
        ctx.outputs = list(pool.map(module if with_graph else th.no_grad()(module), parts))
        return th.cat(ctx.outputs)

    @staticmethod
    def backward(ctx: Any, gradient: th.Tensor) -> tuple[th.Tensor | None, ...]:
        gradients = gradient.split([len(output) for output in ctx.outputs])
        by_part = ctx.pool.map(lambda output, part: th.autograd.grad(output, ctx.parameters, part), ctx.outputs, gradients)
        return None, None, None, None, *(functools.reduce(th.add, shares) for shares in zip(*by_part, strict=True))
