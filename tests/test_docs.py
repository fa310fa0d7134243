import re
from pathlib import Path

import pandas as pd
import pytest
import yaml

from sb3_fruitbot import evaluate, read_runs, train
from sb3_fruitbot.common.lookup import parse_parts
from sb3_fruitbot.settings.choosing import choose_spec
from sb3_fruitbot.sweeps.grid import read_jobs
from tests.helpers import need

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
#: The examples of extending.md are files, which test_extending.py trains with.
SCRIPT_PAGES = [page for page in PAGES if page.name != "extending.md"]
EXAMPLES = [
    (page.name, code) for page in SCRIPT_PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
]


@pytest.mark.parametrize("code", [pytest.param(code, id=name) for name, code in EXAMPLES])
def test_python_examples_run(code, in_tmp_path, capsys):
    exec(code, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_example_sweep_has_the_runs_that_its_page_says(tmp_path):
    (example,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/sweeps.md").read_text(), re.DOTALL)
    (tmp_path / "sweep.yml").write_text(example)
    names = read_jobs(tmp_path / "sweep.yml")
    assert len(names) == 24 and "plain,value_head=gmm,penalty=8/seed1" in names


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


@pytest.mark.slow
def test_the_dm_control_example_trains_evaluates_and_reports(in_tmp_path):
    need("dm_control")
    example = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/games.md").read_text(), re.DOTALL)[-1]
    Path("mine.yml").write_text(example)
    changes = {"n_envs": 2, "evaluation.test_episodes": 1}
    run = train("cartpole-balance", preset="mine.yml", frames=256, overrides=changes, verbose=0)
    assert pd.read_csv(run.folder / "progress.csv")["curiosity/bonus"][0] > 0
    assert read_runs("logs")["return"].tolist() == [evaluate(run.folder).mean_return]
