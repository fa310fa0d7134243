"""The types and ranges of an entry's settings."""

import re
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidatorFunctionWrapHandler, WrapValidator

from sb3_fruitbot.common.checks import check_keys
from sb3_fruitbot.envs.levels import N_HELD_OUT_LEVELS, N_LEVELS
from sb3_fruitbot.envs.procgen.vec_env import MAX_ENVS


def _as_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"{value} is not a number")
    with suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value


def without_separators(value: Any) -> Any:
    """Text such as ``1,000,000`` as the whole number that it spells. Any other value stays as it is."""
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", value.strip()):
        return int(value.replace(",", ""))
    return value


def _as_whole_number(value: Any) -> Any:
    return _as_number(without_separators(value))


def _maybe_schedule(value: Any, as_number: ValidatorFunctionWrapHandler) -> Any:
    if callable(value):
        return value
    if isinstance(value, str) and value.startswith("lin_"):
        return f"lin_{as_number(value.removeprefix('lin_'))}"
    return as_number(value)


Whole = Annotated[int, BeforeValidator(_as_whole_number)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_as_number)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_as_whole_number)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_as_number)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_as_number)]
#: A number, ``lin_`` and the number from which it falls to zero, or in Python one of SB3's schedules.
Linear = WrapValidator(_maybe_schedule)
#: The algorithm has the default.
_LEFT_OUT: Any = None


class Settings(BaseModel):
    """Keys that are left out stay out of :meth:`to_dict`, so that their defaults are those of whoever takes them."""

    model_config = ConfigDict(frozen=True, extra="allow")

    def to_dict(self) -> dict[str, Any]:
        given = ((key, value) for key, value in self if key in self.model_fields_set)
        return {key: value.to_dict() if isinstance(value, Settings) else value for key, value in given}


class _ClosedSettings(Settings):
    def check_keys(self, name: str) -> None:
        check_keys(f"{name} key", self.model_extra or {}, list(type(self).model_fields))


class EvaluationSettings(_ClosedSettings):
    every: Annotated[Whole, Field(ge=0)] | None = None
    validation_episodes: Annotated[Count, Field(le=N_HELD_OUT_LEVELS)] | None = None
    test_episodes: Annotated[Count, Field(le=N_HELD_OUT_LEVELS)] | None = None
    test_start_level: Annotated[Whole, Field(ge=0, le=N_LEVELS - N_HELD_OUT_LEVELS)] | None = None
    looks: Any = None
    target_return: Number | None = None


class NormalizeSettings(_ClosedSettings):
    norm_obs: bool = True
    norm_reward: bool = True
    clip_obs: Amount = 10.0
    clip_reward: Amount = 10.0
    gamma: Share | None = None
    epsilon: Amount = 1e-8
    norm_obs_keys: list[str] | None = None


class RunSettings(Settings):
    """The keys of an entry that are not passed to the algorithm as they are."""

    policy: Any
    policy_kwargs: dict[str, Any] | str | None = None
    n_timesteps: Count
    n_envs: Annotated[Count, Field(le=MAX_ENVS)] = 1
    frame_stack: Annotated[Count, Field(le=16)] | None = None
    normalize: NormalizeSettings | None = None
    env_kwargs: dict[str, Any] = Field(default_factory=dict)
    env_wrapper: Any = None
    vec_env_wrapper: Any = None
    callback: Any = None
    evaluation: EvaluationSettings = EvaluationSettings()
    algorithm: Any = None
    task: Any = None
    fine_tune: str | None = None
    player: Any = None
    noise_type: Literal["normal", "ornstein-uhlenbeck"] | None = None
    noise_std: Amount | None = None
    monitor_kwargs: dict[str, Any] | None = None


class Entry(RunSettings):
    """With the ranges of the algorithms' common arguments. Any other is checked against the algorithm's own signature."""

    n_steps: Count = _LEFT_OUT
    n_epochs: Count = _LEFT_OUT
    batch_size: Annotated[Count, Field(ge=2)] = _LEFT_OUT
    stats_window_size: Count = _LEFT_OUT
    buffer_size: Count = _LEFT_OUT
    target_update_interval: Count = _LEFT_OUT
    learning_starts: Annotated[Whole, Field(ge=0)] = _LEFT_OUT
    gamma: Share = 0.99
    gae_lambda: Share = _LEFT_OUT
    tau: Share = _LEFT_OUT
    exploration_fraction: Share = _LEFT_OUT
    exploration_initial_eps: Share = _LEFT_OUT
    exploration_final_eps: Share = _LEFT_OUT
    learning_rate: Annotated[Amount, Linear] = _LEFT_OUT
    clip_range: Annotated[Amount, Linear] = _LEFT_OUT
    clip_range_vf: Annotated[Amount, Linear] = _LEFT_OUT
    ent_coef: Annotated[Number, Linear] = _LEFT_OUT
    vf_coef: Amount = _LEFT_OUT
    max_grad_norm: Amount = _LEFT_OUT
    target_kl: Amount = _LEFT_OUT
