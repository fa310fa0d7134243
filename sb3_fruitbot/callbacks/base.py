"""What this package's callbacks share."""

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm


class OnPolicyCallback(BaseCallback):
    """A callback that can refuse a model before a run has written anything."""

    model: OnPolicyAlgorithm

    def check(self, model: BaseAlgorithm) -> None:
        """Raise an error if the callback cannot work with ``model``."""
        if not isinstance(model, OnPolicyAlgorithm):
            raise ValueError(f"{type(self).__name__} needs an on-policy algorithm such as PPO, not {type(model).__name__}")

    def init_callback(self, model: BaseAlgorithm) -> None:
        self.check(model)
        super().init_callback(model)
