"""Clips of each group's worst episodes."""

import heapq
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sb3_fruitbot.common.files import read_json, write_bytes
from sb3_fruitbot.common.trust import NeedsCodeError, check_may_run
from sb3_fruitbot.evaluation.evaluate import Evaluator
from sb3_fruitbot.evaluation.scores import SCORES_FILE
from sb3_fruitbot.evaluation.trained_model import TrainedModel
from sb3_fruitbot.outputs.video import closing_clip
from sb3_fruitbot.report.groups import Group
from sb3_fruitbot.report.runs import StoredRun
from sb3_fruitbot.storage.finding import newest_model
from sb3_fruitbot.storage.origin import Origin, kept_code_of
from sb3_fruitbot.storage.record import RUN_FILE

_LEVELS_FOR_UNFINISHED_RUNS = 32
_KEYS_OF_THE_ENV = ("task", "env_kwargs", "env_wrapper", "vec_env_wrapper")


class _Played(NamedTuple):
    run: StoredRun
    label: str
    episode: dict[str, Any]


def write_clips(group: Group, count: int, stem: Path) -> list[dict[str, Any]]:
    """Write ``count`` GIFs whose paths start with ``stem``, and describe them. A group that cannot be filmed has none."""
    try:
        worst = heapq.nsmallest(count, _episodes(group), key=lambda played: played.episode["return"])
        return [_write_clip(played, Path(f"{stem}{index}.gif")) for index, played in enumerate(worst, start=1)]
    except NeedsCodeError as error:
        warnings.warn(
            f"There are no clips of {group.runs[0].folder}. {error}. If you trust it, pass --load-models", stacklevel=2
        )
    except (ValueError, ImportError, KeyError, TypeError, IndexError, NotImplementedError) as error:
        warnings.warn(f"There are no clips of {group.runs[0].folder}: {error}", stacklevel=2)
    return []


def _episodes(group: Group) -> Iterator[_Played]:
    """Those of the worst seed's final evaluation or, if none has finished, of the newest models on validation levels."""
    for run in sorted(group.finished, key=lambda run: run.all_scores[-1].mean_return)[:1] or group.runs:
        if run.scores:
            scores = read_json(run.folder / SCORES_FILE)
            if run.all_games:
                scores = scores["games"][run.record.game]
            yield from (_Played(run, run.scores.label, episode) for episode in scores["episodes"])
        elif model := newest_model(run.folder):
            check_may_run(f"the model {model.name}")
            print(f"Loading {model}")
            trained = TrainedModel.open(model, trust_code=True, on_game=run.record.game if run.all_games else None)
            score = Evaluator(trained.agent).validate(trained.task, trained.split, _LEVELS_FOR_UNFINISHED_RUNS)
            yield from (_Played(run, score.label, episode.to_dict()) for episode in score.episodes)


def _write_clip(played: _Played, path: Path) -> dict[str, Any]:
    record, level = played.run.record, played.episode["level"]
    # Without --load-models, the report only reads, and then no origin runs any code.
    origin = Origin(str(played.run.folder), True, kept_code_of(record.code, played.run.folder / RUN_FILE))
    record = origin.restore(record, _KEYS_OF_THE_ENV)
    task = record.task.final_tests(record.split).get(played.label, record.task).on_levels(record.task.levels.at(level, 1))
    write_bytes(path, closing_clip(task, level, played.episode["actions"]))
    caption = f"{played.label} {task.describe()}, return {played.episode['return']:g} in {played.episode['frames']} frames"
    return {"path": path, "run": played.run.name, "caption": caption}
