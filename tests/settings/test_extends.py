"""An entry that extends another, and additions to its lists."""

from pathlib import Path

import pytest
import yaml

from sb3_fruitbot.common.lookup import parse_parts
from sb3_fruitbot.envs.procgen.games import GAMES
from sb3_fruitbot.settings.choosing import choose_spec
from sb3_fruitbot.settings.presets import list_presets, shipped_preset
from sb3_fruitbot.settings.yaml_files import read_yaml
from sb3_fruitbot.sweeps.grid import read_jobs
from tests.helpers import run_cli

pytestmark = [pytest.mark.usefixtures("in_tmp_path"), pytest.mark.filterwarnings("error:Setting .* drops")]


def settings_of(text, game="maze", encoding="utf-8"):
    Path("mine.yml").write_text(text, encoding=encoding)
    return choose_spec(game, "mine.yml").hyperparams


def names(parts):
    return [part.short_name for part in parse_parts("parts", parts)]


@pytest.mark.parametrize(
    "text",
    [
        "extends: general\npolicy_kwargs.optimizer_kwargs.weight_decay: 0.1",
        "extends: General\r\npolicy_kwargs:\r\n  optimizer_kwargs: {weight_decay: 0.1}\r\n",
        "maze:\n  extends: general\n  policy_kwargs: {optimizer_kwargs.weight_decay: 1e-1}",
        'default:\n  extends: general\n  policy_kwargs: "dict(optimizer_kwargs=dict(weight_decay=0.1))"',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_what_is_named_differs(text, encoding):
    expected = choose_spec("maze", "general").hyperparams
    expected["policy_kwargs"]["optimizer_kwargs"]["weight_decay"] = 0.1
    assert settings_of(text, encoding=encoding) == expected


def test_a_file_extends_a_file_beside_it_and_null_removes():
    Path("ideas").mkdir()
    Path("ideas/base.yml").write_text("extends: general\ngamma: 0.5\nent_coef: 0.5")
    Path("ideas/child.yml").write_text("extends: base.yml\nent_coef: null\ncallback.LossPenaltyCallback: null")
    settings = choose_spec("maze", {"extends": "ideas/child.yml", "n_epochs": 7}).hyperparams
    assert (settings["gamma"], settings["n_epochs"], settings["callback"]) == (0.5, 7, []) and "ent_coef" not in settings


def test_a_part_is_added_to_a_list_in_a_file_an_override_and_a_sweep():
    text = "extends: general\npolicy_kwargs:\n  objectives+: [sb3_fruitbot.PredictEvents: {horizon: 3}]\n"
    objectives = settings_of(text)["policy_kwargs"]["objectives"]
    assert names(objectives) == ["PredictLastAction", "PredictEvents", "PredictChanges", "PredictEvents"]
    entry = choose_spec("maze", overrides={"vec_env_wrapper+": "sb3_fruitbot.VecCrashPenalty"}).entry
    assert names(entry.vec_env_wrapper) == ["VecTimedActions", "VecCrashPenalty"]
    Path("sweep.yml").write_text(
        "env: maze\nset: {callback+: sb3_fruitbot.LinearEntropyCallback}\n"
        "variants: {plr: {callback+: sb3_fruitbot.LevelReplayCallback}}"
    )
    (job,) = read_jobs(Path("sweep.yml")).values()
    assert names(job.hyperparams["callback"]) == ["LossPenaltyCallback", "LinearEntropyCallback", "LevelReplayCallback"]


def test_replacing_a_list_says_what_it_drops_unless_it_was_emptied_first():
    message = r"drops PredictLastAction and PredictChanges. To add to the list, write objectives\+"
    with pytest.warns(UserWarning, match=message):
        settings_of("extends: general\npolicy_kwargs: {objectives: [sb3_fruitbot.PredictEvents]}")
    emptied = settings_of("extends: general\npolicy_kwargs: {objectives: null, objectives+: [sb3_fruitbot.PredictEvents]}")
    assert names(emptied["policy_kwargs"]["objectives"]) == ["PredictEvents"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: genral", "mine.yml cannot extend genral. Unknown preset 'genral'. Did you mean 'general'"),
        ("extends: gone.yml", "mine.yml cannot extend gone.yml. No such hyperparameter file"),
        ("extends: ppo", "ppo has no entry for maze"),
        ("extends: mine.yml", "in a cycle: mine.yml -> mine.yml"),
        ("extends: other.yml", "in a cycle: mine.yml -> other.yml -> mine.yml"),
        ("extends: [general, paper]", "the name of one preset or file"),
        ("extends:\ngamma: 0.5", "the name of one preset or file"),
        ("extends: general\ngamma:", "gamma has no value"),
        ("extends: general\ngamma+: 0.1", "Unknown list to add to 'gamma'"),
        ("extends: general\ngama: 0.1", "Did you mean 'gamma'"),
    ],
)
def test_a_mistake_is_one_line(text, message):
    Path("other.yml").write_text("extends: mine.yml")
    Path("mine.yml").write_text(text)
    with pytest.raises(SystemExit, match=message) as refusal:
        run_cli("train", "maze", "--preset", "mine.yml")
    assert "\n" not in str(refusal.value) and not Path("logs").exists()


@pytest.mark.parametrize("name", list_presets())
def test_a_preset_is_printed_whole(name, capsys):
    run_cli("presets", name)
    Path("copy.yml").write_text(text := capsys.readouterr().out)
    assert "extends" not in text and text.startswith("# ")
    assert yaml.safe_load(text).keys() == shipped_preset(name).keys()
    assert read_yaml(Path("copy.yml")) == shipped_preset(name)


def test_one_key_serves_all_16_games_but_those_with_an_entry_of_their_own():
    Path("mine.yml").write_text("procgen: {extends: general, gamma: 0.5}\nmaze: {extends: general, gamma: 0.6}")
    gammas = {game: choose_spec(game, "mine.yml").entry.gamma for game in [*GAMES, "procgen-heist-v0"]}
    assert gammas.pop("maze") == 0.6 and set(gammas.values()) == {0.5}
    with pytest.raises(ValueError, match="has no entry for snake"):
        choose_spec("snake", "mine.yml")
