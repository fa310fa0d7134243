"""Choosing a folder's runs again with the presets that they began with, whatever a later release has made of those."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Generic, TypeVar

import yaml

from sb3_fruitbot.common.files import write_text
from sb3_fruitbot.runs.folders import comparable_settings, differing_settings
from sb3_fruitbot.settings.presets import Presets, list_presets, shipped_preset
from sb3_fruitbot.settings.yaml_files import read_yaml
from sb3_fruitbot.storage.migrations.presets import Entries, Misfit, guess_presets, migrate_preset, stand_ins
from sb3_fruitbot.storage.record import PRESETS_FILE, RUN_FILE, RunRecord

Choice = TypeVar("Choice")
_HEADER = (
    "# The presets that the runs in this folder began with. They take the place of the shipped ones when it is resumed.\n"
)


class StoredPresets(Generic[Choice]):
    """
    Reads a folder's ``presets.yml``, and applies the user's settings to it. The result is ``choice``.

    :param folder: Of a run or of a sweep. It need not exist yet.
    :param choose: Turns the user's settings, with some presets, into the settings of a run or of a sweep
    :param runs_of: Gives the record of each run in such a result, by the run's folder
    """

    def __init__(
        self, folder: Path, choose: Callable[[Presets], Choice], runs_of: Callable[[Choice], Mapping[Path, RunRecord | None]]
    ) -> None:
        self._folder, self._choose, self._runs_of = folder, choose, runs_of
        self._stored = self._read()
        presets = Presets(self._stored)
        self.choice = choose(presets)
        self._stored.update(presets.used)

        shipped = list_presets()
        if changed := [name for name, entries in presets.used.items() if name in shipped and entries != shipped_preset(name)]:
            warnings.warn(
                f"{folder} began with other settings than the preset {' and '.join(changed)} has now, and keeps them",
                stacklevel=2,
            )

    def write(self) -> None:
        if self._stored:
            write_text(self._folder / PRESETS_FILE, _HEADER + yaml.safe_dump(self._stored, sort_keys=False))

    def _read(self) -> dict[str, Entries]:
        path = self._folder / PRESETS_FILE
        if not path.is_file():
            return self._guess()
        if not path.read_bytes().startswith(_HEADER.strip().encode()):
            raise ValueError(f"{path} is in the way of the run's own file of that name. Rename it, or choose another folder")
        stored = read_yaml(path)
        if not (isinstance(stored, dict) and all(isinstance(entries, dict) for entries in stored.values())):
            raise ValueError(f"{path} is damaged: it must hold presets by their names")
        return {name: migrate_preset(entries) for name, entries in stored.items()}

    def _guess(self) -> dict[str, Entries]:
        files = [*self._folder.glob(RUN_FILE), *sorted(self._folder.glob(f"*/seed*/{RUN_FILE}"))]
        if not files:
            return {}
        records = [RunRecord.read(file.parent) for file in files]
        presets = Presets(stand_ins({record.game: record.hyperparams for record in records}))
        self._choose(presets)
        if not presets.used:
            return {}
        return guess_presets(presets.used, self._find_misfits)

    def _find_misfits(self, presets: Mapping[str, Entries]) -> list[Misfit]:
        misfits = []
        for folder, chosen in self._runs_of(self._choose(Presets(presets))).items():
            if chosen is None or not (folder / RUN_FILE).is_file():
                continue
            stored = RunRecord.read(folder)
            # Such a run is refused, since the user now asks for something else.
            names_other_preset = chosen.method != stored.method and {chosen.method, stored.method} <= list_presets().keys()
            if differing_settings(chosen, stored) and not names_other_preset:
                misfits.append(Misfit(chosen.game, comparable_settings(chosen), comparable_settings(stored)))
        return misfits
