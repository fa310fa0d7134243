import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch as th
from hypothesis import settings

from tests.helpers import TINY_RUN, need, run_zoo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
# The tests run in parallel, so each keeps to one thread, as do the processes that it starts.
th.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(params=["envpool", pytest.param("procgen", marks=pytest.mark.official_engine)])
def engine(request):
    need(request.param)
    return request.param


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def python(tmp_path):
    """Run Python in a fresh process and an empty folder, and return what it printed."""

    def run(*args, **environment):
        command = [sys.executable, *map(str, args)]
        result = subprocess.run(command, cwd=tmp_path, env={**os.environ, **environment}, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory) -> Path:
    """A finished run of the default recipe. Tests must not change it."""
    folder = tmp_path_factory.mktemp("logs")
    run_zoo("train", *TINY_RUN, "-f", folder, "--save-freq", 128, "--eval-freq", 128)
    return folder / "ppo" / "fruitbot_1"
