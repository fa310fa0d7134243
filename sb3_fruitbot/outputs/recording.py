"""Filming a model."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gymnasium import spaces
from PIL import Image
from typing_extensions import Unpack

from sb3_fruitbot.common.checks import check_integer
from sb3_fruitbot.common.files import atomic_path, check_writable
from sb3_fruitbot.envs.episode import Episode
from sb3_fruitbot.envs.task import Task
from sb3_fruitbot.evaluation.agent import Agent
from sb3_fruitbot.evaluation.evaluate import Evaluator
from sb3_fruitbot.evaluation.model_players import Predictor
from sb3_fruitbot.evaluation.playing import play_levels
from sb3_fruitbot.evaluation.trained_model import ModelOptions, ModelSource, TrainedModel
from sb3_fruitbot.outputs.decisions import Decision, Onlooker
from sb3_fruitbot.outputs.panel import draw_panel, mark_player
from sb3_fruitbot.outputs.saliency import tint
from sb3_fruitbot.outputs.video import check_video_length, check_video_path, enlarge, write_video

SIZE = 384
MAX_FILMED_LEVELS = 100
_DEFAULT_LEVELS_TO_RANK = 100


class Take(NamedTuple):
    """An episode, and for each of its actions the decision that it followed from."""

    task: Task
    episode: Episode
    decisions: Sequence[Decision]

    @classmethod
    def play(cls, agent: Agent, task: Task, seed: int, deterministic: bool, saliency: bool) -> "Take":
        """The episode that an evaluation with this seed plays on the task's one level."""
        onlooker = Onlooker(agent.policy, saliency)
        (episode,) = play_levels(agent, task, seed, deterministic, onlooker=onlooker)
        return cls(task, episode, onlooker.decisions)

    def pictures(self, panel: bool) -> Iterator[Image.Image]:
        task, level = self.task, self.episode.level
        for (frame, score), decision in zip(task.replay(level, self.episode.actions), self.decisions, strict=True):
            picture = Image.new("RGB", (SIZE * (2 if panel else 1), SIZE))
            shown = frame if decision.saliency is None else tint(frame, decision.saliency)
            game = enlarge(shown, SIZE, f"{task.unit} {level}   return {score:g}")
            if panel and decision.player_at is not None:
                mark_player(game, frame, decision.player_at[0])
            picture.paste(game)
            if panel:
                picture.paste(draw_panel(decision, frame, task.interface.action_names, SIZE), (SIZE, 0))
            yield picture


@dataclass
class Video:
    """A notebook shows it."""

    path: Path
    episodes: list[Episode]
    unit: str

    def _repr_html_(self) -> str:
        content = base64.b64encode(self.path.read_bytes()).decode()
        if self.path.suffix.lower() == ".gif":
            return f'<img src="data:image/gif;base64,{content}">'
        return f'<video controls loop src="data:video/mp4;base64,{content}"></video>'


def record(
    model: ModelSource | Predictor,
    output: str | Path | None = None,
    *,
    levels: Sequence[int] | None = None,
    start_level: int | None = None,
    num_levels: int | None = None,
    best: int = 0,
    worst: int = 0,
    panel: bool = False,
    saliency: bool = False,
    frames_dir: str | Path | None = None,
    deterministic: bool = False,
    seed: int = 0,
    **options: Unpack[ModelOptions],
) -> Video:
    """
    Film the episodes that :func:`evaluate` scores; by default, that of the first test level. Its arguments mean the same here.

    :param output: An ``.mp4`` or a ``.gif``; by default ``GAME.mp4``
    :param best: Evaluate the range, by default 100 test levels, and film this many of its best
    :param worst: The same for its worst
    :param panel: Show the action probabilities, the critic's estimate or the planner's route, and where a
        ``PlayerCenteredCNN`` thinks that the player is
    :param saliency: Tint the parts of the frame that the action depends on
    :param frames_dir: Also gets every picture, as a PNG
    :param options: How the model is opened; see :class:`ModelOptions`
    """
    trained = TrainedModel.open(model, **options)
    evaluator = Evaluator(trained.agent, seed, deterministic, progress_bar=True)
    check_video_path(path := Path(output or f"{trained.task.game.replace('/', '-')}.mp4"))
    if frames_dir:
        Path(frames_dir).mkdir(parents=True, exist_ok=True)
        check_writable(Path(frames_dir, "frame.png"))
    if saliency and not _sees_images_and_presses_keys(trained.task):
        raise ValueError("saliency needs a model that sees images and has discrete actions")
    # All are played before any is drawn, since only then is the video's length known.
    takes: list[Take] = []
    for task in trained.listed(_choose_levels(trained, evaluator, levels, start_level, num_levels, best, worst)):
        takes.append(Take.play(trained.agent, task, seed, deterministic, saliency))
        check_video_length(path, sum(len(take.decisions) for take in takes))
    write_video(path, _pictures(takes, panel, frames_dir), trained.task.video_fps)
    return Video(path, [take.episode for take in takes], trained.task.unit)


def _sees_images_and_presses_keys(task: Task) -> bool:
    return len(task.interface.observation_space.shape or ()) == 3 and isinstance(task.interface.action_space, spaces.Discrete)


def _choose_levels(
    trained: TrainedModel,
    evaluator: Evaluator,
    levels: Sequence[int] | None,
    start: int | None,
    count: int | None,
    best: int,
    worst: int,
) -> Sequence[int]:
    """The given levels, or a range, or the best and the worst of a range."""
    n_ranked = check_integer("best", best, 0) + check_integer("worst", worst, 0)
    if levels and (n_ranked or start is not None or count is not None):
        raise ValueError("levels cannot be combined with a range, best or worst")
    default_count = min(_DEFAULT_LEVELS_TO_RANK, trained.n_test_levels) if n_ranked else 1
    candidates = trained.requested(start, default_count if count is None else count)
    levels = levels or candidates.levels
    check_integer("The number of levels to film", n_ranked or len(levels), 1, min(len(levels), MAX_FILMED_LEVELS))
    if not n_ranked:
        return levels
    ranked = [
        episode.level for episode in sorted(evaluator.score("ranking", candidates).episodes, key=lambda episode: episode.score)
    ]
    return ranked[::-1][:best] + ranked[:worst]


def _pictures(takes: Sequence[Take], panel: bool, frames_dir: str | Path | None) -> Iterator[Image.Image]:
    for take in takes:
        for index, picture in enumerate(take.pictures(panel)):
            if frames_dir:
                with atomic_path(Path(frames_dir, f"{take.task.unit}{take.episode.level}_{index:04}.png")) as partial:
                    picture.save(partial, "PNG", compress_level=1)
            yield picture
