"""The zoo's command line. Its parsers cannot tell a default from that value typed out, and refuse some values too early."""

import argparse
import ast
import builtins
import shlex
import sys
from pathlib import Path
from typing import Any

import gymnasium as gym

from sb3_fruitbot.envs.ids import NAMESPACE, is_ours
from sb3_fruitbot.envs.procgen.games import names_several_games

#: The ``--env`` of a command whose entry has a ``task``.
_own_tasks: set[str] = set()
_TRUST_FLAG = "--trust-code"
_OUR_KEYS = {"task", "extends"}
_FILE_FLAGS = (["-i", "--trained-agent"], ["-conf", "--conf-file"])


def is_our_env(env_id: str) -> bool:
    return is_ours(env_id) or env_id in _own_tasks


def typed_flags() -> Any:
    """Those flags that this package needs to know were typed. The others are ``None``."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for names in (["--env"], ["-f", "--folder"], ["--eval-freq"], ["--eval-episodes"], *_FILE_FLAGS):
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


def resuming_words(algo: str, env_id: str, seed: int) -> list[str]:
    """The command that was typed, without its budget and the settings that a model holds, and ending in ``-i``."""
    parser = argparse.ArgumentParser(add_help=False, exit_on_error=False)
    for names in (["--algo"], ["--env"], ["--seed"], ["--trial-id"], ["-n", "--n-timesteps"], *_FILE_FLAGS):
        parser.add_argument(*names)
    for names in (["--env-kwargs"], ["-params", "--hyperparams"]):
        parser.add_argument(*names, nargs="*")
    kept = parser.parse_known_args()[1] if _is_zoos_command() else []
    return ["rl_zoo3", "train", "--algo", algo, "--env", env_id, "--seed", str(seed), *kept, "-i"]


def _is_zoos_command() -> bool:
    program = Path(sys.argv[0]) if sys.argv else Path()
    return "rl_zoo3" in (program.stem, program.parent.name)


def prepare_command() -> None:
    """Before the zoo's own program reads its flags, let through those that are ours, and refuse what it would crash on."""
    if not _is_zoos_command() or (flags := typed_flags()).env is None:
        return
    if not is_ours(flags.env) and _is_our_task(flags):
        _own_tasks.add(flags.env)
        # The zoo takes only ids that are in the registry, and our manager never makes this one.
        gym.registry.setdefault(flags.env, gym.envs.registration.EnvSpec(f"{NAMESPACE}/task-v0", ""))
    if not is_our_env(flags.env):
        return
    from sb3_fruitbot.common.errors import one_line_errors
    from sb3_fruitbot.common.trust import trust_code_from_now_on
    from sb3_fruitbot.storage.finding import find_model

    if _TRUST_FLAG in sys.argv:
        sys.argv.remove(_TRUST_FLAG)
        trust_code_from_now_on()
    with one_line_errors("rl_zoo3"):
        for pair in (*flags.env_kwargs, *flags.eval_env_kwargs, *flags.hyperparams):
            _check_pair(pair)
        if flags.trained_agent:
            _replace_model(flags.trained_agent, find_model(flags.trained_agent))


def _is_our_task(flags: Any) -> bool:
    if names_several_games(flags.env) and flags.env not in gym.registry:
        return True
    return _is_our_conf(flags.conf_file, flags.env) or _is_our_model(flags.trained_agent, flags.env)


def _is_our_conf(conf: str | None, env_id: str) -> bool:
    """Whether it is a preset, or a file whose entry has a key that only this package reads."""
    if conf is None:
        return False
    from sb3_fruitbot.settings.presets import list_presets, own_keys

    path = Path(conf)
    if not path.is_file():
        return path.name in list_presets()
    try:
        # A config that is for the zoo alone must run only once, as it does without this package.
        if path.suffix == ".py" and not _OUR_KEYS & _words_in_code(path):
            return False
        return bool(_OUR_KEYS & own_keys(path, env_id))
    except (ValueError, SyntaxError):
        # The zoo reports the faults of its own files.
        return False


def _words_in_code(path: Path) -> set[object]:
    """The constants and the names of the keyword arguments, among which are the keys of any dict."""
    words: set[object] = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Constant):
            words.add(node.value)
        elif isinstance(node, ast.keyword):
            words.add(node.arg)
    return words


def _is_our_model(model: str | None, env_id: str) -> bool:
    """Whether one of our runs trained it on this env."""
    if model is None:
        return False
    from sb3_fruitbot.storage.model_file import ModelFile

    try:
        run = ModelFile.open(model).info.run
    except ValueError:
        return False
    return run is not None and run.game == env_id.rpartition(":")[2]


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
