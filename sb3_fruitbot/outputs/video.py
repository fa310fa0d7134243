"""Writing a game's frames as an MP4 or a GIF."""

import io
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from sb3_fruitbot.common.checks import check_choice
from sb3_fruitbot.common.files import check_writable, write_bytes
from sb3_fruitbot.common.replacing import MARK, check_replaceable
from sb3_fruitbot.envs.task import Task

#: A GIF is put together in memory.
MAX_GIF_FRAMES = 10_000
CLIP_SIZE = 128
_CLIP_FRAMES = 90


def enlarge(frame: np.ndarray, size: int, caption: str = "") -> Image.Image:
    image = ImageOps.pad(Image.fromarray(frame), (size, size), Image.Resampling.NEAREST)
    ImageDraw.Draw(image).text((6, 4), caption, fill="white", font_size=size // 20, stroke_width=2, stroke_fill="black")
    return image


def check_video_path(path: Path) -> None:
    """Refuse a path that cannot become a video, or that holds anything but an earlier recording."""
    check_choice("video format", path.suffix, (".mp4", ".gif"))
    check_writable(path)
    check_replaceable(path, "a recording", _is_recording)


def _is_recording(path: Path) -> bool:
    if path.suffix.lower() == ".gif":
        with Image.open(path) as gif:
            return gif.info.get("comment") == MARK.encode()
    # With its format given, FFmpeg does not take the file for a list of other files to open.
    with path.open("rb") as file, av.open(file, "r", format="mp4") as container:
        return container.metadata.get("comment") == MARK


def check_video_length(path: Path, n_frames: int) -> None:
    if path.suffix.lower() == ".gif" and n_frames > MAX_GIF_FRAMES:
        raise ValueError(f"A GIF can have {MAX_GIF_FRAMES:,} frames at most: record fewer levels, or an MP4")


def write_video(path: Path, images: Iterable[Image.Image], fps: int) -> None:
    """Write an MP4 or a GIF, by the suffix of ``path``."""
    if path.suffix.lower() == ".gif":
        write_bytes(path, _encode_gif(images, fps, comment=MARK))
    else:
        write_bytes(path, _encode_mp4(images, fps))


def closing_clip(task: Task, level: int, actions: Iterable[Any]) -> bytes:
    """A small GIF of the end of an episode, where it was won or lost."""
    frames = deque(task.replay(level, list(actions)), _CLIP_FRAMES)
    return _encode_gif((enlarge(frame, CLIP_SIZE) for frame, _ in frames), task.video_fps)


def _encode_mp4(images: Iterable[Image.Image], fps: int) -> bytes:
    # PyAV prints a traceback of its own when a file cannot be written, so it gets none.
    video = io.BytesIO()
    with av.open(video, "w", format="mp4") as container:
        container.metadata["comment"] = MARK
        stream = container.add_stream("libx264", fps)
        for index, image in enumerate(images):
            if index == 0:
                stream.codec_context.width, stream.codec_context.height = image.size
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    return video.getvalue()


def _encode_gif(images: Iterable[Image.Image], fps: int, comment: str = "") -> bytes:
    frames = [image.quantize(128, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE) for image in images]
    # GIF times are whole hundredths of a second, so 15 frames a second takes a mix of 60 and 70 ms.
    durations = 10 * np.diff(np.round(np.arange(len(frames) + 1) * 100 / fps))
    gif = io.BytesIO()
    frames[0].save(gif, "GIF", save_all=True, append_images=frames[1:], duration=durations.tolist(), loop=0, comment=comment)
    return gif.getvalue()
