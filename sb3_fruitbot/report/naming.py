"""Which runs are seeds of one method, and what that method is called."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sb3_fruitbot.report.runs import StoredRun

_MAX_SUFFIX = 60


@dataclass
class Group:
    """The seeds of one method on one game. ``game`` has the mode too, unless that is easy."""

    method: str
    game: str
    runs: list[StoredRun]

    @property
    def finished(self) -> list[StoredRun]:
        return [run for run in self.runs if run.scores]


def group_runs(runs: Sequence[StoredRun]) -> list[Group]:
    """Runs whose settings differ never share a name: it gets what they differ in."""
    found: dict[tuple[str, str], dict[str, dict[str, list[StoredRun]]]] = defaultdict(lambda: defaultdict(dict))
    for run in runs:
        mode = run.record.task.distribution_mode
        game = run.record.game + ("" if mode in (None, "easy") else f" ({mode})")
        found[_given_name(run), game][json.dumps(run.settings, sort_keys=True)].setdefault(run.record.run_id, []).append(run)
    groups = []
    for (name, game), by_settings in found.items():
        settings = [json.loads(text) for text in by_settings]
        differing = sorted(
            {key for each in settings for key in each if any(other.get(key) != each[key] for other in settings)}
        )
        for own, by_id in zip(settings, by_settings.values(), strict=True):
            suffix = ", ".join(f"{key.rpartition('.')[2]}={own.get(key, 'unset')}" for key in differing)
            suffix = hashlib.sha256(suffix.encode()).hexdigest()[:6] if len(suffix) > _MAX_SUFFIX else suffix
            seeds = sorted(map(_furthest, by_id.values()), key=lambda run: run.record.seed or 0)
            groups.append(Group(f"{name} ({suffix})" if suffix else name, game, seeds))
    return groups


def _given_name(run: StoredRun) -> str:
    """The earliest runs store no name. Those of a sweep have it as their folder's."""
    if run.method or not re.fullmatch(r"seed\d+", run.folder.name):
        return run.method or run.record.algo
    return re.sub(r",?env=[^,]*", "", run.folder.resolve().parent.name).strip(",") or "base"


def _furthest(folders: list[StoredRun]) -> StoredRun:
    """However often a run was resumed or copied, it is one seed."""
    return max(folders, key=lambda run: (run.scores is not None, run.frames))


def methods_of(groups: Sequence[Group]) -> list[str]:
    return list(dict.fromkeys(group.method for group in groups))


def games_of(groups: Sequence[Group]) -> list[str]:
    return sorted({group.game for group in groups})
