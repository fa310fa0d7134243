import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
#: A module imports only from its own package and from the layers before it.
LAYERS = [
    {"common"},
    {"networks", "envs"},
    {"ppo", "dqn"},
    {"planner", "callbacks"},
    {"registry"},
    {"storage"},
    {"evaluation"},
    {"outputs", "settings", "imitation"},
    {"runs"},
    {"sweeps", "api", "benchmark"},
    {"report"},
    {"integrations"},
    {"__init__", "__main__"},
]
SOURCES = sorted((ROOT / "sb3_fruitbot").rglob("*.py"))


def layer(name):
    (index,) = (index for index, names in enumerate(LAYERS) if name in names)
    return index


def imports(path):
    """All of a file's, also those for types alone, each split at its dots."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (".".join(filter(None, [getattr(node, "module", None), alias.name])).split(".") for alias in node.names)


def test_imports_go_one_way():
    wrong = []
    for path in SOURCES:
        own = path.relative_to(ROOT).parts[1].removesuffix(".py")
        ours = [name for name in imports(path) if name[0] == "sb3_fruitbot" and name[1] != own]
        wrong += [(path.name, ".".join(name)) for name in ours if layer(name[1]) >= layer(own)]
    assert wrong == []


def test_only_entry_points_read_the_command_line():
    readers = [path for path in SOURCES if any(word in path.read_text("utf-8") for word in ("sys.argv", "sys.orig_argv"))]
    assert [path.name for path in readers] == ["command.py", "trainer.py"]


def test_the_zoo_loads_no_env_and_no_run_for_other_games(python):
    modules = python("-c", "import sys, rl_zoo3.train; print(*sys.modules)").split()
    ours = [name for name in modules if name.startswith("sb3_fruitbot.")]
    assert "sb3_fruitbot.ppo.policies" in ours and "pydantic" not in modules
    assert not [
        name for name in ours if any(part in name for part in ("runs", "settings", "evaluation", "vec_env", "engines"))
    ]


def test_help_loads_no_torch(python):
    script = (
        "import atexit, sys, sb3_fruitbot_cli\natexit.register(lambda: print('torch' in sys.modules))\nsb3_fruitbot_cli.main()"
    )
    assert python("-c", script, "sweep", "--help").split()[-1] == "False"
