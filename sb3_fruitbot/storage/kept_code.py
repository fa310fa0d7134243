"""The user's modules as they were when they trained a model, whatever has become of their files since."""

import builtins
import hashlib
import importlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from sb3_fruitbot.common.files import write_bytes
from sb3_fruitbot.common.lookup import map_settings, resolve
from sb3_fruitbot.common.trust import state_folder
from sb3_fruitbot.common.user_modules import Sources, imported_sources, is_module_path, module_name_of, present_source

#: In a run's folder, it holds copies of the user's modules that the run's parts need.
CODE_FOLDER = "code"
#: Below that, the versions that trained the first steps. With its hyphens, no module can have such a name.
EARLIER_VERSIONS = "until-step-"


def digests_of(sources: Sources) -> dict[str, str]:
    return {path: hashlib.sha256(source).hexdigest() for path, source in sorted(sources.items())}


def keep_sources(sources: Sources) -> Path:
    """Copy some modules into the user's own folder, and return a folder there that holds them and nothing else."""
    folder = _folder_for(digests_of(sources))
    for path, source in sources.items():
        if not (folder / path).is_file():
            write_bytes(folder / path, source)
    return folder


def _folder_for(digests: Mapping[str, str]) -> Path:
    return state_folder() / "code" / hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()[:32]


class KeptCode(MetaPathFinder):
    """
    Finds the modules that trained a model, and imports them apart from any other version that this process has.

    :param digests: The SHA-256 of each module, by its path. Only a file with that digest is ever taken.
    :param code_folder: That of the model's run, if it lies in one
    """

    def __init__(self, digests: Mapping[str, str], code_folder: Path | None) -> None:
        self._digests = {path: digest for path, digest in digests.items() if is_module_path(path)}
        self._code_folder = code_folder
        self._packages = {module_name_of(path).partition(".")[0] for path in self._digests}
        self._modules: dict[str, ModuleType] = {}

    @cached_property
    def sources(self) -> Sources:
        """Those that can be found."""
        folders = [_folder_for(self._digests)]
        if self._code_folder:
            folders += [self._code_folder, *sorted(self._code_folder.glob(f"{EARLIER_VERSIONS}*"))]
        imported, sources = imported_sources(), {}
        for path, digest in self._digests.items():
            copies = [file.read_bytes() for folder in folders if (file := folder / path).is_file()]
            for source in (*copies, present_source(path, imported)):
                if source is not None and hashlib.sha256(source).hexdigest() == digest:
                    sources[path] = source
        return sources

    @cached_property
    def is_present(self) -> bool:
        """Whether a plain import gives the same code."""
        imported = imported_sources()
        present = {path: source for path in self._digests if (source := present_source(path, imported)) is not None}
        # A module that came from an unknown folder may hold anything.
        is_unknown = any(module_name_of(path) in sys.modules and path not in imported for path in self._digests)
        return digests_of(present) == self._digests and not is_unknown

    @cached_property
    def folder(self) -> Path:
        return keep_sources(self.sources)

    def with_classes(self, settings: Any) -> Any:
        """Within :meth:`imported`: the settings with what each dotted path names, which a later import would not find."""

        def load(value: object) -> object:
            if isinstance(value, str) and "." in value and value.partition(".")[0] in self._packages:
                return resolve("setting", value)
            return value

        return settings if self.is_present else map_settings(load, settings)

    @contextmanager
    def imported(self) -> Iterator[None]:
        """Within this, the modules' names mean these versions. Afterwards they mean what they did before."""
        if self.is_present or self in sys.meta_path:
            yield
            return
        others = self._take_modules()
        sys.modules.update(self._modules)
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            self._modules = self._take_modules()
            sys.modules.update(others)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in self._packages:
            return None
        for file in self._digests.keys() - self.sources.keys():
            if module_name_of(file) == name:
                raise ImportError(f"the version of {file} that trained the model is neither here nor in its run's code folder")
        importlib.invalidate_caches()
        spec = PathFinder.find_spec(name, path or [str(self.folder)])
        if spec is not None and spec.origin is not None:
            spec.loader = _Loader(name, spec.origin, self)
        return spec

    def import_from_within(self, name: str, *args: Any, **kwargs: Any) -> ModuleType:
        """The modules' own ``__import__``, so that an import inside a function gets these versions whenever it runs."""
        with self.imported():
            return builtins.__import__(name, *args, **kwargs)

    def _take_modules(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in self._packages}


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, code: KeptCode) -> None:
        super().__init__(name, path)
        self._code = code

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": self._code.import_from_within}
        super().exec_module(module)


def copies_in(folder: Path) -> Sources:
    """The modules in a run's code folder, without their earlier versions."""
    files = {file.relative_to(folder).as_posix(): file for file in sorted(folder.rglob("*.py"))}
    return {path: file.read_bytes() for path, file in files.items() if is_module_path(path)}
