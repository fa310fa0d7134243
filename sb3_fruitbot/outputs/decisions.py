"""What a recording shows of each decision."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch as th
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.type_aliases import PyTorchObs

from sb3_fruitbot.evaluation.players import Memory, Observations, Player
from sb3_fruitbot.networks import PlayerCenteredCNN
from sb3_fruitbot.outputs.saliency import measure_saliency


class Decision(NamedTuple):
    """
    One step of an episode, with each array as a batch of one.

    :param probabilities: ``None`` for continuous actions
    :param values: ``None`` without a critic
    :param mixtures: Weights, means and standard deviations of a ``gmm`` critic, shaped ``(1, 3, components)``
    :param route: The planner's
    :param saliency: If it was asked for
    :param player_at: Where a ``PlayerCenteredCNN`` thinks that the character is, in shares of the width and the height
    """

    actions: np.ndarray
    probabilities: np.ndarray | None = None
    values: np.ndarray | None = None
    mixtures: np.ndarray | None = None
    route: list[tuple[float, float]] | None = None
    saliency: np.ndarray | None = None
    player_at: np.ndarray | None = None


class Onlooker:
    """
    Follows one episode, and keeps a :class:`Decision` for each of its recorded actions.

    :param policy: Is asked for its critic's estimates, if it has a critic
    :param with_saliency: Also measure what each action depends on
    """

    def __init__(self, policy: Any, with_saliency: bool) -> None:
        self.policy = policy
        self.with_saliency = with_saliency
        self.decisions: list[Decision] = []
        self._seen: dict[str, Any] = {}
        self._lstm_states: RNNStates | None = None
        if isinstance(policy, RecurrentActorCriticPolicy):
            cleared = th.zeros(policy.lstm_hidden_state_shape, device=policy.device)
            self._lstm_states = RNNStates((cleared, cleared), (cleared, cleared))

    def before_acting(self, player: Player, observations: Observations, memories: Sequence[Memory]) -> None:
        self._seen = self._ask_critic(observations)

        def probabilities(images: np.ndarray) -> np.ndarray:
            # Acting changes a memory and draws from its generator.
            return player.checked_act(images, [copy.deepcopy(memories[0]) for _ in images])

        if self.with_saliency:
            self._seen["saliency"] = measure_saliency(observations[0], probabilities)

    def after_step(self, actions: np.ndarray, probabilities: np.ndarray | None, info: dict[str, Any]) -> None:
        # Procgen records an action for each frame, and other games one for each step.
        n_actions = info.get("episode_steps") or info["episode_frames"]
        self.decisions += [Decision(actions, probabilities, **self._seen)] * (n_actions - len(self.decisions))

    @th.no_grad()
    def _ask_critic(self, observations: Observations) -> dict[str, Any]:
        """The fields of a :class:`Decision` that the policy can fill."""
        policy: Any = self.policy
        if not isinstance(self.policy, ActorCriticPolicy):
            return {}
        tensor = policy.obs_to_tensor(observations)[0]
        if hasattr(policy, "route"):
            return {"route": policy.route(tensor)}
        mixtures = self._mixtures(observations)
        if self._lstm_states is None:
            values = policy.predict_values(tensor)
        else:
            no_start = th.zeros(1, device=policy.device)
            _, values, _, self._lstm_states = policy(tensor, self._lstm_states, no_start, deterministic=True)
        return {"values": values.flatten().cpu().numpy(), "mixtures": mixtures, "player_at": self._locate(tensor)}

    def _locate(self, observations: PyTorchObs) -> np.ndarray | None:
        policy = self.policy
        if not isinstance(policy.pi_features_extractor, PlayerCenteredCNN):
            return None
        images = preprocess_obs(observations, policy.observation_space, policy.normalize_images)
        assert isinstance(images, th.Tensor)
        return policy.pi_features_extractor.locate(images).cpu().numpy()

    def _mixtures(self, observations: Observations) -> np.ndarray | None:
        if getattr(self.policy, "value_head", None) != "gmm":
            return None
        if self._lstm_states is None:
            mixture = self.policy.predict_mixture(observations)
        else:
            mixture = self.policy.predict_mixture(observations, self._lstm_states.vf)
        components = mixture.component_distribution
        return th.stack([mixture.mixture_distribution.probs, components.loc, components.scale], dim=1).cpu().numpy()
