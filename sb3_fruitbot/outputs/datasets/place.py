"""A dataset's place in Minari's folder. Minari is an extra, so it is imported where it is used."""

import errno
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from sb3_fruitbot.common.files import check_writable, write_text

#: Left free, so that a dataset does not fill the disk for other programs.
_SPARE_BYTES = 100_000_000


def describe_size(n_bytes: int) -> str:
    if n_bytes < 1e9:
        return f"{n_bytes / 1e6:,.1f} MB"
    return f"{n_bytes / 1e9:,.1f} GB"


class DatasetPlace:
    """
    Where a new dataset goes. Making one checks the place, and writes nothing.

    A dataset is begun in a hidden folder, and gets an id once it can be loaded. If it is to replace another, it has an id of
    its own until it is complete. So Minari can load all the episodes of both, wherever the process is killed.

    :param overwrite: Allow a dataset of the same id to be replaced
    """

    def __init__(self, dataset_id: str, overwrite: bool) -> None:
        from minari.dataset.minari_dataset import DATASET_ID_RE
        from minari.storage import get_dataset_path

        match = DATASET_ID_RE.fullmatch(str(dataset_id))
        if not (match and match["version"]):
            raise ValueError(f"A dataset id is NAME-vN or NAMESPACE/NAME-vN, such as procgen/expert-v0, not {dataset_id!r}")
        self.final_id = dataset_id
        #: The id that the new dataset has at present.
        self.current_id = dataset_id
        self._overwrite = overwrite
        # Minari cannot measure a dataset that it reaches by a relative path.
        self._root: Path = get_dataset_path().absolute()
        self.final_folder = self._root / dataset_id
        self._hidden_folder = self.final_folder.with_name(f".{self.final_folder.name}.partial")
        #: Where the new dataset's files are at present.
        self.folder = self._hidden_folder
        self._check_final_folder()
        self._existing_parent = next(parent for parent in self.final_folder.parents if parent.exists())
        check_writable(self._existing_parent / "metadata.json")

    @property
    def is_hidden(self) -> bool:
        return self.folder == self._hidden_folder

    def check_room(self, n_bytes: int) -> None:
        """Refuse to write this many more bytes if they cannot fit."""
        free = shutil.disk_usage(self._existing_parent).free - _SPARE_BYTES
        if n_bytes > free:
            raise OSError(
                errno.ENOSPC,
                f"The dataset needs {describe_size(n_bytes)} more, and {self._existing_parent} has room for "
                f"{describe_size(max(free, 0))}. Collect less, or set MINARI_DATASETS_PATH to a folder on a larger disk",
            )

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Keep other processes from collecting under this id, and make the hidden folder."""
        lock = FileLock(self._root / f".{self.final_id.replace('/', '.')}.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise ValueError(f"Another process is collecting {self.final_id}. Choose another id") from None
        try:
            self._check_final_folder()
            if self.final_folder.exists():
                self.current_id = self._spare_id("new")
            # A killed process may have left it.
            shutil.rmtree(self._hidden_folder, ignore_errors=True)
            self._hidden_folder.mkdir(parents=True)
            self._make_namespaces()
            yield
        finally:
            shutil.rmtree(self._hidden_folder, ignore_errors=True)
            lock.release()

    def reveal(self) -> None:
        """Move the dataset out of its hidden folder."""
        folder = self._root / self.current_id
        if folder.exists():
            raise ValueError(f"Another program has made {folder} meanwhile. Choose another id")
        self.folder = self.folder.rename(folder)

    def replace_earlier(self) -> None:
        """Move the complete dataset to its final id, and only then discard the dataset that had that id."""
        self._check_final_folder()
        earlier = self._root / self._spare_id("old")
        if self.final_folder.exists():
            self.final_folder.rename(earlier)
        self.folder = self.folder.rename(self.final_folder)
        self.current_id = self.final_id
        if earlier.exists():
            # It is deleted with the hidden folder, so that Minari never lists half of it.
            earlier.rename(self._hidden_folder)

    def _check_final_folder(self) -> None:
        if not self.final_folder.exists():
            return
        if not (self.final_folder / "data/metadata.json").is_file():
            raise ValueError(f"{self.final_folder} exists, and is not a Minari dataset. Choose another id")
        if not self._overwrite:
            raise ValueError(
                f"The dataset {self.final_id} exists, in {self.final_folder}. Choose another id, or ask to overwrite it"
            )

    def _spare_id(self, word: str) -> str:
        name, _, version = self.final_id.rpartition("-v")
        return f"{name}-{word}-{uuid.uuid4().hex[:6]}-v{version}"

    def _make_namespaces(self) -> None:
        """Minari's own ``create_namespace`` fails if two processes call it, and leaves an empty file if it is killed."""
        from minari.namespace import NAMESPACE_METADATA_FILENAME

        for namespace in Path(self.final_id).parents[:-1]:
            path = self._root / namespace / NAMESPACE_METADATA_FILENAME
            if not path.exists():
                write_text(self._hidden_folder / path.name, "{}")
                (self._hidden_folder / path.name).replace(path)
