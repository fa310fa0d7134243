import warnings
from pathlib import Path

import gymnasium as gym
import pytest

from sb3_fruitbot.envs import ids
from tests.helpers import TINY_RUN, LotteryEnv, run_zoo, saved


@pytest.fixture
def registry():
    before, find_spec = dict(gym.registry), gym.envs.registration._find_spec
    yield gym.registry
    gym.registry.clear()
    gym.registry.update(before)
    gym.envs.registration._find_spec = find_spec


@pytest.mark.parametrize("user_is_first", [False, True])
@pytest.mark.parametrize("env_id", ["maze", "maze-v0", "snake", "snake-v3", "procgen-maze-v0"])
def test_the_users_id_wins_and_ours_stay_reachable(registry, env_id, user_is_first):
    if user_is_first:
        for ours in ids.GAMES_BY_ID:
            del registry[ours]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        gym.register(env_id, LotteryEnv)
        if user_is_first:
            ids.register()
        for asked in (env_id, env_id.partition("-v")[0]):
            assert isinstance(gym.make(asked).unwrapped, LotteryEnv)
    assert not ids.is_ours(env_id)
    assert gym.make("sb3_fruitbot/maze-v0").unwrapped.game_config.game == "maze"
    assert gym.make("sb3_fruitbot/snake-v0").action_space.n == 4


@pytest.mark.parametrize("env_id", ["procgen-coinrun-v0", "procgen:procgen-coinrun-v0"])
def test_procgens_own_ids_have_its_defaults(env_id):
    config = gym.make(env_id).unwrapped.game_config
    assert (config.game, config.distribution_mode, len(config.levels)) == ("coinrun", "hard", 2**31 - 1)
    assert gym.make(env_id, num_levels=5, use_sequential_levels=False).unwrapped.game_config.levels.numbers == range(5)


@pytest.mark.parametrize("env_id", ["procgen:procgen-fruitbot-v0", "procgen-fruitbot-v0", "sb3_fruitbot/fruitbot-v0"])
def test_every_id_trains_and_plays_under_the_zoo(in_tmp_path, env_id, capsys):
    run_zoo("train", *TINY_RUN, "--env", env_id, "-n", 64, "--eval-freq", -1)
    (model,) = Path("logs/ppo").glob("*_1/*.zip")
    assert (saved(model).run.game, saved(model).run.task.levels.numbers) == ("fruitbot", range(200))
    run_zoo("enjoy", "--env", env_id, "--no-render", "-n", 2)
    assert "levels 200-1199 (unseen)" in capsys.readouterr().out


def test_an_entry_under_procgens_id_leaves_out_what_procgen_does(in_tmp_path):
    from sb3_fruitbot.settings.choosing import choose_spec

    Path("mine.yml").write_text("procgen-maze-v0: {policy: CnnPolicy, n_timesteps: 8, env_kwargs: {num_levels: 9}}")
    options = choose_spec("procgen:procgen-maze-v0", "mine.yml").entry.env_kwargs
    assert options == {"distribution_mode": "hard", "num_levels": 9, "start_level": 0}
