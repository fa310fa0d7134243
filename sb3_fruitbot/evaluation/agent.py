"""What is scored: a model together with its players."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.maskable.utils import is_masking_supported
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.common.checks import check_keys
from sb3_fruitbot.common.lookup import Part, has_own_method, has_own_predict, parse_parts
from sb3_fruitbot.evaluation import model_players
from sb3_fruitbot.evaluation.model_players import Predictor
from sb3_fruitbot.evaluation.players import MirrorPlayer, Player
from sb3_fruitbot.ppo.mirror import MirrorCnnLstmPolicy, MirrorCnnPolicy


def check_playable(action_space: spaces.Space) -> None:
    """Refuse actions that no player can choose."""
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
    def of(cls, model: Predictor, player: object = None) -> "Agent":
        """A model with its own players: the mirror of a mirroring policy, and then the ``player`` of its entry."""
        bare = cls(model)
        players = parse_parts("player", player)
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

    @property
    def uses_masks(self) -> bool:
        """Whether it was trained to choose only among the actions that the env's ``action_masks`` allows."""
        return isinstance(self.policy, MaskableActorCriticPolicy)

    def check_masks(self, env: VecEnv) -> None:
        """Refuse a model that was trained with masks, if it cannot be played with them in ``env``."""
        if self.uses_masks and self.has_own_predict:
            raise ValueError("This model was trained with action masks, which cannot be passed to a predict of its own")
        if self.uses_masks and not is_masking_supported(env):
            raise ValueError("This model was trained with action masks, and the env that it is to play has no action_masks")

    def make_player(self, env: VecEnv, deterministic: bool = False) -> Player:
        """A fresh chain of players for a batch of episodes in ``env``."""
        if self.policy is not None:
            self.policy.set_training_mode(False)
        player = self._model_player()
        self._attach(player, env, deterministic or self._has_greedy_policy)
        for part in self.players:
            _check_player(part)
            outer: Player = part.make()
            outer.inner = player
            self._attach(outer, env, deterministic)
            player = outer
        return player

    @property
    def _has_greedy_policy(self) -> bool:
        return self.policy is not None and not isinstance(self.policy, ActorCriticPolicy | MaskableActorCriticPolicy)

    @property
    def _leaves_mirror_to_player(self) -> bool:
        """Whether it has a mirroring policy. A subclass that changes how ``MirrorCnnPolicy`` plays is left to do so."""
        if isinstance(self.policy, MirrorCnnLstmPolicy):
            return True
        is_changed = self.has_own_predict or has_own_method(self.policy, "get_distribution")
        return isinstance(self.policy, MirrorCnnPolicy) and not is_changed

    def _model_player(self) -> Player:
        """The innermost player, which asks the model."""
        if self.model is None:
            return model_players.RandomPlayer()
        if self.has_own_predict:
            return model_players.PredictPlayer(self.model)
        if self._has_greedy_policy:
            return model_players.GreedyPlayer()
        if self.uses_masks:
            return model_players.MaskablePlayer()
        if isinstance(self.policy, RecurrentActorCriticPolicy):
            return model_players.RecurrentPlayer()
        if self._leaves_mirror_to_player:
            return model_players.UprightPlayer()
        return model_players.ActorCriticPlayer()

    def _attach(self, player: Player, env: VecEnv, deterministic: bool) -> None:
        player.policy = self.policy
        player.deterministic = deterministic
        player.observation_space = env.observation_space
        player.action_space = env.action_space
        player.setup(env)


def _check_player(part: Part) -> None:
    """Refuse a class that is no player, and arguments that it does not take."""
    if not part.is_a(Player):
        raise ValueError(f"The player {part.short_name} must be a subclass of sb3_fruitbot.Player")
    if part.is_instance:
        return
    signature = inspect.signature(part.load())
    if signature.parameters and all(each.kind is not each.VAR_KEYWORD for each in signature.parameters.values()):
        check_keys(f"argument of {part.short_name}", part.kwargs, signature.parameters)
    try:
        signature.bind(**part.kwargs)
    except TypeError as error:
        raise ValueError(f"Cannot make the player {part.short_name}{signature}: {error}") from error
