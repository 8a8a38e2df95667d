"""The files of the project that outside code opens. Only running it shows which, so they come with its results."""

import hashlib
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from glob import escape
from pathlib import Path
from stat import S_ISREG
from types import FrameType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sweep.plugins.code import Code

FILE = "the file "  # how the name of such a revision begins; the rest is the path from the spec's folder
# In place of a digest. What a method has ever written, such as a log or a cache, is no input of any.
WRITTEN, MISSING, MIXED = "written", "missing", "changed during a run"
_MOST_WRITTEN = 20  # further ones are noted by a pattern
_NOT_OF_THE_PROJECT = {"site-packages", "dist-packages", "__pycache__"}

Revisions = dict[str, Any]


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError:
        return MISSING


def as_they_are_now(stored: Revisions, folder: Path, digests: dict[str, str]) -> Revisions:
    """The files among a label's revisions. `digests` keeps those that were read, for other labels."""
    files = {name: revision for name, revision in stored.items() if name.startswith(FILE)}
    for name, revision in files.items():
        if revision != WRITTEN and name not in digests:
            digests[name] = file_digest(folder / name.removeprefix(FILE))
    return {name: WRITTEN if revision == WRITTEN else digests[name] for name, revision in files.items()}


def without_files(revisions: Revisions) -> Revisions:
    return {name: revision for name, revision in revisions.items() if not name.startswith(FILE)}


def without_inputs(revisions: Revisions) -> Revisions:
    return {name: revision for name, revision in revisions.items() if revision == WRITTEN or not name.startswith(FILE)}


def written_in(revisions: Iterable[Mapping[str, Any]]) -> set[str]:
    return {name for of_label in revisions for name, revision in of_label.items() if revision == WRITTEN}


def with_opened(revisions: Revisions, opened: Revisions, written_by_others: Iterable[str] = ()) -> Revisions:
    joined, own = dict(revisions), written_in([revisions])
    written = {*written_by_others, *own, *written_in([opened])}
    patterns = [name for name in written - opened.keys() if "*" in name]
    for name, revision in opened.items():
        if name not in joined and any(fnmatchcase(name, pattern) for pattern in patterns):
            continue
        if revision == WRITTEN:
            if name not in joined and len(own) >= _MOST_WRITTEN and "*" not in name:
                patterns.append(name := _pattern_for(name))
            own.add(name)
        joined[name] = revision if joined.get(name, revision) == revision else MIXED
    return joined | dict.fromkeys(written & joined.keys(), WRITTEN)


def _pattern_for(name: str) -> str:
    """For the files with its suffix under its top folder. If it has no folder, their names begin as its name does."""
    start = re.match(r"(\.\./)*([^/]*/|[^\W\d]*)", name.removeprefix(FILE))
    return f"{FILE}{escape(start[0] if start else '')}*{escape(Path(name).suffix)}"


class Watch:
    """Hears of each file that this process opens through Python, for as long as the process lives."""

    def __init__(self, codes: Sequence["Code"]) -> None:
        """The project is the spec's folder, and the one where the run was started."""
        folder, start = codes[0].fingerprint.folder, codes[0].fingerprint.start
        self.step = ""  # the name of the stage at work
        self.files: dict[int, Revisions] = defaultdict(dict)  # by the position of the code
        self._codes, self._folder = codes, folder
        self._roots = {root: Path(os.path.realpath(root)) for root in (folder, start) if root != root.parent}
        self._digests: dict[tuple[Path, Any], str] = {}
        self._news: dict[tuple[int, Path, Any], None] = {}
        self._is_hashing = False
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "os.rename") or self._is_hashing:
            return
        is_written = event == "os.rename" or arguments[2] & (os.O_WRONLY | os.O_RDWR)
        path = self._in_project(arguments[1] if event == "os.rename" else arguments[0])
        if path and (state := WRITTEN if is_written else _state(path)):
            self._news |= dict.fromkeys((owner, path, state) for owner in self._owners(sys._getframe()))

    def _in_project(self, name: Any) -> Path | None:
        if isinstance(name, int):
            return None
        path = Path(os.path.abspath(os.fsdecode(name)))  # noqa: PTH100  (which takes `..` out, and leaves links)
        for root, real in self._roots.items():
            for base in filter(path.is_relative_to, (root, real)):
                parts = path.relative_to(base).parts
                is_installed = path.is_relative_to(sys.base_prefix) and Path(sys.base_prefix).is_relative_to(base)
                is_hidden = any(part.startswith(".") or part in _NOT_OF_THE_PROJECT for part in parts[:-1])
                return None if is_installed or is_hidden or path.suffix in (".py", ".pyc") else root.joinpath(*parts)
        return None

    def _owners(self, frame: FrameType | None) -> list[int]:
        """All that use the code which opens it, since one of them may keep for the others what it has read."""
        innermost: list[int] = []
        while frame:
            places, line = (frame.f_globals.get("__name__"), frame.f_code.co_filename), frame.f_lineno or 0
            owners = [
                i
                for i, code in enumerate(self._codes)
                if any(place in places and first <= line <= last for place, first, last in code.fingerprint.lines)
            ]
            if frame.f_code.co_name == "<module>" and frame.f_back:  # an import, which serves all who use the statement
                return owners
            innermost, frame = innermost or owners, frame.f_back
            if frame and frame.f_globals.get("__name__", "").startswith("sweep.trial"):
                break
        return innermost or [i for i, code in enumerate(self._codes) if self.step.endswith(f" {code.path}")]

    def has_news(self) -> bool:
        """Brings `files` up to date. Hashing waits until now, so that it is no part of a method's time."""
        news, self._news, self._is_hashing = self._news, {}, True
        changed = False
        for owner, path, state in news:
            if state != WRITTEN and (path, state) not in self._digests:
                digest = file_digest(path)
                self._digests[path, state] = digest if _state(path) == state else MIXED
            opened = {FILE + os.path.relpath(path, self._folder): self._digests.get((path, state), WRITTEN)}
            before, self.files[owner] = self.files[owner], with_opened(self.files[owner], opened)
            changed |= before != self.files[owner]
        self._is_hashing = False
        return changed


def _state(path: Path) -> tuple[int, int] | None:
    """None unless it is a file."""
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    return (found.st_mtime_ns, found.st_size) if S_ISREG(found.st_mode) else None
