from pathlib import Path

import pytest

from sb3_fruitbot.sweep.grid import SWEEP_FOLDER, find_sweep, read_jobs
from tests.helpers import run_cli


def test_settings_are_variants_times_grid_times_seeds(write_sweep):
    variants = {"plain": {"vec_env_wrapper.VecTimedActions": None}, "timed": None}
    grid = {"vec_env_wrapper.VecCrashPenalty.penalty": [0, 4], "policy_kwargs.value_head": ["gmm"]}
    jobs = read_jobs(write_sweep(env="fruitbot", frames=1100, seeds=[5, 6], variants=variants, grid=grid))
    names = [f"{variant},penalty={penalty},value_head=gmm" for variant in variants for penalty in (0, 4)]
    assert [job.name for job in jobs] == [f"{name}/seed{seed}" for seed in (5, 6) for name in names]
    entries = [job.run.hyperparams for job in jobs[:4]]
    assert [entry["n_timesteps"] for entry in entries] == [1088, 1088, 256, 256]
    assert [job.run.setup.vec_wrappers[-1][1]["penalty"] for job in jobs[:4]] == [0, 4, 0, 4]
    assert all(
        entry["policy_kwargs"]["value_head"] == "gmm" and "optimizer_class" in entry["policy_kwargs"] for entry in entries
    )


@pytest.mark.parametrize("name", [path.stem for path in SWEEP_FOLDER.glob("*.yml")])
def test_shipped_sweeps_hold_different_runs(name):
    runs = [(job.run.game, job.run.seed, str(job.run.hyperparams)) for job in read_jobs(find_sweep(name))]
    assert len(set(runs)) == len(runs) >= 3


def test_a_conf_is_found_beside_the_sweep_and_names_stay_inside_its_folder(in_tmp_path):
    Path("a").mkdir()
    Path("a/entry.yml").write_text("snake: {policy: MlpPolicy, n_timesteps: 7}")
    Path("a/sweep.yml").write_bytes(
        b"\xef\xbb\xbfenv: Snake\r\nconf: entry.yml\r\nvariants: {../../up: {learning_rate: 5e-4}}\r\n"
    )
    (job,) = read_jobs(Path("a/sweep.yml"))
    assert (job.name, job.run.hyperparams["n_timesteps"], job.run.hyperparams["learning_rate"]) == ("up/seed1", 7, 5e-4)


def test_dry_run_lists_the_runs_and_writes_nothing(write_sweep, capsys):
    run_cli("sweep", write_sweep(seeds=[1, 2], grid={"gamma": [0.9]}), "--dry-run")
    listed = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    assert listed == [["new", f"logs/mine/gamma=0.9/seed{seed}"] for seed in (1, 2)] and not Path("logs").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seed": [1]}, "Did you mean 'seeds'"),
        ({"seeds": 3}, "must be a list"),
        ({"seeds": [1, 1]}, "different values"),
        ({"grid": {"gama": [0.9]}}, "Did you mean 'gamma'"),
        ({"grid": {"gamma": [0.9, 9]}}, "In the setting gamma=9: gamma must be"),
        ({"grid": {"n_envs.size": [1]}}, "not key: value pairs"),
        ({"grid": {"callback.Missing.weight": [1]}}, "class under callback"),
        ({"grid": {"n_timesteps": [64]}}, "not as both"),
        ({"frames": 10}, "frames must be a whole number of at least 64"),
        ({"variants": {"a b": {}, "A/b": {}}}, "share the folder"),
        ({"seeds": list(range(101)), "grid": {"gamma": [0, 1]}}, "200 runs at most"),
    ],
)
def test_bad_sweeps_are_refused_before_any_run(write_sweep, keys, message):
    with pytest.raises(SystemExit, match=message):
        run_cli("sweep", write_sweep(**keys))
    assert not Path("logs").exists()


def test_more_threads_than_cores_are_refused(write_sweep):
    with pytest.raises(SystemExit, match="--workers must be"):
        run_cli("sweep", write_sweep(), "--workers", 100_000)
