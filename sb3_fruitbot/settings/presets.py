"""Finding a game's entry in a preset or in the user's file, and in whatever that extends."""

import functools
import runpy
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

from sb3_fruitbot.common.checks import check_choice
from sb3_fruitbot.common.lookup import leaves_of
from sb3_fruitbot.common.trust import HOW_TO_TRUST, NeedsCodeError, check_may_run, reading_only, trusts_any_file
from sb3_fruitbot.common.user_modules import allow_imports, import_named, modules_named_in, search_in
from sb3_fruitbot.envs.procgen.games import ALL_GAMES_KEY, GAMES, names_several_games
from sb3_fruitbot.settings.overrides import apply_differences
from sb3_fruitbot.settings.python_text import DICT_KEYS, read_as_data
from sb3_fruitbot.settings.yaml_files import read_yaml, without_blanks
from sb3_fruitbot.storage.migrations.presets import Entries
from sb3_fruitbot.storage.origin import check_names

PRESET_FOLDER = Path(__file__).parents[2] / "zoo_hyperparams"
#: Where each algorithm looks for a game's entry when there is no ``-conf``.
_DEFAULT_PRESETS = {
    "ppo": ("ppo", "general", "minigrid", "mario", "atari", "retro", "snake"),
    "ppo_lstm": ("ppo_lstm", "impala_lstm"),
    "a2c": ("mario_a2c",),
    "dqn": ("mario_dqn",),
}


class _Source(NamedTuple):
    """
    :param name: A preset's name, a file's path or a module's name
    :param folder: Where a file that it extends is looked for first
    """

    name: str
    entries: Entries
    folder: Path = Path()


class Presets:
    """
    Reads entries, and keeps each shipped preset that it reads. A run's folder stores those, so that the run can be
    resumed after a release has changed them.

    :param stored: Presets, written out in full, that take the place of the shipped ones of their names
    """

    def __init__(self, stored: Mapping[str, Entries] | None = None) -> None:
        self._stored = stored or {}
        #: The presets that have been read, by their names.
        self.used: dict[str, Entries] = {}

    def read_entry(self, config: str | None, algo: str, *names: str) -> tuple[str, dict[str, Any]]:
        """
        Return the name of what was read, and the game's entry in it.

        :param config: As the zoo's ``-conf``, or the name of a preset
        :param names: What the game is called; the first that has an entry counts
        """
        if config is None:
            config = _default_preset(algo, names)
        source = self._open(config)
        return source.name, self.extended(_entry_in(source, names), names, [source])

    def extended(self, entry: dict[str, Any], names: Sequence[str], children: Sequence[_Source] = ()) -> dict[str, Any]:
        """
        A copy of ``entry``, with all that it inherits through ``extends``.

        :param children: The sources that led to it, its own last
        """
        if "extends" not in entry:
            return deepcopy(without_blanks(entry))
        differences = dict(entry)
        parent_name = differences.pop("extends")
        child = children[-1] if children else _Source("The entry", {})
        if not isinstance(parent_name, str | Path):
            raise ValueError(
                f"{child.name}: extends takes the name of one preset or file, not {without_blanks(parent_name)!r}"
            )
        try:
            parent = self._open(str(parent_name), child.folder)
            parent_entry = _entry_in(parent, names)
        except ValueError as error:
            raise ValueError(f"{child.name} cannot extend {parent_name}. {error}") from error
        if any(Path(source.name).resolve() == Path(parent.name).resolve() for source in children):
            raise ValueError(f"These extend each other in a cycle: {' -> '.join(each.name for each in [*children, parent])}")
        inherited = self.extended(parent_entry, names, [*children, parent])
        apply_differences(inherited, differences)
        return inherited

    def _open(self, config: str, folder: Path = Path()) -> _Source:
        path = Path(config).expanduser()
        if path.suffix.lower() in (".yml", ".yaml", ".py") or path.name != config:
            if (folder / path).is_file():
                path = folder / path
            source = _open_file(path)
            search_in(source.folder)
            return source
        names = [*list_presets(), *self._stored]
        if config.lower() not in names and (entries := _import_entries(config)) is not None:
            return _Source(config, entries)
        name = check_choice("preset", config, list(dict.fromkeys(names)))
        if name in self._stored and not trusts_any_file():
            _check_is_data(name, self._stored[name])
        self.used[name] = self._stored.get(name) or shipped_preset(name)
        return _Source(name, self.used[name])


def _check_is_data(name: str, entries: Entries) -> None:
    """A folder may come from anyone. Its presets stand for shipped ones, which need no more than the allowed names."""
    try:
        with reading_only():
            for entry in entries.values():
                check_names(entry)
                texts = [key for key in DICT_KEYS if isinstance(read_as_data(entry.get(key)), str)]
                modules = [leaf for leaf in leaves_of(entry) if isinstance(leaf, str) and ":" in leaf]
                if code := [*texts, *modules, *entry.keys() & {"extends", "fine_tune"}]:
                    raise NeedsCodeError(code[0])
    except NeedsCodeError as error:
        raise ValueError(f"The folder's copy of the preset {name} needs code: {error.what}. {HOW_TO_TRUST}") from error


def list_presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PRESET_FOLDER.glob("*.yml"))}


@functools.cache
def shipped_preset(name: str) -> Entries:
    """A preset's entries, with all that they inherit written out."""
    source = _Source(name, read_yaml(list_presets()[name]))
    return {key: Presets().extended(entry, entry_keys(key), [source]) for key, entry in source.entries.items()}


def entry_keys(game: str) -> list[str]:
    """The keys under which a preset may have the entry of one of our games. The first that it has counts."""
    if game in GAMES or names_several_games(game):
        return [game, ALL_GAMES_KEY]
    return [game]


def own_keys(path: Path, name: str) -> set[str]:
    """The keys that a file itself gives a game, without those that it inherits."""
    return set(_entry_in(_open_file(path), [name]))


def _default_preset(algo: str, names: Sequence[str]) -> str:
    def presets_with_game(algo: str) -> list[str]:
        return [preset for preset in _DEFAULT_PRESETS.get(algo, ()) if shipped_preset(preset).keys() & names]

    if presets := presets_with_game(algo):
        return presets[0]
    algos = " and ".join(filter(presets_with_game, _DEFAULT_PRESETS)) or "ppo"
    raise ValueError(f"There are {names[0]} hyperparameters for {algos}. For {algo}, pass your own with -conf")


def _entry_in(source: _Source, names: Sequence[str]) -> dict[str, Any]:
    entries = source.entries
    # Such a file is one entry, for whichever games its parent has.
    if "extends" in entries and not isinstance(entries["extends"], dict):
        return entries
    for name in names:
        keys = [key for key in entries if str(key).lower() == name.lower()]
        if len(keys) > 1:
            raise ValueError(f"{source.name} has two entries for {name}: {keys[0]} and {keys[1]}")
        if keys and isinstance(entries[keys[0]], dict):
            return entries[keys[0]]
    # The zoo's own files have a default entry for vector observations, which is no use on pixels.
    default = entries.get("default")
    if isinstance(default, dict) and not str(default.get("policy")).startswith("Mlp"):
        return default
    raise ValueError(f"{source.name} has no entry for {names[0]}. Its entries: {', '.join(map(str, entries))}")


def _open_file(path: Path) -> _Source:
    if not path.is_file():
        similar = [other for suffix in (".yml", ".yaml") if (other := Path(f"{path}{suffix}")).is_file()]
        hint = f"Did you mean {similar[0]}?" if similar else f"Presets go by name alone: {', '.join(list_presets())}"
        raise ValueError(f"No such hyperparameter file: {path}. {hint}")
    if path.suffix == ".py":
        check_may_run(str(path))
        search_in(path.parent)
        search_in(Path.cwd())
        allow_imports(modules_named_in(path.name, path.read_bytes()))
        entries = runpy.run_path(str(path)).get("hyperparams")
    else:
        entries = read_yaml(path)
    if not isinstance(entries, dict):
        raise ValueError(
            f"{path} must hold one entry per game: a line such as 'fruitbot:', or in Python a dict named hyperparams"
        )
    return _Source(str(path), entries, path.parent)


def _import_entries(module_name: str) -> Entries | None:
    if not all(part.isidentifier() for part in module_name.split(".")):
        return None
    check_may_run(f"the conf {module_name}, which is not a preset")
    try:
        return getattr(import_named(module_name), "hyperparams", None)
    except ModuleNotFoundError as error:
        if not module_name.startswith(str(error.name)):
            raise
        return None
