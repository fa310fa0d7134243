"""Filming a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image
from stable_baselines3.common.policies import BasePolicy

from sb3_fruitbot.evaluation.agent import Decision
from sb3_fruitbot.evaluation.episodes import play_levels
from sb3_fruitbot.evaluation.panel import draw_panel
from sb3_fruitbot.evaluation.scorer import Scorer
from sb3_fruitbot.evaluation.trained_model import TrainedModel
from sb3_fruitbot.evaluation.video import check_video_length, check_video_path, enlarge, write_video
from sb3_fruitbot.storage.files import check_writable
from sb3_fruitbot.tasks.base import Task
from sb3_fruitbot.tasks.episode import Episode
from sb3_fruitbot.validation import check_integer

SIZE = 384
MAX_FILMED_LEVELS = 100
_DEFAULT_LEVELS_TO_RANK = 100


class Take(NamedTuple):
    """An episode, and for each of its actions the decision that it followed from."""

    task: Task
    episode: Episode
    decisions: Sequence[Decision]

    @classmethod
    def play(cls, policy: BasePolicy, task: Task, seed: int, deterministic: bool) -> "Take":
        """The episode that an evaluation with this seed plays on the task's one level."""
        decisions: list[Decision] = []

        def note(decision: Decision, infos: list[dict[str, Any]]) -> None:
            n_actions = infos[0].get("episode_steps") or infos[0]["episode_frames"]
            decisions.extend([decision] * (n_actions - len(decisions)))

        (episode,) = play_levels(policy, task, seed, deterministic, on_decision=note)
        return cls(task, episode, decisions)

    def pictures(self, panel: bool) -> Iterator[Image.Image]:
        task, level = self.task, self.episode.level
        for (frame, score), decision in zip(task.replay(level, self.episode.actions), self.decisions, strict=True):
            picture = Image.new("RGB", (SIZE * (2 if panel else 1), SIZE))
            picture.paste(enlarge(frame, SIZE, f"{task.unit} {level}   return {score:g}"))
            if panel:
                picture.paste(draw_panel(decision, task.interface.action_names, SIZE), (SIZE, 0))
            yield picture


@dataclass
class Filming:
    """:param frames_dir: Also gets every picture, as a PNG"""

    trained: TrainedModel
    output: Path
    seed: int
    deterministic: bool
    panel: bool
    frames_dir: Path | None

    def __post_init__(self) -> None:
        check_integer("seed", self.seed, 0)
        check_video_path(self.output)
        if self.frames_dir:
            self.frames_dir.mkdir(parents=True, exist_ok=True)
            check_writable(self.frames_dir / "frame.png")

    def choose_levels(
        self, levels: Sequence[int] | None, start_level: int | None, num_levels: int | None, best: int, worst: int
    ) -> Sequence[int]:
        """The given levels, or a range, or the best and the worst of a range."""
        n_ranked = check_integer("--best", best, 0) + check_integer("--worst", worst, 0)
        if levels and (n_ranked or start_level is not None or num_levels is not None):
            raise ValueError("--levels cannot be combined with a range, --best or --worst")
        default_count = min(_DEFAULT_LEVELS_TO_RANK, self.trained.n_test_levels) if n_ranked else 1
        candidates = self.trained.requested(start_level, default_count if num_levels is None else num_levels)
        levels = levels or candidates.levels
        check_integer("The number of levels to film", n_ranked or len(levels), 1, min(len(levels), MAX_FILMED_LEVELS))
        if not n_ranked:
            return levels
        score = Scorer(self.trained.policy, self.seed, self.deterministic, progress_bar=True).score("ranking", candidates)
        ranked = [episode.level for episode in sorted(score.episodes, key=lambda episode: episode.score)]
        return ranked[::-1][:best] + ranked[:worst]

    def write(self, levels: Sequence[int]) -> list[Episode]:
        """All are played before any is drawn, since only then is the video's length known."""
        tasks, takes = [self.trained.requested(level, 1) for level in levels], []
        for task in tasks:
            takes.append(Take.play(self.trained.policy, task, self.seed, self.deterministic))
            check_video_length(self.output, sum(len(take.decisions) for take in takes))
        write_video(self.output, self._pictures(takes), self.trained.task.video_fps)
        return [take.episode for take in takes]

    def _pictures(self, takes: Sequence[Take]) -> Iterator[Image.Image]:
        for take in takes:
            for index, picture in enumerate(take.pictures(self.panel)):
                if self.frames_dir:
                    picture.save(self.frames_dir / f"{take.task.unit}{take.episode.level}_{index:04}.png", compress_level=1)
                yield picture
