"""Playing a task's levels, each to its end."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces

from sb3_fruitbot.common.signals import stop_if_asked
from sb3_fruitbot.envs.episode import Episode
from sb3_fruitbot.envs.task import Task
from sb3_fruitbot.evaluation.agent import Agent
from sb3_fruitbot.evaluation.model_players import select_rows
from sb3_fruitbot.evaluation.players import Memory, Observations, Player


class Watcher(Protocol):
    """Is shown each step of a batch of one episode."""

    def before_acting(self, player: Player, observations: Observations, memories: Sequence[Memory]) -> None: ...

    def after_step(self, actions: np.ndarray, probabilities: np.ndarray | None, info: dict[str, Any]) -> None: ...


def play_levels(
    agent: Agent, task: Task, seed: int = 0, deterministic: bool = False, repeats: int = 1, onlooker: Watcher | None = None
) -> Iterator[Episode]:
    """
    Play every level ``repeats`` times, and yield the episodes as they end. None is cut short or left out.

    An episode's random numbers depend on ``seed`` and its level alone, so a level plays the same in any range.

    :param onlooker: Follows the episode of a task that has one level
    """
    for start in range(0, len(task.levels), task.levels_per_batch):
        levels = task.levels[start : start + task.levels_per_batch]
        all_memories = [Memory(np.random.default_rng([seed, level, repeat])) for repeat in range(repeats) for level in levels]
        with closing(task.on_levels(levels).make_level_envs(repeats)) as env:
            agent.check_masks(env)
            player = agent.make_player(env, deterministic)
            all_observations = env.reset()
            playing = np.arange(env.num_envs)
            while len(playing) > 0:
                stop_if_asked()
                observations = all_observations
                if len(playing) < env.num_envs:
                    observations = select_rows(all_observations, playing)
                memories = [all_memories[env_id] for env_id in playing]
                if onlooker:
                    onlooker.before_acting(player, observations, memories)
                masks = None
                if agent.uses_masks:
                    masks = np.stack(env.env_method("action_masks", indices=playing.tolist()))
                actions, probabilities = choose_actions(player, observations, memories, deterministic, masks)

                all_actions = np.zeros((env.num_envs, *actions.shape[1:]), env.action_space.dtype)
                all_actions[playing] = actions
                all_observations, rewards, dones, infos = env.step(all_actions)
                player.observe_all(memories, actions, rewards[playing], dones[playing])
                if onlooker:
                    onlooker.after_step(actions, probabilities, infos[0])

                # A wrapper may report a lost life as done, while the game goes on.
                over = [env_id for env_id in playing[dones[playing]] if "episode_rewards" in infos[env_id]]
                if over:
                    yield from (task.read_episode(infos[env_id]) for env_id in over)
                    playing = np.setdiff1d(playing, over)


def choose_actions(
    player: Player, observations: Observations, memories: Sequence[Memory], deterministic: bool, masks: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """
    Each episode's next action and, if actions are discrete, the probabilities from which it was chosen.

    :param masks: Which actions are allowed in each episode, if not all are
    """
    choice = player.checked_act(observations, memories)
    if not isinstance(player.action_space, spaces.Discrete):
        return choice, None
    probabilities = choice
    if masks is not None:
        probabilities = _among_allowed(probabilities, np.reshape(masks, probabilities.shape).astype(bool))
    return _choose(probabilities, memories, deterministic), probabilities


def _choose(probabilities: np.ndarray, memories: Sequence[Memory], deterministic: bool) -> np.ndarray:
    if deterministic:
        return probabilities.argmax(axis=1)
    uniforms = np.array([memory.generator.random() for memory in memories])
    return (probabilities.cumsum(axis=1)[:, :-1] <= uniforms[:, None]).sum(axis=1)


def _among_allowed(probabilities: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The same as masking the logits. As in sb3-contrib, a mask that allows nothing leaves all actions equally likely."""
    weights = np.where(masks, probabilities.astype(np.float64).clip(np.finfo(np.float64).tiny), 0)
    weights[~masks.any(axis=1)] = 1
    return weights / weights.sum(axis=1, keepdims=True)


def play_rounds(agent: Agent, task: Task, seed: int, deterministic: bool, batch_size: int) -> Iterator[list[Episode]]:
    """
    Yield batches of episodes without end, going round the levels in order. The first round is what ``evaluate`` plays.

    The order does not depend on how long an episode takes, so short ones are not favoured wherever the caller stops.
    """
    round_seed = seed
    repeats = 1
    for round_number in itertools.count(1):
        for start in range(0, len(task.levels), batch_size):
            levels = task.levels[start : start + batch_size]
            episodes = list(play_levels(agent, task.on_levels(levels), round_seed, deterministic, repeats))
            # They come in the order in which they ended.
            by_level: dict[int, list[Episode]] = {level: [] for level in levels}
            for index in np.random.default_rng(round_seed).permutation(len(episodes)):
                by_level[episodes[index].level].append(episodes[index])
            yield [by_level[level][repeat] for repeat in range(repeats) for level in levels]
        # With seed + round_number, seeds 0 and 1 would share all rounds but one.
        round_seed = int(np.random.SeedSequence([seed, round_number]).generate_state(1)[0])
        # A short range is played more and more times at once, until it fills a batch.
        repeats = max(1, min(2 * repeats, batch_size // len(task.levels)))
