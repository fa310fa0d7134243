"""Writing a Minari dataset. Minari and h5py are an extra, so they are imported where they are used."""

import errno
import importlib.util
import math
import shutil
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from sb3_fruitbot.common.files import check_writable
from sb3_fruitbot.common.intervals import confidence_interval
from sb3_fruitbot.envs.episode import Episode
from sb3_fruitbot.envs.ids import NAMESPACE
from sb3_fruitbot.envs.procgen.config import GameConfig
from sb3_fruitbot.envs.procgen.games import FRAME_SHAPE

#: The key of our part of a dataset's metadata.
METADATA_KEY = "sb3_fruitbot"
_MINARI_RELEASE = "0.6"
#: A frame's pixels, and its action, reward, flags and level.
_BYTES_PER_FRAME = math.prod(FRAME_SHAPE) + 23
#: An episode's last frame, and HDF5's index of its arrays.
_BYTES_PER_EPISODE = _BYTES_PER_FRAME + 4800
#: HDF5 may damage the whole file when a disk fills up, so this much is always left free.
_SPARE_BYTES = 100_000_000


def check_extra() -> None:
    advice = "In a clone of sb3-fruitbot, on Python 3.11 or later: pip install '.[minari]'"
    if not all(map(importlib.util.find_spec, ("minari", "h5py"))):
        raise ImportError(f"collect needs the minari extra. {advice}")
    import minari

    if not minari.__version__.startswith(f"{_MINARI_RELEASE}."):
        raise ImportError(f"collect needs Minari {_MINARI_RELEASE}, not {minari.__version__}. {advice}")


def size_on_disk(n_frames: float, n_episodes: float) -> int:
    """In bytes."""
    return round(n_frames * _BYTES_PER_FRAME + n_episodes * _BYTES_PER_EPISODE)


def describe_size(n_bytes: int) -> str:
    if n_bytes < 1e9:
        return f"{n_bytes / 1e6:,.1f} MB"
    return f"{n_bytes / 1e9:,.1f} GB"


class DatasetWriter:
    """
    Making one checks the dataset's place, and changes no dataset. The dataset is whole after each :meth:`add`.

    :param overwrite: Lets :meth:`create` delete a dataset of the same id
    """

    def __init__(self, dataset_id: str, overwrite: bool) -> None:
        from minari.dataset.minari_dataset import DATASET_ID_RE
        from minari.storage import get_dataset_path

        match = DATASET_ID_RE.fullmatch(str(dataset_id))
        if not (match and match["version"]):
            raise ValueError(f"A dataset id is NAME-vN or NAMESPACE/NAME-vN, such as procgen/expert-v0, not {dataset_id!r}")
        self.dataset_id = dataset_id
        self.folder: Path = get_dataset_path(dataset_id)
        self.n_frames = 0
        self.returns: list[float] = []
        self._replaces = self.folder.exists()
        if self._replaces and not (self.folder / "data").is_dir():
            raise ValueError(f"{self.folder} exists, and is not a Minari dataset. Choose another id")
        if self._replaces and not overwrite:
            raise ValueError(f"The dataset {dataset_id} exists, in {self.folder}. Choose another id, or ask to overwrite it")
        self._existing_parent = next(parent for parent in self.folder.parents if parent.exists())
        check_writable(self._existing_parent / "metadata.json")

    def check_room(self, n_bytes: int) -> None:
        """Refuse to write this many more bytes if they cannot fit."""
        free = shutil.disk_usage(self._existing_parent).free - _SPARE_BYTES
        if self._replaces:
            free += sum(path.stat().st_size for path in self.folder.rglob("*"))
        if n_bytes > free:
            raise OSError(
                errno.ENOSPC,
                f"The dataset needs {describe_size(n_bytes)} more, and {self._existing_parent} has room for "
                f"{describe_size(max(free, 0))}. Collect less, or set MINARI_DATASETS_PATH to a folder on a larger disk",
            )

    def create(self, config: GameConfig, algorithm_name: str, description: str, provenance: dict[str, Any]) -> None:
        """Start an empty dataset, whose env is the bare game."""
        import minari

        if self._replaces:
            shutil.rmtree(self.folder)
            self._replaces = False
        with gym.make(f"{NAMESPACE}/{config.game}-v0", **config.to_kwargs()) as env, warnings.catch_warnings():
            # Minari asks for an author, an email address and a link, which only the user can give.
            warnings.filterwarnings("ignore", r"`\w+` is set to None")
            dataset = minari.create_dataset_from_buffers(
                self.dataset_id,
                [],
                env,
                algorithm_name=algorithm_name,
                description=description,
                data_format="hdf5",
                requirements=["sb3-fruitbot"],
                jpeg_encoding=False,
            )
        self._storage, self._provenance = dataset.storage, provenance
        self._storage.update_metadata({METADATA_KEY: provenance})

    def add(self, episodes: Sequence[Episode], films: Sequence[np.ndarray]) -> None:
        """:param films: Each episode's frames"""
        import h5py

        n_frames = sum(episode.frames for episode in episodes)
        self.check_room(size_on_disk(n_frames, len(episodes)))
        # Minari's own writer cuts arrays into padded chunks, which take up to half as much room again and are slow to read.
        with h5py.File(self._storage.data_path / "main_data.hdf5", "a", track_order=True) as file:
            for episode_id, (episode, frames) in enumerate(zip(episodes, films, strict=True), start=len(self.returns)):
                group = file.create_group(f"episode_{episode_id}")
                group.attrs.update(
                    id=episode_id, total_steps=episode.frames, level_seed=episode.level, rewards_sum=episode.score
                )
                for name, array in _arrays(episode, frames).items():
                    group.create_dataset(name, data=array)

        # Minari reads only the episodes that the metadata counts, so they are counted once they are whole.
        self.n_frames += n_frames
        self.returns += [episode.score for episode in episodes]
        score = {"mean_return": float(np.mean(self.returns)), "ci95": confidence_interval(self.returns)}
        self._storage.update_metadata(
            {
                "total_episodes": len(self.returns),
                "total_steps": self.n_frames,
                "dataset_size": self._storage.get_size(),
                METADATA_KEY: {**self._provenance, "dataset_score": score},
            }
        )


def _arrays(episode: Episode, frames: np.ndarray) -> dict[str, np.ndarray]:
    """An episode in Minari's layout, where the infos have an entry for each observation."""
    terminations, truncations = np.zeros((2, episode.frames), bool)
    terminations[-1] = episode.completed or episode.crashed
    truncations[-1] = not terminations[-1]
    level_complete = np.zeros(len(frames), bool)
    level_complete[-1] = episode.completed
    return {
        "observations": frames,
        "actions": np.array(episode.actions, np.int64),
        "rewards": np.array(episode.rewards, np.float32),
        "terminations": terminations,
        "truncations": truncations,
        "infos/level_seed": np.full(len(frames), episode.level, np.int64),
        "infos/level_complete": level_complete,
    }
