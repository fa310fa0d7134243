"""A model and its players as torch modules, which an exporter can trace."""

import torch as th
from stable_baselines3.dqn.policies import DQNPolicy
from torch import nn

from sb3_fruitbot.evaluation.model_players import UprightPlayer
from sb3_fruitbot.evaluation.players import MirrorPlayer, Player
from sb3_fruitbot.evaluation.repeats import LEAST_PROBABILITY, AvoidRepeatsPlayer
from sb3_fruitbot.evaluation.temperature import TemperaturePlayer

#: The decisions that an exported ``AvoidRepeatsPlayer`` remembers.
MEMORY_SIZE = 4096


class _ModelScores(nn.Module):
    """
    From observations as the env gives them, to each action's log probability or Q-value.

    :param player: The innermost of a chain
    :param is_wrapped: Whether other players read the scores. A Q-network gives them its choice as a probability of 1.
    """

    def __init__(self, player: Player, is_wrapped: bool) -> None:
        super().__init__()
        self.policy = player.policy
        self.is_wrapped = is_wrapped
        self.is_upright = isinstance(player, UprightPlayer)
        self.is_transposed = player.observation_space.shape != player.policy.observation_space.shape

    def forward(self, observations: th.Tensor) -> th.Tensor:
        if self.is_transposed:
            observations = observations.permute(0, 3, 1, 2)
        if self.is_upright:
            return self.policy.upright_distribution(observations).distribution.logits
        if not isinstance(self.policy, DQNPolicy):
            return self.policy.get_distribution(observations).distribution.logits
        q_values = self.policy.q_net(observations)
        if not self.is_wrapped:
            return q_values
        is_chosen = q_values.argmax(dim=1, keepdim=True) == th.arange(q_values.shape[1])
        return is_chosen.float().clamp(min=LEAST_PROBABILITY).log()


class _MirroredScores(nn.Module):
    """What a ``MirrorPlayer`` makes of the log probabilities of ``inner``."""

    def __init__(self, inner: nn.Module, player: MirrorPlayer) -> None:
        super().__init__()
        self.inner = inner
        self.width_axis = player.width_axis
        self.mirrored_actions = th.tensor(player.mirrored_actions)

    def forward(self, observations: th.Tensor) -> th.Tensor:
        mirrored = self.inner(observations.flip(self.width_axis))[:, self.mirrored_actions]
        return (self.inner(observations) + mirrored).log_softmax(dim=1)


class _TemperedScores(nn.Module):
    """What a ``TemperaturePlayer`` makes of the log probabilities of ``inner``."""

    def __init__(self, inner: nn.Module, temperature: float) -> None:
        super().__init__()
        self.inner = inner
        self.temperature = temperature

    def forward(self, observations: th.Tensor) -> th.Tensor:
        return (self.inner(observations) / self.temperature).log_softmax(dim=1)


class GreedyNetwork(nn.Module):
    """From observations to the best action and each action's score."""

    input_names = ("observations",)
    output_names = ("actions", "scores")

    def __init__(self, scores: nn.Module) -> None:
        super().__init__()
        self.scores = scores

    def forward(self, observations: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
        scores = self.scores(observations)
        return scores.argmax(dim=1), scores


class RememberingNetwork(nn.Module):
    """
    An ``AvoidRepeatsPlayer`` around ``scores``. Its memory has a number for each of the latest decisions, the newest first.
    That number stands for the frame and the action together, and is never 0.

    :param temperature: That of a ``TemperaturePlayer`` around it
    """

    input_names = ("observations", "memory", "noise")
    output_names = ("actions", "scores", "next_memory")

    def __init__(self, scores: nn.Module, player: AvoidRepeatsPlayer, temperature: float) -> None:
        super().__init__()
        self.scores = scores
        self.penalty = player.penalty
        self.temperature = temperature
        self.newest_frame = (slice(None), *player.newest_frame)
        frame = th.zeros(player.observation_space.shape or ())[player.newest_frame]
        # ONNX has no checksum, so a frame goes by a sum of its pixels with random weights.
        self.pixel_weights = th.randint(1, 2**30, (frame.numel(),), generator=th.Generator().manual_seed(0))

    def forward(self, observations: th.Tensor, memory: th.Tensor, noise: th.Tensor) -> tuple[th.Tensor, th.Tensor, th.Tensor]:
        """:param noise: Added to the scores to sample. That happens here, because the memory must hold the action played."""
        scores = self.scores(observations)
        n_actions = scores.shape[1]
        frames = (observations[self.newest_frame].flatten(1).long() * self.pixel_weights).sum(dim=1, keepdim=True)
        decisions = frames * n_actions + th.arange(1, n_actions + 1)
        counts = (decisions[:, :, None] == memory[:, None]).float().sum(dim=2)
        least_score = th.tensor(LEAST_PROBABILITY).log()
        scores = ((th.maximum(scores, least_score) - self.penalty * counts) / self.temperature).log_softmax(dim=1)
        actions = (scores + noise).argmax(dim=1)
        return actions, scores, th.cat([decisions.gather(1, actions[:, None]), memory[:, :-1]], dim=1)


def network_for(player: Player) -> GreedyNetwork | RememberingNetwork:
    """The network that plays as a chain of players does, or a ``ValueError`` that names the one that cannot be traced."""
    temperature = 1.0
    if type(player) is TemperaturePlayer and type(player.inner) is AvoidRepeatsPlayer:
        temperature = player.temperature
        player = player.inner
    if type(player) is not AvoidRepeatsPlayer:
        return GreedyNetwork(_scores_of(player, is_wrapped=False))
    if player.observation_space.dtype != "uint8":
        raise ValueError("in a file, AvoidRepeatsPlayer needs observations of type uint8. --player none leaves it out")
    return RememberingNetwork(_scores_of(player.inner, is_wrapped=True), player, temperature)


def _scores_of(player: Player, is_wrapped: bool) -> nn.Module:
    if not hasattr(player, "inner"):
        return _ModelScores(player, is_wrapped)
    if type(player) is TemperaturePlayer:
        return _TemperedScores(_scores_of(player.inner, is_wrapped=True), player.temperature)
    if type(player) is not MirrorPlayer:
        raise ValueError(
            f"its player {type(player).__name__} cannot go into the file, which takes only MirrorPlayer, "
            "AvoidRepeatsPlayer and TemperaturePlayer, in that order. --player none leaves it out"
        )
    if player.mirrored_actions is None:
        return _scores_of(player.inner, is_wrapped)
    return _MirroredScores(_scores_of(player.inner, is_wrapped=True), player)
