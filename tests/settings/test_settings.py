from pathlib import Path

import pandas as pd
import pytest

from sb3_fruitbot import make, train
from sb3_fruitbot.settings.choosing import choose_spec
from tests.helpers import TINY_SIZES, run_zoo

pytestmark = pytest.mark.usefixtures("in_tmp_path")

CLEAN = """fruitbot:
  policy: ProcgenCnnPolicy
  n_timesteps: 5000000
  learning_rate: 0.0005
  env_kwargs:
    distribution_mode: easy
    num_levels: 1000
  callback:
    - sb3_fruitbot.ScaledEntropyCallback: {floor: 0.001}
"""


def read(content):
    Path("entry.yml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return choose_spec("fruitbot", "entry.yml").hyperparams


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("0.0005", "5e-4").replace("0.001", "1e-3"),
        CLEAN.replace("0.0005", "'0.0005'"),
        CLEAN.replace("0.0005", "!!float 5E-4"),
        CLEAN.replace("5000000", "5_000_000"),
        CLEAN.replace("5000000", "5e6").replace("1000", "1e3"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("easy", "Easy"),
        CLEAN.replace("fruitbot:", "FruitBot:"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
    ],
    ids=range(10),
)
def test_yaml_as_people_type_it(typed):
    assert repr(read(typed)) == repr(read(CLEAN))


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("", "one entry per game"),
        (CLEAN.replace("  policy", "\tpolicy"), "Cannot read.*line 2"),
        (CLEAN + "  learning_rate: 1\n", "learning_rate is given twice.*line 10"),
        (CLEAN.replace("5000000", "5,00,000"), "n_timesteps should be a valid integer, not .5,00,000."),
        (CLEAN.replace("fruitbot:", "coinrun:", 1) + "default: {policy: MlpPolicy}", "no entry for fruitbot"),
        (CLEAN.replace("  policy: ProcgenCnnPolicy\n", ""), "policy is missing"),
        (CLEAN.replace("floor", "flor"), "Did you mean 'floor'"),
        (CLEAN.replace("ScaledEntropy", "ScaledEntrpy"), "Did you mean 'ScaledEntropyCallback'"),
    ],
    ids=range(8),
)
def test_bad_yaml_names_the_cause(typed, message):
    with pytest.raises(ValueError, match=message):
        read(typed)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-params", "gama:0.9"], "Did you mean 'gamma'"),
        (["-params", "gamma:1.5"], "gamma should be less than or equal to 1, not 1.5"),
        (["-params", "learning_rate:'lin_x'"], "learning_rate should be a valid number"),
        (["-params", "n_steps:10**8"], "GiB of memory"),
        (["-params", "normalize:True"], "already scales pixels"),
        (["-params", "policy:'GmmCnnLstmPolicy'"], "ppo_lstm"),
        (["-params", "policy:'GmmPolicy'"], "GmmCnnPolicy"),
        (["-params", "policy_kwargs:dict(features_extractor_class='impla')"], "Valid: impala_cnn"),
        (["-params", "policy_kwargs:dict(features_extractor_kwargs=dict(depth=[4]))"], "Did you mean 'depths'"),
        (["-params", "policy_kwargs:dict(value_hed='gmm')"], "Did you mean 'value_head'"),
        (["-params", "env_wrapper:'sb3_fruitbot.VecTimedActions'"], "vec_env_wrapper"),
        (["--env-kwargs", "num_levels:-1"], "num_levels"),
        (["--env-kwargs", "use_monochrome_assets:True"], "usual colour"),
        (["--eval-env-kwargs", "start_level:0"], "follow from the training levels"),
        (["--device", "gpu"], "Unknown device 'gpu'"),
        (["--algo", "dqn"], "pass your own with -conf"),
        (["-conf", "papr"], "Did you mean 'paper'"),
        (["-conf", "missing.yml"], "No such hyperparameter file"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(flags, message):
    with pytest.raises(SystemExit, match=message) as refusal:
        run_zoo("train", "--env", "fruitbot", *flags)
    assert "\n" not in refusal.value.code and not Path("logs").exists()


def with_line(line):
    return read(f"{CLEAN}  {line}\n")


@pytest.mark.parametrize(
    ("line", "key", "expected"),
    [
        ('normalize_advantage: "false"', "normalize_advantage", False),
        ("n_steps: 0200", "n_steps", 200),
        ("n_steps: 1,024", "n_steps", 1024),
        ('normalize: "dict(norm_obs=False)"', "normalize", {"norm_obs": False}),
        ("normalize: {norm_obs: 'no'}", "normalize", {"norm_obs": False}),
        ("policy_kwargs: {net_arch: [256,256]}", "policy_kwargs", {"net_arch": [256, 256]}),
        ("policy_kwargs: {net_arch: ['64'], ortho_init: 'False'}", "policy_kwargs", {"net_arch": [64], "ortho_init": False}),
        ("policy_kwargs: {augmentation: null}", "policy_kwargs", {"augmentation": None}),
        (
            "vec_env_wrapper: {sb3_fruitbot.VecCrashPenalty: {penalty: '3'}}",
            "vec_env_wrapper",
            [{"sb3_fruitbot.VecCrashPenalty": {"penalty": 3}}],
        ),
    ],
)
def test_a_setting_means_what_was_typed(line, key, expected):
    assert with_line(line)[key] == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gamma:", "gamma should be a valid number, not None"),
        ("n_envs: yes", "n_envs: True is not a number"),
        ("n_steps: 1:30", "n_steps should be a valid integer"),
        ("normalize_advantage: maybe", "normalize_advantage should be a valid boolean"),
        ("policy_kwargs: {net_arch: 64}", "net_arch should be a valid list or a valid dictionary, not 64"),
        ("policy_kwargs: {net_arch:64}", "net_arch:64 needs a space after its colon"),
        ("policy_kwargs: {net_arch: [500, 1,500]}", "write 1_500 or 1, 500"),
        ("policy_kwargs: {net_arch: [0,01]}", "write 0.01 or 0, 01"),
        ("policy_kwargs: {net_arch: [0,1, 0,5]}", "write 0.1 or 0, 1"),
        ("policy_kwargs: {gray_p: 0,5}", "write 0.5 or 0, 5"),
        ("ent_coef: 0,01", "ent_coef should be a valid number, not '0,01'"),
        ("noise_type: normal", "noise_type is for off-policy algorithms"),
        ("env_wrapper: sb3_fruitbot.ScaleReward", "ScaleReward under env_wrapper: missing a required argument: 'scale'"),
        ("algorithm: stable_baselines3.DQN", "must be a subclass of PPO"),
        ("policy_kwargs: {value_head: gmm, value_head_kwargs: {components: 1}}", "value_head_kwargs key 'components'"),
        ("policy_kwargs: 3", "policy_kwargs should be a valid dictionary"),
    ],
)
def test_a_setting_that_is_not_clear_is_refused(line, message):
    with pytest.raises(ValueError, match=message):
        with_line(line)


def test_two_entries_for_one_game_are_refused():
    with pytest.raises(ValueError, match="two entries for fruitbot: fruitbot and FruitBot"):
        read(CLEAN + CLEAN.replace("fruitbot:", "FruitBot:"))


def test_a_file_without_its_suffix_is_pointed_to():
    Path("mine.yml").write_text(CLEAN)
    with pytest.raises(ValueError, match=r"Did you mean mine\.yml"):
        choose_spec("fruitbot", "./mine")


def test_the_normalisers_own_gamma_wins_over_the_algorithms():
    for normalize, expected in [({}, 0.93), ({"gamma": 0.5}, 0.5)]:
        model, _ = make(overrides=TINY_SIZES | {"normalize": {"norm_obs": False, **normalize}})
        assert model.get_vec_normalize_env().gamma == expected


def test_a_linear_entropy_coefficient_anneals():
    run = train(frames=1024, overrides=TINY_SIZES | {"ent_coef": "lin_0.04", "policy_kwargs.augmentation": None}, verbose=0)
    assert pd.read_csv(run.folder / "progress.csv")["train/ent_coef"].tolist() == pytest.approx([0.03, 0.02, 0.01, 0])


@pytest.mark.parametrize("train_freq", [[4, "step"], [1, "episode"]])
def test_the_zoos_forms_for_off_policy_algorithms_work(train_freq):
    entry = {"policy": "MlpPolicy", "n_timesteps": 32, "learning_starts": 8, "evaluation": TINY_SIZES["evaluation"]}
    entry |= {"replay_buffer_class": "ReplayBuffer", "replay_buffer_kwargs": "dict(handle_timeout_termination=False)"}
    model = train("snake", preset=entry | {"train_freq": train_freq}, algo="dqn", verbose=0).model
    assert [model.train_freq.frequency, model.train_freq.unit.value] == train_freq
    assert model._n_updates > 0 and not model.replay_buffer.handle_timeout_termination


@pytest.mark.parametrize(
    ("preset", "changes", "message"),
    [
        ("ppo", {"env_kwargs.center_agent": False}, "which it leaves with center_agent: false"),
        ("ppo", {"env_kwargs.distribution_mode": "hard"}, "doors of hard mode cannot be opened"),
        ("best", {"gamma": 0.5}, "these have no effect: gamma"),
    ],
)
def test_settings_that_would_waste_the_run_get_a_warning(preset, changes, message):
    with pytest.warns(UserWarning, match=message):
        choose_spec("fruitbot", preset, overrides=changes)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "preset",
    [
        "ppo",
        "best",
        "hard",
        "general",
        "general_large",
        "general_long",
        "general_every_frame",
        "paper",
        "cs182",
        "drac",
        "plr",
        "ppg",
    ],
)
def test_the_presets_get_no_warning(preset):
    assert choose_spec("fruitbot", preset).game == "fruitbot"


@pytest.mark.parametrize(
    "sizes",
    [
        {"net_arch": [10**9]},
        {"net_arch": {"pi": [60_000, 60_000], "vf": []}},
        {"features_extractor_class": "nature_cnn", "features_extractor_kwargs": {"features_dim": 10**9}},
    ],
)
def test_sb3s_own_layers_have_limits_too(sizes):
    with pytest.raises(ValueError, match=r"net_arch|features_dim"):
        make("fruitbot", overrides={"policy": "CnnPolicy", "policy_kwargs": sizes})
