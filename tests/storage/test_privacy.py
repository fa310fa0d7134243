"""What is made for sharing holds no secret, no home folder, and no code that the run does not need."""

import base64
import json
import re
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from sb3_fruitbot import evaluate, train
from tests.helpers import TINY_SIZES, run_cli, run_zoo

pytestmark = pytest.mark.usefixtures("in_tmp_path")
TINY = TINY_SIZES | {"n_timesteps": 64}
TOKEN = "xoxb-7Hq2Zk9"
NOTIFY = """
from pathlib import Path
from stable_baselines3.common.callbacks import BaseCallback

class Notify(BaseCallback):
    def __init__(self, bot, every=1):
        super().__init__()
        self.bot = bot
        self.every = every

    def _on_step(self):
        Path("sent").write_text(self.bot)
        return True
"""


def contents(path):
    """A file's bytes, those of its members, and those of the pickles that they hold as text."""
    found = [path.read_bytes()]
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            found = [archive.read(name) for name in archive.namelist()]
    for text in [text for content in found for text in re.findall(rb'"([\w+/=]{16,})"', content)]:
        with suppress(ValueError):
            found.append(base64.b64decode(text))
    return found


def files_with(text, *folders):
    files = [path for folder in folders for path in Path(folder).rglob("*") if path.is_file()]
    assert files
    return [path for path in files if any(text.encode() in content for content in contents(path))]


def import_from_here(name):
    sys.path.insert(0, str(Path.cwd()))
    return __import__(name)


def test_only_the_modules_that_the_parts_need_are_copied():
    Path("keys.py").write_text(f"TOKEN = '{TOKEN}'")
    Path("sizes.py").write_text("FACTOR = 2")
    Path("unused.py").write_text("")
    Path("mywrappers.py").write_text(
        "import gymnasium, sizes\nclass Scaled(gymnasium.RewardWrapper):\n    def reward(self, reward): return sizes.FACTOR"
    )
    Path("notify.py").write_text(f"import keys\n{NOTIFY}")
    import_from_here("unused")
    callback = import_from_here("notify").Notify(import_from_here("keys").TOKEN)
    folder = train("snake", overrides=TINY | {"env_wrapper": "mywrappers.Scaled", "callback": [callback]}, verbose=0).folder
    assert sorted(path.name for path in (folder / "code").iterdir()) == ["mywrappers.py", "notify.py", "sizes.py"]
    assert files_with(TOKEN, folder) == []


@pytest.mark.parametrize("form", ["instance", "arguments", "zoo's file", "zoo's flag"])
def test_a_callbacks_token_stays_with_its_user(form, monkeypatch):
    Path("notify.py").write_text(NOTIFY)
    callback = {"notify.Notify": {"bot": TOKEN, "every": 5}}
    zoo = ("train", "--env", "snake", "-tb", "board")
    if form == "zoo's file":
        Path("mine.yml").write_text(yaml.safe_dump({"snake": {"policy": "MlpPolicy", **TINY, "callback": [callback]}}))
        run_zoo(*zoo, "-conf", "mine.yml")
    elif form == "zoo's flag":
        words = (*zoo, "-params", *(f"{key}:{value}" for key, value in (TINY | {"callback": [callback]}).items()))
        monkeypatch.setattr(sys, "orig_argv", ["python", "-m", "rl_zoo3.train", *words[1:]])
        run_zoo(*words)
    else:
        if form == "instance":
            callback = import_from_here("notify").Notify(TOKEN)
        train("snake", overrides=TINY | {"callback": [callback]}, tensorboard_log="board", verbose=0)
    run_cli("report", "logs", "--clips", 0)
    assert files_with(TOKEN, "logs", "board", "report") == []
    assert Path("logs/ppo/snake_1/run.json") in files_with("notify.Notify", "logs")

    Path("sent").unlink()
    train(resume="logs/ppo/snake_1", frames=64, verbose=0)
    assert Path("sent").read_text() == TOKEN
    assert files_with(TOKEN, "logs") == []

    monkeypatch.setenv("SB3_FRUITBOT_HOME", "another_user")
    assert evaluate("logs/ppo/snake_1").episodes
    with pytest.raises(ValueError, match="private to the user who trained it"):
        train(resume="logs/ppo/snake_1", frames=64, trust_code=True, verbose=0)
    train(resume="logs/ppo/snake_1", frames=64, overrides={"callback": None}, trust_code=True, verbose=0)


def test_a_sweep_hands_a_token_to_its_runs_and_stores_none():
    Path("notify.py").write_text(NOTIFY)
    variant = TINY | {"callback": [{"notify.Notify": {"bot": TOKEN}}]}
    Path("sweep.yml").write_text(json.dumps({"env": "snake", "variants": {"mine": variant}}))
    run_cli("sweep", "sweep.yml")
    run_cli("sweep", "sweep.yml")
    assert Path("sent").read_text() == TOKEN
    assert files_with(TOKEN, "logs") == []


def test_the_home_folder_is_in_no_file(monkeypatch, python):
    home = Path("home_of_ada").resolve()
    home.mkdir()
    (home / "script.py").write_text(
        "import sb3_fruitbot, pathlib\n"
        f"entry = {TINY!r} | {{'learning_rate': lambda progress: 0.001}}\n"
        "home = pathlib.Path.home()\n"
        "first = sb3_fruitbot.train('snake', overrides=entry, folder=home / 'runs/a', tensorboard_log=home / 'runs/board')\n"
        "sb3_fruitbot.train('snake', fine_tune=first.folder, folder=home / 'runs/b', tensorboard_log=home / 'runs/board')\n"
        "sb3_fruitbot.train(resume=first.folder, frames=64, folder=home / 'runs/c')"
    )
    monkeypatch.setenv("HOME", str(home))
    python(home / "script.py")
    run_zoo("train", "--env", "snake", "-i", home / "runs/a/snake.zip", "-n", 64, "-f", home / "runs/zoo")
    run_cli("report", home / "runs", "--clips", 0)
    assert files_with(home.name, home / "runs", "report") == []
