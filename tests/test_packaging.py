import ast
import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
NEEDED = [Requirement(text) for text in PROJECT["dependencies"]]
DEV = [Requirement(text) for text in PROJECT["optional-dependencies"]["dev"]]
LINES = (ROOT / "requirements.txt").read_text().splitlines()


def imported_packages(folder):
    names = set()
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.add(node.module.partition(".")[0])
    return names - sys.stdlib_module_names - {"flax_topicmt"}


def test_every_imported_package_is_declared():
    providers = metadata.packages_distributions()
    for folder, declared in {
        "flax_topicmt": NEEDED,
        "examples": NEEDED,
        "tests": NEEDED + DEV,
    }.items():
        names = {canonicalize_name(requirement.name) for requirement in declared}
        undeclared = {
            package
            for package in imported_packages(folder)
            if names.isdisjoint(map(canonicalize_name, providers.get(package, [])))
        }
        assert not undeclared, f"{folder} imports packages that pyproject.toml lacks"


def test_requirements_are_exact_pins_and_name_no_host():
    for line in LINES:
        assert "://" not in line
        assert re.fullmatch(r"#.*|[\w.-]+==[\w.]+( ; .+)?", line)


@pytest.mark.parametrize("python", ["3.11", "3.12"])
def test_the_pins_satisfy_pyproject(python):
    environment = {"python_version": python, "python_full_version": f"{python}.0"}
    pins = {
        pin.name: next(iter(pin.specifier)).version
        for pin in (Requirement(line) for line in LINES if not line.startswith("#"))
        if not pin.marker or pin.marker.evaluate(environment)
    }
    for requirement in NEEDED + DEV:
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier, requirement
