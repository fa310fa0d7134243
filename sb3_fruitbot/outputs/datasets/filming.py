"""Drawing every frame of played episodes, by playing their actions again in the bare game."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from sb3_fruitbot.envs.episode import Episode
from sb3_fruitbot.envs.procgen.config import GameConfig
from sb3_fruitbot.envs.procgen.engines import load_engine
from sb3_fruitbot.envs.procgen.games import FRAME_SHAPE
from sb3_fruitbot.envs.seeds import seeds_in_level_order

#: About 200 MB. The longest episode of any game is shorter.
_FRAMES_IN_MEMORY = 16_000


def groups_to_film(episodes: Sequence[Episode]) -> Iterator[list[Episode]]:
    """The episodes in order, in groups whose frames fit in memory together."""
    group: list[Episode] = []
    n_frames = 0
    for episode in episodes:
        if n_frames + episode.frames > _FRAMES_IN_MEMORY:
            yield group
            group = []
            n_frames = 0
        group.append(episode)
        n_frames += episode.frames
    yield group


def film(config: GameConfig, episodes: Sequence[Episode]) -> list[np.ndarray]:
    """
    For each episode, the frame before each of its actions, and the frame after the last.

    A model that holds keys, or plays under other wrappers, never sees these frames itself.

    :param episodes: On levels that lie close together, as those of one batch do
    """
    played = [episode.level for episode in episodes]
    levels = config.levels.at(min(played), max(played) - min(played) + 1)
    seeds = [seeds_in_level_order(len(levels))[episode.level - levels.start] for episode in episodes]
    lengths = np.array([episode.frames for episode in episodes])
    films = [np.empty((length + 1, *FRAME_SHAPE), np.uint8) for length in lengths]

    with closing(load_engine(config.engine)(replace(config, levels=levels), seeds)) as engine:
        first_frames, _ = engine.reset(np.arange(len(episodes)))
        for frames, first_frame in zip(films, first_frames, strict=True):
            frames[0] = first_frame
        for index in range(lengths.max()):
            env_ids = np.flatnonzero(lengths > index).tolist()
            step = engine.step(np.array(env_ids), np.array([episodes[env_id].actions[index] for env_id in env_ids]))
            for env_id, frame, reward in zip(env_ids, step.frames, step.rewards, strict=True):
                if reward != episodes[env_id].rewards[index]:
                    raise ValueError(
                        f"The model's actions on level {episodes[env_id].level} earn other rewards when they are "
                        "played again in the bare game, so its play cannot be collected"
                    )
                films[env_id][index + 1] = frame
    return films
