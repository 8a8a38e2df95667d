"""Whether two processes have the same package: by its version, or by a hash of its files."""

import hashlib
import json
import re
import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import Distribution, distributions, packages_distributions, version
from importlib.util import find_spec
from pathlib import Path

Files = Mapping[str, bytes]  # by path from the folder that they are imported from
PYTHON = "Python"  # named like a package where its version matters, as it does to code that is sent by value


@cache
def _distributions(package: str) -> list[str]:
    """`packages_distributions` parses the metadata of all that is installed, which takes longer than a small run."""

    def provides(one: Distribution) -> bool:
        if declared := (one.read_text("top_level.txt") or "").split():
            return package in declared
        return bool(re.search(rf"\n{re.escape(package)}(/.*)?\.py,", f"\n{one.read_text('RECORD')}"))

    return [one.name for one in distributions() if provides(one)] or packages_distributions().get(package, [])


def files_of(home: Path) -> dict[str, bytes]:
    """The source of a module or a package."""
    paths = sorted(path for path in home.rglob("*.py") if path.is_file()) if home.is_dir() else [home]
    names = {path.relative_to(home.parent).as_posix(): path for path in paths}
    return {name: path.read_bytes() for name, path in names.items() if "/." not in name}


def digest(files: Files) -> str:
    texts = {name: content.replace(b"\r\n", b"\n").hex() for name, content in files.items()}
    return hashlib.sha256(json.dumps(texts, sort_keys=True).encode()).hexdigest()[:16]


def installed_revision(package: str) -> str | None:
    """Of a top-level package, without importing it; None if it is absent.

    Only a version under site-packages is trusted: a checkout's code changes while its version stays.
    """
    if package == PYTHON:
        return f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}"
    if package in sys.stdlib_module_names:
        return "standard library"
    if not _homes(package):
        return None
    if is_versioned(package):
        return version(distribution_of(package))
    return digest(source_of(package))


def distribution_of(package: str) -> str:
    return min(_distributions(package))


def source_of(package: str) -> Files:
    return {name: content for home in _homes(package) for name, content in files_of(home).items()}


def is_versioned(package: str) -> bool:
    """Whether it is known by its distribution's version, and not by its files."""
    in_site = any({"site-packages", "dist-packages"} & set(home.parts) for home in _homes(package)[:1])
    return package != "sweep" and in_site and bool(_distributions(package))


def _homes(package: str) -> list[Path]:
    found = None if package == "__main__" else find_spec(package)
    return [] if found is None else [Path(home) for home in found.submodule_search_locations or [found.origin or ""]]
