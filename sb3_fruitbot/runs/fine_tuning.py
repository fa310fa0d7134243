"""Starting a new policy from a saved model's weights."""

from collections.abc import Mapping

import torch as th
from stable_baselines3.common.policies import BasePolicy

from sb3_fruitbot.storage.model_file import ModelFile

#: Buffers that a policy can do without.
_OPTIONAL_BUFFERS = ("mirrored_actions", "mean_mark")
#: SB3 lists a shared extractor under these names too.
_ALIASES = ("pi_features_extractor.", "vf_features_extractor.")


def take_weights(policy: BasePolicy, file: ModelFile) -> None:
    """
    Load the layers that fit. Others may differ only if the game's images or actions do, since otherwise the settings
    name another network, which is more likely a mistake.
    """
    stored, own = file.weights(), policy.state_dict()
    misfits = [name for name in sorted(stored.keys() | own.keys()) if _shape(stored, name) != _shape(own, name)]
    fresh = {_layer_of(name) for name in misfits if name in own and not name.endswith(_OPTIONAL_BUFFERS)}
    kept = {name: stored[name] for name in own if name not in misfits and _layer_of(name) not in fresh}

    is_other_game = file.spaces != (policy.observation_space, policy.action_space)
    keeps_a_matrix = any(value.ndim > 1 and not name.startswith("objectives.") for name, value in kept.items())
    required = [name for name in misfits if not (name.startswith("objectives.") or name.endswith(_OPTIONAL_BUFFERS))]
    if required and not (is_other_game and keeps_a_matrix):
        name = required[0]
        raise ValueError(
            f"{file.path} has another network than these settings: "
            f"its {name} is {_shape(stored, name)}, not {_shape(own, name)}"
        )
    policy.load_state_dict(kept, strict=False)


def fresh_layers(policy: BasePolicy, file: ModelFile) -> list[str]:
    """The layers for which :func:`take_weights` finds no weights in the file."""
    stored, own = file.weights(), policy.state_dict()
    names = [name for name in own if _shape(stored, name) != _shape(own, name) and not name.endswith(_OPTIONAL_BUFFERS)]
    if getattr(policy, "share_features_extractor", False):
        names = [name for name in names if not name.startswith(_ALIASES)]
    return list(dict.fromkeys(map(_layer_of, names)))


def _shape(weights: Mapping[str, th.Tensor], name: str) -> tuple[int, ...] | str:
    return tuple(weights[name].shape) if name in weights else "absent"


def _layer_of(name: str) -> str:
    """A layer's bias is of no use without its weights, nor a part of an objective without the rest."""
    parts = name.split(".")
    return ".".join(parts[:2] if parts[0] == "objectives" else parts[:-1] or parts)
