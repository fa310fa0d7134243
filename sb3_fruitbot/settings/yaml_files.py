"""Reading YAML as it was meant, where YAML 1.1 would read something else."""

import itertools
import re
from pathlib import Path
from typing import Any

import yaml
from torch.utils._pytree import tree_map

MAX_BYTES = 1_000_000
#: Counted with every alias written out.
MAX_VALUES = 200_000
_TAG = "tag:yaml.org,2002:"


class Blank:
    """Stands for a key with nothing after its colon."""


def _problem(text: str, node: yaml.Node) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=text, problem_mark=node.start_mark)


class _Loader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        self._check(node, {})
        return super().construct_document(node)

    def _check(self, node: yaml.Node, sizes: dict[yaml.Node, int]) -> int:
        """Return the number of values in ``node``. Merging rewrites keys, so this comes first."""
        if node not in sizes:
            # An alias inside its own anchor meets this.
            sizes[node] = MAX_VALUES
            children = []
            if isinstance(node, yaml.MappingNode):
                _check_keys(node)
                _check_commas_in_pairs(node)
                children = list(itertools.chain(*node.value))
            elif isinstance(node, yaml.SequenceNode):
                _check_commas(children := node.value)
            sizes[node] = 1 + sum(self._check(child, sizes) for child in children)
            if sizes[node] > MAX_VALUES:
                raise _problem(f"with its aliases written out, it has over {MAX_VALUES:,} values", node)
        return sizes[node]

    def construct_integer(self, node: Any) -> int | str:
        """``0200`` is not octal, and ``1:30`` is not 90."""
        digits = node.value.replace("_", "")
        if re.fullmatch(r"[-+]?\d+", digits):
            return int(digits)
        if ":" in digits:
            return str(node.value)
        return self.construct_yaml_int(node)


_Loader.add_constructor(f"{_TAG}int", _Loader.construct_integer)
_Loader.add_constructor(f"{_TAG}null", lambda _, node: None if node.value else Blank)
_Loader.add_implicit_resolver(f"{_TAG}int", re.compile(r"0\d+$"), ["0"])
_Loader.add_implicit_resolver(f"{_TAG}float", re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789"))


def _check_keys(mapping: yaml.MappingNode) -> None:
    seen = set()
    for key, value in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _problem("a key must be plain text", key)
        if key.value in seen:
            raise _problem(f"{key.value} is given twice", key)
        seen.add(key.value)
        if ":" in key.value and not key.style and value.value == "":
            raise _problem(f"{key.value} needs a space after its colon", key)
        # Names such as 1.10, 007 and no stay as they were typed.
        if key.tag != f"{_TAG}merge" and not re.fullmatch(r"-?(0|[1-9]\d*)", key.value):
            key.tag = f"{_TAG}str"


def _joined_by_comma(left: yaml.Node, right: yaml.Node) -> str | None:
    """The text of two plain values that only a comma parts, if that could be one number, such as ``0,01`` or ``1,000``."""
    if not (isinstance(left, yaml.ScalarNode) and isinstance(right, yaml.ScalarNode)) or left.style or right.style:
        return None
    text = f"{left.value},{right.value}"
    touches = right.start_mark.index - left.end_mark.index == 1
    return text if touches and re.fullmatch(r"(lin_)?[-+]?\d+,\d+([eE][-+]?\d+)?", text) else None


def _ambiguous_comma(text: str, node: yaml.Node) -> yaml.MarkedYAMLError:
    is_thousands = re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text)
    as_one = text.replace(",", "_" if is_thousands else ".")
    return _problem(f"{text} is one number or two: write {as_one} or {text.replace(',', ', ')}", node)


def _check_commas(items: list[yaml.Node]) -> None:
    """``[64,64]`` is two numbers. But no number is written ``01``, and a list with spaces has one after each comma."""
    pairs = list(itertools.pairwise(items))
    has_spaces = any(right.start_mark.index - left.end_mark.index > 1 for left, right in pairs)
    for left, right in pairs:
        if text := _joined_by_comma(left, right):
            looks_like_one = re.fullmatch(r"[-+]?\d{1,3},\d{3}|[-+]?0,.*", text) and has_spaces
            if looks_like_one or re.match(r"0\d", right.value) or "lin_" in text:
                raise _ambiguous_comma(text, left)


def _check_commas_in_pairs(mapping: yaml.MappingNode) -> None:
    """In ``{ent_coef: 0,01}``, YAML takes ``01`` for a key with no value."""
    for (_, value), (key, blank) in itertools.pairwise(mapping.value):
        if blank.value == "" and (text := _joined_by_comma(value, key)):
            raise _ambiguous_comma(text, value)


def without_blanks(settings: Any) -> Any:
    """A copy with ``None`` in place of each :class:`Blank`."""
    return tree_map(lambda value: None if value is Blank else value, settings)


def read_yaml(path: Path) -> Any:
    """The file's data, with :class:`Blank` wherever a value was left out."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"Cannot read {path}: a file of settings has {MAX_BYTES:,} bytes at most")
    try:
        with path.open("rb") as file:
            return yaml.load(file, _Loader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise ValueError(f"Cannot read {path}: {' '.join(str(error).split())}") from error


def read_yaml_value(what: str, text: str) -> Any:
    """A value that was typed on the command line."""
    try:
        value = yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise ValueError(f"Cannot read {what} as YAML: {' '.join(str(error).split())}") from error
    if not text.strip():
        raise ValueError(f"{what} has no value. To remove it, write null")
    return without_blanks(value)
