"""Putting the report's files together."""

import base64
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from sb3_fruitbot.evaluation.splits import Scorer
from sb3_fruitbot.evaluation.subject import Subject
from sb3_fruitbot.evaluation.video import enlarge, write_video
from sb3_fruitbot.report.plots import has_papers_setting, plot_curves
from sb3_fruitbot.report.runs import Group
from sb3_fruitbot.report.tables import run_table, score_table, settings_table, write_csv
from sb3_fruitbot.runs.files import write_text
from sb3_fruitbot.runs.models import newest_model

#: A clip shows the end of its episode, where it was lost.
_CLIP_FRAMES = 90
_CLIP_SIZE = 128
_LEVELS_FOR_UNFINISHED_RUNS = 32


def write_report(groups: Sequence[Group], page: Path, n_clips: int) -> None:
    """Write ``page``, and its plots, tables and clips beside it under names that start as its own does."""

    def beside(name: str) -> Path:
        return page.with_name(f"{page.stem}_{name}")

    tables = {"scores": score_table(groups), "runs": run_table(groups), "settings": settings_table(groups)}
    for name, table in tables.items():
        write_csv(table, beside(f"{name}.csv"))

    plots = []
    for x in ("frames", "seconds"):
        for y in ("train", "validation"):
            plot_curves(groups, x, y, path := beside(f"{y}_{x}.png"))
            plots.append({"source": _data_uri(path), "description": f"Mean {y} return against {x}"})

    clips = []
    for group in groups:
        for index, (run, label, episode) in enumerate(_worst_episodes(group, n_clips), start=1):
            setup = run.info.setup.final_tests(run.info.split).get(label, run.info.setup)
            frames = deque(setup.replay(episode["level"], episode["actions"]), _CLIP_FRAMES)
            path = beside(f"worst_{group.letter}{index}.gif")
            write_video(path, (enlarge(frame, _CLIP_SIZE) for frame, _ in frames), setup.video_fps())
            played = f"{label} {setup.with_config(levels=range(episode['level'], episode['level'] + 1)).config.describe()}"
            clips.append({"source": _data_uri(path), "group": group.letter, "run": run.name, "played": played, **episode})

    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters["cell"] = _format_cell
    with_paper = [group for group in groups if has_papers_setting(group)]
    wrappers = {
        group.letter: [wrapper.__name__ for wrapper, _ in group.runs[0].info.setup.vec_wrappers] for group in with_paper
    }
    write_text(
        page, environment.get_template("page.html").render(plots=plots, clips=clips, paper_comparisons=wrappers, **tables)
    )


def _worst_episodes(group: Group, count: int) -> list[tuple[Any, str, dict[str, Any]]]:
    return sorted(_episodes(group), key=lambda found: found[2]["return"])[:count] if count else []


def _episodes(group: Group) -> Iterator[tuple[Any, str, dict[str, Any]]]:
    """Those of the final evaluations or, if no run has finished, a few of the newest models on validation levels."""
    finished = [(run, run.scores) for run in group.runs if run.scores]
    for run, scores in finished:
        yield from ((run, scores["label"], episode) for episode in scores["episodes"])
    for run in [] if finished else group.runs:
        if model := newest_model(run.folder):
            subject = Subject.load(model)
            # Mario's subject is set up for the held-out stage, which is no place to validate.
            setup = subject.run.setup if subject.run.trained_stages else subject.setup
            score = Scorer(setup, subject.split).validation(subject.policy, _LEVELS_FOR_UNFINISHED_RUNS)
            yield from ((run, score.label, episode.to_dict()) for episode in score.episodes)


def _data_uri(path: Path) -> str:
    return f"data:image/{path.suffix[1:]};base64,{base64.b64encode(path.read_bytes()).decode()}"


def _format_cell(value: Any) -> str:
    if pd.isna(value):
        return "n/a"
    if isinstance(value, float):
        return f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
