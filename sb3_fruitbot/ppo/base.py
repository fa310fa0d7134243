"""What PPO's update and the planner's share: a record of each rollout, state that is saved, and CUDA graphs."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch as th
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.save_util import open_path
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.common.patching import replaced
from sb3_fruitbot.ppo.collecting import sparing_copies
from sb3_fruitbot.ppo.graphs import PolicyGraphs, asks_for_graphs, kept_up_to_date
from sb3_fruitbot.ppo.outcomes import OutcomeRecorder, Outcomes
from sb3_fruitbot.ppo.state import declared_names, declared_state, restore_state, write_with_state
from sb3_fruitbot.ppo.stepping import Gradients, Stepper

SelfAlgorithm = TypeVar("SelfAlgorithm", bound="ProcgenAlgorithm")
PathOrFile = str | Path | io.BufferedIOBase


class NonFiniteLossError(FloatingPointError):
    pass


class ProcgenAlgorithm(OnPolicyAlgorithm):
    """Base of this package's on-policy algorithms. It comes before ``PPO`` or ``RecurrentPPO`` among a class's bases."""

    #: Names of attributes that are saved with the model and restored by ``load``. A subclass lists only its own.
    training_state: Sequence[str] = ()
    bootstrap_timeouts = True
    batch_size: int
    n_epochs: int

    def setup_training(self) -> None:
        """Make any further networks, optimisers and stores. It is called once the policy exists, also by ``load``."""

    def check_can_learn(self) -> None:
        """Raise a ``ValueError`` if training in the model's env, on this machine, cannot work."""

    @property
    def outcomes(self) -> Outcomes:
        """The rewards and episode ends of the finished rollout."""
        return self._outcomes or Outcomes.from_buffer(self)

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: RolloutBuffer, n_rollout_steps: int
    ) -> bool:
        with self._rollout(callback) as recorder:
            return super().collect_rollouts(env, recorder, rollout_buffer, n_rollout_steps)

    def save(self, path: PathOrFile, exclude: Iterable[str] | None = None, include: Iterable[str] | None = None) -> None:
        """As in SB3, with the declared state. ``exclude`` may name parts of that too."""
        self._save_with_state(super().save, path, exclude, include)

    @classmethod
    def load(cls: type[SelfAlgorithm], path: PathOrFile, *args: Any, **kwargs: Any) -> SelfAlgorithm:
        """As in SB3, with the declared state."""
        with _opened(path, "r") as file:
            model = super().load(file, *args, **kwargs)  # type: ignore[misc]
            model._restore_state(file)
        return model

    def _save_with_state(
        self, stock_save: Callable[..., None], path: PathOrFile, exclude: Iterable[str] | None, include: Iterable[str] | None
    ) -> None:
        exclude = set(exclude or ())
        state = {key: attribute for key, attribute in declared_state(self).items() if key not in exclude}
        if not state:
            stock_save(path, exclude, include)
            return
        model_file = io.BytesIO()
        stock_save(model_file, exclude, include)
        with _opened(path, "w") as file:
            write_with_state(model_file, state, file)

    def _restore_state(self, path: PathOrFile) -> None:
        with _opened(path, "r") as file:
            restore_state(file, declared_state(self))

    def _setup_model(self) -> None:
        super()._setup_model()
        self._setup_update()

    def _setup_update(self) -> None:
        self._graphs = PolicyGraphs()
        self._outcomes: Outcomes | None = None
        self._returns_so_far = np.zeros(self.n_envs)
        self.setup_training()
        # Refuse a mistaken name now, and not at the first checkpoint.
        declared_state(self)

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        self.check_can_learn()
        return super()._setup_learn(*args, **kwargs)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), *self._working_attributes()]

    def _working_attributes(self) -> list[str]:
        """The attributes that SB3 must not pickle with the settings."""
        return ["_graphs", "_outcomes", "_returns_so_far", *declared_names(self)]

    @contextmanager
    def _rollout(self, callback: BaseCallback) -> Iterator[BaseCallback]:
        """``sparing_copies`` comes last, so that the graphs and whatever else wraps ``forward`` get the real frames."""
        with self._collecting(callback) as recorder, sparing_copies(self, recorder):
            yield recorder

    @contextmanager
    def _collecting(self, callback: BaseCallback) -> Iterator[BaseCallback]:
        """Yield the callback to collect a rollout with."""
        recorder = OutcomeRecorder(self, callback, self._returns_so_far, self.bootstrap_timeouts)
        self._outcomes = None
        with ExitStack() as stack:
            # SB3's locals hold both the recorder and frames. That cycle would keep the frames until a rare full collection.
            stack.callback(recorder.locals.clear)
            if self._wants_graphs():
                stack.enter_context(replaced(self.policy, "forward", self._graphed_forward()))
            yield recorder
        if self.rollout_buffer.full:
            self._outcomes = recorder.outcomes()

    def _wants_graphs(self) -> bool:
        return asks_for_graphs(self.policy)

    def _graphed(self, function: Callable[..., Any], *reads: object) -> Callable[..., Any]:
        """``function``, as a CUDA graph where ``cuda_graphs`` asks for one. ``reads`` is as in ``PolicyGraphs.of``."""
        if not self._wants_graphs():
            return function
        return self._graphs.of(function, self.policy, *reads)

    def _graphed_forward(self) -> Callable[..., tuple[th.Tensor, ...]]:
        plain_forward = self.policy.forward
        graphed = kept_up_to_date(lambda: self._graphed(plain_forward), self.policy)

        def forward(obs: th.Tensor, deterministic: bool = False) -> tuple[th.Tensor, ...]:
            # A callback may call the policy in other ways than the rollout does.
            if deterministic or self.policy.training or th.is_grad_enabled():
                return plain_forward(obs, deterministic)
            # A graph overwrites its results at the next call.
            return tuple(result.clone() for result in graphed(obs))

        return forward

    def _make_step(self, optimizer: th.optim.Optimizer) -> Callable[[th.Tensor, Gradients], None]:
        """
        For one phase, a function that takes a step of the optimiser unless a loss is not finite.
        It is given the losses, and a gradient for each of ``_parameters_of(optimizer)``.
        """
        stepper = self._stepper(optimizer)
        graphed = None
        if optimizer is self.policy.optimizer and self._wants_graphs() and stepper.suits_a_graph:
            graphed = self._graphed(stepper.step_in_graph, *stepper.prepare_for_graph())

        def step(losses: th.Tensor, gradients: Gradients) -> None:
            # A GPU is not made to wait for this check. There, it comes once the phase is over.
            if losses.is_cpu:
                self._check_finite(losses)
            if graphed is None:
                stepper.step(gradients)
            else:
                graphed(gradients, stepper.learning_rates())

        return step

    def _stepper(self, optimizer: th.optim.Optimizer) -> Stepper:
        return Stepper(optimizer, self._parameters_of(optimizer), ties=None, in_bfloat16=False)

    def _parameters_of(self, optimizer: th.optim.Optimizer) -> list[th.nn.Parameter]:
        if optimizer is self.policy.optimizer:
            return list(self.policy.parameters())
        return [parameter for group in optimizer.param_groups for parameter in group["params"]]

    def _check_finite(self, losses: th.Tensor) -> None:
        if not losses.isfinite().all():
            raise NonFiniteLossError(f"The loss or its gradient is not finite at step {self.num_timesteps:,}")


@contextmanager
def _opened(path: PathOrFile, mode: str) -> Iterator[Any]:
    """Open a model's path as SB3 does. A file that the caller opened is left open."""
    file = open_path(path, mode, suffix="zip")
    try:
        yield file
    finally:
        if file is not path:
            file.close()
