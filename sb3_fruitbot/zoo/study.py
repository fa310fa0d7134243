"""The CS182 study's flags, turned into a zoo entry and run by the same manager as ``rl_zoo3 train``."""

import argparse
import shlex
from pathlib import Path
from typing import Any

import yaml
from stable_baselines3.common.utils import get_device
from tqdm.auto import tqdm

from sb3_fruitbot.augmentations import parse_augmentations
from sb3_fruitbot.evaluation.evaluate import evaluate_for_frames
from sb3_fruitbot.evaluation.results import SCORES_FILE
from sb3_fruitbot.evaluation.subject import Subject
from sb3_fruitbot.procgen.config import GameConfig
from sb3_fruitbot.procgen.vec_env import MAX_ENVS
from sb3_fruitbot.runs.files import check_writable, write_text
from sb3_fruitbot.runs.info import RunInfo
from sb3_fruitbot.runs.models import find_model, newest_model
from sb3_fruitbot.validation import check_integer, check_number
from sb3_fruitbot.zoo.checks import check_entry
from sb3_fruitbot.zoo.flags import typed_values
from sb3_fruitbot.zoo.in_folder import FolderManager, check_holds_no_other_run, exclusive_use
from sb3_fruitbot.zoo.manager import ZOO_DEFAULT_EVAL_FREQ
from sb3_fruitbot.zoo.presets import read_entry
from sb3_fruitbot.zoo.resume import Resumption

HYPERPARAMS_FILE = "hyperparams.yml"
_STEPS_PER_UPDATE = 256
_MINIBATCHES = 4
#: An IMPALA network takes hours for this many frames on a laptop's CPU.
_LONG_CPU_RUN = 1_000_000


def entry_from_flags(flags: argparse.Namespace) -> dict[str, Any]:
    """The study's preset, with what the flags decide."""
    _, entry = read_entry("cs182", "ppo", "fruitbot")
    recurrent = flags.cnn_fn.endswith("lstm")
    extractor = {"impala_cnn_lstm": "impala_cnn", "lstm": "flatten"}.get(flags.cnn_fn, flags.cnn_fn)
    policy_kwargs = {
        "features_extractor_class": extractor,
        "net_arch": [],
        "value_head": flags.value_fn,
        "augmentation": parse_augmentations(flags.data_aug),
        "gray_p": check_number("--gray_p", flags.gray_p, 0, 1),
        "drac_coef": flags.drac_coef,
    }
    if extractor == "impala_cnn":
        policy_kwargs["features_extractor_kwargs"] = {
            "depths": [check_integer(f"--imp_h{stage}", getattr(flags, f"imp_h{stage}"), 1, 1024) for stage in (1, 2, 3)]
        }
    scaled_entropy = {"sb3_fruitbot.ScaledEntropyCallback": {"ent_scalar": check_number("--ent_scalar", flags.ent_scalar)}}
    return {
        **entry,
        "policy": "ProcgenCnnLstmPolicy" if recurrent else "ProcgenCnnPolicy",
        "policy_kwargs": policy_kwargs,
        "env_kwargs": {
            "distribution_mode": flags.distribution_mode,
            "num_levels": flags.num_levels,
            "start_level": flags.start_level,
        },
        "callback": [scaled_entropy] if flags.entropy_fn == "scaled" else [],
        "n_envs": check_integer("--num_envs", flags.num_envs, 1, MAX_ENVS),
        "n_timesteps": check_integer("--num_timesteps", flags.num_timesteps, 1),
        "n_steps": _STEPS_PER_UPDATE,
        "batch_size": flags.num_envs * _STEPS_PER_UPDATE // _MINIBATCHES,
        "clip_range_vf": None if flags.value_fn == "gmm" else entry["clip_range"],
        "ent_coef": flags.ent_coef,
        "gamma": check_number("--gamma", flags.gamma, 0, 1),
        "gae_lambda": check_number("--lam", flags.lam, 0, 1),
        "learning_rate": check_number("--lr", flags.lr, 0),
    }


class _StudyManager(FolderManager):
    """Lays the run out in ``--results_loc``, as the study's trainer did."""

    def checkpoint_path(self, steps: int) -> Path:
        return self.folder / "checkpoints" / f"{steps // (self.n_envs * _STEPS_PER_UPDATE):05}"

    def tensorboard_folder(self) -> Path:
        return self.folder / "tensorboard"


def train(flags: argparse.Namespace) -> None:
    game, folder = GameConfig.parse(flags.env_name).game, flags.results_loc
    algo = "ppo_lstm" if flags.cnn_fn.endswith("lstm") else "ppo"
    entry = check_entry(entry_from_flags(flags), algo, game, {})
    start_from = flags.model_loc and find_model(flags.model_loc)
    if start_from and (earlier := Resumption.of(start_from)).model.run:
        algo, entry = earlier.model.run.algo, earlier.keep_policy(entry)
    run = RunInfo(game, algo, check_integer("--seed", flags.seed, 0, 2**32 - 1), entry)
    steps_per_checkpoint = check_integer("--save_frequency", flags.save_frequency, 0) * flags.num_envs * _STEPS_PER_UPDATE

    with exclusive_use(folder):
        if (checkpoint := _checkpoint_to_resume(folder, run)) is not None:
            print(f"Resuming from {checkpoint}")
        if get_device(flags.device).type == "cpu" and entry["n_timesteps"] >= _LONG_CPU_RUN:
            print(
                "On a CPU this run takes many hours. `rl_zoo3 train --algo ppo --env fruitbot` trains a good agent in minutes."
            )
        manager = _StudyManager(
            argparse.Namespace(algo=algo, env=game, env_kwargs=None, seed=run.seed),
            algo,
            game,
            str(folder),
            eval_freq=ZOO_DEFAULT_EVAL_FREQ,
            save_freq=steps_per_checkpoint,
            trained_agent=str(checkpoint or start_from or ""),
            seed=flags.seed,
            log_interval=1,
            device=flags.device,
            show_progress=True,
        )
        manager.place("the command's flags", entry, folder, same_run=checkpoint is not None)
        prepared = manager.setup_experiment()
        assert prepared is not None
        command = f"rl_zoo3 train --algo {algo} --env {game} -conf {HYPERPARAMS_FILE} --seed {run.seed}"
        if start_from:
            command += f" -i {shlex.quote(str(start_from))} -n {entry['n_timesteps']}"
        write_text(folder / HYPERPARAMS_FILE, f"# {' '.join(command.splitlines())}\n{yaml.safe_dump({game: entry})}")
        manager.learn(prepared[0])
        manager.save_trained_model(prepared[0])


def evaluate(flags: argparse.Namespace) -> None:
    model = find_model(flags.model_loc or flags.results_loc)
    # Left at their defaults, these two follow the model.
    game = flags.env_name if typed_values("--env_name") else None
    mode = flags.distribution_mode if typed_values("--distribution_mode") else None
    subject = Subject.load(model, game, mode, device=flags.device)
    if subject.setup.config.distribution_mode is None:
        raise ValueError(f"--eval plays Procgen levels. For {subject.run.game}, use sb3-fruitbot evaluate")
    levels = subject.setup.config.with_options(start_level=flags.start_level, num_levels=flags.num_levels).levels
    n_frames = check_integer("--num_timesteps", flags.num_timesteps, 1)
    batch_size = check_integer("--num_envs", flags.num_envs, 1, MAX_ENVS)
    seed = check_integer("--seed", flags.seed, 0)
    mode = subject.setup.config.distribution_mode
    settings = f"{mode}_start{flags.start_level}_levels{flags.num_levels}_frames{n_frames}_seed{seed}"
    json_path, csv_path = (model.with_name(f"{model.stem}_eval_{settings}{suffix}") for suffix in (".json", ".csv"))
    check_writable(json_path)

    with tqdm(total=n_frames, unit="frame", leave=False) as bar:
        evaluation = evaluate_for_frames(subject, levels, n_frames, batch_size, seed, bar.update)
    evaluation.print()
    evaluation.save_json(json_path)
    evaluation.save_csv(csv_path)
    print(f"Wrote {json_path} and {csv_path.name}")


def _checkpoint_to_resume(folder: Path, run: RunInfo) -> Path | None:
    """The newest model of an unfinished attempt at ``run``. Any other run in the folder is an error."""
    check_holds_no_other_run(folder, run, "--results_loc")
    if (folder / SCORES_FILE).exists():
        raise ValueError(
            f"{folder} already holds this run, finished. To train on, pass it as --model_loc with another --results_loc"
        )
    return newest_model(folder)
