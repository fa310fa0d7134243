"""A model together with the game that it plays and the levels that it has seen."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.games.catalog import GYM_GAMES
from sb3_fruitbot.games.setup import GymSetup, Setup
from sb3_fruitbot.procgen.config import GameConfig
from sb3_fruitbot.procgen.levels import N_HELD_OUT_LEVELS, LevelSplit, describe_levels, overlap
from sb3_fruitbot.procgen.setup import EnvSetup
from sb3_fruitbot.procgen.wrappers import frames_per_step
from sb3_fruitbot.runs.info import RunInfo
from sb3_fruitbot.runs.models import SavedModel, find_model
from sb3_fruitbot.validation import check_integer

MAX_LEVELS = 20_000
_DEFAULT_TEST_EPISODES = 100


@dataclass
class Subject:
    """
    :param run: For a model that carries no description of its run, what is assumed in its place
    :param setup: The env to evaluate in
    """

    policy: BasePolicy
    run: RunInfo
    setup: Setup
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
    ) -> "Subject":
        """The arguments are those of :func:`sb3_fruitbot.evaluate`."""
        saved = SavedModel.of(model) if isinstance(model, BaseAlgorithm) else SavedModel.load(find_model(model), device)
        run, notes = saved.run, []
        if run is None and game in GYM_GAMES:
            raise ValueError(f"The model does not record its wrappers, so it cannot play {game}. Train it with rl_zoo3 train")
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

        setup = _evaluation_setup(run, distribution_mode, stages)
        if setup.config.distribution_mode != (trained_mode := run.setup.config.distribution_mode):
            notes.append(f"The model was trained in {trained_mode} mode. Labels go by level number.")
        if wrap_env is not None:
            setup = replace(setup, vec_wrappers=[(wrap_env, {})])
        with closing(setup.make_sweep(setup.config.levels[:1])) as env:
            _check_spaces(saved.policy, env, run.game)
            if saved.run is None:
                run.frames = saved.steps * frames_per_step(env)
        return cls(saved.policy, run, setup, notes)

    @property
    def split(self) -> LevelSplit:
        if self.run.setup.config.distribution_mode == "exploration":
            return self.run.split
        return self.setup.split(self.run.trained_levels)

    @property
    def n_test_levels(self) -> int:
        if isinstance(self.setup, EnvSetup):
            return N_HELD_OUT_LEVELS
        return int(self.run.hyperparams.get("evaluation", {}).get("test_episodes", _DEFAULT_TEST_EPISODES))

    def levels(self, start_level: int | None, num_levels: int | None) -> range:
        """A range that a user asks for. What is left out comes from the test levels."""
        if start_level is None:
            start_level = (self.split.test or self.split.train).start
        num_levels = self.n_test_levels if num_levels is None else check_integer("num_levels", num_levels, 1, MAX_LEVELS)
        return self.setup.config.with_options(start_level=start_level, num_levels=num_levels).levels

    def describe(self, levels: range) -> tuple[str, list[str]]:
        """A label for ``levels``, and a note on each overlap with levels that the model has seen."""
        if isinstance(self.setup, GymSetup):
            stages = self.setup.config.stages
            if trained_on := [stage for stage in stages if stage in self.run.trained_stages]:
                return "requested", [f"The model was trained on {', '.join(trained_on)}."]
            return "unseen" if stages else "test", []
        seen = [("training", trained) for trained in self.run.trained_levels]
        if self.split.validation:
            seen.append(("validation", self.split.validation))
        notes = [
            f"{len(shared):,} of the {len(levels):,} levels overlap the {name} levels ({describe_levels(shared)})."
            for name, known in seen
            if (shared := overlap(levels, known))
        ]
        return "requested" if notes else "unseen", notes


def _evaluation_setup(run: RunInfo, distribution_mode: str | None, stages: Sequence[str] | None) -> Setup:
    setup = run.setup
    if stages is not None and not run.trained_stages:
        raise ValueError(f"{run.game} has no stages")
    if isinstance(setup, GymSetup):
        if distribution_mode is not None:
            raise ValueError(f"{run.game} has no distribution modes")
        stages = setup.config.test_stages if stages is None else stages
        return setup.on_stages(stages) if stages else setup
    # Both engines play the same game, and the one that trained the model may not be installed here.
    mode = setup.config.distribution_mode if distribution_mode is None else distribution_mode
    return replace(setup, config=setup.config.with_options(engine=None, distribution_mode=mode))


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
