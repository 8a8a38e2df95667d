"""What pyproject.toml declares is what the source imports, and what CI installs as the oldest versions."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_USERS = EXTRAS.keys() - {"docs", "test", "libraries", "benchmark", "lint"}
DECLARED = {*PROJECT["dependencies"], *(line for extra in FOR_USERS for line in EXTRAS[extra])}


def test_the_oldest_constraints_are_the_lower_bounds():
    pinned = (ROOT / "constraints-oldest.txt").read_text().splitlines()
    assert {line.replace(">=", "==") for line in DECLARED} - set(pinned) == set()


def test_every_imported_package_is_declared():
    imported = set()
    for file in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                imported.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    declared, providers = {line.partition(">=")[0] for line in DECLARED}, packages_distributions()
    undeclared = {
        module
        for module in imported - sys.stdlib_module_names - {"sweep", "IPython"}  # which is imported only where it runs
        if declared.isdisjoint(re.sub("[_.]", "-", name.lower()) for name in providers.get(module, ()))
    }
    assert undeclared == set()
