"""What is scored is what the model, and its players, do."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch as th

from sb3_fruitbot import MirrorPlayer, Player, ProcgenPPO, compare, evaluate, load, record, train
from sb3_fruitbot.ppo.policies import ProcgenCnnPolicy
from tests.helpers import TINY_SIZES, run_cli

pytestmark = pytest.mark.usefixtures("in_tmp_path")
SMALL = TINY_SIZES | {"n_timesteps": 64, "policy_kwargs.features_extractor_kwargs": {"depths": [4], "features_dim": 8}}
LEFT, RIGHT = 1, 7


def tiny(changes=None, **options):
    return train("fruitbot", preset="general", seed=1, overrides=SMALL | (changes or {}), verbose=0, **options)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return tiny(folder=tmp_path_factory.mktemp("plain"))


def keys_of(episodes):
    return {action for episode in episodes for action in episode.actions}


class Always(Player):
    def __init__(self, action=LEFT):
        self.action = action

    def act(self, observations, memories):
        return np.full(len(memories), self.action)


class Zigzag(Player):
    """Turns round after each reward, and at random."""

    def act(self, observations, memories):
        for memory in memories:
            memory["is left"] = memory.get("is left", True) ^ (memory.generator.random() < 0.2)
        return np.array([LEFT if memory["is left"] else RIGHT for memory in memories])

    def observe(self, memories, actions, rewards, dones):
        for memory, reward in zip(memories, rewards, strict=True):
            memory["is left"] ^= reward != 0


class LeftPolicy(ProcgenCnnPolicy):
    def _predict(self, observation, deterministic=False):
        return th.full((len(observation),), LEFT)


class LeftByPredictPolicy(ProcgenCnnPolicy):
    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return np.full(len(observation), LEFT), state


class LeftPPO(ProcgenPPO):
    predict = LeftByPredictPolicy.predict


@pytest.mark.parametrize(
    "changes", [{"policy": LeftPolicy}, {"policy": LeftByPredictPolicy}, {"algorithm": LeftPPO}, {"player": Always}]
)
def test_a_models_own_way_of_acting_is_what_is_validated_scored_compared_and_filmed(changes, plain):
    run = tiny(changes | {"evaluation.every": 64})
    expected = evaluate(plain, start_level=10**9, num_levels=2, player=Always)
    assert np.load(run.folder / "evaluations.npz")["results"][-1].tolist() == expected.scores[-1].returns
    played = [
        run.scores.episodes,
        evaluate(run.folder, num_levels=2).episodes,
        evaluate(run.model, num_levels=2).episodes,
        compare(run, plain, num_levels=2).first.episodes,
        record(run, "left.mp4", panel=True).episodes,
    ]
    assert [keys_of(episodes) for episodes in played] == [{LEFT}] * 5


def test_a_player_can_be_switched_off_or_replaced(plain, capsys):
    run = tiny({"player": Always})
    assert json.loads((run.folder / "scores.json").read_text())["players"] == ["Always"]
    assert evaluate(run, num_levels=2, player=False).episodes == evaluate(plain, num_levels=2, player=False).episodes
    assert keys_of(evaluate(run, num_levels=2, player=Always(RIGHT)).episodes) == {RIGHT}
    Path("mine.py").write_text(
        "import sb3_fruitbot\n"
        "class Always(sb3_fruitbot.Player):\n"
        "    def __init__(self, action): self.action = action\n"
        "    def act(self, observations, memories): return [self.action] * len(memories)"
    )
    run_cli("evaluate", run.folder, "--num-levels", 2, "--player", "{mine.Always: {action: 4}}", "--json", "out.json")
    assert {action for episode in json.loads(Path("out.json").read_text())["episodes"] for action in episode["actions"]} == {4}
    run_cli("compare", run.folder, plain.folder, "--num-levels", 2, "--player-a", "none", "--player-b", "none")
    assert "level on 2" in capsys.readouterr().out
    model, env = load(run)
    assert model.predict(env.reset())[0].tolist() == [LEFT]


def test_a_player_sees_each_reward_and_the_end_of_its_own_episode(plain):
    seen = []

    class Tally(Player):
        def observe(self, memories, actions, rewards, dones):
            for memory, reward, done in zip(memories, rewards, dones, strict=True):
                memory["return"] = memory.get("return", 0) + reward
                if done:
                    seen.append(memory["return"])

    episodes = evaluate(plain, num_levels=8, player=[Tally, Zigzag]).episodes
    assert sorted(seen) == sorted(episode.score for episode in episodes) and any(seen)


class Ensemble:
    """Each step, a member that is drawn from the global random numbers acts. Its state counts the steps."""

    def __init__(self, models):
        self.models = models

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        assert episode_start.tolist() == [state is None]
        return np.random.choice(self.models).predict(observation)[0], (state or 0) + 1


def test_an_episode_depends_only_on_the_seed_and_its_level(plain):
    for model, options in ((plain, {"player": Zigzag}), (Ensemble([plain.model]), {"members": plain})):
        state = np.random.get_state()[1].copy()
        among_others = evaluate(model, start_level=300, num_levels=3, **options).episodes
        assert np.array_equal(state, np.random.get_state()[1])
        assert evaluate(model, start_level=302, num_levels=1, **options).episodes == among_others[2:]
        assert evaluate(model, start_level=300, num_levels=3, seed=1, **options).episodes != among_others


def test_an_ensemble_is_played_in_a_members_env_and_has_seen_the_levels_of_all(plain):
    members = [plain, tiny({"env_kwargs.start_level": 200})]
    ensemble = Ensemble([member.model for member in members])
    result = evaluate(ensemble, members=members, num_levels=2)
    assert [episode.level for episode in result.episodes] == [400, 401] and result.scores[-1].label == "unseen"
    assert result.train_frames == sum(member.record.frames for member in members)
    assert compare(ensemble, plain, members=members, num_levels=2).first.episodes == result.episodes
    assert record(ensemble, "both.gif", members=members, panel=True).episodes == result.episodes[:1]
    with pytest.raises(ValueError, match="Pass the models that it is made of as members"):
        evaluate(ensemble)


def test_mirrored_play_is_a_player_that_can_be_switched_off():
    mirrored, upright = (evaluate("pretrained-ppo", num_levels=3, player=player) for player in (None, False))
    assert (mirrored.players, upright.players) == (["MirrorPlayer"], [])
    assert evaluate("pretrained-ppo", num_levels=3, player=MirrorPlayer).episodes == mirrored.episodes != upright.episodes


@pytest.mark.parametrize(
    ("choice", "message"),
    [([99], "actions from 0 to 18"), (np.zeros((1, 19)), "all zero"), (np.ones((1, 3)), r"weights shaped \(1, 19\)")],
)
def test_a_choice_of_the_wrong_form_is_named(plain, choice, message):
    class Wrong(Player):
        def act(self, observations, memories):
            return choice

    with pytest.raises(ValueError, match=message):
        evaluate(plain, num_levels=1, player=Wrong)


def test_a_player_that_cannot_play_is_refused_before_anything_is_written():
    for player, message in ((dict, "subclass of sb3_fruitbot.Player"), (MirrorPlayer, "needs images")):
        with pytest.raises(ValueError, match=message):
            train("snake", overrides={"player": player}, folder="runs/snake")
    assert not Path("runs").exists()
