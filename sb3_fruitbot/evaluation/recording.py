"""Filming a model on a level."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
from PIL import Image

from sb3_fruitbot.evaluation.agent import Opinion
from sb3_fruitbot.evaluation.episodes import Episode, play_levels
from sb3_fruitbot.evaluation.panel import draw_panel
from sb3_fruitbot.evaluation.subject import Subject
from sb3_fruitbot.evaluation.video import enlarge

SIZE = 384


def film_level(
    subject: Subject, level: int, seed: int, deterministic: bool, panel: bool
) -> tuple[Episode, Iterator[Image.Image]]:
    """The episode that an evaluation with this seed plays on ``level``, and a picture for each of its actions."""
    levels = range(level, level + 1)
    # For each of those actions, the decision that it followed from.
    decisions: list[tuple[Opinion, int]] = []

    def note_decision(opinion: Opinion, actions: np.ndarray, infos: list[dict[str, Any]]) -> None:
        n_actions = infos[0].get("episode_steps") or infos[0]["episode_frames"]
        decisions.extend([(opinion, int(actions[0]))] * (n_actions - len(decisions)))

    (episode,) = play_levels(subject.policy, subject.setup, levels, seed, deterministic, on_decision=note_decision)
    with closing(subject.setup.make_sweep(levels)) as env:
        action_names = env.get_attr("action_names", 0)[0]
    if len(action_names) != (n_actions := decisions[0][0].probabilities.shape[1]):
        action_names = [f"action {index}" for index in range(n_actions)]

    def pictures() -> Iterator[Image.Image]:
        for (frame, score), decision in zip(subject.setup.replay(level, episode.actions), decisions, strict=True):
            picture = Image.new("RGB", (SIZE * (2 if panel else 1), SIZE))
            picture.paste(enlarge(frame, SIZE, f"{subject.setup.config.unit} {level}   return {score:g}"))
            if panel:
                picture.paste(draw_panel(*decision, action_names, SIZE), (SIZE, 0))
            yield picture

    return episode, pictures()
