from collections import defaultdict

import numpy as np
import pytest

from sb3_fruitbot import evaluate, make_procgen_vec_env
from sb3_fruitbot.envs.procgen.games import ACTION_NAMES
from sb3_fruitbot.envs.procgen.keyboard import action_for
from tests.helpers import run_cli


def test_each_action_has_its_keys():
    assert [action_for(name.lower().split("-")) for name in ACTION_NAMES] == list(range(15))
    assert ACTION_NAMES[action_for(["left", "right"])] == "stay"


def test_a_person_who_holds_one_key_gets_its_score_beside_the_agents(monkeypatch, capsys):
    import pygame

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr("sb3_fruitbot.envs.window.FRAMES_PER_SECOND", 0)
    monkeypatch.setattr(pygame.key, "get_pressed", lambda: defaultdict(bool, {pygame.K_LEFT: True}))
    run_cli("play", "--level", 203)
    env = make_procgen_vec_env(start_level=203, num_levels=1)
    env.reset()
    own, agents = env.step(np.full((1, 1000), 1))[1][0], evaluate("pretrained", levels=[203]).mean_return
    assert capsys.readouterr().out.endswith(f"You scored {own:g}, and the agent {agents:g}.\n")


def test_without_a_display_it_says_so(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "none such")
    with pytest.raises(SystemExit, match="no display"):
        run_cli("play")
