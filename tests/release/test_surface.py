"""Programs written against format 1's release keep working. Never change these tests to make them pass."""

import json

import pytest

from sb3_fruitbot import evaluate
from tests.release.outputs import public_surface
from tests.release.test_stored_runs import STORED

RELEASED = json.loads((STORED / "surface.json").read_text())


@pytest.fixture(scope="module")
def today():
    return public_surface()


@pytest.mark.parametrize("name", RELEASED["names"])
def test_each_name_keeps_its_arguments_their_order_and_their_defaults(name, today):
    released, current = RELEASED["names"][name], today["names"][name]
    assert {(key, default) for key, _, default in released} <= {(key, default) for key, _, default in current}
    in_order = [key for key, by_position, _ in released if by_position]
    assert [key for key, by_position, _ in current if by_position][: len(in_order)] == in_order
    new_keys = {key for key, _, default in current if default == "'required'"} - {key for key, *_ in released}
    assert not new_keys


@pytest.mark.parametrize("kind", ["flags", "presets", "policy_names"])
def test_flags_presets_and_policy_names_are_still_there(kind, today):
    for name, items in RELEASED[kind].items():
        assert set(items) <= set(today[kind][name]), name


@pytest.mark.parametrize("kind", ["sweeps", "env_ids"])
def test_sweeps_and_env_ids_are_still_there(kind, today):
    assert set(RELEASED[kind]) <= set(today[kind])


def test_an_evaluation_keeps_its_attributes():
    result = evaluate(STORED / "runs/gmm", num_levels=2)
    names = {
        "scores train_frames seed deterministic notes mean_return ci95 episodes gap to_dict save_json save_csv print": result,
        "label config episodes returns mean_return ci95 statistics": result.scores[0],
        "game distribution_mode levels": result.scores[0].config,
        "level actions rewards completed crashed metrics score frames to_dict": result.episodes[0],
    }
    assert [name for words, owner in names.items() for name in words.split() if not hasattr(owner, name)] == []
