"""Redraws pretrained.gif: the shipped agent on the first test level, smaller than `record` writes it."""

from pathlib import Path

from sb3_fruitbot import evaluate
from sb3_fruitbot.outputs.video import enlarge, write_video

(score,) = evaluate("pretrained", num_levels=1).scores
(episode,) = score.episodes
task = score.config
frames = task.replay(episode.level, episode.actions)
write_video(Path(__file__).parent / "pretrained.gif", (enlarge(frame, 128) for frame, _ in frames), task.video_fps)
