"""Modules beside the spec: finding them, and importing them as they were when the spec was read."""

import ast
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, spec_from_file_location
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

from sweep.errors import InputError
from sweep.plugins.revisions import Files, files_of

MAX_BYTES = 20_000_000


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


@lru_cache(2**12)  # a package is gone through for each of its methods
def _imports(source: bytes) -> list[str]:
    found: list[str] = []
    with suppress(SyntaxError, ValueError):  # reported if the file is ever imported
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                found += [alias.name.partition(".")[0] for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                found.append(node.module.partition(".")[0])
    return found


def unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@contextmanager
def importable(files: SourceFiles) -> Iterator[None]:
    """Import exactly these sources for a while, though a notebook may hold older ones under their names."""
    packages, folder = {Path(name).parts[0].removesuffix(".py") for name in files}, str(files.folder)

    def withdrawn() -> dict[str, Any]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in packages}

    with ExitStack() as stack:
        stack.callback(sys.modules.update, withdrawn())
        stack.callback(withdrawn)
        sys.meta_path.insert(0, finder := _Finder(files))
        stack.callback(sys.meta_path.remove, finder)
        if files and folder not in sys.path:  # where pdb's `break mine.py:12` and a method's subprocesses look
            sys.path.append(folder)
            stack.callback(lambda: sys.path.remove(folder))
        yield


class _Finder(NamedTuple):
    """Of these files alone. The folder's others hide no library, as in a run."""

    files: SourceFiles

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        stem, files = name.replace(".", "/"), self.files
        for file in filter(files.__contains__, (f"{stem}/__init__.py", f"{stem}.py")):
            return spec_from_file_location(name, loader=_Loader(name, str(files.folder / file), files[file]))
        is_plain_folder = any(file.startswith(f"{stem}/") for file in files)
        return PathFinder.find_spec(name, [str((files.folder / stem).parent)]) if is_plain_folder else None


class _Loader(SourceFileLoader):
    """Neither the file nor its bytecode need be what was read."""

    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self._source = source

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self._source, self.path)


class Copies(NamedTuple):
    """On a worker, gives a copied module the `__file__` of its original, beside which it may look for files."""

    folder: str
    original: str

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, [place for place in path or [self.folder] if place.startswith(self.folder)])
        if not (spec and spec.origin):
            return None
        spec.origin = self.original + spec.origin.removeprefix(self.folder)
        return spec
