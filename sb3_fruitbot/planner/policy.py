"""The planner as an SB3 policy."""

from typing import Any, NamedTuple, NoReturn

import torch as th
from gymnasium import spaces
from stable_baselines3.common.distributions import CategoricalDistribution, Distribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import nn

from sb3_fruitbot.common.checks import check_keys, check_number, check_switch
from sb3_fruitbot.networks.muon import Muon
from sb3_fruitbot.planner.events import event_rewards
from sb3_fruitbot.planner.lattice import FRAME_SIDE, FRAMES_PER_MOVE, Lattice
from sb3_fruitbot.planner.model import EventModel
from sb3_fruitbot.planner.search import move_values
from sb3_fruitbot.ppo.graphs import CudaGraphs, UncheckedCategorical

_DISCOUNT = 0.95


class _Temperament(NamedTuple):
    """
    How cautiously the planner chooses its moves.

    :param rewards: What the search takes each event to be worth
    :param temperature: Of the softmax over the moves' values
    :param random_share: Of the moves, which are drawn evenly
    """

    rewards: tuple[float, ...]
    temperature: float
    random_share: float


# The search favours whichever near miss the model most underrates, so in play dangers count for more than they cost.
# Models that store no costs play with these, so a preset changes them and this line does not.
_PLAY_COSTS = {"other_food": 6.0, "crash": 100.0, "missed_present": 10.0}
# In training they count for less: the near misses that follow are the examples that the model lacks.
_BOLD = _Temperament(event_rewards(other_food=-2, crash=-8, missed_present=-1), 0.1, 0.01)


class PlannerPolicy(ActorCriticPolicy):
    """
    A FruitBot policy that learns what moves lead to, and searches for the best route.
    It explores only while a rollout is collected; ``predict`` and every evaluation get its cautious play.

    :param distribution_mode: ``easy`` or ``hard``, which decides the scale of the frames
    :param optimizer_class: As in SB3
    :param optimizer_kwargs: As in SB3
    :param play_costs: How many fruit its cautious play would give to avoid ``other_food``, a ``crash`` or a ``missed_present``
    :param cuda_graphs: On CUDA, replay exploring, gradients and Muon as graphs; ``auto`` does so if no part is the user's
    """

    action_dist: CategoricalDistribution

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule,
        use_sde: bool = False,
        distribution_mode: str = "easy",
        optimizer_class: type[th.optim.Optimizer] = Muon,
        optimizer_kwargs: dict[str, Any] | None = None,
        play_costs: dict[str, float] | None = None,
        cuda_graphs: CudaGraphs = "auto",
    ) -> None:
        if observation_space.shape != (3, FRAME_SIDE, FRAME_SIDE):
            raise ValueError(f"The planner needs single FruitBot frames, of shape (3, 64, 64), not {observation_space.shape}")
        if action_space not in [spaces.Discrete(2 * reach + 1) for reach in range(1, FRAMES_PER_MOVE + 1)]:
            raise ValueError(f"The planner needs 3, 5, 7 or 9 moves from VecTimedActions, not {action_space}")
        if not isinstance(play_costs, dict | None):
            raise ValueError(f"play_costs must be key: value pairs, such as {{crash: 50}}, not {play_costs!r}")
        self.play_costs = {**_PLAY_COSTS, **(play_costs or {})}
        check_keys("play cost", self.play_costs, _PLAY_COSTS)
        rewards = {event: -check_number(f"The cost of {event}", cost, 0) for event, cost in self.play_costs.items()}
        self._cautious = _Temperament(event_rewards(**rewards), 0.01, 0)
        self.lattice = Lattice(distribution_mode)
        self.cuda_graphs = check_switch("cuda_graphs", cuda_graphs)
        super().__init__(
            observation_space,
            action_space,
            lr_schedule,
            use_sde=use_sde,
            optimizer_class=optimizer_class,
            optimizer_kwargs=optimizer_kwargs,
        )

    def _build(self, lr_schedule: Schedule) -> None:
        self.action_dist = UncheckedCategorical(self.action_dist.action_dim)
        self.event_model = EventModel(self.lattice, self.action_dist.action_dim)
        # The search gives the value.
        self.value_net = nn.Identity()  # type: ignore[assignment]
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        inherited = super()._get_constructor_parameters()
        names = ("observation_space", "action_space", "lr_schedule", "optimizer_class", "optimizer_kwargs")
        own = {
            "distribution_mode": self.lattice.distribution_mode,
            "play_costs": self.play_costs,
            "cuda_graphs": self.cuda_graphs,
        }
        return own | {name: inherited[name] for name in names}

    def forward(self, obs: th.Tensor, deterministic: bool = False) -> tuple[th.Tensor, th.Tensor, th.Tensor]:
        distribution, values = self._plan(obs, self._cautious if deterministic else _BOLD)
        actions = distribution.get_actions(deterministic)
        return actions, values, distribution.log_prob(actions)

    def get_distribution(self, obs: PyTorchObs) -> Distribution:
        return self._plan(obs, self._cautious)[0]

    def predict_values(self, obs: PyTorchObs) -> th.Tensor:
        return self._plan(obs, self._cautious)[1]

    def evaluate_actions(self, obs: PyTorchObs, actions: th.Tensor) -> NoReturn:
        raise TypeError("The planner has no policy gradient. Only PPO can train it, by collecting rollouts for its model")

    def route(self, obs: th.Tensor) -> list[tuple[float, float]]:
        """The pixels through which it means to go, from the first frame of a batch."""
        pixels = obs[:1].permute(0, 2, 3, 1)
        logits, own = self.event_model(pixels)
        places = self.lattice.columns(pixels)[0][0].tolist()
        columns = [int(own)]
        for values in move_values(logits.sigmoid(), self._cautious.rewards, _DISCOUNT):
            shift = int(values[0, columns[-1]].argmax()) - self.event_model.reach
            columns.append(min(max(columns[-1] + shift, 0), len(places) - 1))
        return [(places[column], height) for column, height in zip(columns, self.lattice.heights.tolist(), strict=False)]

    def _plan(self, obs: PyTorchObs, temperament: _Temperament) -> tuple[Distribution, th.Tensor]:
        """The distribution over the next move, and the value of the best route."""
        assert isinstance(obs, th.Tensor)
        logits, own = self.event_model(obs.permute(0, 2, 3, 1))
        values = move_values(logits.sigmoid(), temperament.rewards, _DISCOUNT)[0]
        values = values[th.arange(own.shape[0], device=own.device), own]
        shares = (values / temperament.temperature).softmax(dim=1)
        shares = shares * (1 - temperament.random_share) + temperament.random_share / shares.shape[1]
        return self.action_dist.proba_distribution(shares.clamp(min=1e-30).log()), values.amax(dim=1, keepdim=True)
