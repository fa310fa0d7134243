"""An optimiser's step with all that goes with it, in a form that a CUDA graph can record."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch as th

from sb3_fruitbot.networks.muon import Muon
from sb3_fruitbot.networks.reflection import WeightTies

Gradients = Sequence[th.Tensor | None]


@dataclass
class Stepper:
    """
    :param parameters: Those for which a step is given gradients
    :param ties: Weights that must stay equal
    :param in_bfloat16: Whether the update is in mixed precision, in which Muon's products take a quarter of the time
    """

    optimizer: th.optim.Optimizer
    parameters: list[th.nn.Parameter]
    ties: WeightTies | None
    in_bfloat16: bool

    @property
    def suits_a_graph(self) -> bool:
        """Whether the step runs only code that is known not to wait for the device, on a state that is already made."""
        optimizer = self.optimizer
        is_changed = optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks or "step" in vars(optimizer)
        return type(optimizer) in (Muon, th.optim.Adam) and not is_changed and bool(optimizer.state)

    def step(self, gradients: Gradients) -> None:
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            parameter.grad = gradient
        if self.ties:
            self.ties.tie_gradients()
        if self.in_bfloat16 and isinstance(self.optimizer, Muon):
            with th.autocast(self.parameters[0].device.type, th.bfloat16, cache_enabled=False):
                self.optimizer.step()
        else:
            self.optimizer.step()
        # Rounding would let the twins drift apart.
        if self.ties:
            self.ties.tie_weights()

    def prepare_for_graph(self) -> list[object]:
        """Move the counts of steps to the device, and return all that a graph of :meth:`step_in_graph` will have fixed."""
        for parameter, state in self.optimizer.state.items():
            if "step" in state:
                state["step"] = state["step"].to(parameter.device)
        groups = self.optimizer.param_groups
        settings = [(key, value) for group in groups for key, value in group.items() if key not in ("lr", "params")]
        members = [[id(parameter) for parameter in group["params"]] for group in groups]
        addresses = [tensor.data_ptr() for state in self.optimizer.state.values() for tensor in state.values()]
        return [self.optimizer, self.ties, self.in_bfloat16, settings, members, addresses]

    def learning_rates(self) -> list[float]:
        return [float(group["lr"]) for group in self.optimizer.param_groups]

    def step_in_graph(self, gradients: Gradients, learning_rates: Sequence[float]) -> None:
        """:param learning_rates: One for each group of parameters. They are arguments so that a replay can change them."""
        with self._capturable(learning_rates):
            self.step(gradients)

    @contextmanager
    def _capturable(self, learning_rates: Sequence[float]) -> Iterator[None]:
        """The settings are put back, since an optimiser that was saved with them would not run on a CPU."""
        groups = self.optimizer.param_groups
        originals = [dict(group) for group in groups]
        for group, learning_rate in zip(groups, learning_rates, strict=True):
            group["lr"] = learning_rate
            if "capturable" in group:
                group["capturable"] = self.parameters[0].is_cuda
        try:
            yield
        finally:
            for group, original in zip(groups, originals, strict=True):
                group.update(original)
