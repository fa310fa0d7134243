"""A folder's runs go on with the presets that they began with."""

import json
from pathlib import Path

import pytest
import yaml

from sb3_fruitbot import train
from tests.helpers import TINY_SIZES, changed_preset, run_cli

pytestmark = pytest.mark.usefixtures("in_tmp_path")
CALL = {"frames": 256, "seed": 1, "overrides": TINY_SIZES, "folder": "logs/mine/env=bigfish/seed1", "verbose": 0}
EARLIER = {
    "policy_kwargs.features_extractor_class": "column_cnn",
    "policy_kwargs.objectives": None,
    "vec_env_wrapper": None,
    "vec_env_wrapper+": [{"sb3_fruitbot.VecTimedActions": {"n_frames": 4}}],
}
CHANGED = "began with other settings than the preset general has now"


def extractor_of(run):
    return run.spec.entry.policy_kwargs["features_extractor_class"]


@pytest.mark.parametrize("keeps_presets", [True, False], ids=["this release", "an earlier release"])
@pytest.mark.parametrize("preset", [None, {"extends": "general", "gamma": 0.9}], ids=["itself", "as a parent"])
def test_a_call_goes_on_as_it_began_and_still_notices_the_users_own_changes(monkeypatch, keeps_presets, preset):
    with changed_preset(monkeypatch, "general", EARLIER):
        folder = train("bigfish", preset=preset, **CALL).folder
    (folder / "scores.json").unlink()
    if not keeps_presets:
        (folder / "presets.yml").unlink()
    for change in ({"seed": 2}, {"frames": 512}, {"overrides": TINY_SIZES | {"ent_coef": 0.5}}, {"preset": "paper"}):
        if keeps_presets or not (preset and "preset" in change):
            with pytest.raises(ValueError, match="holds another run"):
                train("bigfish", **{"preset": preset, **CALL, **change})
    with pytest.warns(UserWarning, match=CHANGED):
        assert extractor_of(train("bigfish", preset=preset, **CALL)) == "column_cnn"
    assert extractor_of(train("bigfish", preset=preset, **CALL | {"folder": "new"})) == "symmetric_cnn"


def test_leaving_out_an_override_is_noticed():
    train("bigfish", **CALL | {"overrides": TINY_SIZES | {"ent_coef": 0.5}})
    with pytest.raises(ValueError, match="differs in ent_coef"):
        train("bigfish", **CALL)


def test_the_games_that_an_earlier_releases_sweep_had_not_begun_get_its_preset_too(capsys, monkeypatch):
    sweep = {"frames": 256, "seeds": [1], "set": TINY_SIZES, "grid": {"env": ["bigfish", "maze"]}}
    Path("mine.yml").write_text(yaml.safe_dump(sweep))
    with changed_preset(monkeypatch, "general", EARLIER):
        folder = train("bigfish", **CALL, method="mine").folder
    with pytest.warns(UserWarning, match=CHANGED):
        run_cli("sweep", "mine.yml", "--dry-run")
    lines = capsys.readouterr().out.splitlines()
    # The earlier preset decides once in four frames, and today's once in two.
    assert json.loads((folder / "run.json").read_text())["hyperparams"]["n_timesteps"] == 64
    assert [(line.split()[0], line.split()[-2]) for line in lines] == [("finished", "64"), ("new", "64")]


def test_a_users_own_file_of_that_name_is_never_replaced():
    text = "bigfish: {extends: general}"
    Path("presets.yml").write_text(text)
    with pytest.raises(SystemExit, match=r"presets\.yml is in the way"):
        run_cli("train", "bigfish", "--preset", "presets.yml", "-o", ".")
    assert Path("presets.yml").read_text() == text
