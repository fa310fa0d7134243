"""Where a model came from, which decides whether its code may run, and which version of it."""

import sys
import weakref
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm

from sb3_fruitbot.common.allowed import is_allowed
from sb3_fruitbot.common.lookup import DOTTED_PATH, leaves_of
from sb3_fruitbot.common.trust import HOW_TO_TRUST, NeedsCodeError, check_may_run, may_run_code, reading_only, trusts_any_file
from sb3_fruitbot.common.user_modules import search_in
from sb3_fruitbot.storage.history import UNTRUSTED_ATTRIBUTE
from sb3_fruitbot.storage.kept_code import CODE_FOLDER, KeptCode, copies_in, digests_of
from sb3_fruitbot.storage.record import RUN_FILE, RunRecord

#: Of each model that this package has loaded.
_origins: weakref.WeakKeyDictionary[BaseAlgorithm, "Origin"] = weakref.WeakKeyDictionary()


@dataclass
class Origin:
    """
    :param name: What an error calls the model
    :param is_trusted: Whether the user trained it on this machine, or has said that they trust it
    :param code: The user's modules that trained it
    :param is_for_training: Whether it is opened to train on. A run may do so with a newer version of its modules.
    """

    name: str
    is_trusted: bool
    code: KeptCode
    is_for_training: bool = False

    @classmethod
    def of_model(cls, model: BaseAlgorithm, run: RunRecord | None) -> "Origin":
        """A model in memory that we did not load is the user's own, or has already run whatever its file held."""
        if model not in _origins:
            digests = run.code if run else None
            return cls("The model", True, KeptCode(digests or {}, None))
        origin = _origins[model]
        return replace(origin, is_trusted=origin.is_trusted or trusts_any_file())

    def attach(self, model: BaseAlgorithm) -> None:
        _origins[model] = self
        setattr(model, UNTRUSTED_ATTRIBUTE, not self.is_trusted)

    @contextmanager
    def using(self) -> Iterator[None]:
        """Surrounds all that unpickles, imports or builds what the model names."""
        if self.is_trusted and may_run_code():
            search_in(Path.cwd())
            with self._with_its_code():
                yield
            return
        is_up_to_the_user = may_run_code()
        try:
            with reading_only():
                yield
        except NeedsCodeError as error:
            if not is_up_to_the_user:
                raise
            raise ValueError(
                f"{self.name} is not one that you trained on this machine, and it needs code: {error.what}. {HOW_TO_TRUST}"
            ) from error

    def with_classes(self, settings: Any) -> Any:
        """Within :meth:`using`: settings that name the model's own version of each class, also afterwards."""
        if self.is_for_training or not may_run_code():
            return settings
        return self.code.with_classes(settings)

    def restore(self, run: RunRecord, keys: Collection[str] | None = None) -> RunRecord:
        """
        The model's record, with the objects of its settings in place of their names.

        :param keys: Restore only those under these keys of the entry
        """
        chosen = {key: value for key, value in run.hyperparams.items() if keys is None or key in keys}
        with self.using():
            check_names(chosen)
            restored = run.with_objects(keys)
            # A pickle may hold a name too.
            check_names({key: restored.hyperparams[key] for key in chosen})
            classes = self.with_classes({key: restored.hyperparams[key] for key in chosen})
        return restored.changed(hyperparams=restored.hyperparams | classes)

    def put_code_first(self) -> None:
        """From now on, this process imports the model's own version of each module."""
        if not self.code.sources:
            return
        with self.using():
            check_may_run(", ".join(self.code.sources))
        sys.path.insert(0, str(self.code.folder))
        search_in(self.code.folder, first=True)

    def _with_its_code(self) -> AbstractContextManager[None]:
        if not self.is_for_training:
            return self.code.imported()
        # After the working folder, whose version comes first.
        if not self.code.is_present and self.code.sources:
            search_in(self.code.folder)
        return nullcontext()


def kept_code_of(digests: object, file: Path) -> KeptCode:
    """
    :param digests: The ``code`` of a record, as its file has it
    :param file: A model or a record, in a run's folder or in a folder below that
    """
    folders = [parent / CODE_FOLDER for parent in file.resolve().parents[:2]]
    folder = next((folder for folder in folders if folder.is_dir() and folder.with_name(RUN_FILE).is_file()), None)
    # A record that does not say is taken to mean what its run keeps.
    if not isinstance(digests, dict):
        digests = digests_of(copies_in(folder)) if folder else {}
    return KeptCode(digests, folder)


def check_names(settings: dict[str, Any]) -> None:
    """Many a setting is looked up only much later, so all that could name code is checked at once."""
    for key, value in settings.items():
        texts = [leaf for leaf in leaves_of(value) if isinstance(leaf, str)]
        names = [name for text in texts for name in DOTTED_PATH.findall(text)]
        for name in names:
            # A run never opens the model that an earlier run was fine-tuned from.
            if key != "fine_tune" and not is_allowed(name, key):
                check_may_run(name)
