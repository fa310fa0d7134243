"""A run's log in Weights & Biases. ``wandb`` is an extra, so only the functions import it."""

import hashlib
import importlib.util
import os
import uuid
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import KVWriter, filter_excluded_keys

from sb3_fruitbot.common.files import write_text
from sb3_fruitbot.runs.board import grouping_keys
from sb3_fruitbot.storage.record import RunRecord

#: In a run's folder. Its first line is the run's id in W&B, and its second is new each time that the run starts.
_ID_FILE = "wandb/run_id.txt"
#: A sweep's methods and a user's games can have names of any length.
_MAX_LABEL_LENGTH = 64


def check_wandb(project: str) -> None:
    """Refuse a missing extra, a name that W&B does not take, and a user who is neither logged in nor offline."""
    package = importlib.util.find_spec("wandb")
    # Python takes a folder of logs named wandb for a package, but one with no origin.
    if package is None or package.origin is None:
        raise ImportError("Weights & Biases needs the wandb extra. In a clone of sb3-fruitbot: pip install '.[wandb]'")
    if not (isinstance(project, str) and project.strip()):
        raise ValueError(f"The Weights & Biases project must be a name, not {project!r}")
    import wandb

    try:
        wandb.Settings(project=project)
        if os.environ.get("WANDB_MODE") not in ("offline", "disabled"):
            wandb.login(verify=False)
    except wandb.Error as error:
        raise ValueError(f"Weights & Biases: {error}") from error


def _claim_earlier_id(folder: Path) -> str | None:
    """
    The W&B id of the run in ``folder``, or ``None`` if it has none or has been continued from this point before.

    W&B drops the steps that a run already has, so two continuations cannot share an id. The claims are kept with W&B's own
    data, where they also hold for a copy of the folder.
    """
    from wandb.env import get_data_dir

    try:
        content = (folder / _ID_FILE).read_bytes()
        claim = Path(get_data_dir(), "sb3-fruitbot", hashlib.sha256(content).hexdigest())
        claim.parent.mkdir(parents=True, exist_ok=True)
        claim.touch(exist_ok=False)
    except OSError:
        return None
    return content.decode(errors="replace").partition("\n")[0]


class WandbLog(KVWriter):
    """
    Gets the numbers that TensorBoard gets. It outlives SB3's logger, to take the final scores, and ends with :meth:`finish`.

    :param folder: The run's folder, in which W&B keeps its files
    :param continued_folder: The folder of the run whose curves this one continues
    """

    def __init__(self, project: str, record: RunRecord, folder: Path, continued_folder: Path | None) -> None:
        import wandb

        run_id = start_id = uuid.uuid4().hex
        if continued_folder:
            run_id = _claim_earlier_id(continued_folder) or start_id
        write_text(folder / _ID_FILE, f"{run_id}\n{start_id}\n")
        keys = grouping_keys(record)
        self._has_failed = False
        try:
            self._run = wandb.init(
                project=project,
                id=run_id,
                resume="allow",
                name=f"{keys['method']}, {record.game}, seed {record.seed}",
                group=str(keys["method"])[:_MAX_LABEL_LENGTH],
                job_type=record.game[:_MAX_LABEL_LENGTH],
                config={**record.to_dict()["hyperparams"], **keys},
                dir=folder,
                # The user's own program may have a W&B run open.
                reinit="create_new",
                # W&B's messages would break into the line of progress, and come after the scores.
                settings=wandb.Settings(silent=True, console="off"),
            )
        except wandb.Error as error:
            raise ValueError(f"Weights & Biases: {error}") from error

    def describe(self) -> str:
        if self._run.disabled:
            return "Weights & Biases is disabled"
        if self._run.offline:
            return f"Logging to Weights & Biases offline, in {Path(self._run.dir).parent}"
        return f"Logging to Weights & Biases at {self._run.url}"

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, tuple[str, ...]], step: int = 0) -> None:
        shown = filter_excluded_keys(key_values, key_excluded, "tensorboard")
        numbers = {key: value for key, value in shown.items() if isinstance(value, Real)}
        with self._surviving_failure():
            self._run.log(numbers, step=step, commit=True)

    def add_final_figures(self, figures: Mapping[str, float]) -> None:
        with self._surviving_failure():
            self._run.summary.update(dict(figures))

    def close(self) -> None:
        pass

    def finish(self, is_complete: bool) -> None:
        with self._surviving_failure():
            self._run.finish(exit_code=int(not is_complete))

    @contextmanager
    def _surviving_failure(self) -> Iterator[None]:
        """A scheduler's signal also ends W&B's own process, and the model must still be saved."""
        try:
            yield
        except Exception as error:
            if not self._has_failed:
                warnings.warn(f"Weights & Biases misses a part of this run: {error!r}", stacklevel=2)
            self._has_failed = True
