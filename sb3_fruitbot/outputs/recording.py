"""Filming a model."""

import base64
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gymnasium import spaces
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from typing_extensions import Unpack

from sb3_fruitbot.common.checks import check_integer
from sb3_fruitbot.common.files import check_writable
from sb3_fruitbot.common.replacing import MARK, Writer, find_earlier_outputs, replacing_outputs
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
_FRAME_NAMES = r"(level|episode)\d+(_\w+)?_\d{4,}\.png"


class Take(NamedTuple):
    """An episode, and for each of its actions the decision that it followed from."""

    task: Task
    episode: Episode
    decisions: Sequence[Decision]
    look: str = ""

    @classmethod
    def play(cls, agent: Agent, task: Task, seed: int, deterministic: bool, saliency: bool) -> "Take":
        """The episode that an evaluation with this seed plays on the task's one level."""
        onlooker = Onlooker(agent.policy, saliency)
        (episode,) = play_levels(agent, task, seed, deterministic, onlooker=onlooker)
        return cls(task, episode, onlooker.decisions)

    @property
    def name(self) -> str:
        look = re.sub(r"\W", "_", self.look)
        return "_".join(filter(None, [f"{self.task.unit}{self.episode.level}", look]))

    def pictures(self, panel: bool) -> Iterator[Image.Image]:
        task, level = self.task, self.episode.level
        for (frame, score), decision in zip(task.replay(level, self.episode.actions), self.decisions, strict=True):
            shown = frame
            if decision.saliency is not None:
                shown = tint(frame, decision.saliency)
            game = enlarge(shown, SIZE, f"{task.unit} {level}   return {score:g}   {self.look}".strip())
            picture = Image.new("RGB", (2 * SIZE if panel else SIZE, SIZE))
            if panel:
                picture.paste(draw_panel(decision, frame, task.interface.action_names, SIZE), (SIZE, 0))
                if decision.player_at is not None:
                    mark_player(game, frame, decision.player_at[0])
            picture.paste(game)
            yield picture


@dataclass
class Video:
    """
    What :func:`record` filmed. As the result of a notebook's cell, it plays there.

    :param unit: ``level``, or ``episode`` in a game without levels
    """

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
    looks: object = None,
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
    :param looks: Film each level under each of these in turn, and not as in training
    :param best: Evaluate the range, by default 100 test levels, and film this many of its best
    :param worst: The same for its worst
    :param panel: Show the action probabilities, the critic's estimate or the planner's route, and where a
        ``PlayerCenteredCNN`` thinks that the character is
    :param saliency: Tint the parts of the frame that the action depends on
    :param frames_dir: Also gets every picture, as a PNG, in place of those of an earlier recording
    :param options: How the model is opened; see :class:`.ModelOptions`
    """
    trained = TrainedModel.open(model, **options)
    evaluator = Evaluator(trained.agent, seed, deterministic, progress_bar=True)
    path = Path(output or f"{trained.single_task.game.replace('/', '-')}.mp4")
    check_video_path(path)
    earlier_frames = []
    if frames_dir:
        Path(frames_dir).mkdir(parents=True, exist_ok=True)
        check_writable(Path(frames_dir, "frame.png"))
        earlier_frames = find_earlier_outputs(Path(frames_dir), _FRAME_NAMES, "a recording's frame", _is_frame)
    if saliency and not _sees_images_and_presses_keys(trained.task):
        raise ValueError("saliency needs a model that sees images and has discrete actions")
    # All are played before any is drawn, since only then is the video's length known.
    takes: list[Take] = []
    for task in trained.listed(_choose_levels(trained, evaluator, levels, start_level, num_levels, best, worst)):
        for look, changed in (task.looks(looks) or {"": task}).items():
            takes.append(Take.play(trained.agent, changed, seed, deterministic, saliency)._replace(look=look))
            check_video_length(path, sum(len(take.decisions) for take in takes))
    with replacing_outputs(earlier_frames) as write:
        write_video(path, _pictures(takes, panel, frames_dir, write), trained.task.video_fps)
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
    if count is None:
        count = min(_DEFAULT_LEVELS_TO_RANK, trained.n_test_levels) if n_ranked else 1
    candidates = trained.requested(start, count)
    levels = levels or candidates.levels
    check_integer("The number of levels to film", n_ranked or len(levels), 1, min(len(levels), MAX_FILMED_LEVELS))
    if not n_ranked:
        return levels
    episodes = evaluator.score("ranking", candidates).episodes
    ranked = [episode.level for episode in sorted(episodes, key=lambda episode: episode.score)]
    return ranked[::-1][:best] + ranked[:worst]


def _pictures(takes: Sequence[Take], panel: bool, frames_dir: str | Path | None, write: Writer) -> Iterator[Image.Image]:
    """The video's pictures. With ``frames_dir``, each is also written there."""
    for take in takes:
        for index, picture in enumerate(take.pictures(panel)):
            if frames_dir:
                write(Path(frames_dir, f"{take.name}_{index:04}.png"), _encode_frame(picture))
            yield picture


def _encode_frame(picture: Image.Image) -> bytes:
    metadata = PngInfo()
    metadata.add_text("Comment", MARK)
    png = io.BytesIO()
    picture.save(png, "PNG", compress_level=1, pnginfo=metadata)
    return png.getvalue()


def _is_frame(path: Path) -> bool:
    with Image.open(path) as picture:
        return picture.info.get("Comment") == MARK
