"""SB3's own ways of playing a model get what ``evaluate`` gets."""

import copy
import zipfile

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import load_results
from stable_baselines3.common.vec_env import VecTransposeImage

from sb3_fruitbot import AvoidRepeatsPlayer, Player, evaluate, load, make, train
from sb3_fruitbot.envs.factory import make_task
from sb3_fruitbot.evaluation.agent import Agent
from sb3_fruitbot.evaluation.playing import play_levels
from sb3_fruitbot.storage.shipped import GAME_AGENTS
from tests.evaluation.test_players import SMALL, Always, Zigzag
from tests.helpers import TINY_SIZES, run_cli, run_zoo, weights

pytestmark = pytest.mark.usefixtures("in_tmp_path")
MAZE = "pretrained-maze"


@pytest.fixture(scope="module")
def dead_end():
    """A greedy episode that the maze agent wins only with its memory."""
    with_memory, without = (evaluate(MAZE, num_levels=8, deterministic=True, player=each).episodes for each in (None, False))
    return next(episode for episode, other in zip(with_memory, without, strict=True) if episode.score > other.score)


def maze_env(episode, n_envs=1):
    return load(MAZE, n_envs=n_envs, start_level=episode.level, num_levels=1)[1]


def keys_played(env, act, n_episodes=2):
    """The game's actions in each of the next episodes of one env."""
    observations, episodes = env.reset(), []
    while len(episodes) < n_episodes:
        observations, _, (done,), (info,) = env.step(act(observations))
        if done:
            episodes.append(info["episode_actions"].tolist())
    return episodes


@pytest.mark.parametrize("open_model", [lambda: load(MAZE)[0], lambda: PPO.load(GAME_AGENTS[MAZE])], ids=["ours", "SB3's"])
@pytest.mark.parametrize("wrap", [lambda env: env, VecTransposeImage], ids=["channels last", "channels first"])
def test_evaluate_policy_plays_each_episode_with_a_fresh_memory(dead_end, open_model, wrap):
    returns, lengths = evaluate_policy(open_model(), wrap(maze_env(dead_end, 2)), 4, return_episode_rewards=True)
    assert returns == [dead_end.score] * 4 and len(set(lengths)) == 1


def test_a_loop_that_passes_no_state_plays_the_same_episodes(dead_end):
    model = PPO.load(GAME_AGENTS[MAZE])

    def act(observations):
        action = model.predict(observations[0], deterministic=True)[0]
        assert action.shape == () and model.action_space.contains(action)
        return action[None]

    assert keys_played(maze_env(dead_end), act) == [dead_end.actions] * 2


def test_a_state_of_none_starts_afresh_for_a_caller_who_carries_it(dead_end):
    model, env = load(MAZE)[0], maze_env(dead_end)
    env.reset()
    observations = env.step(np.array([4]))[0]

    def stuck():
        state, actions = None, []
        for _ in range(8):
            action, state = model.predict(observations, state, deterministic=True)
            actions.append(action.item())
        return actions

    assert stuck() == stuck() and len(set(stuck())) > 1
    with pytest.raises(ValueError, match="state must be None, or what this model's predict last returned"):
        model.predict(observations, (np.zeros(1), np.zeros(1)))


def test_members_of_an_ensemble_remember_each_episode_apart(dead_end):
    class OnlyMember:
        model = load(MAZE)[0]

        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            return self.model.predict(observation, deterministic=deterministic)[0], None

    options = {"start_level": dead_end.level - 1, "num_levels": 3, "deterministic": True}
    assert evaluate(OnlyMember(), members=MAZE, **options).episodes == evaluate(MAZE, **options).episodes


def test_enjoy_plays_with_the_memory(dead_end):
    levels = ("--env-kwargs", f"start_level:{dead_end.level}", "num_levels:1")
    flags = ("--no-render", "--deterministic", "-n", dead_end.frames, "--reward-log", "rewards")
    run_zoo("enjoy", "--env", "maze", "-f", MAZE, *flags, *levels)
    assert set(load_results("rewards")["r"]) == {dead_end.score}


def test_an_lstm_and_the_mirror_are_carried_in_the_state():
    run = train("fruitbot", algo="ppo_lstm", frames=512, seed=1, overrides=TINY_SIZES, verbose=0)
    model, env = RecurrentPPO.load(run.model_path), load(run, start_level=200, num_levels=1)[1]
    expected, upright = (evaluate(run, num_levels=1, deterministic=True, player=each).episodes[0] for each in (None, False))
    played = []

    def note(variables, _):
        if variables["done"]:
            played.append(variables["info"]["episode_actions"].tolist())

    evaluate_policy(model, env, 2, callback=note)
    assert played == [expected.actions] * 2 and expected != upright
    model.predict(env.reset())
    with pytest.warns(UserWarning, match="forgets at each step unless you pass state"):
        model.predict(env.reset())


def test_sampling_follows_torchs_seed():
    model, env = make("maze", seed=0, overrides=TINY_SIZES | {"callback": None})
    observations = env.reset()

    def sample(seed):
        th.manual_seed(seed)
        return model.predict(observations)[0].tolist()

    assert sample(0) == sample(0) != sample(1)


class ChannelsLast(Always):
    def act(self, observations, memories):
        assert observations.shape[1:] == self.observation_space.shape == (64, 64, 6)
        return super().act(observations, memories)


def test_an_eval_callback_uses_the_players_and_leaves_training_and_the_file_alone():
    def learn(with_callback):
        changes = {"callback": None, "normalize": None, "player": None, "player+": ChannelsLast}
        model, _ = make("fruitbot", preset="general", seed=0, overrides=SMALL | changes)
        keys = set()

        class Noting(EvalCallback):
            def _log_success_callback(self, variables, _):
                keys.update(variables["actions"].tolist())

        env = VecTransposeImage(load("pretrained-fruitbot", seed=0)[1])
        return model.learn(128, Noting(env, n_eval_episodes=1, eval_freq=16, verbose=0) if with_callback else None), keys

    (model, keys), (unwatched, _) = learn(True), learn(False)
    assert keys == {1} and th.equal(weights(model.policy), weights(unwatched.policy))
    model.fruitbot_players = Always(7)
    observations = model.env.reset()
    assert set(model.predict(observations)[0]) == {7}
    model.save("model")
    data = zipfile.ZipFile("model.zip").read("data").decode()
    assert "fruitbot_players" not in data and "predictor" not in data
    assert set(PPO.load("model").predict(observations)[0]) == {1}


def test_a_runs_model_has_its_players_before_it_is_first_saved():
    actions = set()

    class Asking(BaseCallback):
        def _on_step(self):
            actions.update(self.model.predict(self.locals["new_obs"])[0].tolist())
            return True

    train("fruitbot", preset="general", overrides=SMALL | {"player+": Always}, callbacks=[Asking()], verbose=0)
    assert actions == {1}


@pytest.mark.parametrize("algorithm", [DQN, QRDQN])
def test_a_dqn_explores_without_its_players_and_predicts_with_them(algorithm):
    def learn(player):
        model = algorithm("MlpPolicy", "snake", learning_starts=8, buffer_size=64, seed=0)
        model.fruitbot_players = player
        return model.learn(48)

    model, plain = learn(Always(2)), learn(None)
    assert np.array_equal(model.replay_buffer.actions, plain.replay_buffer.actions)
    assert {model.predict(model.env.reset())[0].item() for _ in range(10)} == {2}


def test_a_player_that_reads_rewards_is_refused_by_predict():
    model = load("pretrained-fruitbot")[0]
    model.fruitbot_players = Zigzag
    observation = model.observation_space.sample()
    state = model.predict(observation)[1]
    with pytest.raises(ValueError, match="reads rewards, which predict is not given"):
        model.predict(observation, state)
    model.fruitbot_players = False
    assert model.predict(observation)[1] is None


def test_players_apply_once_around_an_algorithms_own_predict():
    class Next(Player):
        def act(self, observations, memories):
            return np.roll(super().act(observations, memories), 1, axis=1)

    class Own(PPO):
        def predict(self, *args, **kwargs):
            return super().predict(*args, **kwargs)

    plain = PPO("MlpPolicy", "snake", seed=0)
    own = copy.copy(plain)
    own.__class__, own.fruitbot_players = Own, Next
    task = make_task("snake", {})
    task = task.on_levels(task.requested(0, 2))
    played = [list(play_levels(Agent.of(model, Next), task, deterministic=True)) for model in (plain, own)]
    assert played[0] == played[1]


class Doors(gym.Env):
    """Ten steps, in each of which one door of five is open, and only the mask tells which."""

    observation_space, action_space = spaces.Box(0, 1, (1,), np.uint8), spaces.Discrete(5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.open = 0, self.np_random.integers(5)
        return np.zeros(1, np.uint8), {}

    def step(self, action):
        reward = float(action == self.open)
        self.steps, self.open = self.steps + 1, self.np_random.integers(5)
        return np.zeros(1, np.uint8), reward, self.steps == 10, False, {}

    def action_masks(self):
        return np.arange(5) == self.open


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("player", [None, AvoidRepeatsPlayer])
def test_a_maskable_model_chooses_among_the_allowed_actions(player, deterministic):
    model, task = MaskablePPO("MlpPolicy", Doors(), seed=0), make_task("Doors", {"task": Doors})
    episodes = play_levels(Agent.of(model, player), task.on_levels(task.requested(0, 3)), deterministic=deterministic)
    assert [episode.score for episode in episodes] == [10] * 3
    model.fruitbot_players = player
    assert model.predict(np.zeros(1, np.uint8), deterministic=deterministic, action_masks=np.arange(5) == 3)[0] == 3


def test_a_maskable_model_is_refused_where_it_would_get_no_masks():
    model = MaskablePPO("CnnPolicy", load("pretrained-maze")[1], n_steps=8, batch_size=8)
    with pytest.raises(ValueError, match="has no action_masks"):
        evaluate(model, num_levels=1)


@pytest.mark.parametrize(
    ("player", "message"),
    [
        ("{sb3_fruitbot.AvoidRepeatsPlayer: {penality: 1}}", "argument of AvoidRepeatsPlayer 'penality'.*Valid: penalty"),
        ("{sb3_fruitbot.Player: {penalty: 1}}", r"Player\(\): got an unexpected keyword argument 'penalty'"),
        ("{sb3_fruitbot.MirrorPlayer: {mirrored_actions: 3}}", "must be a list of actions"),
    ],
)
def test_a_players_wrong_argument_is_named_in_one_line(player, message):
    with pytest.raises(SystemExit, match=message):
        run_cli("evaluate", MAZE, "--player", player)
