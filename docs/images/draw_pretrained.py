"""Redraws pretrained.gif: the shipped agent on the first test level, smaller than `record` writes it."""

from pathlib import Path

from sb3_fruitbot.tasks.procgen.setup import EnvSetup

from sb3_fruitbot import evaluate
from sb3_fruitbot.evaluation.video import enlarge, write_video

(score,) = evaluate("pretrained", num_levels=1).scores
(episode,) = score.episodes
setup = EnvSetup(score.config)
frames = setup.replay(episode.level, episode.actions)
write_video(Path(__file__).parent / "pretrained.gif", (enlarge(frame, 128) for frame, _ in frames), setup.video_fps())
