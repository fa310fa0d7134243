"""Writing a Minari dataset. Minari and h5py are an extra, so they are imported where they are used."""

import importlib.util
import io
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from sb3_fruitbot.common.files import write_bytes
from sb3_fruitbot.common.intervals import confidence_interval
from sb3_fruitbot.envs.episode import Episode
from sb3_fruitbot.outputs.datasets.place import DatasetPlace
from sb3_fruitbot.outputs.datasets.sources import Arrays, Source

#: The key of our part of a dataset's metadata.
METADATA_KEY = "sb3_fruitbot"
_MINARI_RELEASE = "0.6"
#: A file ends with the episode that reaches this.
_BYTES_PER_FILE = 49_000_000
_INDEX_FILE = "main_data.hdf5"
_METADATA_FILE = "metadata.json"


def check_extra() -> None:
    advice = "In a clone of sb3-fruitbot, on Python 3.11 or later: pip install '.[minari]'"
    if not all(map(importlib.util.find_spec, ("minari", "h5py"))):
        raise ImportError(f"collect needs the minari extra. {advice}")
    import minari

    if not minari.__version__.startswith(f"{_MINARI_RELEASE}."):
        raise ImportError(f"collect needs Minari {_MINARI_RELEASE}, not {minari.__version__}. {advice}")


class DatasetWriter:
    """
    Writes a dataset that Minari can load at any moment.

    A write into an HDF5 file that is cut short can ruin the whole file, so no file is ever changed in place. Episodes go into
    new files, and the file that Minari opens is an index of links to them. The index and the metadata are replaced whole.

    :param place: Already claimed
    :param source: The game that the episodes are of
    :param provenance: Stored under ``METADATA_KEY``
    """

    def __init__(self, place: DatasetPlace, source: Source, provenance: Mapping[str, object]) -> None:
        self.place = place
        self._source = source
        #: These two count the episodes that are stored.
        self.n_frames = 0
        self.returns: list[float] = []
        self._provenance = provenance
        self._metadata: dict[str, object] = {}
        self._stored_metadata = b""
        self._waiting: list[tuple[Episode, Arrays]] = []
        self._index = io.BytesIO()
        self._n_bytes = 0

    @property
    def data_folder(self) -> Path:
        return self.place.folder / "data"

    def start(self, algorithm_name: str, description: str) -> None:
        import minari
        from minari.dataset.minari_storage import MinariStorage

        source = self._source
        MinariStorage.new(self.data_folder, *source.spaces, source.env_spec, "hdf5", jpeg_encoding=False)
        self._stored_metadata = (self.data_folder / _METADATA_FILE).read_bytes()
        self._metadata = {
            **json.loads(self._stored_metadata),
            "dataset_id": self.place.current_id,
            "algorithm_name": algorithm_name,
            "description": description,
            "minari_version": minari.__version__,
            "requirements": ["sb3-fruitbot"],
            **source.metadata,
        }

    def add(self, episode: Episode, arrays: Arrays) -> None:
        """The episode is stored once there are enough for a file, or by :meth:`flush`."""
        self._waiting.append((episode, arrays))
        if self._source.size_on_disk(sum(waiting.frames for waiting, _ in self._waiting), 0) >= _BYTES_PER_FILE:
            self.flush()

    def flush(self) -> None:
        """Store the waiting episodes: first their file, then the links to them, and last the counts that Minari goes by."""
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return
        episodes = [episode for episode, _ in waiting]
        n_frames = sum(episode.frames for episode in episodes)
        self.place.check_room(self._source.size_on_disk(n_frames, len(episodes)))
        self._check_unchanged()
        file_name = f"episodes_from_{len(self.returns)}.hdf5"
        self._write_episodes(file_name, waiting)
        self._write_index(file_name, len(episodes))

        returns = self.returns + [episode.score for episode in episodes]
        score = {"mean_return": float(np.mean(returns)), "ci95": confidence_interval(returns)}
        n_bytes = self._n_bytes + len(self._index.getvalue()) + len(self._stored_metadata)
        self._write_metadata(
            {
                "total_episodes": len(returns),
                "total_steps": self.n_frames + n_frames,
                "dataset_size": round(n_bytes / 1e6, 1),
                METADATA_KEY: {**self._provenance, "dataset_score": score},
            }
        )
        if self.place.is_hidden:
            self.place.reveal()
        self.n_frames += n_frames
        self.returns = returns

    def finish(self) -> None:
        """Store the last episodes, and take the place of any dataset that this one overwrites."""
        self.flush()
        if self.place.current_id != self.place.final_id:
            self._check_unchanged()
            self._write_metadata({"dataset_id": self.place.final_id})
            self.place.replace_earlier()

    def _check_unchanged(self) -> None:
        """Minari's own functions take no lock. What they have written under this id must not be written over."""
        path = self.data_folder / _METADATA_FILE
        if not path.is_file() or path.read_bytes() != self._stored_metadata:
            raise ValueError(f"Another program has changed or deleted {self.place.current_id} while it was being collected")

    def _write_episodes(self, file_name: str, filmed: list[tuple[Episode, Arrays]]) -> None:
        import h5py

        # It is built in memory, since HDF5 does not recover from a failed write.
        content = io.BytesIO()
        # Minari's own writer cuts arrays into padded chunks, which take up to half as much room again and are slow to read.
        with h5py.File(content, "w") as file:
            for episode_id, (episode, arrays) in enumerate(filmed, start=len(self.returns)):
                group = file.create_group(f"episode_{episode_id}")
                group.attrs.update(
                    id=episode_id, total_steps=episode.frames, level_seed=episode.level, rewards_sum=episode.score
                )
                for name, array in arrays.items():
                    group.create_dataset(name, data=array)
        write_bytes(self.data_folder / file_name, content.getvalue())
        self._n_bytes += len(content.getvalue())

    def _write_index(self, file_name: str, n_episodes: int) -> None:
        import h5py

        first_id = len(self.returns)
        with h5py.File(self._index, "r+" if first_id else "w", track_order=True) as index:
            for episode_id in range(first_id, first_id + n_episodes):
                index[f"episode_{episode_id}"] = h5py.ExternalLink(file_name, f"episode_{episode_id}")
        write_bytes(self.data_folder / _INDEX_FILE, self._index.getvalue())

    def _write_metadata(self, changes: Mapping[str, object]) -> None:
        """Minari's own ``update_metadata`` empties the file before it writes it."""
        self._metadata.update(changes)
        content = json.dumps(self._metadata).encode()
        write_bytes(self.data_folder / _METADATA_FILE, content)
        self._stored_metadata = content
