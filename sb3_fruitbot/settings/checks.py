"""Checks of a run as a whole, before any work starts."""

import warnings
from collections.abc import Iterator
from itertools import pairwise

import psutil
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import NatureCNN

from sb3_fruitbot.common.checks import check_integer
from sb3_fruitbot.common.lookup import resolve
from sb3_fruitbot.envs.procgen.many_games import ManyGamesTask
from sb3_fruitbot.evaluation.agent import check_playable
from sb3_fruitbot.networks import EXTRACTORS, RobotCenteredCNN
from sb3_fruitbot.networks.sizes import MAX_LAYERS, check_weight_count, check_width, check_widths
from sb3_fruitbot.planner.policy import PlannerPolicy
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase
from sb3_fruitbot.settings.arguments import parameters_of
from sb3_fruitbot.settings.spec import UPDATE_OPTIONS, RunSpec

#: The planner has neither a critic nor a policy gradient.
UNUSED_BY_PLANNER = ("gamma", "gae_lambda", "ent_coef", "vf_coef", "clip_range", "clip_range_vf", "max_grad_norm", "target_kl")


def check_run(spec: RunSpec) -> None:
    """Refuse what cannot work, and warn of what can only waste the run."""
    check_playable(spec.task.interface.action_space)
    _check_buffer_fits(spec)
    _check_many_games(spec)
    _check_layer_sizes(spec)
    _check_normalization(spec)
    _check_update_options(spec)
    if spec.entry.noise_type and not spec.is_off_policy:
        raise ValueError(f"noise_type is for off-policy algorithms such as td3, and not for {spec.algo}")
    for warning in (*_check_fruitbot_knowledge(spec), *_find_unused_settings(spec)):
        warnings.warn(warning, stacklevel=2)


def _check_many_games(spec: RunSpec) -> None:
    if not isinstance(spec.task, ManyGamesTask):
        return
    if spec.entry.n_envs < len(spec.task.games):
        raise ValueError(f"Each of the {len(spec.task.games)} games needs an env, and n_envs is {spec.entry.n_envs}")
    if spec.is_off_policy and spec.entry.normalize:
        raise ValueError("A replay buffer does not know which game a reward is from, so with several it takes no normalize")


def _check_update_options(spec: RunSpec) -> None:
    parameters, takes_any = parameters_of(spec.algorithm_class)
    for key in UPDATE_OPTIONS:
        if key in spec.algorithm_arguments and key not in parameters and not takes_any:
            raise ValueError(f"{spec.algorithm_class.__name__} does not take {key}. Let its __init__ pass on **kwargs")


def _check_layer_sizes(spec: RunSpec) -> None:
    """Those of SB3's own layers. Our extractors check theirs."""
    kwargs = spec.policy_kwargs
    layers = kwargs.get("net_arch") or []
    if not isinstance(layers, dict):
        layers = {"shared": layers}
    for widths in layers.values():
        if widths:
            sizes = check_widths("net_arch", widths)
            check_weight_count("network", sum(first * second for first, second in pairwise(sizes)), "net_arch")
    hidden_size = check_width("lstm_hidden_size", kwargs.get("lstm_hidden_size", 1))
    n_layers = check_integer("n_lstm_layers", kwargs.get("n_lstm_layers", 1), 1, MAX_LAYERS)
    check_weight_count("LSTM", 8 * n_layers * hidden_size**2, "lstm_hidden_size or n_lstm_layers")
    extractor = resolve("features extractor", kwargs.get("features_extractor_class", "flatten"), EXTRACTORS)
    if extractor is NatureCNN:
        check_width("features_dim", (kwargs.get("features_extractor_kwargs") or {}).get("features_dim", 1))


def _check_normalization(spec: RunSpec) -> None:
    normalize, space = spec.entry.normalize, spec.task.interface.observation_space
    if normalize is None or not normalize.norm_obs:
        return
    parts = [space]
    if isinstance(space, spaces.Dict):
        parts = [part for key, part in space.items() if key in (normalize.norm_obs_keys or space.keys())]
    if any(map(is_image_space, parts)):
        raise ValueError(
            "normalize: images are not normalised, since the policy already scales pixels. "
            "To normalise rewards alone, write normalize: {norm_obs: false}"
        )


def _find_unused_settings(spec: RunSpec) -> Iterator[str]:
    if spec.entry.monitor_kwargs:
        yield "monitor_kwargs has no effect: a run's episode log has its own columns"
    if not issubclass(spec.policy_class, ProcgenPolicyBase):
        for key in ("normalize_advantage_per_rollout", "chunk_size"):
            if spec.hyperparams.get(key):
                yield f"{key} has no effect on a {spec.policy_class.__name__}. It needs a policy such as ProcgenCnnPolicy"


def _check_buffer_fits(spec: RunSpec) -> None:
    space = spec.task.interface.observation_space
    parts = space.values() if isinstance(space, spaces.Dict) else [space]
    if spec.is_off_policy:
        name, keys = "replay buffer", "buffer_size"
        n_samples = min(spec.argument("buffer_size"), spec.entry.n_timesteps)
    else:
        name, keys = "rollout", "n_envs or n_steps"
        n_samples = spec.steps_per_rollout
    # The frames may be copied once when a rollout is flattened, and a replay buffer holds each one's successor.
    needed = 2 * n_samples * sum(part.sample().nbytes for part in parts)
    if needed > (memory := psutil.virtual_memory().total):
        raise ValueError(
            f"A {name} of {n_samples:,} steps needs {needed / 2**30:,.1f} GiB of memory, and this machine has "
            f"{memory / 2**30:,.1f} GiB. Lower {keys}"
        )


def _check_fruitbot_knowledge(spec: RunSpec) -> Iterator[str]:
    options, actions = spec.entry.env_kwargs, spec.task.interface.action_names
    is_planner = issubclass(spec.policy_class, PlannerPolicy)
    extractor = resolve("features extractor", spec.policy_kwargs.get("features_extractor_class", "flatten"), EXTRACTORS)
    if is_planner or extractor is RobotCenteredCNN:
        finder = "The planner" if is_planner else "robot_centered_cnn"
        if spec.game != "fruitbot" or options.get("use_monochrome_assets") or options.get("use_generated_assets"):
            raise ValueError(f"{finder} finds FruitBot's robot by its usual colour. Use -conf general, which does not")
        if not options.get("center_agent", True):
            yield f"{finder} seeks the robot in the bottom rows, which it leaves with center_agent: false. Use -conf general"
    if is_planner and (unused := [key for key in UNUSED_BY_PLANNER if key in spec.hyperparams]):
        yield f"The planner has no critic and no policy gradient, so these have no effect: {', '.join(unused)}"
    can_fire = any(name.partition(" ")[0] == "D" for name in actions)
    if spec.game == "fruitbot" and spec.task.distribution_mode == "hard" and not can_fire:
        yield "None of these actions fires a key, so the doors of hard mode cannot be opened. Use -conf hard"
