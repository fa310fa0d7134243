"""The description of a run that travels inside each of its saved models."""

import json
import uuid
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sb3_fruitbot.games.setup import Setup, make_setup
from sb3_fruitbot.procgen.levels import LevelSplit
from sb3_fruitbot.runs.files import write_text

FORMAT = 1
#: SB3 saves every attribute of a model, and restores it on loading.
MODEL_ATTRIBUTE = "fruitbot_run"
RUN_FILE = "run.json"


@dataclass
class RunInfo:
    """
    :param hyperparams: The zoo entry, after command-line overrides
    :param run_id: Stays the same when the run is resumed
    :param earlier_levels: ``[start, stop]`` of other level ranges that the model trained on before it was resumed
    :param earlier_stages: The same for Mario's stages
    :param frames: Game frames of training so far
    :param seconds: Wall time of training so far
    :param episodes: Training episodes finished so far
    :param best_score: The best validation score so far
    :param reward_statistics: Mean, variance and count of ``VecNormalize``'s returns
    """

    game: str
    algo: str
    seed: int | None
    hyperparams: dict[str, Any]
    command: str = ""
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    earlier_levels: list[list[int]] = field(default_factory=list)
    frames: int = 0
    seconds: float = 0.0
    episodes: int = 0
    best_score: float | None = None
    reward_statistics: list[float] | None = None
    earlier_stages: list[str] = field(default_factory=list)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "RunInfo":
        fields = dict(stored)
        if fields.pop("format") > FORMAT:
            raise ValueError("This run was saved by a later release of sb3-fruitbot: upgrade to open it")
        return cls(**fields)

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def read(cls, folder: Path) -> "RunInfo":
        path = folder / RUN_FILE
        if not path.is_file():
            raise ValueError(f"{folder} is not a run folder: it has no {RUN_FILE}")
        try:
            return cls.from_dict(json.loads(path.read_bytes()))
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is damaged: {error}") from error

    def write(self, folder: Path) -> None:
        write_text(folder / RUN_FILE, json.dumps(self.to_dict(), indent=2, default=str))

    @property
    def setup(self) -> Setup:
        return make_setup(self.game, self.hyperparams)

    @property
    def trained_levels(self) -> list[range]:
        return [self.setup.config.levels, *(range(*bounds) for bounds in self.earlier_levels)]

    @property
    def trained_stages(self) -> list[str]:
        return sorted({*getattr(self.setup.config, "stages", ()), *self.earlier_stages})

    @property
    def split(self) -> LevelSplit:
        return self.setup.split(self.trained_levels)
