"""The one way from a user's request to a run in its folder. Python, both command lines, the study and sweeps all take it."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm

from sb3_fruitbot.common.files import claim_numbered_folder
from sb3_fruitbot.common.lookup import leaves_of
from sb3_fruitbot.runs.folders import check_has_room, exclusive_use, run_state
from sb3_fruitbot.runs.options import RunOptions
from sb3_fruitbot.runs.resume import Resumption
from sb3_fruitbot.runs.run import Run
from sb3_fruitbot.runs.stored_presets import StoredPresets
from sb3_fruitbot.runs.wandb_log import check_wandb
from sb3_fruitbot.settings.choosing import EnvChoice, PresetChoice, choose_spec
from sb3_fruitbot.settings.presets import Presets
from sb3_fruitbot.settings.spec import RunSpec
from sb3_fruitbot.storage.objects import find_unavailable
from sb3_fruitbot.storage.record import RUN_FILE, RunRecord


def open_run(choose: Callable[[Presets], RunSpec], options: RunOptions, start: Resumption | None = None) -> Run:
    """
    Build a run, and give it its folder. Nothing is written if it is refused. The caller completes or closes it.

    :param choose: Gives the run's settings from some presets: the shipped ones, or those that the folder began with
    :param start: The model to go on training, unless the folder holds a later one
    """
    if options.wandb_project is not None:
        check_wandb(options.wandb_project)
    folder = options.folder
    if folder is None:
        run = Run(choose(Presets()), options, start)
        run.start_in(claim_numbered_folder(options.log_folder / run.spec.algo, run.name, options.folder_suffix))
        return run

    with ExitStack() as lock:
        lock.enter_context(exclusive_use(folder, options.seconds_to_wait))
        presets = StoredPresets(folder, choose, lambda spec: {folder: spec.new_record()})
        state = run_state(folder, presets.choice.new_record(), options.folder_flag)
        if state == "new":
            run = Run(presets.choice, options, start)
            check_has_room(folder, run.name, options.folder_flag)
        else:
            run = _continued_run(folder, presets.choice, options)
        if state == "finished":
            run.folder, run.is_finished = folder, True
        else:
            presets.write()
            run.start_in(folder)
        run.resources.push(lock.pop_all())
    return run


def _continued_run(folder: Path, spec: RunSpec, options: RunOptions) -> Run:
    resumption = Resumption.of(folder, adds_budget=False)
    recorded = resumption.model.run
    # A class from a notebook or a Python config may have been edited since, so the run takes its own copies.
    if recorded and recorded.pickles:
        keys = [key for key, value in recorded.hyperparams.items() if recorded.pickles.keys() & set(leaves_of(value))]
        stored = resumption.file.origin.restore(recorded, keys).hyperparams
        own_copies = {key: stored[key] for key in keys if not find_unavailable(stored[key])}
        spec = replace(RunSpec.parse(spec.game, spec.algo, spec.seed, spec.hyperparams | own_copies), method=spec.method)
    return Run(spec, options, resumption)


@dataclass(frozen=True)
class Request:
    """What a user asks to train. The fields are arguments of :func:`sb3_fruitbot.train`."""

    env: EnvChoice | None = None
    preset: PresetChoice = None
    algo: str | type[BaseAlgorithm] | None = None
    frames: float | str | None = None
    seed: int | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    fine_tune: str | os.PathLike[str] | None = None
    resume: str | os.PathLike[str] | None = None
    method: str | None = None

    def __post_init__(self) -> None:
        if self.fine_tune and self.resume:
            raise ValueError("Give fine_tune or resume, not both")

    @cached_property
    def resumption(self) -> Resumption | None:
        if not self.resume:
            return None
        if self.frames is not None or "n_timesteps" in self.overrides:
            return Resumption.of(self.resume, adds_budget=True)
        return Resumption.of(self.resume)

    def open(self, options: RunOptions) -> Run:
        return open_run(partial(self.spec, self._seed(options.folder)), options, self.resumption)

    def spec(self, seed: int | None, presets: Presets | None = None) -> RunSpec:
        """Without an ``env``, it is for the resumed model's game, or else for FruitBot."""
        resumed = self.resumption.file if self.resumption else None
        env = self.env
        if env is None and resumed and resumed.info.run:
            env = resumed.info.run.game
        elif env is None:
            env = "fruitbot"
        overrides = dict(self.overrides)
        if self.fine_tune:
            overrides["fine_tune"] = os.fspath(self.fine_tune)
        spec = choose_spec(env, self.preset, self.algo, seed, self.frames, overrides, resumed, presets)
        return replace(spec, method=self.method or spec.method)

    def _seed(self, folder: Path | None) -> int | None:
        if self.seed is not None:
            return self.seed
        if folder and (folder / RUN_FILE).is_file():
            return RunRecord.read(folder).seed
        resumed = self.resumption.model.run if self.resumption else None
        if resumed and resumed.seed is not None:
            return resumed.seed
        return int(np.random.default_rng().integers(2**32))
