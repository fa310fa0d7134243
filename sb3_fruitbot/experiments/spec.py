"""Everything that decides what a run trains, checked once."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch as th
from pydantic import ValidationError
from rl_zoo3.utils import ALGOS
from sb3_contrib import RecurrentPPO
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3 import PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from sb3_fruitbot.algorithms.actor_critic import ProcgenPolicyBase
from sb3_fruitbot.algorithms.optimizers import OPTIMIZERS
from sb3_fruitbot.algorithms.ppo import ProcgenPPO, RecurrentProcgenPPO
from sb3_fruitbot.callbacks.entropy import LinearEntropyCallback
from sb3_fruitbot.experiments import python_text
from sb3_fruitbot.experiments.arguments import check_arguments, parameters_of
from sb3_fruitbot.experiments.entry import Entry, RunSettings
from sb3_fruitbot.lookup import parse_parts, resolve
from sb3_fruitbot.networks import EXTRACTORS
from sb3_fruitbot.networks.value_heads import VALUE_HEADS
from sb3_fruitbot.policies import POLICIES
from sb3_fruitbot.storage.record import RunRecord
from sb3_fruitbot.tasks.base import Task
from sb3_fruitbot.tasks.factory import make_task
from sb3_fruitbot.validation import check_integer, check_keys, describe_invalid

#: The zoo lets these be written as Python.
DICT_KEYS = ("policy_kwargs", "env_kwargs", "normalize", "evaluation", "replay_buffer_kwargs", "rollout_buffer_kwargs")
_SET_BY_FLAGS = ("env", "seed", "verbose", "device", "tensorboard_log", "_init_setup_model")
_UNSUPPORTED = ("monitor_kwargs", "noise_type", "noise_std")
_NULL_MEANS_NONE = ("clip_range_vf", "target_kl", "frame_stack", "algorithm", "task", "fine_tune")
_NAMED_CLASSES: dict[str, Mapping[str, Any]] = {
    "features_extractor_class": EXTRACTORS,
    "optimizer_class": OPTIMIZERS,
    "activation_fn": {"relu": th.nn.ReLU, "tanh": th.nn.Tanh},
}


@dataclass(frozen=True)
class RunSpec:
    """
    :param algo: A name of the zoo's. The entry's ``algorithm`` may name a subclass of it.
    :param method: What a report calls these settings
    """

    game: str
    algo: str
    seed: int | None
    entry: Entry
    method: str | None = None

    @classmethod
    def parse(cls, game: str, algo: str, seed: int | None, settings: Mapping[str, Any]) -> "RunSpec":
        """Raises a ``ValueError`` that names the first setting that is wrong."""
        seed = None if seed is None else check_integer("seed", seed, 0, 2**32 - 1)
        settings = _tidy(settings)
        algorithm = _algorithm_class(algo, settings.get("algorithm"))
        check_keys("hyperparameter", settings, [*_arguments_of(algorithm), *RunSettings.model_fields])
        # SAC's own "auto" is no number.
        own_forms = {"ent_coef": settings.pop("ent_coef")} if str(settings.get("ent_coef")).startswith("auto") else {}
        try:
            entry = Entry.model_validate(settings)
        except ValidationError as error:
            raise ValueError(describe_invalid(error)) from error
        entry.evaluation.check_keys("evaluation")
        if entry.normalize:
            entry.normalize.check_keys("normalize")
        checked = check_arguments("hyperparameter", algorithm, {**(entry.model_extra or {}), **own_forms})
        checked["env_kwargs"] = make_task(game, settings).env_kwargs
        for key in ("env_wrapper", "vec_env_wrapper", "callback"):
            if parts := _check_parts(key, settings.get(key)):
                checked[key] = parts
        if kwargs := _check_policy_kwargs(_policy_class(algorithm, entry.policy), entry.policy_kwargs):
            checked["policy_kwargs"] = kwargs
        return cls(game, algo, seed, entry.model_copy(update=checked))

    @property
    def hyperparams(self) -> dict[str, Any]:
        """The entry as a zoo file would hold it."""
        settings = self.entry.to_dict()
        return settings | ({"normalize": False} if settings.get("normalize", True) is None else {})

    def new_record(self, **fields: Any) -> RunRecord:
        return RunRecord(
            game=self.game, algo=self.algo, seed=self.seed, hyperparams=self.hyperparams, method=self.method, **fields
        )

    @cached_property
    def task(self) -> Task:
        return make_task(self.game, self.hyperparams)

    @property
    def policy_class(self) -> Any:
        return _policy_class(_algorithm_class(self.algo, self.entry.algorithm), self.entry.policy)

    @property
    def policy_kwargs(self) -> dict[str, Any]:
        """With classes in place of the names that the policy cannot look up itself."""
        given = self.entry.policy_kwargs or {}
        kwargs = python_text.evaluate("policy_kwargs", given) if isinstance(given, str) else given
        names = ["activation_fn"] if issubclass(self.policy_class, ProcgenPolicyBase) else _NAMED_CLASSES
        return {key: resolve(key, value, _NAMED_CLASSES[key]) if key in names else value for key, value in kwargs.items()}

    @property
    def algorithm_class(self) -> Any:
        algorithm = _algorithm_class(self.algo, self.entry.algorithm)
        ours: dict[Any, Any] = {PPO: ProcgenPPO, RecurrentPPO: RecurrentProcgenPPO}
        return ours.get(algorithm, algorithm) if issubclass(self.policy_class, ProcgenPolicyBase) else algorithm

    @property
    def is_off_policy(self) -> bool:
        return issubclass(self.algorithm_class, OffPolicyAlgorithm)

    def argument(self, name: str) -> Any:
        """An argument of the algorithm, or its default."""
        return self.hyperparams.get(name, parameters_of(self.algorithm_class)[0][name].default)

    @property
    def steps_per_rollout(self) -> int:
        length = self.argument("train_freq" if self.is_off_policy else "n_steps")
        count, unit = length if isinstance(length, list | tuple) else (length, "step")
        return self.entry.n_envs * (count if unit == "step" else 1)

    def whole_rollouts(self, steps: int) -> int:
        """PPO only stops after a rollout, and its schedules should end there too."""
        return math.ceil(steps / self.steps_per_rollout) * self.steps_per_rollout

    def with_frames(self, frames: Any) -> "RunSpec":
        """The same run, with the most whole rollouts that fit into ``frames`` game frames."""
        rollout_frames = self.steps_per_rollout * self.task.interface.frames_per_step
        rollouts = check_integer("frames", python_text.read_as_data(frames), rollout_frames) // rollout_frames
        return replace(self, entry=self.entry.model_copy(update={"n_timesteps": rollouts * self.steps_per_rollout}))

    def make_callbacks(self) -> list[BaseCallback]:
        annealing: list[BaseCallback] = [LinearEntropyCallback()] if str(self.entry.ent_coef).startswith("lin_") else []
        return annealing + [part.make() for part in parse_parts("callback", self.entry.callback)]


def _tidy(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Bring the zoo's several ways of writing a setting to one."""
    if unsupported := [key for key in _UNSUPPORTED if key in settings]:
        raise ValueError(f"The zoo's key {unsupported[0]} is not supported for this package's games")
    tidy = {key: value for key, value in settings.items() if value is not None or key not in _NULL_MEANS_NONE}
    for key in tidy.keys() & set(DICT_KEYS):
        value = python_text.read_as_data({"true": True, "false": False}.get(str(tidy[key]).lower(), tidy[key]))
        value = python_text.evaluate(key, value) if isinstance(value, str) and key != "policy_kwargs" else value
        tidy[key] = ({} if value is True else value or None) if key == "normalize" else {} if value is None else value
    if isinstance(tidy.get("evaluation"), dict):
        tidy["evaluation"] = {key: value for key, value in tidy["evaluation"].items() if value is not None}
    return tidy


def _algorithm_class(algo: str, name: Any) -> Any:
    if algo == "ars":
        raise ValueError("ARS is not supported for this package's games")
    algorithm = ALGOS[algo] if name is None else resolve("algorithm", name)
    if not (isinstance(algorithm, type) and issubclass(algorithm, ALGOS[algo])):
        raise ValueError(f"Under --algo {algo}, the algorithm {name} must be a subclass of {ALGOS[algo].__name__}")
    return algorithm


def _arguments_of(algorithm: type[BaseAlgorithm]) -> list[str]:
    return [name for name in parameters_of(algorithm)[0] if name not in _SET_BY_FLAGS]


def _policy_class(algorithm: type[BaseAlgorithm], name: Any) -> Any:
    ours = {policy.__name__: policy for policies in POLICIES.values() for policy in policies}
    policy = resolve("policy", name, {**ours, **RecurrentPPO.policy_aliases, **algorithm.policy_aliases})
    is_recurrent = issubclass(policy, RecurrentActorCriticPolicy)
    is_q_network = not hasattr(policy, "evaluate_actions")
    if is_recurrent != issubclass(algorithm, RecurrentPPO) or is_q_network != issubclass(algorithm, OffPolicyAlgorithm):
        algo = "ppo_lstm" if is_recurrent else "dqn" if is_q_network else "ppo"
        raise ValueError(
            f"The policy {name} needs --algo {algo}. {algorithm.__name__} takes {', '.join(algorithm.policy_aliases)}"
        )
    return policy


def _check_policy_kwargs(policy: Any, given: dict[str, Any] | str | None) -> dict[str, Any] | None:
    """The checked arguments, or ``None`` for text that must stay text until the policy is made."""
    kwargs = python_text.evaluate("policy_kwargs", given) if isinstance(given, str) else given or {}
    kwargs = check_arguments("policy_kwargs key", policy, kwargs, ("observation_space", "action_space", "lr_schedule"))
    for part, first in (("features_extractor", "observation_space"), ("optimizer", "params")):
        key = f"{part}_class"
        cls = resolve(
            key.replace("_", " "),
            kwargs.get(key, getattr(parameters_of(policy)[0].get(key), "default", None)) or object,
            _NAMED_CLASSES[key],
        )
        if kwargs.get(f"{part}_kwargs") and cls is not object:
            kwargs[f"{part}_kwargs"] = check_arguments(f"{part}_kwargs key", cls, kwargs[f"{part}_kwargs"], [first])
    if kwargs.get("value_head_kwargs"):
        head = resolve("value_head", kwargs.get("value_head") or policy.default_value_head, VALUE_HEADS)
        supplied = ("latent_dim", "n_components", "layer") if head in VALUE_HEADS.values() else ()
        kwargs["value_head_kwargs"] = check_arguments("value_head_kwargs key", head, kwargs["value_head_kwargs"], supplied)
    if objectives := _check_parts("objectives", kwargs.get("objectives")):
        kwargs["objectives"] = objectives
    return None if isinstance(given, str) else kwargs


def _check_parts(kind: str, given: Any) -> list[Any] | None:
    """The parts with their arguments converted, or ``None`` if they are right as they stand."""
    parts, checked = parse_parts(kind, given), []
    for part in parts:
        found = part.load()
        name, is_class = getattr(found, "__name__", part.name), isinstance(found, type)
        if kind == "env_wrapper" and is_class and hasattr(found, "step_wait"):
            raise ValueError(f"{name} wraps a whole batch, so list it under vec_env_wrapper")
        is_plain_objective = kind == "objectives" and not is_class
        kwargs = {key: value for key, value in part.kwargs.items() if key != "weight" or not is_plain_objective}
        kwargs = part.kwargs | check_arguments(f"argument of {name}", found, kwargs)
        try:
            inspect.signature(found).bind(*[None] * (3 if is_plain_objective else kind.endswith("wrapper")), **kwargs)
        except TypeError as error:
            if not is_plain_objective:
                raise ValueError(f"{name} under {kind}: {error}") from error
        checked.append({part.name: kwargs})
    return (
        checked
        if repr([part.kwargs for part in parts]) != repr([kwargs for item in checked for kwargs in item.values()])
        else None
    )
