"""The zoo's command line. Its parsers cannot tell a default from that value typed out, and refuse some values too early."""

import argparse
import ast
import builtins
import shlex
import sys
from pathlib import Path
from typing import Any

import gymnasium as gym

from sb3_fruitbot.tasks.ids import is_ours

#: The ``--env`` of a command whose entry has a ``task``.
_own_tasks: set[str] = set()


def is_our_env(env_id: str) -> bool:
    return is_ours(env_id) or env_id in _own_tasks


def typed_flags() -> Any:
    """Those flags that this package needs to know were typed. The others are ``None``."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for names in (["--env"], ["--eval-freq"], ["--eval-episodes"], ["-i", "--trained-agent"], ["-conf", "--conf-file"]):
        parser.add_argument(*names, nargs="?")
    for names in (["--env-kwargs"], ["--eval-env-kwargs"], ["-params", "--hyperparams"]):
        parser.add_argument(*names, nargs="*", default=[])
    parser.add_argument("--deterministic", action="store_true")
    return parser.parse_known_args()[0]


def typed_command() -> str:
    """The command line without the install's paths, which have no place in a model that gets shared."""
    _, *words = sys.orig_argv
    if words and Path(words[0]).is_absolute():
        return shlex.join([Path(words[0]).name, *words[1:]])
    return shlex.join(["python", *words])


def prepare_command() -> None:
    """Before the zoo's own program reads its flags, let through those that are ours, and refuse what it would crash on."""
    program = Path(sys.argv[0]) if sys.argv else Path()
    if "rl_zoo3" not in (program.stem, program.parent.name) or (flags := typed_flags()).env is None:
        return
    if not is_ours(flags.env) and _may_have_task(flags.conf_file):
        _claim_task(flags.env, flags.conf_file)
    if not is_our_env(flags.env):
        return
    from sb3_fruitbot.errors import one_line_errors
    from sb3_fruitbot.storage.models import find_model

    with one_line_errors("rl_zoo3"):
        for pair in (*flags.env_kwargs, *flags.eval_env_kwargs, *flags.hyperparams):
            _check_pair(pair)
        if flags.trained_agent:
            _replace_model(flags.trained_agent, find_model(flags.trained_agent))


def _may_have_task(conf: str | None) -> bool:
    return conf is not None and Path(conf).is_file() and b"task" in Path(conf).read_bytes().replace(b"\0", b"")


def _claim_task(env_id: str, conf: str) -> None:
    from sb3_fruitbot.experiments.presets import read_entry

    try:
        has_task = "task" in read_entry(conf, "", env_id)[1]
    except ValueError:
        # The file may be for the zoo alone, which reports its own faults.
        return
    if has_task:
        _own_tasks.add(env_id)
        # The zoo takes only ids that are in the registry, and our manager never makes this one.
        gym.registry.setdefault(env_id, gym.envs.registration.EnvSpec("sb3_fruitbot/task-v0", ""))


def _check_pair(pair: str) -> None:
    key, _, value = pair.partition(":")
    try:
        node = ast.parse(value.strip(), mode="eval").body
    except SyntaxError:
        node = None
    while isinstance(node, ast.Attribute):
        node = node.value
    if node is None or (isinstance(node, ast.Name) and node.id not in vars(sys.modules["rl_zoo3.utils"]) | vars(builtins)):
        raise ValueError(
            f"The zoo reads {pair} as KEY:VALUE with the value in Python, where text needs quotes: \"{key}:'{value}'\""
        )


def _replace_model(typed: str, path: Path) -> None:
    if path.suffix != ".zip":
        raise ValueError(f"The zoo's -i takes only files whose names end in .zip: copy {path} to one")
    for index, word in enumerate(sys.argv):
        if word == typed and sys.argv[index - 1] in ("-i", "--trained-agent"):
            sys.argv[index] = str(path)
        elif word == f"--trained-agent={typed}":
            sys.argv[index] = f"--trained-agent={path}"
