import shlex
import signal
from pathlib import Path

import optuna
import pytest

from sb3_fruitbot.runs.bookkeeping import Bookkeeper
from tests.helpers import TINY_PARAMS, run_zoo, saved

pytestmark = pytest.mark.usefixtures("in_tmp_path")
STUDY = ("--storage", "sqlite:///study.db", "--study-name", "s")
SEARCH = ("-optimize", "--no-optim-plots", "--n-trials", 1, *STUDY)


def train(games, *flags):
    run_zoo("train", "--env", "bigfish", "-n", 64, "--eval-episodes", 2, *flags, "-params", *TINY_PARAMS, games)


def trials():
    return optuna.load_study(study_name="s", storage=STUDY[1]).trials


def test_a_trial_is_scored_by_its_mean_normalised_return():
    train("search_games:['maze','bigfish']", *SEARCH, "--optimization-log-path", "o")
    (trial,) = trials()
    # The paper's ranges for easy mode.
    scores = [(trial.user_attrs["return_bigfish"] - 1) / 39, (trial.user_attrs["return_maze"] - 5) / 5]
    assert trial.value == pytest.approx(sum(scores) / 2)
    for game in ("bigfish", "maze"):
        run = saved(f"o/trial_0/{game}/best_model.zip").run
        assert (run.game, run.hyperparams["vf_coef"]) == (game, trial.params["vf_coef"])

    with pytest.raises(SystemExit, match="scores its trials on bigfish, maze"):
        train("search_games:['miner']", *SEARCH)
    train("search_games:['maze']", *STUDY, "--trial-id", 0)
    assert saved("logs/ppo/bigfish_1/bigfish.zip").run.hyperparams["vf_coef"] == trial.params["vf_coef"]


def test_a_pruned_trial_trains_no_further_game(monkeypatch):
    monkeypatch.setattr(optuna.Trial, "should_prune", lambda _: True)
    # The zoo asks for the best trial at the end, and none is complete.
    with pytest.raises(ValueError):
        train("search_games:['maze']", *SEARCH)
    assert [(trial.state.name, list(trial.user_attrs)) for trial in trials()] == [("PRUNED", ["return_bigfish"])]


@pytest.mark.parametrize(
    ("games", "flags", "message"),
    [
        ("['mase']", SEARCH, "Did you mean 'maze'"),
        ("['snake']", SEARCH, "snake has no normalised score"),
        ("'maze'", SEARCH, "takes a list of games"),
        ("['maze']", (), "is for a search"),
    ],
)
def test_bad_games_are_refused_before_anything_is_written(games, flags, message):
    with pytest.raises(SystemExit, match=message):
        train(f"search_games:{games}", *flags)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (STUDY, "--storage and --study-name alone would do nothing"),
        (STUDY[:2], "--storage alone"),
        (("--trial-id", 0), "--trial-id alone"),
        ((*STUDY[2:], "--trial-id", 0), "--study-name and --trial-id alone"),
        (("--n-trials", 30), "--n-trials is for a search"),
        (("-optimize", *STUDY[2:]), "needs both"),
        (("-optimize", *STUDY[:2]), "needs both"),
        ((*SEARCH, "--trial-id", 0), "but not both"),
        ((*STUDY, "--trial-id", 0), "does not exist"),
        (("--storage", "study.log", *STUDY[2:], "--trial-id", 0), "does not exist"),
        ((*SEARCH, "--storage", "study.db"), "takes a URL"),
        ((*SEARCH, "--storage", "sqlite:///nowhere/study.db"), "no folder nowhere"),
        ((*SEARCH, "--storage", "nosuchbase:///study"), "Cannot open --storage"),
    ],
)
def test_flags_that_would_be_ignored_are_refused_before_anything_is_written(flags, message):
    with pytest.raises(SystemExit, match=message):
        train("gamma:0.9", *flags)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("name", "trial_id", "message"),
    [("t", 0, "no study t. It has: s"), ("s", 1, "no trial 1"), ("s", -1, "no trial -1"), ("s", 0, "drawn no values")],
)
def test_an_unknown_study_or_trial_is_refused(name, trial_id, message):
    optuna.create_study(study_name="s", storage=STUDY[1]).ask()
    with pytest.raises(SystemExit, match=message):
        train("gamma:0.9", *STUDY[:3], name, "--trial-id", trial_id)
    assert not Path("logs").exists()


def test_the_command_that_resumes_a_trials_run_works(monkeypatch, capsys):
    optuna.create_study(study_name="s", storage=STUDY[1]).ask().suggest_float("vf_coef", 1, 2)
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="143"):
        patch.setattr(Bookkeeper, "_on_step", lambda _: signal.raise_signal(signal.SIGTERM) or True)
        train("gamma:0.9", *STUDY, "--n-trials", 30, "--trial-id", 0)
    run_zoo(*shlex.split(capsys.readouterr().out.rpartition("rl_zoo3 ")[2]))
    assert saved("logs/ppo/bigfish_2/bigfish.zip").run.hyperparams["vf_coef"] == trials()[0].params["vf_coef"]
