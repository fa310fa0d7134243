"""Everything that decides what a run trains, checked once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pydantic import ValidationError
from rl_zoo3.utils import ALGOS
from sb3_contrib import RecurrentPPO
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3 import PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy

from sb3_fruitbot.callbacks.baselines import LikeBaselinesCallback
from sb3_fruitbot.callbacks.entropy import LinearEntropyCallback
from sb3_fruitbot.common.checks import check_integer, check_keys, describe_invalid
from sb3_fruitbot.common.lookup import parse_parts, resolve
from sb3_fruitbot.envs.factory import make_task
from sb3_fruitbot.envs.task import Task
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase
from sb3_fruitbot.ppo.update import PPOUpdate
from sb3_fruitbot.registry import POLICIES, algorithm_for
from sb3_fruitbot.settings import python_text
from sb3_fruitbot.settings.arguments import check_arguments, parameters_of
from sb3_fruitbot.settings.entry import Entry, RunSettings, without_separators
from sb3_fruitbot.settings.parts import NAMED_CLASSES, check_parts, check_policy_kwargs, read_policy_kwargs
from sb3_fruitbot.settings.python_text import DICT_KEYS
from sb3_fruitbot.storage.kept_code import digests_of
from sb3_fruitbot.storage.model_file import ModelFile
from sb3_fruitbot.storage.objects import Pickles, pickle_objects
from sb3_fruitbot.storage.record import RunRecord

#: The arguments that our PPO classes add to SB3's. Every PPO entry may have them, whichever policy it is given.
UPDATE_OPTIONS = ("bootstrap_timeouts", "take_larger_value_loss", "normalize_advantage_per_rollout", "chunk_size")
_SET_BY_FLAGS = ("env", "seed", "verbose", "device", "tensorboard_log", "_init_setup_model")
_NULL_MEANS_NONE = ("clip_range_vf", "target_kl", "frame_stack", "algorithm", "task", "fine_tune", "player", "noise_type")


@dataclass(frozen=True)
class RunSpec:
    """
    :param algo: A name of the zoo's. The entry's ``algorithm`` may name a subclass of it.
    :param method: What a report calls these settings
    :param start_model: The entry's ``fine_tune``, if it has been opened already
    """

    game: str
    algo: str
    seed: int | None
    entry: Entry
    method: str | None = None
    start_model: ModelFile | None = field(default=None, compare=False, repr=False)

    @classmethod
    def parse(cls, game: str, algo: str, seed: int | None, settings: Mapping[str, Any]) -> "RunSpec":
        """Raises a ``ValueError`` that names the first setting that is wrong."""
        if seed is not None:
            seed = check_integer("seed", seed, 0, 2**32 - 1)
        settings = _tidy(settings)
        algorithm = _algorithm_class(algo, settings.get("algorithm"))
        check_keys("hyperparameter", settings, [*_arguments_of(algorithm), *RunSettings.model_fields])
        # SAC's own "auto" is no number.
        own_forms = {}
        if str(settings.get("ent_coef")).startswith("auto"):
            own_forms["ent_coef"] = settings.pop("ent_coef")
        try:
            entry = Entry.model_validate(settings)
        except ValidationError as error:
            raise ValueError(describe_invalid(error)) from error
        entry.evaluation.check_keys("evaluation")
        if entry.normalize:
            entry.normalize.check_keys("normalize")
        arguments = {**(entry.model_extra or {}), **own_forms}
        options = {key: arguments.pop(key) for key in UPDATE_OPTIONS if key in arguments}
        checked = check_arguments("hyperparameter", algorithm, arguments)
        checked.update(check_arguments("hyperparameter", PPOUpdate, options))
        checked["env_kwargs"] = make_task(game, settings | {"evaluation": entry.evaluation.to_dict()}).env_kwargs
        for key in ("env_wrapper", "vec_env_wrapper", "callback", "player"):
            if parts := check_parts(key, settings.get(key)):
                checked[key] = parts
        if kwargs := check_policy_kwargs(_policy_class(algorithm, entry.policy), entry.policy_kwargs):
            checked["policy_kwargs"] = kwargs
        return cls(game, algo, seed, entry.model_copy(update=checked))

    @classmethod
    def from_record(cls, record: RunRecord) -> "RunSpec":
        """:param record: With its objects in place"""
        return replace(cls.parse(record.game, record.algo, record.seed, record.hyperparams), method=record.method)

    @property
    def hyperparams(self) -> dict[str, Any]:
        """The entry as a zoo file would hold it."""
        settings = self.entry.to_dict()
        if settings.get("normalize", True) is None:
            settings["normalize"] = False
        return settings

    def new_record(self, command: str = "", engine: str | None = None) -> RunRecord:
        record = RunRecord(
            game=self.game,
            algo=self.algo,
            seed=self.seed,
            method=self.method,
            hyperparams=self.hyperparams,
            pickles=self._pickles.shared,
            private=self._pickles.private,
            command=command,
            engine=engine,
        )
        return record.changed(code=digests_of(record.needed_sources()))

    @cached_property
    def _pickles(self) -> Pickles:
        return pickle_objects(self.hyperparams)

    @cached_property
    def task(self) -> Task:
        return make_task(self.game, self.hyperparams)

    @property
    def policy_class(self) -> type[BasePolicy]:
        return _policy_class(self.named_algorithm, self.entry.policy)

    @property
    def policy_kwargs(self) -> dict[str, Any]:
        """With classes in place of the names that the policy cannot look up itself."""
        kwargs = read_policy_kwargs(self.entry.policy_kwargs)
        keys = list(NAMED_CLASSES)
        if issubclass(self.policy_class, ProcgenPolicyBase):
            keys = ["activation_fn"]
        for key in kwargs.keys() & keys:
            kwargs[key] = resolve(key, kwargs[key], NAMED_CLASSES[key])
        return kwargs

    @property
    def named_algorithm(self) -> type[BaseAlgorithm]:
        """The entry's ``algorithm``, or else the zoo's class for ``algo``."""
        return _algorithm_class(self.algo, self.entry.algorithm)

    @property
    def algorithm_class(self) -> Any:
        """The class that trains the entry's policy."""
        return algorithm_for(self.named_algorithm, self.policy_class)

    @property
    def algorithm_arguments(self) -> dict[str, Any]:
        """The settings that go to the algorithm. The options of our update go only to a class that has that update."""
        left_out = list(RunSettings.model_fields)
        if not issubclass(self.algorithm_class, PPOUpdate):
            left_out += UPDATE_OPTIONS
        return {key: value for key, value in self.hyperparams.items() if key not in left_out}

    @cached_property
    def fine_tuned(self) -> ModelFile | None:
        """The model whose weights a new run starts from."""
        if self.entry.fine_tune is None:
            return None
        return self.start_model or ModelFile.open(self.entry.fine_tune, for_training=True)

    @property
    def is_off_policy(self) -> bool:
        return issubclass(self.algorithm_class, OffPolicyAlgorithm)

    def argument(self, name: str) -> Any:
        """An argument of the algorithm, or its default."""
        return self.hyperparams.get(name, parameters_of(self.algorithm_class)[0][name].default)

    @property
    def steps_per_rollout(self) -> int:
        """The steps of all envs from one update to the next. An episode's length is not known, so it counts as one step."""
        if not self.is_off_policy:
            return self.entry.n_envs * self.argument("n_steps")
        match self.argument("train_freq"):
            case (count, "step") | (int() as count):
                return self.entry.n_envs * count
        return self.entry.n_envs

    def whole_rollouts(self, steps: int) -> int:
        """PPO only stops after a rollout, and its schedules should end there too."""
        return math.ceil(steps / self.steps_per_rollout) * self.steps_per_rollout

    def with_frames(self, frames: float | str) -> "RunSpec":
        """The same run, with the most whole rollouts that fit into ``frames`` game frames."""
        rollout_frames = self.steps_per_rollout * self.task.interface.frames_per_step
        budget = check_integer("frames", python_text.read_as_data(without_separators(frames)), rollout_frames)
        rollouts = budget // rollout_frames
        return replace(self, entry=self.entry.model_copy(update={"n_timesteps": rollouts * self.steps_per_rollout}))

    def make_callbacks(self) -> list[BaseCallback]:
        implied: list[BaseCallback] = []
        if str(self.entry.ent_coef).startswith("lin_"):
            implied.append(LinearEntropyCallback())
        if self.hyperparams.get("bootstrap_timeouts") is False and not issubclass(self.algorithm_class, PPOUpdate):
            implied.append(LikeBaselinesCallback())
        return implied + [part.make() for part in parse_parts("callback", self.entry.callback)]


def _tidy(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Bring the zoo's several ways of writing a setting to one."""
    tidy = {key: value for key, value in settings.items() if value is not None or key not in _NULL_MEANS_NONE}
    for key in tidy.keys() & set(DICT_KEYS):
        value = python_text.read_as_data({"true": True, "false": False}.get(str(tidy[key]).lower(), tidy[key]))
        if isinstance(value, str) and key != "policy_kwargs":
            value = python_text.evaluate(key, value)
        if key == "normalize" and value is True:
            # The zoo's "normalize: true" scales observations and rewards.
            value = {"norm_obs": True}
        elif key == "normalize":
            value = value or None
        elif value is None:
            value = {}
        tidy[key] = value
    if isinstance(tidy.get("evaluation"), dict):
        tidy["evaluation"] = {key: value for key, value in tidy["evaluation"].items() if value is not None}
    return tidy


def _algorithm_class(algo: str, name: object) -> type[BaseAlgorithm]:
    if algo == "ars":
        raise ValueError("ARS is not supported: it plays whole episodes with many policies, and has no rollouts to count")
    if name is None:
        return ALGOS[algo]
    algorithm = resolve("algorithm", name)
    if not (isinstance(algorithm, type) and issubclass(algorithm, ALGOS[algo])):
        raise ValueError(f"Under --algo {algo}, the algorithm {name} must be a subclass of {ALGOS[algo].__name__}")
    return algorithm


def _arguments_of(algorithm: type[BaseAlgorithm]) -> list[str]:
    names = [name for name in parameters_of(algorithm)[0] if name not in _SET_BY_FLAGS]
    if issubclass(algorithm, PPO | RecurrentPPO):
        return list(dict.fromkeys([*names, *UPDATE_OPTIONS]))
    return names


def _policy_class(algorithm: type[BaseAlgorithm], name: object) -> type[BasePolicy]:
    ours = {policy.__name__: policy for policies in POLICIES.values() for policy in policies}
    policy = resolve("policy", name, {**ours, **RecurrentPPO.policy_aliases, **algorithm.policy_aliases})
    is_recurrent = issubclass(policy, RecurrentActorCriticPolicy)
    is_q_network = not hasattr(policy, "evaluate_actions")
    if is_recurrent != issubclass(algorithm, RecurrentPPO) or is_q_network != issubclass(algorithm, OffPolicyAlgorithm):
        algo = "dqn" if is_q_network else "ppo"
        if is_recurrent:
            algo = "ppo_lstm"
        raise ValueError(
            f"The policy {name} needs --algo {algo}. {algorithm.__name__} takes {', '.join(algorithm.policy_aliases)}"
        )
    return policy
