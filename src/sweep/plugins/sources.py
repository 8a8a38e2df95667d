"""Modules beside the spec: finding them, and importing them from a copy or, for a debugger, in place."""

import ast
import importlib
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from sweep.errors import InputError
from sweep.plugins.revisions import Files, files_of

MAX_BYTES = 20_000_000
_in_place = ContextVar("in_place", default=False)


class SourceFiles(dict[str, bytes]):
    """Files that know the folder which they were read from."""

    folder: Path


def beside(folder: Path, *packages: str) -> SourceFiles:
    """The files of these modules in the folder, and of those there that they import. Empty if none is there."""
    for package in sys.stdlib_module_names.intersection(packages):
        if (folder / f"{package}.py").is_file():
            raise InputError(f"{package}.py has the name of a module in Python's standard library. Rename it.")
    files = SourceFiles()
    files.folder = folder
    waiting, seen = list(packages), {"sweep", *sys.stdlib_module_names}
    while waiting:
        name = waiting.pop()
        if name not in seen and (home := _home(folder, name)):
            found = files_of(home)
            files.update(found)
            if sum(map(len, files.values())) > MAX_BYTES:
                raise InputError(f"{home} makes over {MAX_BYTES // 10**6} MB of code to send. Install it instead.")
            waiting += [imported for source in found.values() for imported in _imports(source)]
        seen.add(name)
    return files


def _home(folder: Path, name: str) -> Path | None:
    """In Python's own order: a package, a module, anything installed, and last a plain folder."""
    if (folder / name / "__init__.py").is_file():
        return folder / name
    if (folder / f"{name}.py").is_file():
        return folder / f"{name}.py"
    if (folder / name).is_dir() and not getattr(find_spec(name), "origin", None):
        return folder / name
    return None


def _imports(source: bytes) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # reported if the file is ever imported
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]


def unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@contextmanager
def in_place() -> Iterator[None]:
    """Meanwhile `importable` takes the user's own files, so that a debugger shows those and can stop in them."""
    token = _in_place.set(True)
    try:
        yield
    finally:
        _in_place.reset(token)


@contextmanager
def importable(files: Files) -> Iterator[None]:
    """Import exactly these sources for a while, though a notebook may hold older ones under their names."""
    packages = {Path(name).parts[0].removesuffix(".py") for name in files}

    def withdrawn() -> dict[str, Any]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in packages}

    folder = files.folder if files and isinstance(files, SourceFiles) and _in_place.get() else None
    with _found_in(str(folder), packages) if folder else _copied(files):
        before = withdrawn()
        importlib.invalidate_caches()
        try:
            yield
        finally:
            withdrawn()
            sys.modules.update(before)


@contextmanager
def _copied(files: Files) -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="sweep-") as folder:
        unpack(files, Path(folder))
        finder = Copies(folder, str(files.folder if isinstance(files, SourceFiles) else folder))
        sys.path.insert(0, folder)
        sys.meta_path.insert(0, finder)
        try:
            yield
        finally:
            sys.path.remove(folder)
            sys.meta_path.remove(finder)


class Copies(NamedTuple):
    """Gives a copied module the `__file__` of its original, beside which it may look for files."""

    folder: str
    original: str

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, [place for place in path or [self.folder] if place.startswith(self.folder)])
        if not (spec and spec.origin):
            return None
        spec.origin = self.original + spec.origin.removeprefix(self.folder)
        return spec


class _Finder(NamedTuple):
    """Puts the folder first for these packages alone. Its other files hide no library, as in a run."""

    folder: str
    packages: set[str]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self.folder]) if name in self.packages else None


@contextmanager
def _found_in(folder: str, packages: set[str]) -> Iterator[None]:
    finder, before = _Finder(folder, packages), (sys.path, sys.dont_write_bytecode)
    sys.meta_path.insert(0, finder)
    # pdb's `break mine.py:12` and a method's subprocesses look on the path. Bytecode could outlive a quick edit.
    sys.path, sys.dont_write_bytecode = [*sys.path, folder], True
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        sys.path, sys.dont_write_bytecode = before
