"""A model together with the game that it plays and the levels that it has seen."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.evaluation.agent import check_playable
from sb3_fruitbot.lookup import Part
from sb3_fruitbot.storage.history import describe_env
from sb3_fruitbot.storage.models import ModelInfo, find_model, load_policy
from sb3_fruitbot.storage.record import RunRecord
from sb3_fruitbot.tasks.base import Task
from sb3_fruitbot.tasks.catalog import GYM_GAMES
from sb3_fruitbot.tasks.levels import LevelSplit
from sb3_fruitbot.tasks.procgen.config import GameConfig
from sb3_fruitbot.validation import check_integer

MAX_LEVELS = 20_000


@dataclass
class TrainedModel:
    """
    :param run: For a model that carries no record of its training, what is assumed in its place
    :param task: What it is evaluated on
    """

    policy: BasePolicy
    run: RunRecord
    task: Task
    notes: list[str]

    @classmethod
    def load(
        cls,
        model: str | Path | BaseAlgorithm,
        game: str | None = None,
        distribution_mode: str | None = None,
        train_levels: tuple[int, int] | None = None,
        wrap_env: Callable[[VecEnv], VecEnv] | None = None,
        device: str = "auto",
        stages: Sequence[str] | None = None,
    ) -> "TrainedModel":
        """The arguments are those of :func:`sb3_fruitbot.evaluate`."""
        if isinstance(model, BaseAlgorithm):
            info, policy, env = ModelInfo.of(vars(model)), model.policy, model.env
        else:
            info, policy, env = ModelInfo.read(path := find_model(model)), load_policy(path, device), None
        run, gaps = info.run, dict(info.gaps)
        if run is None:
            run = _assumed_run(env, game, distribution_mode, train_levels)
            gaps["levels"] = (
                f"The model does not say what it was trained on. The labels assume {run.game} {run.task.describe_training()}."
            )
        elif game is not None and game.lower() != run.game:
            raise ValueError(f"The model was trained on {run.game}, not on {game}")
        elif train_levels:
            levels = run.task.requested(*train_levels)
            run = run.changed(earlier_levels=[*run.earlier_levels, (levels.start, levels.stop)])

        task = run.task.for_evaluation(distribution_mode, stages)
        if task.distribution_mode != run.task.distribution_mode:
            gaps["mode"] = f"The model was trained in {run.task.distribution_mode} mode. Labels go by level number."
        if wrap_env is not None:
            task = replace(task, wrappers=replace(task.wrappers, batched=[Part("wrap_env", wrap_env, {})], frame_stack=None))
            gaps.pop("wrappers", None)
        check_fits(policy, task)
        if info.run is None:
            run.frames = info.steps * task.interface.frames_per_step
        return cls(policy, run, task, list(gaps.values()))

    def changed(self, game: str | None, visuals: Mapping[str, bool] | None) -> "TrainedModel":
        """The same model in a game that it was not trained in."""
        if not (game or visuals):
            return self
        task = self.task.changed(game, visuals or {})
        played = ", ".join([task.game, *(f"{name}={value}" for name, value in (visuals or {}).items())])
        return replace(self, task=task, notes=[*self.notes, f"The model was trained on {self.run.game}, and plays {played}."])

    @property
    def split(self) -> LevelSplit:
        """A model that trained on exploration mode's one level has no held-out levels in any mode."""
        return self.task.split(self.run.exposure) if self.run.split.test else self.run.split

    @property
    def n_test_levels(self) -> int:
        return self.task.count_tests(self.run.hyperparams.get("evaluation", {}).get("test_episodes"), frames=None)

    def requested(self, start_level: int | None = None, num_levels: int | None = None) -> Task:
        """The task on a range that a user asks for. What is left out comes from the last of the final tests."""
        *_, test = self.task.final_tests(self.split).values()
        num_levels = self.n_test_levels if num_levels is None else check_integer("num_levels", num_levels, 1, MAX_LEVELS)
        return test.on_levels(test.requested(test.levels.start if start_level is None else start_level, num_levels))

    def listed(self, levels: Sequence[int]) -> list[Task]:
        """The task on each of some levels."""
        check_integer("The number of levels", len(levels), 1, MAX_LEVELS)
        return [self.requested(level, 1) for level in levels]

    def label(self, task: Task) -> tuple[str, list[str]]:
        return task.label(self.run.exposure, self.split)


def _assumed_run(env: VecEnv | None, game: str | None, mode: str | None, train_levels: tuple[int, int] | None) -> RunRecord:
    """What the caller says, or else what the model's own env is, or else FruitBot on its usual levels."""
    if game in GYM_GAMES:
        raise ValueError(f"The model does not record its wrappers, so it cannot play {game}. Train it with rl_zoo3 train")
    own = describe_env(env) or {"game": "fruitbot", "env_kwargs": {}, "wrappers": {}}
    options = own["env_kwargs"] | ({"distribution_mode": mode} if mode else {})
    options.update(zip(("start_level", "num_levels"), train_levels or (), strict=False))
    game = GameConfig.parse(game or own["game"]).game
    return RunRecord(game=game, algo="", seed=None, hyperparams={"env_kwargs": options, **own["wrappers"]})


def check_fits(policy: BasePolicy, task: Task) -> None:
    with closing(task.make_env(1, None, training=False)) as env:
        # SB3 moves an image's channels to the front before a policy sees it.
        observation_space = BaseAlgorithm._wrap_env(env).observation_space
    if policy.observation_space != observation_space:
        raise ValueError(
            f"The model is for another game or observation shape: it takes observations of shape "
            f"{policy.observation_space.shape} and type {policy.observation_space.dtype}, "
            f"and {task.game} gives {observation_space.shape} of {observation_space.dtype}"
        )
    if policy.action_space != env.action_space:
        raise ValueError(
            f"The model's actions are {policy.action_space}, and {task.game}'s are {env.action_space}. "
            "If it was trained with wrappers of your own, pass them to sb3_fruitbot.evaluate as wrap_env"
        )
    check_playable(env.action_space)
