"""The zoo lets a dict be written as Python, as in ``dict(net_arch=[64], activation_fn=nn.ReLU)``."""

import ast
import importlib
import operator
from typing import Any

from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike

from sb3_fruitbot.common.lookup import dotted_path
from sb3_fruitbot.common.trust import check_may_run
from sb3_fruitbot.networks import EXTRACTORS

#: The keys of an entry that may be written so.
DICT_KEYS = (
    "policy_kwargs",
    "env_kwargs",
    "normalize",
    "evaluation",
    "replay_buffer_kwargs",
    "rollout_buffer_kwargs",
    "monitor_kwargs",
)
#: The classes that the text may name without a module, and how an entry names each.
_BARE_NAMES = {
    **{cls.__name__: name for name, cls in EXTRACTORS.items()},
    RMSpropTFLike.__name__: dotted_path(RMSpropTFLike),
}
_MODULES = {"nn": "torch.nn", "th": "torch"}
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: pow,
}


def read_as_data(text: Any) -> Any:
    """The plain data that ``text`` spells, with names for its classes. Whatever is not such text is returned as it is."""
    if not isinstance(text, str):
        return text
    try:
        return _read(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, TypeError, KeyError, ArithmeticError, RecursionError, MemoryError):
        return text


def _read(node: Any) -> Any:
    match node:
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords) if all(keyword.arg for keyword in keywords):
            return {keyword.arg: _read(keyword.value) for keyword in keywords}
        case ast.Dict(keys=keys, values=values):
            return dict(zip(map(_read, keys), map(_read, values), strict=True))
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return list(map(_read, items))
        case ast.Name(id=name):
            return _BARE_NAMES[name]
        case ast.Attribute():
            module, _, rest = ast.unparse(node).partition(".")
            return f"{_MODULES[module]}.{rest}"
        case ast.BinOp(left=left, op=sign, right=right):
            # Floats overflow at once, where a power of whole numbers could take hours.
            numbers = _read(left), _read(right)
            result = _OPERATORS[type(sign)](*map(float, numbers))
            if all(isinstance(number, int) for number in numbers) and result.is_integer():
                return int(result)
            return result
    return ast.literal_eval(node)


def evaluate(key: str, text: str) -> dict[str, Any]:
    """Run what cannot be read as data, as the zoo does."""
    check_may_run(f"the text of {key}")
    zoos_names = vars(importlib.import_module("rl_zoo3.exp_manager"))
    try:
        value = eval(text, {**zoos_names, **{cls.__name__: cls for cls in EXTRACTORS.values()}})
    except (SyntaxError, NameError, AttributeError, TypeError) as error:
        raise ValueError(f"Cannot evaluate {key}: {error}") from error
    if not isinstance(value, dict):
        raise ValueError(f"{key} must be key: value pairs, not {value!r}")
    return value
