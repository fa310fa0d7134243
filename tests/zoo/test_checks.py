from pathlib import Path

import pytest

from sb3_fruitbot.zoo.checks import check_entry
from sb3_fruitbot.zoo.presets import read_entry
from tests.helpers import run_zoo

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
    return check_entry(read_entry("entry.yml", "ppo", "fruitbot")[1], "ppo", "fruitbot", {})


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
        (CLEAN.replace("5000000", "5,000,000"), "n_timesteps must be a whole number"),
        (CLEAN.replace("fruitbot:", "coinrun:", 1) + "default: {policy: MlpPolicy}", "no entry for fruitbot"),
        (CLEAN.replace("  policy: ProcgenCnnPolicy\n", ""), "needs the key policy"),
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
        (["-params", "gamma:1.5"], "gamma must be a number from 0 to 1"),
        (["-params", "learning_rate:'lin_x'"], "learning_rate must be a number"),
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
        (["--algo", "dqn"], "pass your own with -conf"),
        (["-conf", "papr"], "Did you mean 'paper'"),
        (["-conf", "missing.yml"], "No such hyperparameter file"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(flags, message):
    with pytest.raises(ValueError, match=message):
        run_zoo("train", "--env", "fruitbot", *flags)
    assert not Path("logs").exists()
