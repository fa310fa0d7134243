"""A run's TensorBoard log."""

import json
import time
import uuid
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from stable_baselines3.common.logger import HParam, TensorBoardOutputFormat
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary

from sb3_fruitbot.common.files import claim_numbered_folder, write_text
from sb3_fruitbot.evaluation.by_game import EvaluationByGame
from sb3_fruitbot.evaluation.scores import Evaluation, Score
from sb3_fruitbot.outputs.video import CLIP_SIZE, closing_clip
from sb3_fruitbot.storage.record import RunRecord

_UNITS = "The horizontal axis counts steps, which are decisions, as SB3's own figures do. time/game_frames gives the frames."
_FINAL_SCORE = "test/mean_reward"
#: In a run's folder. It holds the name of an empty file that marks the TensorBoard folder to which the run last logged.
_MARKER_NAME_FILE = ".tensorboard_marker"


def grouping_keys(record: RunRecord) -> dict[str, str | int | None]:
    """What TensorBoard and Weights & Biases group runs by."""
    return {"method": record.method or record.algo, "game": record.game, "algo": record.algo, "seed": record.seed}


def final_figures(scores: Evaluation | EvaluationByGame) -> dict[str, float]:
    """The scores of a finished run, under the names that TensorBoard and Weights & Biases show."""
    if isinstance(scores, EvaluationByGame):
        figures = {"test/normalized_score": scores.normalized_score, "test/held_out_score": scores.held_out_score}
        figures |= {f"test/{game}/mean_reward": each.mean_return for game, each in scores.games.items()}
    else:
        figures = {
            _FINAL_SCORE: scores.mean_return,
            "test/normalized_score": scores.scores[-1].config.normalize(scores.mean_return),
            "test/gap": scores.gap,
        }
    return {name: value for name, value in figures.items() if value is not None}


def board_folder(root: Path, name: str, run_folder: Path, continued_folder: Path | None) -> Path:
    """
    The folder below ``root`` that a run logs to: that of the run that it continues, or else a new numbered one, as in SB3.

    Only the first continuation of a run takes its folder. A second would make TensorBoard drop the curve of the first.

    :param continued_folder: The folder of the run whose curves this one continues
    """
    earlier_name = None
    if continued_folder and (continued_folder / _MARKER_NAME_FILE).is_file():
        earlier_name = (continued_folder / _MARKER_NAME_FILE).read_text(encoding="utf-8", errors="replace")
    marker_name = f".run-{uuid.uuid4().hex}"
    write_text(run_folder / _MARKER_NAME_FILE, marker_name)
    for marker in root.glob("*/.run-*"):
        if marker.name == earlier_name:
            # Of two continuations that start together, only one can rename it.
            with suppress(FileNotFoundError):
                return marker.rename(marker.with_name(marker_name)).parent
    folder = claim_numbered_folder(root, name)
    (folder / marker_name).touch()
    return folder


def _wait_to_sort_last(folder: Path) -> None:
    """TensorBoard reads a folder's files in the order of their names, which is that of time only from second to second."""
    now = time.time()
    if any(folder.glob(f"events.out.tfevents.{int(now)}.*")):
        time.sleep(1 - now % 1)


class Board(TensorBoardOutputFormat):
    """:param steps: The step count that the run starts from"""

    def __init__(self, folder: Path, steps: int, record: RunRecord) -> None:
        _wait_to_sort_last(folder)
        super().__init__(str(folder))
        self.folder = folder
        self._events = self.writer._get_file_writer()
        self._can_film = True
        # This event makes TensorBoard drop what a killed run logged after its last checkpoint.
        self._events.add_event(Event(session_log=SessionLog(status=SessionLog.START)), step=steps + 1)
        settings = {
            key: value for key, value in record.to_dict().items() if key in ("method", "game", "algo", "seed", "hyperparams")
        }
        # Indented, it is shown as it stands and not as Markdown.
        self.writer.add_text(
            "settings", "".join(f"    {line}\n" for line in json.dumps(settings, indent=2).splitlines()), steps
        )
        self.writer.add_text("units", _UNITS, steps)
        # The HParams tab takes only the metrics' names from here, and their values from the curves.
        metrics = dict.fromkeys([_FINAL_SCORE, "test/normalized_score", "eval/mean_reward"], 0.0)
        self.write({"hparams": HParam(grouping_keys(record), metrics)}, {"hparams": ()}, steps)

    def add_final_figures(self, figures: Mapping[str, float], step: int) -> None:
        """SB3's logger is closed by now. torch's writer opens a further file in the same folder."""
        _wait_to_sort_last(self.folder)
        with self.writer:
            for name, value in figures.items():
                self.writer.add_scalar(name, value, step)

    def add_clip(self, score: Score, step: int) -> None:
        """The end of the first validation episode. torch's own ``add_video`` would need moviepy."""
        if not self._can_film:
            return
        try:
            clip = closing_clip(score.config, score.episodes[0].level, score.episodes[0].actions)
        # A user's env may fail to draw in any way, which is no reason to lose its run.
        except Exception as error:
            self._can_film = False
            warnings.warn(f"TensorBoard gets no clips, since the game cannot be drawn: {error}", stacklevel=2)
            return
        image = Summary.Image(height=CLIP_SIZE, width=CLIP_SIZE, colorspace=3, encoded_image_string=clip)
        self._events.add_summary(Summary(value=[Summary.Value(tag="eval/clip", image=image)]), step)
