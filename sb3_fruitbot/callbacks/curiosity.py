"""A curiosity bonus for on-policy algorithms."""

import io
from collections.abc import Callable, Sequence

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.running_mean_std import RunningMeanStd

from sb3_fruitbot.callbacks.base import OnPolicyCallback
from sb3_fruitbot.common.checks import check_integer, check_number
from sb3_fruitbot.networks.curiosity import CuriosityModel
from sb3_fruitbot.ppo.advantages import add_reward_bonus
from sb3_fruitbot.ppo.buffers import rollout_dones

# SB3 saves a model's attributes and not its callbacks.
_STATE = "curiosity_state"


class CuriosityCallback(OnPolicyCallback):
    """
    Adds the prediction error of an Intrinsic Curiosity Module to the rewards that ``PPO`` or ``RecurrentPPO`` learn from.
    The module is saved inside the model, and a callback that is given a loaded model carries on from there.

    :param weight: Multiplies the bonus, which is the error divided by its running standard deviation
    :param extrinsic_weight: Multiplies the env's own reward; 0 leaves curiosity alone
    :param learning_rate: Of the module's Adam optimiser
    :param n_updates: Its gradient steps after each rollout
    :param batch_size: Transitions in each of them
    :param layers: The encoder's dense layers. On images, four convolutions come before them.
    :param normalize_features: Keep the features at one scale. Otherwise the inverse model inflates them, and the error too.
    :param standardize: The bonus is the error's distance from its rollout's mean, in that rollout's standard deviations
    """

    def __init__(
        self,
        weight: float = 0.003,
        extrinsic_weight: float = 1.0,
        learning_rate: float = 3e-4,
        n_updates: int = 50,
        batch_size: int = 128,
        layers: Sequence[int] = (256, 128, 64, 64),
        normalize_features: bool = False,
        standardize: bool = False,
    ) -> None:
        super().__init__()
        self.weight = check_number("weight", weight, 0)
        self.extrinsic_weight = check_number("extrinsic_weight", extrinsic_weight, 0)
        self.learning_rate = check_number("The curiosity learning_rate", learning_rate, 0)
        self.n_updates = check_integer("n_updates", n_updates, 1)
        self.batch_size = check_integer("The curiosity batch_size", batch_size, 1)
        self.layers = layers
        self.normalize_features = normalize_features
        self.standardize = standardize

    def check(self, model: BaseAlgorithm) -> None:
        super().check(model)
        has_known_actions = isinstance(model.action_space, spaces.Discrete | spaces.Box)
        if not has_known_actions or isinstance(model.observation_space, spaces.Dict):
            raise ValueError(
                "CuriosityCallback needs Discrete or Box actions, and images or vectors as observations, "
                f"not {model.action_space} and {model.observation_space}"
            )

    def _init_callback(self) -> None:
        model = self.model
        # With random numbers of its own, the module leaves those of the policy as they would be without it.
        self._generator = np.random.default_rng(model.seed)
        with th.random.fork_rng(devices=[]):
            th.default_generator.manual_seed(int(self._generator.integers(2**63)))
            module = CuriosityModel(model.observation_space, model.action_space, self.layers, self.normalize_features)
        self.module = module.to(model.device)
        self.optimizer = th.optim.Adam(self.module.parameters(), self.learning_rate, fused=True)
        self.error_statistics = RunningMeanStd(epsilon=1e-12)
        if hasattr(model, _STATE):
            self._restore(bytes(getattr(model, _STATE)))
        setattr(model, _STATE, _PickledAsBytes(self._serialize))

    def _on_step(self) -> bool:
        # The monitor has seen the raw reward, and the value of a timeout's last state is yet to be added.
        self.locals["rewards"] *= self.extrinsic_weight
        return True

    def _on_rollout_end(self) -> None:
        buffer = self.model.rollout_buffer
        # After an episode's last step comes another episode's first observation, so that step gets no bonus.
        goes_on = ~rollout_dones(self.model)
        transitions = np.argwhere(goes_on)
        if len(transitions) == 0:
            return
        with th.no_grad():
            batches = np.split(transitions, range(self.batch_size, len(transitions), self.batch_size))
            errors = th.cat([self._losses(batch)[1] for batch in batches]).cpu().numpy()
        self.error_statistics.update(errors.astype(np.float64))
        bonus = np.zeros_like(buffer.rewards)
        if self.standardize:
            bonus[goes_on] = self.weight * (errors - errors.mean()) / np.sqrt(errors.var() + 1e-12)
        else:
            bonus[goes_on] = self.weight * errors / np.sqrt(self.error_statistics.var + 1e-12)
        add_reward_bonus(buffer, bonus)
        self.logger.record("curiosity/bonus", float(bonus.mean()))
        self._train(transitions)

    def _losses(self, transitions: np.ndarray) -> tuple[th.Tensor, th.Tensor]:
        """
        The inverse and the forward model's loss on each of some transitions of the rollout.

        :param transitions: Rows of ``(step, env)``
        """
        buffer = self.model.rollout_buffer
        steps, envs = transitions.T
        is_last = steps == buffer.buffer_size - 1
        successors = buffer.observations[np.where(is_last, steps, steps + 1), envs]
        successors[is_last] = np.asarray(self.model._last_obs).reshape(buffer.n_envs, *successors.shape[1:])[envs[is_last]]
        arrays = buffer.observations[steps, envs], self._as_played(buffer.actions[steps, envs]), successors
        return self.module(*(th.as_tensor(array, device=self.model.device) for array in arrays))

    def _as_played(self, actions: np.ndarray) -> np.ndarray:
        """The buffer holds continuous actions before they are clipped. These are clipped, and run from -1 to 1 if bounded."""
        space = self.model.action_space
        if not isinstance(space, spaces.Box):
            return actions
        low, high = space.low.flatten(), space.high.flatten()
        if not self.model.policy.squash_output:
            actions = actions.clip(low, high)
            if space.is_bounded():
                actions = (2 * actions - low - high) / np.maximum(high - low, 1e-8)
        return actions.astype(np.float32)

    def _train(self, transitions: np.ndarray) -> None:
        history = []
        for _ in range(self.n_updates):
            losses = th.stack(self._losses(self._generator.choice(transitions, self.batch_size))).mean(dim=1)
            self.optimizer.zero_grad()
            losses.sum().backward()
            self.optimizer.step()
            history.append(losses.detach())
        for name, loss in zip(("inverse_loss", "forward_loss"), th.stack(history).mean(dim=0).tolist(), strict=True):
            self.logger.record(f"curiosity/{name}", loss)

    def _serialize(self) -> bytes:
        state = {
            "module": self.module.state_dict(),
            "optimizer": self.optimizer.state_dict()["state"],
            "error_statistics": {name: float(value) for name, value in vars(self.error_statistics).items()},
            "generator": self._generator.bit_generator.state,
        }
        file = io.BytesIO()
        th.save(state, file)
        return file.getvalue()

    def _restore(self, stored: bytes) -> None:
        state = th.load(io.BytesIO(stored), map_location=self.model.device, weights_only=True)
        try:
            self.module.load_state_dict(state["module"])
        except RuntimeError as error:
            raise ValueError(f"The model's curiosity module has other layers than {self.layers}") from error
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": state["optimizer"]})
        vars(self.error_statistics).update(state["error_statistics"])
        self._generator.bit_generator.state = state["generator"]


class _PickledAsBytes:
    """Serialises only when the model is saved, and loads as plain bytes, which need neither this package nor a GPU."""

    __slots__ = ("_serialize",)

    def __init__(self, serialize: Callable[[], bytes]) -> None:
        self._serialize = serialize

    def __bytes__(self) -> bytes:
        return self._serialize()

    def __reduce__(self) -> tuple[type[bytes], tuple[bytes]]:
        return bytes, (bytes(self),)
