"""How a mirror image moves the entries of a vector, and with them the weights of the layers between such vectors."""

from typing import NamedTuple

import torch as th
from torch import nn


class Reflection(NamedTuple):
    """
    In the mirror image, entry ``i`` of a vector is ``signs[i]`` times what entry ``order[i]`` was.

    >>> Reflection.of_halves(4).apply(th.tensor([1.0, 2.0, 3.0, 4.0])).tolist()
    [3.0, 4.0, 1.0, 2.0]
    """

    order: th.Tensor
    signs: th.Tensor

    @classmethod
    def of_order(cls, order: th.Tensor) -> "Reflection":
        return cls(order, th.ones(len(order)))

    @classmethod
    def unchanged(cls, size: int) -> "Reflection":
        return cls.of_order(th.arange(size))

    @classmethod
    def of_halves(cls, size: int) -> "Reflection":
        """The two halves change places."""
        return cls.of_order(th.arange(size).roll(size // 2))

    @classmethod
    def of_grid(cls, n_rows: int, n_columns: int) -> "Reflection":
        """Cells that are numbered row by row change sides."""
        return cls.of_order(th.arange(n_rows * n_columns).view(n_rows, n_columns).flip(1).flatten())

    @classmethod
    def joined(cls, *parts: "Reflection") -> "Reflection":
        """For vectors that are laid end to end."""
        orders = []
        start = 0
        for part in parts:
            orders.append(part.order + start)
            start += len(part.order)
        return cls(th.cat(orders), th.cat([part.signs for part in parts]))

    def each_with(self, inner: "Reflection") -> "Reflection":
        """For a flattened table, whose rows move as this says, and whose columns as ``inner`` says."""
        order = self.order[:, None] * len(inner.order) + inner.order
        return Reflection(order.flatten(), th.outer(self.signs, inner.signs).flatten())

    def apply(self, values: th.Tensor) -> th.Tensor:
        """:param values: The vectors lie along the last axis"""
        return self.signs * values.index_select(-1, self.order)


#: For each parameter, how the mirror moves its flattened entries. A symmetric network is the same after that move.
Reflections = dict[nn.Parameter, Reflection]


def of_layer(layer: nn.Module, outputs: Reflection, inputs: Reflection | None = None) -> Reflections:
    """
    The reflections under which a layer turns mirrored inputs into mirrored outputs.

    :param layer: A dense layer or a convolution, or else a norm, for which there are no ``inputs``
    """
    weights = outputs
    if inputs is not None:
        weights = outputs.each_with(inputs)
    if isinstance(layer, nn.Conv2d):
        weights = weights.each_with(Reflection.of_grid(*layer.kernel_size))
    by_name = {"weight": weights, "bias": outputs}
    return {parameter: by_name[name] for name, parameter in layer.named_parameters()}


class WeightTies:
    """Gives each weight and its mirror image their mean. All are handled as one vector, which takes only a few kernels."""

    def __init__(self, reflections: Reflections) -> None:
        self._parameters = list(reflections)
        self._sizes = [parameter.numel() for parameter in self._parameters]
        order, signs = Reflection.joined(*reflections.values())
        device = self._parameters[0].device
        self._reflection = Reflection(order.to(device, th.int32), signs.to(device))

    @th.no_grad()
    def tie_weights(self) -> None:
        for parameter, mean in zip(self._parameters, self._means(list(self._parameters)), strict=True):
            parameter.copy_(mean)

    def tie_gradients(self) -> None:
        gradients = [th.zeros_like(each) if each.grad is None else each.grad for each in self._parameters]
        for gradient, mean in zip(gradients, self._means(gradients), strict=True):
            gradient.copy_(mean)

    def _means(self, tensors: list[th.Tensor]) -> list[th.Tensor]:
        values = th.cat([tensor.flatten() for tensor in tensors])
        means = values.addcmul(self._reflection.signs, values.index_select(0, self._reflection.order)).mul_(0.5)
        return [mean.view(tensor.shape) for mean, tensor in zip(means.split(self._sizes), tensors, strict=True)]
