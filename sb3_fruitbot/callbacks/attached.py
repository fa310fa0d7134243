"""Callbacks that are part of a model's recipe, and so run in its ``learn`` without being passed to it."""

from collections.abc import Iterator

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.type_aliases import MaybeCallback

from sb3_fruitbot.common.lookup import as_list

#: Of a model. It is not saved.
CALLBACKS_ATTRIBUTE = "_fruitbot_callbacks"


def with_attached_callbacks(model: BaseAlgorithm, given: MaybeCallback) -> MaybeCallback:
    """The model's own callbacks, and then those that are given. A given one takes the place of its own of the same class."""
    attached: list[BaseCallback] = getattr(model, CALLBACKS_ATTRIBUTE, [])
    if not attached:
        return given
    if callable(given) and not isinstance(given, BaseCallback):
        given = ConvertCallback(given)
    callbacks = as_list(given)
    given_classes = {type(callback) for callback in _leaves(callbacks)}
    return [callback for callback in attached if type(callback) not in given_classes] + callbacks


def _leaves(callbacks: list[BaseCallback]) -> Iterator[BaseCallback]:
    for callback in callbacks:
        if isinstance(callback, CallbackList):
            yield from _leaves(callback.callbacks)
        else:
            yield callback
