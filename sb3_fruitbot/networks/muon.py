"""Optimisers that can be named in ``policy_kwargs``."""

from collections.abc import Callable, Iterable
from typing import Any

import torch as th
from torch.optim.adam import adam

from sb3_fruitbot.common.checks import check_integer, check_number

# Jordan's coefficients push all singular values to about 1 within five steps.
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_MIN_MATRIX_SIDE = 16


def orthogonalize(matrix: th.Tensor) -> th.Tensor:
    """A matrix with the same singular vectors, and singular values near 1. It may be a stack of matrices."""
    if matrix.shape[-2] > matrix.shape[-1]:
        return orthogonalize(matrix.mT).mT
    linear, cubic, quintic = _NEWTON_SCHULZ
    add_product: Callable[..., th.Tensor]
    if matrix.ndim == 3:
        add_product = th.baddbmm
        norm = matrix.norm(dim=(1, 2), keepdim=True)
    else:
        add_product = th.addmm
        norm = matrix.norm()
    matrix = matrix / (norm + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.mT
        matrix = add_product(matrix, add_product(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


def orthogonalize_all(matrices: list[th.Tensor]) -> list[th.Tensor]:
    """:func:`orthogonalize` each matrix. Those of one shape are stacked, which is faster."""
    results: dict[int, th.Tensor] = {}
    for shape in dict.fromkeys(matrix.shape for matrix in matrices):
        alike = {index: matrix for index, matrix in enumerate(matrices) if matrix.shape == shape}
        if len(alike) == 1:
            results.update({index: orthogonalize(matrix) for index, matrix in alike.items()})
        else:
            results.update(zip(alike, orthogonalize(th.stack(list(alike.values()))), strict=True))
    return [results[index] for index in range(len(matrices))]


def _is_matrix(parameter: th.Tensor, min_side: int) -> bool:
    return parameter.ndim > 1 and min(len(parameter), parameter.numel() // len(parameter)) >= min_side


class Muon(th.optim.Optimizer):
    """
    Muon (Jordan et al. 2024, https://kellerjordan.github.io/posts/muon/) for matrices and kernels, and Adam
    for the rest: biases, norms, and any weight with few outputs or few inputs to each, such as most heads.
    Only the shape decides, so a first layer on pixels goes to Muon if it is large enough.

    SB3 holds one optimiser per policy, while ``torch.optim.Muon`` takes only 2-D parameters, and always computes in
    bfloat16, which most CPUs emulate slowly. This one does so under ``torch.autocast``, as in a mixed-precision update.

    :param params: The parameters to train
    :param lr: Adam's learning rate
    :param matrix_lr_scale: Muon's learning rate as a multiple of ``lr``, so that one schedule drives both
    :param momentum: Muon's Nesterov momentum
    :param weight_decay: Decoupled decay of the matrices
    :param min_side: The fewest outputs, and inputs to each, that make a weight a matrix
    """

    def __init__(
        self,
        params: Iterable[th.Tensor],
        lr: float = 1e-3,
        matrix_lr_scale: float = 10.0,
        momentum: float = 0.95,
        weight_decay: float = 0.0,
        min_side: int = _MIN_MATRIX_SIDE,
    ) -> None:
        defaults = {
            "lr": lr,
            "matrix_lr_scale": check_number("matrix_lr_scale", matrix_lr_scale, 0),
            "momentum": check_number("momentum", momentum, 0, 1),
            "weight_decay": check_number("weight_decay", weight_decay, 0),
            "min_side": check_integer("min_side", min_side, 1),
        }
        super().__init__(params, defaults)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """As in torch's own optimisers, a setting that a loaded state lacks keeps its value."""
        super().__setstate__(state)
        self.param_groups = [self.defaults | group for group in self.param_groups]

    @th.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            parameters = [parameter for parameter in group["params"] if parameter.grad is not None]
            min_side = group["min_side"]
            self._muon_step([parameter for parameter in parameters if _is_matrix(parameter, min_side)], group)
            self._adam_step([parameter for parameter in parameters if not _is_matrix(parameter, min_side)], group["lr"])

    def _muon_step(self, parameters: list[Any], group: dict[str, Any]) -> None:
        if not parameters:
            return
        for parameter in parameters:
            if not self.state[parameter]:
                self.state[parameter]["momentum_buffer"] = th.zeros_like(parameter)
        averages = [self.state[parameter]["momentum_buffer"] for parameter in parameters]
        gradients = [parameter.grad for parameter in parameters]
        th._foreach_lerp_(averages, gradients, 1 - group["momentum"])
        steps = orthogonalize_all([step.flatten(1) for step in th._foreach_lerp(gradients, averages, group["momentum"])])
        tallness = [max(1.0, step.shape[0] / step.shape[1]) ** 0.5 for step in steps]
        steps = [step.reshape(parameter.shape).to(parameter.dtype) for step, parameter in zip(steps, parameters, strict=True)]
        th._foreach_mul_(steps, tallness)
        th._foreach_add_(steps, parameters, alpha=group["weight_decay"])
        # In a CUDA graph the learning rate is a tensor, which cannot be an operation's alpha.
        th._foreach_mul_(steps, group["lr"] * group["matrix_lr_scale"])
        th._foreach_sub_(parameters, steps)

    def _adam_step(self, parameters: list[Any], lr: float | th.Tensor) -> None:
        if not parameters:
            return
        states = [self.state[parameter] for parameter in parameters]
        for parameter, state in zip(parameters, states, strict=True):
            if not state:
                state.update(step=th.zeros(()), exp_avg=th.zeros_like(parameter), exp_avg_sq=th.zeros_like(parameter))
            # A CUDA graph can only count on the device.
            state["step"] = state["step"].to(parameter.device)
        adam(
            parameters,
            grads=[parameter.grad for parameter in parameters],
            exp_avgs=[state["exp_avg"] for state in states],
            exp_avg_sqs=[state["exp_avg_sq"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in states],
            foreach=True,
            capturable=all(parameter.is_cuda for parameter in parameters),
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=lr,
            weight_decay=0.0,
            eps=1e-5,
            maximize=False,
        )


OPTIMIZERS: dict[str, type[th.optim.Optimizer]] = {"adam": th.optim.Adam, "muon": Muon}
