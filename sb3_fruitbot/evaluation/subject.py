"""A model together with the game that it plays and the levels that it has seen."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.procgen.config import GameConfig
from sb3_fruitbot.procgen.levels import N_HELD_OUT_LEVELS, LevelSplit, describe_levels, overlap
from sb3_fruitbot.procgen.setup import EnvSetup
from sb3_fruitbot.procgen.wrappers import frames_per_step
from sb3_fruitbot.runs.info import RunInfo
from sb3_fruitbot.runs.models import SavedModel, find_model
from sb3_fruitbot.validation import check_integer

MAX_LEVELS = 20_000


@dataclass
class Subject:
    """
    :param run: For a model that carries no description of its run, what is assumed in its place
    :param setup: The env to evaluate in
    """

    policy: BasePolicy
    run: RunInfo
    setup: EnvSetup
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
    ) -> "Subject":
        """The arguments are those of :func:`sb3_fruitbot.evaluate`."""
        saved = SavedModel.of(model) if isinstance(model, BaseAlgorithm) else SavedModel.load(find_model(model), device)
        run, notes = saved.run, []
        if run is None:
            start_level, num_levels = train_levels or (0, 200)
            env_kwargs = {
                "distribution_mode": distribution_mode or "easy",
                "start_level": start_level,
                "num_levels": num_levels,
            }
            run = RunInfo(GameConfig.parse(game or "fruitbot").game, "", None, {"env_kwargs": env_kwargs})
            assumed = f"{run.game} {run.setup.config.distribution_mode} {describe_levels(run.split.train)}"
            notes.append(f"The model does not say what it was trained on. The labels assume {assumed}.")
        elif train_levels or wrap_env:
            raise ValueError("This model records its own training levels and wrappers, so they cannot be given")
        elif game is not None and game.lower() != run.game:
            raise ValueError(f"The model was trained on {run.game}, not on {game}")

        # Both engines play the same game, and the one that trained the model may not be installed here.
        setup = run.setup.with_config(engine=None)
        if distribution_mode is not None:
            config = setup.config.with_options(distribution_mode=distribution_mode)
            if config.distribution_mode != setup.config.distribution_mode:
                notes.append(f"The model was trained in {setup.config.distribution_mode} mode. Labels go by level number.")
            setup = replace(setup, config=config)
        if wrap_env is not None:
            setup = replace(setup, vec_wrappers=[(wrap_env, {})])
        with closing(setup.make_sweep(setup.config.levels[:1])) as env:
            _check_spaces(saved.policy, env, run.game)
            if saved.run is None:
                run.frames = saved.steps * frames_per_step(env)
        return cls(saved.policy, run, setup, notes)

    @property
    def split(self) -> LevelSplit:
        if self.setup.config.distribution_mode == "exploration":
            return LevelSplit(self.setup.config.levels, None, None)
        return self.run.split

    def levels(self, start_level: int | None, num_levels: int | None) -> range:
        """A range that a user asks for. What is left out comes from the test levels."""
        if start_level is None:
            start_level = (self.split.test or self.split.train).start
        num_levels = N_HELD_OUT_LEVELS if num_levels is None else check_integer("num_levels", num_levels, 1, MAX_LEVELS)
        return self.setup.config.with_options(start_level=start_level, num_levels=num_levels).levels

    def describe(self, levels: range) -> tuple[str, list[str]]:
        """A label for ``levels``, and a note on each overlap with levels that the model has seen."""
        seen = [("training", trained) for trained in self.run.trained_levels]
        if self.split.validation:
            seen.append(("validation", self.split.validation))
        notes = [
            f"{len(shared):,} of the {len(levels):,} levels overlap the {name} levels ({describe_levels(shared)})."
            for name, known in seen
            if (shared := overlap(levels, known))
        ]
        return "requested" if notes else "unseen", notes


def _check_spaces(policy: BasePolicy, env: VecEnv, game: str) -> None:
    # SB3 moves an image's channels to the front before a policy sees it.
    observation_space = BaseAlgorithm._wrap_env(env).observation_space
    if policy.observation_space != observation_space:
        raise ValueError(
            f"The model is for another game or observation shape: it takes observations of shape "
            f"{policy.observation_space.shape} and type {policy.observation_space.dtype}, "
            f"and {game} gives {observation_space.shape} of {observation_space.dtype}"
        )
    if policy.action_space != env.action_space:
        raise ValueError(
            f"The model's actions are {policy.action_space}, and {game}'s are {env.action_space}. "
            "If it was trained with wrappers in Python, pass them to sb3_fruitbot.evaluate as wrap_env"
        )
