"""Clips of each group's worst episodes."""

import heapq
import warnings
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sb3_fruitbot.evaluation.results import SCORES_FILE
from sb3_fruitbot.evaluation.scorer import Scorer
from sb3_fruitbot.evaluation.trained_model import TrainedModel
from sb3_fruitbot.evaluation.video import enlarge, write_video
from sb3_fruitbot.lookup import NeedsCodeError, check_may_run, search_in
from sb3_fruitbot.report.runs import Group, StoredRun
from sb3_fruitbot.storage.files import read_json
from sb3_fruitbot.storage.models import newest_model
from sb3_fruitbot.storage.record import CODE_FOLDER

#: A clip shows the end of its episode, where it was lost.
_CLIP_FRAMES = 90
_CLIP_SIZE = 128
_LEVELS_FOR_UNFINISHED_RUNS = 32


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
        warnings.warn(f"There are no clips of {group.runs[0].folder}. {error} without --load-models", stacklevel=2)
    except (ValueError, ImportError, KeyError, TypeError, IndexError, NotImplementedError) as error:
        warnings.warn(f"There are no clips of {group.runs[0].folder}: {error}", stacklevel=2)
    return []


def _episodes(group: Group) -> Iterator[_Played]:
    """Those of the final evaluations or, if no run has finished, a few of the newest models on validation levels."""
    for run in [run for run in group.runs if run.scores] or group.runs:
        if run.scores:
            yield from (_Played(run, run.scores.label, episode) for episode in read_json(run.folder / SCORES_FILE)["episodes"])
        elif model := newest_model(run.folder):
            check_may_run(f"The model {model.name}")
            print(f"Loading {model}")
            trained = TrainedModel.load(model)
            score = Scorer(trained.policy).validation(trained.task, trained.split, _LEVELS_FOR_UNFINISHED_RUNS)
            yield from (_Played(run, score.label, episode.to_dict()) for episode in score.episodes)


def _write_clip(played: _Played, path: Path) -> dict[str, Any]:
    record, level = played.run.record, played.episode["level"]
    search_in(played.run.folder / CODE_FOLDER)
    task = record.task.final_tests(record.split).get(played.label, record.task).on_levels(range(level, level + 1))
    frames = deque(task.replay(level, played.episode["actions"]), _CLIP_FRAMES)
    write_video(path, (enlarge(frame, _CLIP_SIZE) for frame, _ in frames), task.video_fps)
    caption = f"{played.label} {task.describe()}, return {played.episode['return']:g} in {played.episode['frames']} frames"
    return {"path": path, "run": played.run.name, "caption": caption}
