from pathlib import Path
from types import SimpleNamespace

import pytest

from sb3_fruitbot.settings.choosing import choose_spec
from sb3_fruitbot.sweeps import JobOptions, slots
from sb3_fruitbot.sweeps.grid import SWEEP_FOLDER, find_sweep, read_jobs
from tests.helpers import run_cli


def test_settings_are_variants_times_grid_times_seeds(write_sweep):
    variants = {"plain": {"vec_env_wrapper.VecTimedActions": None}, "timed": None}
    grid = {"vec_env_wrapper.VecCrashPenalty.penalty": [0, 4], "policy_kwargs.value_head": ["gmm"]}
    jobs = read_jobs(write_sweep(env="fruitbot", frames=1100, seeds=[5, 6], variants=variants, grid=grid))
    names = [f"{variant},penalty={penalty},value_head=gmm" for variant in variants for penalty in (0, 4)]
    assert list(jobs) == [f"{name}/seed{seed}" for seed in (5, 6) for name in names]
    entries = [job.hyperparams for job in jobs.values()][:4]
    assert [entry["n_timesteps"] for entry in entries] == [1088, 1088, 256, 256]
    assert [job.task.wrappers.batched[-1].kwargs["penalty"] for job in jobs.values()][:4] == [0, 4, 0, 4]
    assert all(
        entry["policy_kwargs"]["value_head"] == "gmm" and "optimizer_class" in entry["policy_kwargs"] for entry in entries
    )


@pytest.mark.parametrize("name", [path.stem for path in SWEEP_FOLDER.glob("*.yml")])
def test_shipped_sweeps_hold_different_runs(name):
    runs = [(job.game, job.seed, str(job.hyperparams)) for job in read_jobs(find_sweep(name)).values()]
    assert len(set(runs)) == len(runs)
    # One agent for all games is a single run.
    assert len(runs) == 1 if name == "games" else len(runs) >= 3


def test_a_conf_is_found_beside_the_sweep_and_names_stay_inside_its_folder(in_tmp_path):
    Path("a").mkdir()
    Path("a/entry.yml").write_text("snake: {policy: MlpPolicy, n_timesteps: 7}")
    Path("a/sweep.yml").write_bytes(
        b"\xef\xbb\xbfenv: Snake\r\nconf: entry.yml\r\nvariants: {../../up: {learning_rate: 5e-4}}\r\n"
    )
    ((name, job),) = read_jobs(Path("a/sweep.yml")).items()
    assert (name, job.hyperparams["n_timesteps"], job.hyperparams["learning_rate"]) == ("up/seed1", 7, 5e-4)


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
        ({"grid": {"gamma": [0.9, 9]}}, "In the setting gamma=9: gamma should be less than or equal to 1, not 9"),
        ({"grid": {"n_envs.size": [1]}}, "not key: value pairs"),
        ({"grid": {"callback.Missing.weight": [1]}}, "class under callback"),
        ({"grid": {"n_timesteps": [64]}}, "not as both"),
        ({"frames": 10}, "frames must be a whole number of at least 64"),
        ({"variants": {"a b": {}, "A/b": {}}}, "share the folder"),
        ({"seeds": list(range(1001)), "grid": {"gamma": [0, 1]}}, "2,000 runs at most"),
    ],
)
def test_bad_sweeps_are_refused_before_any_run(write_sweep, keys, message):
    with pytest.raises(SystemExit, match=message):
        run_cli("sweep", write_sweep(**keys))
    assert not Path("logs").exists()


def test_more_threads_than_cores_are_refused(write_sweep):
    with pytest.raises(SystemExit, match="--workers must be"):
        run_cli("sweep", write_sweep(), "--workers", 100_000)


def typed(text):
    Path("typed.yml").write_text(f"env: snake\n{text}")
    return read_jobs(Path("typed.yml"))


def test_names_and_numbers_stay_as_they_were_typed(in_tmp_path):
    jobs = typed('frames: "1000000"\nvariants: {1.1: {}, 1.10: {}, no: {}}\nset: {ent_coef: null, env_kwargs.size: 010}')
    assert list(jobs) == ["1.1/seed1", "1.10/seed1", "no/seed1"] and [job.method for job in jobs.values()] == [
        "1.1",
        "1.10",
        "no",
    ]
    assert {(job.hyperparams["n_timesteps"], job.task.options["size"]) for job in jobs.values()} == {(999_424, 10)}


def test_later_changes_are_not_undone_by_earlier_ones(in_tmp_path):
    (job,) = typed("set: {env_kwargs.size: 5, env_kwargs: {size: 6}}\ngrid: {env_kwargs.size: [7]}").values()
    assert job.task.options["size"] == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("set: {n_epochs:3}", "n_epochs:3 needs a space after its colon"),
        ("set: {ent_coeff: null}", "Did you mean 'ent_coef'"),
        ("set: {policy_kwargs.net_ach: null}", "Did you mean 'net_arch'"),
        ("set: {evaluation.evry: null}", "Did you mean 'every'"),
        ("set:\n  gamma:", "set gives gamma no value"),
        ("frames:", "gives frames no value"),
        ("grid: {n_steps: [500, 1,000]}", "1,000 is one number or two"),
        ("variants: {mine: {gamma: 0.5}}\ngrid: {gamma: [0.9]}", "gamma is set both by the variant mine and by the grid"),
        ("variants: {mine: {env_kwargs.size: 5}}\ngrid: {env_kwargs: [{}]}", "env_kwargs.size is set both"),
        ("set: {env: maze}", "env is set both at the top of the file and under set"),
    ],
)
def test_a_change_that_would_be_lost_is_refused(in_tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        typed(text)


@pytest.mark.parametrize(
    ("n_gpus", "device", "expected"),
    [(0, "auto", ["cpu"] * 8), (2, "cpu", ["cpu"] * 8), (2, "auto", ["cuda:0", "cuda:1"] * 3), (2, "cuda:1", ["cuda:1"] * 3)],
)
def test_runs_are_spread_over_the_gpus(monkeypatch, n_gpus, device, expected):
    monkeypatch.setattr(slots.th.cuda, "device_count", lambda: n_gpus)
    monkeypatch.setattr(slots, "count_cores", lambda: 8)
    assert [
        slot.keywords["options"].device for slot in slots.make_slots(JobOptions(device=device), None, 3, None, [])
    ] == expected
    with pytest.raises(ValueError, match="no device cuda:2"):
        slots.make_slots(JobOptions(device="cuda:2"), None, 3, None, [])


@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"conf": "plr", "set": {"env_kwargs.num_levels": 1001}}, "1,000 training levels at most"),
        ({"conf": "ppg", "set": {"n_policy_updates": 0}}, "n_policy_updates must be a whole number of at least 1"),
        ({"conf": "ppg", "set": {"n_policy_updates": 10**9}}, "Lower n_policy_updates"),
        ({"conf": "general", "set": {"fine_tune": "pretrained-ppo"}}, "has another network than these settings"),
        ({"conf": "best", "set": {"normalize": {"norm_obs": False}}}, "the game's own rewards"),
        ({"conf": "general", "set": {"policy_kwargs.features_extractor_kwargs.patch": 99}}, "patch must be a whole number"),
        ({"conf": "general", "set": {"evaluation": {"every": 0, "target_return": 1}}}, "this run has none"),
    ],
)
def test_a_run_that_cannot_start_is_refused_before_anything_is_written(write_sweep, keys, message, flags):
    with pytest.raises(SystemExit, match=message):
        run_cli("sweep", write_sweep(env="fruitbot", frames=1024, **keys), *flags)
    assert not Path("logs").exists()


def test_no_setting_takes_the_name_of_one_of_the_sweeps_own_files(write_sweep):
    names = ["report.html", "Report_runs.csv", "presets.yml", "report"]
    jobs = read_jobs(write_sweep(variants={name: {} for name in names}))
    assert [Path(folder).parent.name for folder in jobs] == [*(f"{name}_runs" for name in names[:3]), "report"]
    assert [job.method for job in jobs.values()] == names


@pytest.mark.parametrize("frames", ["1,000,000", "1_000_000", "1e6"])
def test_a_budget_is_read_as_it_is_typed(in_tmp_path, frames):
    Path("mine.yml").write_text(f"env: snake\nframes: {frames}")
    (job,) = read_jobs(Path("mine.yml")).values()
    assert job.hyperparams["n_timesteps"] == 999_424


def test_a_decimal_comma_in_a_grid_is_refused(in_tmp_path):
    Path("mine.yml").write_text("grid:\n  ent_coef: [0,01]")
    with pytest.raises(ValueError, match=r"write 0\.01 or 0, 01"):
        read_jobs(Path("mine.yml"))


@pytest.mark.parametrize(
    ("preset", "free_gib", "n_runs", "count", "threads"),
    [
        ("general", 80, 48, 16, 1),
        ("general", 8, 48, 4, 4),
        ("paper", 80, 48, 10, 1),
        ("general", 80, 2, 16, 8),
        ("paper", 1, 3, 1, 16),
    ],
)
def test_a_sweep_fills_a_gpu_and_gives_spare_cores_to_the_games(monkeypatch, preset, free_gib, n_runs, count, threads):
    monkeypatch.setattr(slots.th.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(slots.th.cuda, "mem_get_info", lambda _: (free_gib * 2**30, 80 * 2**30))
    monkeypatch.setattr(slots.psutil, "virtual_memory", lambda: SimpleNamespace(available=128 * 2**30, total=128 * 2**30))
    monkeypatch.setattr(slots, "count_cores", lambda: 16)
    runs = [choose_spec("fruitbot", preset).new_record()] * n_runs
    found = slots.make_slots(JobOptions(), None, None, None, runs)
    assert (len(found), found[0].keywords["options"].n_threads) == (count, threads)
    assert slots.make_slots(JobOptions(threads=2), None, None, None, runs)[0].keywords["options"].n_threads == 2
