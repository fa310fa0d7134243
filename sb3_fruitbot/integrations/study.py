"""The CS182 study's flags, turned into a zoo entry and run as ``rl_zoo3 train`` would."""

import argparse
import shlex
from contextlib import closing
from pathlib import Path
from typing import Any

import yaml
from tqdm.auto import tqdm

from sb3_fruitbot.common.checks import check_integer, check_number
from sb3_fruitbot.common.files import check_writable, write_text
from sb3_fruitbot.common.privacy import without_home
from sb3_fruitbot.common.replacing import check_replaceable
from sb3_fruitbot.envs.episode import Episode
from sb3_fruitbot.envs.levels import Levels
from sb3_fruitbot.envs.procgen.config import GameConfig
from sb3_fruitbot.envs.procgen.vec_env import MAX_ENVS
from sb3_fruitbot.evaluation.evaluate import Evaluator
from sb3_fruitbot.evaluation.playing import play_rounds
from sb3_fruitbot.evaluation.scores import Evaluation, Score, check_csv_path, check_json_path
from sb3_fruitbot.evaluation.trained_model import TrainedModel
from sb3_fruitbot.networks.augmentation import parse_augmentations
from sb3_fruitbot.runs.driver import open_run
from sb3_fruitbot.runs.folders import HYPERPARAMS_FILE
from sb3_fruitbot.runs.options import RunOptions
from sb3_fruitbot.runs.resume import Resumption
from sb3_fruitbot.runs.run import Run
from sb3_fruitbot.settings.choosing import choose_spec
from sb3_fruitbot.settings.presets import Presets
from sb3_fruitbot.settings.spec import RunSpec
from sb3_fruitbot.storage.finding import find_model

_STEPS_PER_UPDATE = 256
_MINIBATCHES = 4
#: An IMPALA network takes hours for this many frames on a laptop's CPU.
_LONG_CPU_RUN = 1_000_000


def entry_from_flags(flags: argparse.Namespace, presets: Presets | None = None) -> dict[str, Any]:
    """The study's preset, with what the flags decide."""
    _, entry = (presets or Presets()).read_entry("cs182", "ppo", "fruitbot")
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
            **entry["policy_kwargs"]["features_extractor_kwargs"],
            "depths": [check_integer(f"--imp_h{stage}", getattr(flags, f"imp_h{stage}"), 1, 1024) for stage in (1, 2, 3)],
        }
    scaled_entropy = {"sb3_fruitbot.ScaledEntropyCallback": {"ent_scalar": check_number("--ent_scalar", flags.ent_scalar)}}
    callbacks = [item for item in entry["callback"] if "sb3_fruitbot.ScaledEntropyCallback" not in item]
    if flags.entropy_fn == "scaled":
        callbacks.append(scaled_entropy)
    clip_range_vf = entry["clip_range"]
    if flags.value_fn == "gmm":
        clip_range_vf = entry.get("clip_range_vf")
    return {
        **entry,
        "policy": "ProcgenCnnLstmPolicy" if recurrent else "ProcgenCnnPolicy",
        "policy_kwargs": policy_kwargs,
        "env_kwargs": {
            "distribution_mode": flags.distribution_mode or "easy",
            "num_levels": flags.num_levels,
            "start_level": flags.start_level,
        },
        "callback": callbacks,
        "n_envs": check_integer("--num_envs", flags.num_envs, 1, MAX_ENVS),
        "n_timesteps": check_integer("--num_timesteps", flags.num_timesteps, 1),
        "n_steps": _STEPS_PER_UPDATE,
        "batch_size": flags.num_envs * _STEPS_PER_UPDATE // _MINIBATCHES,
        "clip_range_vf": clip_range_vf,
        "ent_coef": flags.ent_coef,
        "gamma": check_number("--gamma", flags.gamma, 0, 1),
        "gae_lambda": check_number("--lam", flags.lam, 0, 1),
        "learning_rate": check_number("--lr", flags.lr, 0),
    }


def train(flags: argparse.Namespace) -> None:
    game = GameConfig.parse(flags.env_name or "fruitbot").game
    seed = check_integer("--seed", flags.seed, 0, 2**32 - 1)
    algo = "ppo_lstm" if flags.cnn_fn.endswith("lstm") else "ppo"
    start = None
    resumed = None
    if flags.model_loc:
        start = Resumption.of(flags.model_loc, adds_budget=True)
        resumed = start.file
        if start.model.run and start.model.run.algo:
            algo = start.model.run.algo

    def choose(presets: Presets) -> RunSpec:
        return choose_spec(game, entry_from_flags(flags, presets), algo, seed, resumed=resumed)

    steps_per_update = flags.num_envs * _STEPS_PER_UPDATE
    options = RunOptions(
        device=flags.device,
        folder=flags.results_loc,
        folder_flag="--results_loc",
        verbose=2,
        save_freq=check_integer("--save_frequency", flags.save_frequency, 0) * steps_per_update,
        checkpoint_name=lambda steps: f"checkpoints/{steps // steps_per_update:05}",
        tensorboard_in_folder=True,
        log_interval=1,
        progress_bar=True,
        command=flags.command_line,
    )
    check_replaceable(flags.results_loc / HYPERPARAMS_FILE, "a run's settings", _starts_with_zoo_command)
    with closing(open_run(choose, options, start)) as run:
        if run.is_finished:
            raise ValueError(
                f"{run.folder} already holds this run, finished. "
                "To train on, pass it as --model_loc with another --results_loc"
            )
        if run.resumption and run.resumption is not start:
            print(f"Resuming from {run.resumption.file.path}")
        if run.model.device.type == "cpu" and run.spec.entry.n_timesteps >= _LONG_CPU_RUN:
            print(
                "On a CPU this run takes many hours. `rl_zoo3 train --algo ppo --env fruitbot` trains a good agent in minutes."
            )
        _write_hyperparams(run, start)
        run.complete()


def _write_hyperparams(run: Run, start: Resumption | None) -> None:
    """Write the run's entry as a zoo config, whose first line is a comment with the command that repeats the run."""
    spec = run.spec
    command = f"rl_zoo3 train --algo {spec.algo} --env {spec.game} -conf {HYPERPARAMS_FILE} --seed {spec.seed}"
    if start:
        command += f" -i {shlex.quote(str(start.file.path))} -n {spec.entry.n_timesteps}"
    entry = yaml.safe_dump({spec.game: run.record.to_dict()["hyperparams"]})
    write_text(run.folder / HYPERPARAMS_FILE, f"# {' '.join(without_home(command).splitlines())}\n{entry}")


def _starts_with_zoo_command(path: Path) -> bool:
    return path.read_bytes().startswith(b"# rl_zoo3 train --algo ")


def evaluate(flags: argparse.Namespace) -> None:
    model = find_model(flags.model_loc or flags.results_loc)
    trained = TrainedModel.open(model, game=flags.env_name, distribution_mode=flags.distribution_mode, device=flags.device)
    mode = trained.task.distribution_mode
    if mode is None:
        raise ValueError(f"--eval plays Procgen levels. For {trained.run.game}, use sb3-fruitbot evaluate")
    levels = trained.task.requested(flags.start_level, flags.num_levels)
    n_frames = check_integer("--num_timesteps", flags.num_timesteps, 1)
    batch_size = check_integer("--num_envs", flags.num_envs, 1, MAX_ENVS)
    seed = check_integer("--seed", flags.seed, 0)
    settings = f"{mode}_start{flags.start_level}_levels{flags.num_levels}_frames{n_frames}_seed{seed}"
    json_path, csv_path = (model.with_name(f"{model.stem}_eval_{settings}{suffix}") for suffix in (".json", ".csv"))
    check_writable(json_path)
    check_json_path(json_path)
    check_csv_path(csv_path)

    evaluation = _evaluate_for_frames(trained, levels, n_frames, batch_size, seed)
    evaluation.print()
    evaluation.save_json(json_path)
    evaluation.save_csv(csv_path)
    print(f"Wrote {json_path} and {csv_path.name}")


def _evaluate_for_frames(trained: TrainedModel, levels: Levels, n_frames: int, batch_size: int, seed: int) -> Evaluation:
    """Go round ``levels`` until ``n_frames`` have been played. Every episode that starts is played to its end."""
    evaluator = Evaluator(trained.agent, seed)
    episodes: list[Episode] = []
    frames_played = 0
    with tqdm(total=n_frames, unit="frame", leave=False) as bar:
        for batch in play_rounds(trained.agent, trained.task.on_levels(levels), seed, evaluator.deterministic, batch_size):
            episodes += batch
            frames = sum(episode.frames for episode in batch)
            frames_played += frames
            bar.update(frames)
            if frames_played >= n_frames:
                break
    played = trained.task.on_levels(levels[: len(episodes)])
    label, notes = trained.label(played)
    return evaluator.summarize([Score(label, played, episodes)], trained.run.frames, trained.notes + notes)
