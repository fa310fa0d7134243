"""What is scored: a model together with its players."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gymnasium import spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.common.lookup import Part, has_own_method, has_own_predict, parse_parts
from sb3_fruitbot.evaluation import model_players
from sb3_fruitbot.evaluation.model_players import Predictor
from sb3_fruitbot.evaluation.players import MirrorPlayer, Player
from sb3_fruitbot.ppo.mirror import MirrorPredicting


def check_playable(action_space: spaces.Space[Any]) -> None:
    if not isinstance(action_space, spaces.Discrete | spaces.Box):
        raise ValueError(
            f"Only Discrete and Box actions can be evaluated, not {action_space}. ButtonCombos makes buttons discrete"
        )


@dataclass(frozen=True)
class Agent:
    """
    :param model: An SB3 model or policy, or any other object with ``predict``; ``None`` acts at random
    :param players: Wrapped around the model, the first innermost
    """

    model: Predictor | None
    players: Sequence[Part] = ()

    @classmethod
    def of(cls, model: Predictor, player: Any = None) -> "Agent":
        """A model with its own players: the mirror of a mirroring policy, and then the ``player`` of its entry."""
        bare, players = cls(model), parse_parts("player", player)
        if bare._leaves_mirror_to_player and not any(part.is_a(MirrorPlayer) for part in players):
            mirrored_actions = bare.policy.mirrored_actions.tolist()
            if min(mirrored_actions) >= 0:
                players.insert(0, Part("player", MirrorPlayer, {"mirrored_actions": mirrored_actions}))
        return cls(model, players)

    @property
    def policy(self) -> Any:
        """The model's SB3 policy, or ``None`` if it has none."""
        if isinstance(self.model, BaseAlgorithm):
            return self.model.policy
        return self.model if isinstance(self.model, BasePolicy) else None

    @property
    def is_always_greedy(self) -> bool:
        """Whether it is played without a distribution over actions, as a Q-network is."""
        return self._has_greedy_policy and not self.players

    @property
    def player_names(self) -> list[str]:
        return [part.short_name for part in self.players]

    @property
    def has_own_predict(self) -> bool:
        """Whether only ``predict`` can tell what the model does."""
        return self.model is not None and (self.policy is None or has_own_predict(self.model) or has_own_predict(self.policy))

    def make_player(self, env: VecEnv, deterministic: bool = False) -> Player:
        """A fresh chain of players for a batch of episodes in ``env``."""
        if self.policy is not None:
            self.policy.set_training_mode(False)
        player = self._model_player()
        self._attach(player, env, deterministic or self._has_greedy_policy)
        for part in self.players:
            if not part.is_a(Player):
                raise ValueError(f"The player {part.short_name} must be a subclass of sb3_fruitbot.Player")
            inner, player = player, part.make()
            player.inner = inner
            self._attach(player, env, deterministic)
        return player

    @property
    def _has_greedy_policy(self) -> bool:
        return self.policy is not None and not isinstance(self.policy, ActorCriticPolicy)

    @property
    def _leaves_mirror_to_player(self) -> bool:
        """A subclass that changes how a mirroring policy plays is left to do so."""
        is_changed = self.has_own_predict or has_own_method(self.policy, "get_distribution")
        return isinstance(self.policy, MirrorPredicting) and not is_changed

    def _model_player(self) -> Player:
        policy = self.policy
        if self.model is None:
            return model_players.RandomPlayer()
        if self.has_own_predict:
            return model_players.PredictPlayer(self.model)
        if self._has_greedy_policy:
            return model_players.GreedyPlayer()
        if isinstance(policy, RecurrentActorCriticPolicy) and self._leaves_mirror_to_player:
            return model_players.RecurrentPlayer(policy.lstm_actor.num_layers)
        if isinstance(policy, RecurrentActorCriticPolicy):
            return model_players.RecurrentPlayer(policy.lstm_hidden_state_shape[0])
        if self._leaves_mirror_to_player:
            return model_players.UprightPlayer()
        return model_players.ActorCriticPlayer()

    def _attach(self, player: Player, env: VecEnv, deterministic: bool) -> None:
        player.policy, player.deterministic = self.policy, deterministic
        player.observation_space, player.action_space = env.observation_space, env.action_space
        player.setup(env)
