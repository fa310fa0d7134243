import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch as th
from hypothesis import settings

from sb3_fruitbot.common import user_modules
from tests.helpers import TINY_RUN, need, run_zoo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
# The tests run in parallel, so each keeps to one thread, as do the processes that it starts.
th.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"
# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Under nohup the same goes for a closed terminal.
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        # A fresh process takes seconds to import torch.
        if "python" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.slow)
        if item.get_closest_marker("cuda") and not th.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="no GPU"))


@pytest.fixture(scope="session", autouse=True)
def own_state_folder(tmp_path_factory):
    """The tests' trusted files and private settings stay out of the real home folder."""
    os.environ["SB3_FRUITBOT_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(params=["envpool", pytest.param("procgen", marks=pytest.mark.official_engine)])
def engine(request):
    need(request.param)
    return request.param


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    """An empty working folder. Whatever modules a test writes there are forgotten after it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(user_modules, "_searched_folders", [])
    monkeypatch.setattr(user_modules, "_named", set())
    yield tmp_path
    for path in user_modules.user_modules():
        del sys.modules[user_modules.module_name_of(path)]


@pytest.fixture
def python(tmp_path):
    """Run Python in a fresh process and an empty folder, and return what it printed."""

    def run(*args, status=0, **environment):
        command = [sys.executable, *map(str, args)]
        result = subprocess.run(command, cwd=tmp_path, env={**os.environ, **environment}, capture_output=True, text=True)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory) -> Path:
    """A finished run of the default recipe. Tests must not change it."""
    folder = tmp_path_factory.mktemp("logs")
    run_zoo("train", *TINY_RUN, "-f", folder, "--save-freq", 128, "--eval-freq", 128)
    return folder / "ppo" / "fruitbot_1"
