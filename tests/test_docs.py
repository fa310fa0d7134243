import re
from pathlib import Path

import pytest
import yaml

import sb3_fruitbot
from sb3_fruitbot.common.lookup import parse_parts
from sb3_fruitbot.settings.choosing import choose_spec
from tests.helpers import need

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), ROOT / "benchmarks/README.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^\.\. auto\w+:: (\w+)$", (ROOT / "docs/reference.rst").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(sb3_fruitbot.__all__)


@pytest.mark.parametrize("line", re.findall(r"\| `(- [^`]*|frame_stack[^`]*)` \|", (ROOT / "docs/games.md").read_text()))
def test_each_wrapper_line_works_on_a_real_game(line):
    if "ButtonCombos" in line:
        need("stable_retro")
        import stable_retro

        (part,) = parse_parts("env_wrapper", yaml.safe_load(line))
        with part.make(stable_retro.make("Airstriker-Genesis-v0", render_mode=None)) as env:
            assert env.action(2).sum() == 2
        return
    parsed = yaml.safe_load(line)
    key = "vec_env_wrapper" if ".Vec" in line else "env_wrapper"
    entry = {"policy": "CnnPolicy", "n_timesteps": 1, **({key: parsed} if isinstance(parsed, list) else parsed)}
    env = choose_spec("breakout-icm", entry).task.make_env(1, 0, training=True)
    env.reset()
    assert env.step([0])[0][0] in env.observation_space
