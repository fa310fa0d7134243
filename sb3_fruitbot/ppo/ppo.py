"""The PPO classes that users import."""

from gymnasium import spaces
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO

from sb3_fruitbot.ppo.buffers import FrameRolloutBuffer
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase
from sb3_fruitbot.ppo.update import PPOUpdate


class ProcgenPPO(PPOUpdate, PPO):  # type: ignore[misc]
    """
    SB3's ``PPO`` for this package's policies, with the same model files. ``PPOUpdate`` lists its further arguments.

    A subclass may override ``loss_terms``, ``minibatches``, ``phases``, ``optimizers`` and ``setup_training``,
    and name the attributes that a resumed run needs in ``training_state``.
    """

    def _setup_model(self) -> None:
        _check_policy(self, "ProcgenCnnPolicy")
        if self.rollout_buffer_class is None and isinstance(self.observation_space, spaces.Box):
            self.rollout_buffer_class = FrameRolloutBuffer
        super()._setup_model()


class RecurrentProcgenPPO(PPOUpdate, RecurrentPPO):  # type: ignore[misc]
    """The same for sb3-contrib's ``RecurrentPPO``."""

    def _setup_model(self) -> None:
        _check_policy(self, "ProcgenCnnLstmPolicy")
        super()._setup_model()


def _check_policy(model: PPO | RecurrentPPO, example: str) -> None:
    if not issubclass(model.policy_class, ProcgenPolicyBase):
        raise ValueError(f"{type(model).__name__} needs a policy such as {example}, not {model.policy_class.__name__}")
