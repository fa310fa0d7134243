import numpy as np
import pytest
from gymnasium import spaces

from sb3_fruitbot import AvoidRepeatsPlayer, Player, evaluate, train
from sb3_fruitbot.evaluation.players import Memory
from tests.helpers import TINY_SIZES

pytestmark = pytest.mark.usefixtures("in_tmp_path")


class Stubborn(Player):
    """Nearly always stands still."""

    def act(self, observations, memories):
        weights = np.full((len(memories), self.action_space.n), 1e-6)
        weights[:, 4] = 1
        return weights


def player_for(observation_space, **options):
    player, inner = AvoidRepeatsPlayer(**options), Stubborn()
    for each in (player, inner):
        each.observation_space, each.action_space = observation_space, spaces.Discrete(5)
    player.inner = inner
    player.setup(None)
    return player


def test_it_gets_a_stuck_agent_through_mazes_and_is_the_general_recipes_player():
    run = train("maze", frames=128, overrides=TINY_SIZES, verbose=0)
    stuck, freed = (evaluate(run, num_levels=10, player=player) for player in ([Stubborn], [Stubborn, AvoidRepeatsPlayer]))
    assert sum(stuck.scores[-1].returns) == 0 and sum(freed.scores[-1].returns) >= 20
    assert run.scores.players == ["AvoidRepeatsPlayer", "TemperaturePlayer"]


@pytest.mark.parametrize(("shape", "older"), [((8, 8, 6), np.s_[..., :3]), ((4, 8, 8), np.s_[:, :3]), ((7,), np.s_[:0])])
def test_each_try_in_the_same_newest_frame_costs_the_penalty_in_that_episode_alone(shape, older):
    player = player_for(spaces.Box(0, 255, shape, np.uint8), penalty=2.0)
    observations, memories = np.zeros((2, *shape), np.uint8), [Memory(np.random.default_rng(0)) for _ in range(2)]

    def odds():
        probabilities = player.checked_act(observations, memories)
        return np.log(probabilities[:, 4] / probabilities[:, 0] * 1e-6)

    for n_tries in range(3):
        np.testing.assert_allclose(odds(), [-2 * n_tries, 0], atol=1e-6)
        player.observe_all(memories, np.array([4, 1]), np.zeros(2), np.zeros(2, bool))
        observations[older] += 1
    observations += 1
    np.testing.assert_allclose(odds(), 0, atol=1e-6)


def test_it_still_chooses_after_a_thousand_tries_of_everything():
    player, memories = player_for(spaces.Box(0, 1, (1,))), [Memory(np.random.default_rng(0))]
    for _ in range(2000):
        action = player.checked_act(np.zeros((1, 1)), memories).argmax(axis=1)
        player.observe_all(memories, action, np.zeros(1), np.zeros(1, bool))
    assert np.bincount(memories[0]["actions"]).min() > 390


def test_a_player_around_it_need_not_ask_it():
    alone, around = (
        evaluate("pretrained-maze", num_levels=1, player=each) for each in (Stubborn, [AvoidRepeatsPlayer, Stubborn])
    )
    assert alone.episodes == around.episodes


def test_it_refuses_what_it_cannot_remember():
    with pytest.raises(ValueError, match="observations that are one array"):
        player_for(spaces.Dict(position=spaces.Discrete(3)))
    with pytest.raises(ValueError, match="penalty"):
        AvoidRepeatsPlayer(penalty=-1)
