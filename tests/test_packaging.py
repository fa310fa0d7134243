"""What the metadata asks for on each platform."""

import configparser
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from sb3_fruitbot.envs.procgen.engines.envpool import PROVEN_VERSION
from tests.test_layout import ROOT, SOURCES, imports

SETUP = configparser.ConfigParser()
SETUP.read(Path(__file__).parents[1] / "setup.cfg")
REQUIREMENTS = [Requirement(line) for line in SETUP["options"]["install_requires"].splitlines() if line]


@pytest.mark.parametrize(
    ("system", "machine", "on_oldest", "on_later"),
    [
        ("linux", "x86_64", {"procgen"}, {"envpool", "PyQt5-Qt5"}),
        ("linux", "aarch64", set(), {"envpool"}),
        ("linux", "ppc64le", set(), set()),
        ("darwin", "arm64", set(), {"envpool"}),
        ("darwin", "x86_64", {"procgen"}, set()),
        ("win32", "AMD64", {"procgen"}, {"envpool"}),
        ("win32", "ARM64", set(), set()),
    ],
)
def test_an_engine_is_required_only_where_it_has_a_wheel(system, machine, on_oldest, on_later):
    for version, expected in {"3.10": on_oldest, "3.11": on_later, "3.13": on_later}.items():
        environment = {"sys_platform": system, "platform_machine": machine, "python_version": version}
        assert {each.name for each in REQUIREMENTS if each.marker and each.marker.evaluate(environment)} == expected


#: The distributions whose names are not those of their modules.
DISTRIBUTIONS = {"PIL": "pillow", "yaml": "PyYAML", "pygame": "pygame-ce"}


def test_every_imported_package_is_declared():
    def normalized(name):
        return name.lower().replace("_", "-")

    extras = [line for lines in SETUP["options.extras_require"].values() for line in lines.splitlines() if line]
    declared = {normalized(requirement.name) for requirement in [*REQUIREMENTS, *map(Requirement, extras)]}
    imported = {name[0] for path in [*SOURCES, *ROOT.glob("sb3_fruitbot_cli/*.py")] for name in imports(path)}
    foreign = imported - sys.stdlib_module_names - {"sb3_fruitbot", "sb3_fruitbot_cli"}
    assert {normalized(DISTRIBUTIONS.get(name, name)) for name in foreign} - declared == set()


def test_only_proven_versions_are_allowed():
    assert [str(each.specifier) for each in REQUIREMENTS if each.name == "envpool"] == [f"=={PROVEN_VERSION}"]
    allowed = SpecifierSet(SETUP["options"]["python_requires"]).filter(f"3.{minor}" for minor in range(8, 20))
    assert list(allowed) == [line.split()[-1] for line in SETUP["metadata"]["classifiers"].splitlines() if "Python ::" in line]
