"""A model together with the game that it plays and the levels that it has seen."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnv
from typing_extensions import Unpack

from sb3_fruitbot.common.checks import check_integer, check_keys
from sb3_fruitbot.common.lookup import Part, as_list, has_own_predict, parse_parts, resolve
from sb3_fruitbot.common.predicting import PLAYERS_ATTRIBUTE
from sb3_fruitbot.common.trust import trusting_code
from sb3_fruitbot.envs.catalog import GYM_GAMES
from sb3_fruitbot.envs.levels import Split
from sb3_fruitbot.envs.procgen.config import GameConfig
from sb3_fruitbot.envs.procgen.many_games import ManyGamesTask
from sb3_fruitbot.envs.task import Task
from sb3_fruitbot.evaluation.agent import Agent, check_playable
from sb3_fruitbot.evaluation.model_players import Predictor
from sb3_fruitbot.storage.history import describe_env
from sb3_fruitbot.storage.model_file import ModelFile
from sb3_fruitbot.storage.model_info import ModelInfo
from sb3_fruitbot.storage.objects import check_available
from sb3_fruitbot.storage.origin import Origin
from sb3_fruitbot.storage.record import PLAYING_KEYS, RunRecord

MAX_LEVELS = 20_000
#: A model file, a run folder, the name of a shipped agent, or a model in memory.
ModelSource = str | os.PathLike[str] | BaseAlgorithm


class ModelOptions(TypedDict, total=False):
    """
    How a model is opened. :func:`.evaluate`, :func:`.compare`, :func:`.record` and :func:`.collect` take these as keywords.

    :param device: Where to run a model that is loaded from a file
    :param distribution_mode: By default, the mode of training
    :param stages: For Mario, play these in place of the training and test stages
    :param on_game: Play this Procgen game: another than that of training, or one of several
    :param visuals: Change Procgen's visual options, as in ``{"use_backgrounds": False}``
    :param player: Takes the place of the model's own players, and is written as in an entry. ``False`` leaves none.
    :param wrap_env: Applies the wrappers that the model needs, in place of those that it records. Any
        :class:`.TrainingOnlyWrapper` is taken out again.
    :param env_wrapper: The same for Gymnasium wrappers, written as in an entry. An empty list leaves none.
    :param trust_code: Let a model that you did not train on this machine run the code that it holds or names
    :param game: For a model that does not record its training: its game, by default that of its env, or ``fruitbot``
    :param train_levels: The ``(start_level, num_levels)`` of training that the model does not record
    :param members: For an object that is no SB3 model, such as an ensemble: the models that it is made of.
        It plays in the env of the first, and none's training levels are called unseen.
    """

    device: str
    distribution_mode: str | None
    stages: Sequence[str] | None
    on_game: str | None
    visuals: Mapping[str, bool] | None
    player: object
    wrap_env: Callable[[VecEnv], VecEnv] | None
    env_wrapper: object
    trust_code: bool
    game: str | None
    train_levels: tuple[int, int] | None
    members: ModelSource | Sequence[ModelSource] | None


@dataclass
class TrainedModel:
    """
    :param run: For a model that carries no record of its training, what is assumed in its place
    :param task: What it is evaluated on
    :param notes: What a reader of its scores must know
    :param file: What it was opened from, if it was
    """

    agent: Agent
    run: RunRecord
    task: Task
    notes: list[str]
    file: ModelFile | None = None

    @classmethod
    def open(cls, model: ModelSource | Predictor, **options: Unpack[ModelOptions]) -> "TrainedModel":
        """
        What every command does with the model that it is given. It refuses one that cannot play as the options ask.

        :param model: A model file, a run folder, the name of a shipped agent, a model in memory, or any other object
            with SB3's ``predict``
        """
        check_keys("option", options, ModelOptions.__annotations__)
        with trusting_code(options.get("trust_code", False)):
            if isinstance(model, BaseAlgorithm):
                trained = cls._in_memory(model, options)
            elif isinstance(model, str | os.PathLike):
                trained = cls._in_file(ModelFile.open(model), options)
            else:
                trained = cls._of_members(model, options)
        if options.get("player") is not None:
            trained.agent = Agent(trained.agent.model, parse_parts("player", options["player"]))
        with closing(trained.task.make_env(1, None, training=False)) as env:
            if trained.policy is not None:
                _check_fits(trained.policy, env, trained.task.game, has_given_wrappers=bool(options.get("wrap_env")))
            trained.agent.make_player(env)
        return trained._changed(options.get("on_game"), options.get("visuals"))

    @classmethod
    def _in_memory(cls, model: BaseAlgorithm, options: ModelOptions) -> "TrainedModel":
        info = ModelInfo.of(vars(model))
        run, gaps = _known_training(info, Origin.of_model(model, info.run), model.env, options)
        if PLAYERS_ATTRIBUTE in vars(model):
            run = run.changed(hyperparams=run.hyperparams | {"player": getattr(model, PLAYERS_ATTRIBUTE)})
        return cls._with_task(model, info, run, gaps, options)

    @classmethod
    def _in_file(cls, file: ModelFile, options: ModelOptions) -> "TrainedModel":
        device = options.get("device", "auto")
        run, gaps = _known_training(file.info, file.origin, None, options)
        algorithm = run.hyperparams.get("algorithm")
        if file.info.own_predict and not algorithm:
            raise ValueError(
                f"{file.path} was trained by {file.info.own_predict}, whose own predict is not in the file. "
                "Load it with that class, and pass the model to evaluate"
            )
        model: Predictor
        # Only the whole model can act otherwise than its policy.
        if algorithm and has_own_predict(resolve("algorithm", algorithm)):
            model = file.load_model(resolve("algorithm", algorithm), device=device)
        else:
            model = file.load_policy(device)
        return replace(cls._with_task(model, file.info, run, gaps, options), file=file)

    @classmethod
    def _with_task(
        cls, model: Predictor, info: ModelInfo, run: RunRecord, gaps: dict[str, str], options: ModelOptions
    ) -> "TrainedModel":
        task = _with_given_wrappers(run.task.for_evaluation(options.get("distribution_mode"), options.get("stages")), options)
        _check_has_its_wrappers(info, task, options)
        if task.distribution_mode != run.task.distribution_mode:
            gaps["mode"] = f"The model was trained in {run.task.distribution_mode} mode."
        return cls(Agent.of(model, run.hyperparams.get("player")), run, task, list(gaps.values()))

    @classmethod
    def _of_members(cls, predictor: Predictor, options: ModelOptions) -> "TrainedModel":
        """It plays in the first member's env. It has seen the levels, and cost the frames, of all."""
        if not hasattr(predictor, "predict"):
            raise ValueError(f"A model is a file, a run folder or an object with a predict method, not {predictor!r}")
        if not options.get("members"):
            raise ValueError(
                f"A {type(predictor).__name__} does not say which game it plays, or what it was trained on. "
                "Pass the models that it is made of as members"
            )
        of_each: ModelOptions = {**options, "members": None, "player": None, "on_game": None, "visuals": None}
        members = [cls.open(member, **of_each) for member in as_list(options["members"])]
        run = members[0].run
        for other in members[1:]:
            run = run.after(other.run)
        run = run.changed(frames=sum(member.run.frames for member in members))
        notes = list(dict.fromkeys(note for member in members for note in member.notes))
        return cls(Agent(predictor), run, members[0].task, notes)

    @property
    def policy(self) -> Any:
        return self.agent.policy

    def _changed(self, game: str | None, visuals: Mapping[str, bool] | None) -> "TrainedModel":
        """The same model in a game that it was not trained in."""
        if not (game or visuals):
            return self
        task = self.task.changed(game, visuals or {})
        trained_on = self.task.games if isinstance(self.task, ManyGamesTask) else [self.run.game]
        if len(trained_on) > 1 and task.game in trained_on and not visuals:
            return replace(self, task=task)
        played = ", ".join([task.game, *(f"{name}={value}" for name, value in (visuals or {}).items())])
        note = f"The model was trained on {', '.join(trained_on)}, and plays {played}."
        return replace(self, task=task, notes=[*self.notes, note])

    @property
    def single_task(self) -> Task:
        """Its task, for a job that takes one game."""
        if isinstance(self.task, ManyGamesTask):
            self.task.ask_for_one_game()
        return self.task

    @property
    def split(self) -> Split:
        return self.task.split(self.run.trained_levels)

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
        return task.label(self.run.trained_levels)


def _with_given_wrappers(task: Task, options: ModelOptions) -> Task:
    wrappers = task.wrappers
    if wrap_env := options.get("wrap_env"):
        wrappers = replace(wrappers, batched=[Part("wrap_env", wrap_env, {})], frame_stack=None)
    if options.get("env_wrapper") is not None:
        wrappers = replace(wrappers, single=parse_parts("env_wrapper", options["env_wrapper"]))
    return replace(task, wrappers=wrappers)


def _check_has_its_wrappers(info: ModelInfo, task: Task, options: ModelOptions) -> None:
    """A model from the user's own code knows only the names of the wrappers that are not ours."""
    if not (info.unknown_wrappers or info.env_wrappers):
        return
    with closing(task.make_env(1, None, training=False)) as env:
        played = describe_env(env) or {"unknown_wrappers": [], "env_wrappers": []}
    kinds = {
        "wrap_env": (info.unknown_wrappers, played["unknown_wrappers"]),
        "env_wrapper": (info.env_wrappers, played["env_wrappers"]),
    }
    for option, (needed, present) in kinds.items():
        missing = [name for name in needed if name not in present]
        if missing and options.get(option) is None:
            raise ValueError(
                f"The model was trained under {' and '.join(missing)}, which its file does not hold. "
                f"In Python, pass the wrappers that it needs as {option}"
            )


def _known_training(
    info: ModelInfo, origin: Origin, env: VecEnv | None, options: ModelOptions
) -> tuple[RunRecord, dict[str, str]]:
    """The model's record, with what the options add to it, and the gaps that are left."""
    gaps = dict(info.gaps)
    if info.run is None:
        run = _assumed_run(env, options)
        run.frames = info.steps * _with_given_wrappers(run.task, options).interface.frames_per_step
        gaps["levels"] = (
            f"The model does not say what it was trained on. The labels assume {run.game} {run.task.describe_training()}."
        )
        return run, gaps

    run, game = restore_for_play(info.run, origin, options.get("player") is None), options.get("game")
    if game is not None and game.lower() != run.game.lower():
        raise ValueError(f"The model was trained on {run.game}, not on {game}")
    if train_levels := options.get("train_levels"):
        # The user does not say in which game and mode.
        levels = replace(run.task.requested(*train_levels), game=None, mode=None)
        run = run.changed(earlier_levels=[*run.earlier_levels, levels])
    return run, gaps


def restore_for_play(run: RunRecord, origin: Origin, with_players: bool = True) -> RunRecord:
    """
    A model's record, in which all that playing needs is the code that trained it.

    :param with_players: False leaves the model's own players out, so that their code is not needed
    """
    if not with_players:
        run = run.changed(hyperparams={key: value for key, value in run.hyperparams.items() if key != "player"})
    run = origin.restore(run, PLAYING_KEYS)
    check_available({key: run.hyperparams.get(key) for key in PLAYING_KEYS})
    if not origin.is_trusted:
        # A game's own options can name code too.
        with origin.using():
            run.task.make_env(1, None, training=False).close()
    return run


def _assumed_run(env: VecEnv | None, options: ModelOptions) -> RunRecord:
    """What the caller says, or else what the model's own env is, or else FruitBot on its usual levels."""
    game = options.get("game")
    if game in GYM_GAMES:
        raise ValueError(f"The model does not record its wrappers, so it cannot play {game}. Train it with rl_zoo3 train")
    own = describe_env(env) or {"game": "fruitbot", "env_kwargs": {}, "wrappers": {}}
    env_kwargs = own["env_kwargs"]
    if mode := options.get("distribution_mode"):
        env_kwargs["distribution_mode"] = mode
    if train_levels := options.get("train_levels"):
        env_kwargs["start_level"], env_kwargs["num_levels"] = train_levels
    game = GameConfig.parse(game or own["game"]).game
    return RunRecord(game=game, algo="", seed=None, hyperparams={"env_kwargs": env_kwargs, **own["wrappers"]})


def _check_fits(policy: BasePolicy, env: VecEnv, game: str, has_given_wrappers: bool) -> None:
    # SB3 moves an image's channels to the front before a policy sees it.
    observation_space = BaseAlgorithm._wrap_env(env).observation_space
    if has_given_wrappers and (policy.observation_space, policy.action_space) != (observation_space, env.action_space):
        raise ValueError(
            "wrap_env takes the place of all the model's own wrappers, and what it gives does not fit the model: "
            f"observations of shape {observation_space.shape} and {env.action_space}, in place of "
            f"{policy.observation_space.shape} and {policy.action_space}. "
            "To change the frames and keep the wrappers, use looks"
        )
    if policy.observation_space != observation_space:
        raise ValueError(
            f"The model is for another game or observation shape: it takes observations of shape "
            f"{policy.observation_space.shape} and type {policy.observation_space.dtype}, "
            f"and {game} gives {observation_space.shape} of {observation_space.dtype}"
        )
    if policy.action_space != env.action_space:
        raise ValueError(
            f"The model's actions are {policy.action_space}, and {game}'s are {env.action_space}. "
            "If it was trained with wrappers of your own, pass them to sb3_fruitbot.evaluate as wrap_env"
        )
    check_playable(env.action_space)
