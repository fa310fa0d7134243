import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

from tests.helpers import need, run_cli, saved

RUN = Path("logs/mine/base/seed1")
#: Long enough to be stopped in the middle.
LONG = 64 * 100


def sweep_until_checkpoint(*flags):
    process = subprocess.Popen([sys.executable, "-m", "sb3_fruitbot", "sweep", "mine.yml", *flags])
    while not (RUN / "checkpoint.zip").exists():
        assert process.poll() is None
        time.sleep(0.05)
    return process


def assert_resumed_to_its_end(stopped_at, budget):
    steps = pd.read_csv(RUN / "progress.csv")["time/total_timesteps"]
    assert 0 < stopped_at < budget == saved(RUN / "snake.zip").steps == steps.iloc[-1]
    assert steps.is_unique and steps.is_monotonic_increasing and steps[0] <= stopped_at
    assert f"Budget: {budget - stopped_at:,} steps" in (RUN / "output.txt").read_text()


@pytest.mark.slow
def test_a_failure_stops_no_other_run_and_finished_runs_are_skipped(write_sweep, capsys):
    path = write_sweep(
        variants={"diverges": {"learning_rate": 1e38, "n_epochs": 9}, "fine": {"env": "fruitbot", "frames": 512}}
    )
    with pytest.raises(SystemExit, match="1 of 2 runs failed: diverges/seed1"):
        run_cli("sweep", path)
    assert pd.read_csv("logs/mine/report_runs.csv")["state"].tolist() == ["unfinished", "finished"]
    assert "Score on unseen levels 200-201" in capsys.readouterr().out

    run_cli("sweep", write_sweep(variants={"fine": {"env": "fruitbot", "frames": 512}}))
    assert "Starting" not in capsys.readouterr().out
    with pytest.raises(SystemExit, match="holds another run, which differs in n_timesteps"):
        run_cli("sweep", write_sweep(variants={"fine": {"env": "fruitbot", "frames": 1024}}))


@pytest.mark.slow
def test_a_killed_sweep_resumes_and_its_runs_keep_to_their_threads(write_sweep, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    write_sweep(frames=LONG)
    process = sweep_until_checkpoint()
    (trainer,) = psutil.Process(process.pid).children()
    assert trainer.environ()["OMP_NUM_THREADS"] == "1"
    process.kill()
    trainer.kill()
    psutil.wait_procs([trainer], timeout=1)
    process.wait()
    stopped_at = saved(RUN / "checkpoint.zip").steps
    run_cli("sweep", "mine.yml")
    assert_resumed_to_its_end(stopped_at, LONG)


@pytest.mark.slow
@pytest.mark.parametrize("signal_name", ["SIGHUP", "SIGKILL"])
def test_the_runs_of_a_sweep_that_is_gone_save_and_stop_and_go_on_with_their_own_code(write_sweep, signal_name):
    code = "def size(policy, batch, output):\n    return {'size': output.values * 0 + VERSION}"
    Path("myidea.py").write_text(code.replace("VERSION", "1"))
    write_sweep(frames=LONG, set={"policy": "GmmMlpPolicy", "policy_kwargs": {"objectives": "myidea.size"}})
    process = sweep_until_checkpoint()
    (trainer,) = psutil.Process(process.pid).children()
    process.send_signal(getattr(signal, signal_name))
    process.wait()
    while trainer.is_running() and trainer.status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.05)
    stopped_at = saved(RUN / "snake.zip").steps

    Path("myidea.py").write_text(code.replace("VERSION", "2"))
    # Opening the model imported it, and the command would be a new process.
    del sys.modules["myidea"]
    with pytest.warns(UserWarning, match="myidea.py changed after 1 of the runs began"):
        run_cli("sweep", "mine.yml")
    assert_resumed_to_its_end(stopped_at, LONG)
    assert set(pd.read_csv(RUN / "progress.csv")["train/size"].dropna()) == {1}
    assert [path.read_text() for path in (RUN / "code").rglob("*.py")] == [code.replace("VERSION", "1")]


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """A head with no CPUs on loopback, and a way to start workers with one, which have a folder of their own."""
    need("ray")
    # Ray would replace 127.0.0.1 with the machine's outer address.
    host = "127.0.0.2"
    with socket.create_server((host, 0)) as probe:
        port = probe.getsockname()[1]
    settings = {"AUTH_MODE": "token", "AUTH_TOKEN": secrets.token_hex(32), "USAGE_STATS_ENABLED": "0"}
    for name, value in {**settings, "GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S": "0"}.items():
        monkeypatch.setenv(f"RAY_{name}", value)
    (worker_folder := tmp_path / "worker").mkdir()
    # Without this file in its home, the head asks cloud metadata services where it runs, even with usage stats off.
    (worker_folder / "ray_bootstrap_config.yaml").write_text("{}")
    variables = {**os.environ, "HOME": str(worker_folder), "TMPDIR": str(worker_folder), "PYTHONUNBUFFERED": "1"}
    start = [Path(sys.executable).with_name("ray"), "start", "--block", f"--node-ip-address={host}", "--num-gpus=0"]
    start += ["--object-store-memory=100000000", "--min-worker-port=0", "--max-worker-port=0"]
    with ExitStack() as stack:
        # The paths of Ray's sockets must be short.
        state = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        head = ["--head", f"--port={port}", "--num-cpus=0", "--include-dashboard=false", f"--temp-dir={state}"]

        def start_node(flags=(f"--address={host}:{port}", "--num-cpus=1")):
            node = subprocess.Popen([*start, *flags], cwd=worker_folder, env=variables, stdout=subprocess.PIPE, text=True)
            stack.enter_context(node)
            stack.callback(node.terminate)
            assert any("Ray runtime started" in line for line in node.stdout)
            return node

        start_node(head)
        yield f"{host}:{port}", worker_folder, start_node


@pytest.mark.skipif(sys.platform != "linux", reason="Ray joins several nodes only on Linux")
def test_a_ray_cluster_runs_stops_and_resumes_without_a_shared_disk(write_sweep, cluster, python):
    address, worker_folder, start_worker = cluster
    start_worker()
    # The worker is given this file only through Ray.
    Path("myidea.py").write_text("def size(policy, batch, output):\n    return {'size': output.values.square()}")
    write_sweep(frames=LONG, set={"policy": "GmmMlpPolicy", "policy_kwargs": {"objectives": "myidea.size"}})
    # SB3 imports a package of this name if there is one.
    Path("gym.py").write_text(f"open({str(Path('marker').resolve())!r}, 'w')")
    process = subprocess.Popen([Path(sys.executable).with_name("sb3-fruitbot"), "sweep", "mine.yml", "--ray-address", address])
    while not list(worker_folder.glob("sb3-fruitbot-*/checkpoint.zip")):
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert not Path("marker").exists()
    Path("gym.py").unlink()
    stopped_at = saved(RUN / "snake.zip").steps

    assert "Finished base/seed1" in python("-m", "sb3_fruitbot", "sweep", "mine.yml", "--ray-address", address)
    assert_resumed_to_its_end(stopped_at, LONG)
    assert "train/size" in pd.read_csv(RUN / "progress.csv")
    assert Path("logs/mine/report.html").is_file() and not list(worker_folder.glob("sb3-fruitbot-*"))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Ray joins several nodes only on Linux")
def test_a_run_whose_machine_is_lost_goes_on_by_itself_on_another(write_sweep, cluster):
    address, _, start_worker = cluster
    worker = psutil.Process(start_worker().pid)
    # The run dawdles on the first machine, so that a checkpoint of it is copied long before its end.
    Path("myidea.py").write_text(
        "import os, time\nfrom stable_baselines3.common.callbacks import BaseCallback\n"
        "class Dawdle(BaseCallback):\n"
        f"    def _on_step(self): return time.sleep(0.02 * os.path.exists({str(Path('dawdle').resolve())!r})) or True"
    )
    Path("dawdle").touch()
    write_sweep(frames=LONG, set={"callback": "myidea.Dawdle"})
    process = sweep_until_checkpoint("--ray-address", address)
    for part in [worker, *worker.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            part.kill()
    stopped_at = saved(RUN / "checkpoint.zip").steps
    Path("dawdle").unlink()
    start_worker()
    assert process.wait() == 0
    assert_resumed_to_its_end(stopped_at, LONG)
