"""What is left of a dataset when collecting is killed, fails to write, or meets another writer."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sb3_fruitbot import collect
from sb3_fruitbot.outputs.datasets import sources, writer
from tests.outputs.test_collect import AGENT, actions_of, datasets, load  # noqa: F401

ID = "procgen/fruitbot-v0"
#: Two batches, of one episode and of two.
SMALL = {"episodes": 3, "num_levels": 1, "verbose": False}
#: Forks a collect for each N, and kills it just before its Nth change to a file or a folder, until one completes.
KILL_AT_EACH_CHANGE = """
import itertools, os, shutil, signal, sys
from pathlib import Path
import h5py, minari, numpy as np
from sb3_fruitbot.envs.episode import Episode
from sb3_fruitbot.envs.factory import make_task
from sb3_fruitbot.outputs.datasets.sources import ProcgenSource, _arrays
from sb3_fruitbot.outputs.datasets.place import DatasetPlace
from sb3_fruitbot.outputs.datasets.writer import DatasetWriter

task = make_task("fruitbot", {})
source = ProcgenSource(task, task.config)

def write(actions):
    place = DatasetPlace("procgen/fruitbot-v0", overwrite=True)
    with place.claim():
        writer = DatasetWriter(place, source, {})
        writer.start("", "")
        for action in actions:
            episode = Episode(0, [action], [0.0], True, False)
            writer.add(episode, _arrays(episode, np.full((2, 64, 64, 3), action, np.uint8), np.array([action]), True))
            writer.flush()
            Path("stored").write_text(str(len(writer.returns)))
        writer.finish()

def kill_at_change(number):
    changes = itertools.count()
    def count(event, arguments):
        is_write = event == "open" and arguments[1] in ("w", "r+") and str(arguments[0]) != "stored"
        is_change = is_write or event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
        if is_change and next(changes) == number:
            os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(count)

for number in itertools.count():
    os.environ["MINARI_DATASETS_PATH"] = f"killed/{number}"
    if os.path.exists("earlier"):
        shutil.copytree("earlier", f"killed/{number}")
    Path("stored").write_text("0")
    if os.fork() == 0:
        kill_at_change(number)
        write([1, 2])
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    assert status in (0, -signal.SIGKILL)
    os.makedirs(f"killed/{number}", exist_ok=True)
    shutil.copy("stored", f"killed/{number}/stored")
    if status == 0:
        break
"""
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="no fork and no limit on a file's size")


def contents(root):
    """The actions of each dataset that Minari's folder shows, by its id. Every episode is read."""
    ids = [path.parent.relative_to(root).as_posix() for path in root.glob("procgen/[!.]*/data")]
    return {dataset_id: actions_of(load(dataset_id)) for dataset_id in ids}


@needs_posix
@pytest.mark.parametrize("overwrites", [False, True])
def test_a_kill_at_any_change_loses_no_stored_episode(overwrites, python, tmp_path, monkeypatch):
    earlier = None
    if overwrites:
        monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "earlier"))
        earlier = actions_of(collect(AGENT, episodes=1, num_levels=1))
    python("-c", KILL_AT_EACH_CHANGE)
    roots = list((tmp_path / "killed").iterdir())
    assert len(roots) > 20
    for root in roots:
        monkeypatch.setenv("MINARI_DATASETS_PATH", str(root))
        found = contents(root)
        new = [actions for actions in found.values() if actions != earlier]
        assert new in ([], [[[1]]], [[[1], [2]]])
        assert sum(map(len, new)) >= int((root / "stored").read_text())
        if overwrites:
            assert found.get(ID) == earlier or new == [[[1], [2]]]
    shutil.rmtree(tmp_path / "killed")


@pytest.mark.slow
@needs_posix
def test_a_second_collect_is_refused_until_the_first_is_killed(datasets):  # noqa: F811
    command = [sys.executable, "-m", "sb3_fruitbot", "collect", AGENT, "--num-levels", "4", "--frames", "2e5"]
    with subprocess.Popen(command) as first:
        try:
            while not (datasets / ID).exists():
                with pytest.raises(subprocess.TimeoutExpired):
                    first.wait(0.02)
            first.send_signal(signal.SIGSTOP)
            with pytest.raises(ValueError, match="Another process is collecting"):
                collect(AGENT, overwrite=True, **SMALL)
        finally:
            first.kill()
    assert sum(len(episode) for episode in load()) == load().total_steps >= 4000
    assert len(collect(AGENT, overwrite=True, **SMALL)) == 3


def before_each_batch_is_filmed(monkeypatch, *actions):
    """Each episode gets a file of its own, and the next of ``actions`` is called before each batch."""
    film = sources.film
    remaining = list(actions)

    def act_and_film(*arguments):
        remaining.pop(0)()
        return film(*arguments)

    monkeypatch.setattr(writer, "_BYTES_PER_FILE", 1)
    monkeypatch.setattr(sources, "film", act_and_film)


def nothing():
    pass


@needs_posix
@pytest.mark.parametrize("overwrites", [False, True])
def test_a_failed_write_keeps_the_stored_episodes_and_the_earlier_dataset(overwrites, datasets, monkeypatch, capsys):  # noqa: F811
    import resource

    expected = actions_of(collect(AGENT, "whole-v0", **SMALL))[:1]
    if overwrites:
        earlier = actions_of(collect(AGENT, episodes=1, num_levels=1, seed=1))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    before_each_batch_is_filmed(monkeypatch, nothing, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, limits[1])))
    try:
        with pytest.raises(OSError, match="Cannot write"):
            collect(AGENT, overwrite=True, **SMALL)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    found = contents(datasets)
    if overwrites:
        assert found.pop(ID) == earlier
    ((dataset_id, actions),) = found.items()
    assert actions == expected and f"Stopped early. {dataset_id} holds 1 whole episodes" in capsys.readouterr().out


def test_overwriting_leaves_only_the_new_dataset(datasets):  # noqa: F811
    import minari

    collect(AGENT, episodes=1, num_levels=1)
    collect(AGENT, overwrite=True, **SMALL)
    assert minari.list_local_datasets()[ID]["total_episodes"] == 3
    assert {path.name for path in (datasets / "procgen").iterdir()} == {"fruitbot-v0", "namespace_metadata.json"}


def test_a_reader_does_not_stop_the_writer(monkeypatch):
    readers = []

    def start_reading():
        readers.append(load().iterate_episodes())
        next(readers[0])

    before_each_batch_is_filmed(monkeypatch, nothing, start_reading)
    assert len(collect(AGENT, **SMALL)) == 3 and readers


@pytest.mark.parametrize("n_earlier_batches", [0, 1])
def test_another_programs_dataset_is_not_written_over(n_earlier_batches, datasets, monkeypatch):  # noqa: F811
    other = collect(AGENT, "other-v0", episodes=1, num_levels=1, seed=1)

    def take_the_id():
        shutil.rmtree(datasets / ID, ignore_errors=True)
        shutil.copytree(Path(other.spec.data_path), datasets / ID / "data")

    before_each_batch_is_filmed(monkeypatch, *[nothing] * n_earlier_batches, take_the_id)
    with pytest.raises(ValueError, match="Another program"):
        collect(AGENT, **SMALL)
    assert actions_of(load()) == actions_of(other)
