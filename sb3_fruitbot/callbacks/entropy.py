"""Callbacks that set the entropy coefficient before each update."""

import warnings
from abc import abstractmethod

import torch as th

from sb3_fruitbot.callbacks.base import OnPolicyCallback
from sb3_fruitbot.common.checks import check_number

# SB3 saves a model's attributes and not its callbacks, so the model carries the pair (user's value, changed value).
_CHANGE = "_ent_coef_change"


class _EntropyCallback(OnPolicyCallback):
    """Changes ``ent_coef`` for one update at a time, always starting from the user's own value."""

    @abstractmethod
    def _coefficient(self, ent_coef: float) -> float: ...

    def _on_rollout_start(self) -> None:
        self._restore()

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        original, _ = getattr(self.model, _CHANGE, (self.model.ent_coef, None))
        self.model.ent_coef = self._coefficient(self.model.ent_coef)
        setattr(self.model, _CHANGE, (original, self.model.ent_coef))
        self.logger.record("train/ent_coef", self.model.ent_coef)

    def _on_training_end(self) -> None:
        self._restore()

    def _restore(self) -> None:
        original, changed = vars(self.model).pop(_CHANGE, (None, None))
        # Any other value was set by the user since, as in PPO.load(path, ent_coef=...).
        if self.model.ent_coef == changed:
            self.model.ent_coef = original


class ScaledEntropyCallback(_EntropyCallback):
    """
    The CS182 study's entropy bonus: each update uses ``ent_coef * mean(sigmoid(ent_scalar * R) - 0.5)``,
    over the rollout's returns ``R``. Negative returns make it negative.

    :param ent_scalar: How sharply the coefficient follows the returns
    :param floor: The lowest coefficient to use; by default there is none
    """

    def __init__(self, ent_scalar: float = 1.0, floor: float | None = None) -> None:
        super().__init__()
        self.ent_scalar = check_number("ent_scalar", ent_scalar)
        self.floor = None if floor is None else check_number("floor", floor)

    def _on_training_start(self) -> None:
        if self.model.ent_coef == 0:
            warnings.warn(
                "ScaledEntropyCallback multiplies ent_coef, which is 0, so the returns have no effect on it", stacklevel=2
            )

    def _coefficient(self, ent_coef: float) -> float:
        returns = th.as_tensor(self.model.rollout_buffer.returns)
        scaled = ent_coef * (th.sigmoid(self.ent_scalar * returns).mean().item() - 0.5)
        return scaled if self.floor is None else max(scaled, self.floor)


class LinearEntropyCallback(_EntropyCallback):
    """
    Move the coefficient in a straight line from the model's ``ent_coef`` to a final value.

    :param final_ent_coef: The value to end on
    :param end_fraction: The fraction of training after which it is reached
    """

    def __init__(self, final_ent_coef: float = 0.0, end_fraction: float = 1.0) -> None:
        super().__init__()
        self.final_ent_coef = check_number("final_ent_coef", final_ent_coef)
        self.end_fraction = check_number("end_fraction", end_fraction, 1e-9, 1)

    def _coefficient(self, ent_coef: float) -> float:
        progress = min(1.0, self.model.num_timesteps / self.model._total_timesteps / self.end_fraction)
        return ent_coef + progress * (self.final_ent_coef - ent_coef)
