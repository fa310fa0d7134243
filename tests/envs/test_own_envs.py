"""The general recipe on the user's own env."""

import json
import random
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch as th

from sb3_fruitbot import DiscreteActions, ShrinkFrames, collect, evaluate, make, record, train
from sb3_fruitbot.envs import gym_task
from sb3_fruitbot.settings.choosing import choose_spec
from sb3_fruitbot.storage.saving import save_model
from sb3_fruitbot.storage.shipped import SHIPPED_MODELS
from tests.helpers import TINY_SIZES, need, run_cli, saved, weights

pytestmark = pytest.mark.usefixtures("in_tmp_path")


class Catch(gym.Env):
    """Move a paddle under a falling ball. Random moves catch about one in four."""

    action_space = gym.spaces.Discrete(3)
    observation_space = gym.spaces.Box(0, 255, (32, 32, 3), np.uint8)

    def __init__(self, prize=1.0, render_mode=None):
        self.prize, self.render_mode = prize, render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.height, self.ball, self.paddle = 0, self.np_random.integers(16), 8
        return self.render(), {}

    def step(self, action):
        self.height, self.paddle = self.height + 1, np.clip(self.paddle + action - 1, 0, 15)
        is_over = self.height == 14
        return self.render(), self.prize * (is_over and abs(self.ball - self.paddle) <= 2), is_over, False, {}

    def render(self):
        cells = np.zeros((16, 16, 3), np.uint8)
        cells[self.height, self.ball, 0] = cells[15, self.paddle, 1] = 255
        return cells.repeat(2, axis=0).repeat(2, axis=1)


@pytest.mark.slow
def test_the_general_recipe_learns_an_env_of_ones_own_in_one_call():
    run = train(Catch, preset="general", frames=70_000, seed=0, verbose=0)
    assert run.folder == Path("logs/ppo/Catch_1") and run.record.frames == 2 * run.model.num_timesteps
    assert evaluate(run, random_actions=True).mean_return < 0.45 and run.scores.mean_return > 0.8
    assert record(run.folder).episodes == run.scores.episodes[:1]


def test_a_registered_id_brings_its_arguments_and_its_time_limit_and_need_not_be_registered_again(monkeypatch):
    spec = gym.envs.registration.EnvSpec("mine/Catch-v0", Catch, max_episode_steps=14, kwargs={"prize": 5})
    with monkeypatch.context() as patch:
        patch.setitem(gym.registry, spec.id, spec)
        run = train(spec.id, frames=128, overrides=TINY_SIZES | {"evaluation.test_episodes": 20}, verbose=0)
    assert {episode.score for episode in evaluate(run.folder).episodes} == {0, 5}
    assert "TimeLimit" in str(run.model.env.unwrapped.envs[0])
    run_cli("train", "--resume", run.folder, "--frames", 128)
    assert Path("logs/ppo/mine-Catch-v0_2/scores.json").is_file()


def test_an_env_that_is_already_made_is_refused():
    with pytest.raises(ValueError, match="an env's class, or a function that makes one"):
        train(Catch())


@pytest.mark.parametrize(
    ("shape", "expected"),
    [((210, 160, 3), (64, 64, 3)), ((3, 128, 40), (64, 40, 3)), ((84, 84), (64, 64, 1)), ((7, 7, 1),) * 2],
)
def test_any_image_becomes_small_with_its_channels_last(shape, expected):
    env = Catch()
    env.observation_space = gym.spaces.Box(0, 255, shape, np.uint8)
    wrapped = ShrinkFrames(env)
    frame = wrapped.observation(np.full(shape, 200, np.uint8))
    assert frame.shape == expected and frame in wrapped.observation_space and (frame == 200).all()


class Shifted(Catch):
    """The same game, whose actions are -1, 0 and 1."""

    action_space = gym.spaces.Discrete(3, start=-1)

    def step(self, action):
        assert self.action_space.contains(action)
        return super().step(action + 1)


def test_actions_may_start_anywhere():
    plain, shifted = (train(env, frames=512, seed=0, overrides=TINY_SIZES, verbose=0) for env in (Catch, Shifted))
    assert th.equal(weights(plain.model.policy), weights(shifted.model.policy))
    assert evaluate(shifted.folder).mean_return == plain.scores.mean_return


class ClosesOnce(Catch):
    is_closed = False

    def close(self):
        assert not self.is_closed
        self.is_closed = True


def test_an_env_is_closed_once():
    run = train(ClosesOnce, frames=128, overrides=TINY_SIZES, verbose=0)
    assert run.model.env.get_attr("is_closed") == [True] * 4


class Endless(Catch):
    def step(self, action):
        return self.render(), 1.0, False, False, {}


def test_an_episode_without_an_end_is_cut_unless_it_has_a_limit_of_its_own(monkeypatch):
    monkeypatch.setattr(gym_task, "MAX_EPISODE_FRAMES", 10)
    assert train(Endless, frames=128, overrides=TINY_SIZES, verbose=0).scores.mean_return == 10
    limit = {"env_wrapper+": {"gymnasium.wrappers.TimeLimit": {"max_episode_steps": 8}}}
    assert train(Endless, frames=128, overrides=TINY_SIZES | limit, verbose=0).scores.mean_return == 16


class DrawsGlobally(Catch):
    def __init__(self, render_mode=None):
        super().__init__(random.random(), render_mode)

    def step(self, action):
        observation, _, is_over, *rest = super().step(action)
        return observation, self.prize + random.random() + np.random.rand() + th.rand(()).item(), is_over, *rest


def test_an_episode_depends_only_on_its_seed_however_the_env_draws():
    run = train(DrawsGlobally, frames=128, overrides=TINY_SIZES, verbose=0)
    episodes = evaluate(run.model, start_level=0, num_levels=4).episodes
    assert evaluate(run.model, levels=[2]).episodes == [episodes[2]]
    assert len({episode.score for episode in episodes}) == 4
    assert len(set(episodes[0].rewards)) == len(episodes[0].rewards)


def test_every_family_of_games_has_the_same_recipe():
    handling = ("env_kwargs", "env_wrapper", "vec_env_wrapper", "task", "evaluation")
    entries = [choose_spec(env, "general").hyperparams for env in ("maze", "Breakout", Catch)]
    recipes = [{key: value for key, value in entry.items() if key not in handling} for entry in entries]
    assert recipes[0] == recipes[1] == recipes[2] and "symmetric_cnn" in str(recipes[0])


class Named(Catch):
    action_names = ("moveLeft", "wait", "moveRight")


@pytest.mark.parametrize(
    ("env", "changes", "is_steered"),
    [(Catch, {}, False), (Named, {}, True), (Catch, {"env_wrapper.DiscreteActions.names": ["west", "stay", "east"]}, True)],
)
def test_the_keys_directions_come_from_their_names(env, changes, is_steered):
    layer = make(env, overrides=TINY_SIZES | changes)[0].learn(64).policy.action_net
    expected = [[0, is_steered, 0, 0], [0, 0, 0, 0], [0, 0, 0, is_steered]]
    assert layer.directions.tolist() == expected
    # A name does not show that the game is symmetric.
    assert layer.mirror_images is None


class Choices(Catch):
    """It moves by its first choice, and its images are floats with channels first."""

    action_space = gym.spaces.MultiDiscrete([3, 2], start=[-1, 5])
    observation_space = gym.spaces.Box(-1, 1, (3, 32, 32), np.float32)

    def reset(self, **options):
        return self.as_floats(super().reset(**options)[0]), {}

    def step(self, action):
        assert self.action_space.contains(action)
        frame, *rest = super().step(self.move(action) + 1)
        return self.as_floats(frame), *rest

    def move(self, action):
        return action[0]

    def as_floats(self, frame):
        return (frame.transpose(2, 0, 1) / 127.5 - 1).astype(np.float32)


class Pad(Choices):
    action_space = gym.spaces.MultiBinary(2)
    buttons = ("LEFT", "RIGHT")

    def move(self, action):
        return int(action[1]) - int(action[0])


def test_float_images_become_the_same_bytes():
    frames = [ShrinkFrames(env(), enlarge=True).reset(seed=0)[0] for env in (Catch, Choices)]
    assert frames[0].shape == (64, 64, 3) and np.array_equal(*frames)
    env = Choices()
    env.observation_space = gym.spaces.Box(-np.inf, np.inf, (32, 32), np.float32)
    with pytest.raises(ValueError, match="by the bounds of their space"):
        ShrinkFrames(env)


def test_combinations_are_named_and_limited():
    assert DiscreteActions(Pad()).get_action_meanings() == ["NOOP", "LEFT", "RIGHT", "LEFT RIGHT"]
    assert DiscreteActions(Choices(), [["left", "", "right"], ["", "jump"]]).get_action_meanings()[:3] == [
        "left",
        "left jump",
        "NOOP",
    ]
    with pytest.raises(ValueError, match="do not fit the actions"):
        DiscreteActions(Catch(), ["left", "right"])
    env = Catch()
    env.action_space = gym.spaces.MultiBinary(12)
    with pytest.warns(UserWarning, match="holds 3 at most"):
        assert DiscreteActions(env).action_space.n == 1 + 12 + 66 + 220
    env.action_space = gym.spaces.MultiDiscrete([10, 10, 10])
    with pytest.raises(ValueError, match="1,000 actions, and there can be 512"):
        DiscreteActions(env)


@pytest.mark.parametrize("env", [Choices, Pad])
def test_other_actions_are_trained_recorded_and_collected(env, monkeypatch):
    run = train(env, frames=128, overrides=TINY_SIZES, verbose=0)
    assert record(run, panel=True).episodes == run.scores.episodes[:1]
    need("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", "datasets")
    dataset = collect(run, episodes=3, verbose=False)
    assert len(dataset) == 3 and dataset.action_space == env.action_space
    for episode in dataset:
        bare = env()
        frames = [
            bare.reset(seed=int(episode.infos["level_seed"][0]))[0],
            *(bare.step(action)[0] for action in episode.actions),
        ]
        assert episode.infos["level_seed"][0] >= 10**6 and np.array_equal(frames, episode.observations)


@pytest.mark.slow
def test_an_export_plays_the_bare_env_as_the_model_does():
    need("onnxruntime")
    import onnxruntime
    from PIL import Image

    run = train(Choices, frames=512, overrides=TINY_SIZES | {"player": None}, verbose=0)
    run_cli("export", run.folder, "-o", "agent.onnx")
    table = json.loads(Path("agent.actions.json").read_text())
    session = onnxruntime.InferenceSession("agent.onnx")
    low, high = table["frames"]["pixel_range"]
    env = Choices()
    frame, stack, actions, is_over = env.reset(seed=0)[0], np.zeros(table["input_shape"], np.uint8), [], False
    while not is_over:
        pixels = ((frame.transpose(1, 2, 0) - low) * 255 / (high - low)).round().astype(np.uint8)
        stack = np.dstack([stack[..., 3:], Image.fromarray(pixels).resize(table["frames"]["size"], Image.Resampling.BOX)])
        actions.append(int(session.run(["actions"], {"observations": stack[None]})[0][0]))
        for key in table["actions"][actions[-1]]["keys"]:
            frame, _, is_over, *_ = env.step(np.array(key))
    assert actions == evaluate(run, levels=[0], deterministic=True).episodes[0].actions


def test_an_id_may_name_its_module_and_a_stored_name_may_not():
    registering = f"import gymnasium\ngymnasium.register('ModuleCatch-v0', '{__name__}:Catch')\n"
    Path("my_catch.py").write_text(registering)
    Path("my_trap.py").write_text(registering)
    try:
        run = train("my_catch:ModuleCatch-v0", frames=128, overrides=TINY_SIZES, verbose=0)
    finally:
        gym.registry.pop("ModuleCatch-v0", None)
    assert run.folder == Path("logs/ppo/ModuleCatch-v0_1") and evaluate(run).episodes == run.scores.episodes
    save_model(run.model, Path("theirs.zip"), run.record.changed(game="my_trap:ModuleCatch-v0"))
    train(resume="theirs.zip", frames=128, folder="again", verbose=0)
    assert "my_trap" not in sys.modules
    with pytest.raises(ValueError, match="Cannot import the module of nowhere:Catch-v0"):
        train("nowhere:Catch-v0")


def test_fine_tuning_on_other_actions_keeps_the_layers_that_fit(capsys):
    changes = TINY_SIZES | {"learning_rate": 0}
    run = train(Catch, fine_tune="pretrained-maze", frames=128, overrides=changes)
    fresh = capsys.readouterr().out.partition("they start fresh: ")[2].splitlines()[0].split(", ")
    assert fresh[0] == "action_net" and not any("features_extractor" in name for name in fresh)
    original = saved(SHIPPED_MODELS["pretrained-maze"]).policy
    assert th.equal(weights(run.model.policy.features_extractor), weights(original.features_extractor))
    assert run.record.hyperparams["env_wrapper"] and not run.record.hyperparams.get("vec_env_wrapper")


def test_fine_tuning_on_another_image_size_keeps_the_convolutions(capsys):
    entry = {"policy": "CnnPolicy", "n_timesteps": 64, "learning_rate": 0, **TINY_SIZES}
    sized = [{"env_wrapper": {"sb3_fruitbot.ShrinkFrames": {"size": size, "enlarge": True}}} for size in (64, 48)]
    first = train(Catch, preset=entry | sized[0], verbose=0)
    second = train(Catch, preset=entry | sized[1], fine_tune=first)
    assert "they start fresh: features_extractor.linear.0\n" in capsys.readouterr().out
    assert th.equal(*(weights(run.model.policy.features_extractor.cnn) for run in (first, second)))
