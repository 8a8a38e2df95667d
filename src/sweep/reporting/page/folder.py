"""Writing a report's files without harming any other."""

import hashlib
import json
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sweep.errors import InputError, listing

# Each file that a report wrote, with the digests that it may have. Only these are ever replaced or removed.
_RECORD = ".sweep-report.json"
_OURS = re.compile(r"index\.html|(figures|tables)/\w[\w.-]*", re.ASCII)


def file_name(*words: object) -> str:
    """Safe on any file system and in LaTeX, whatever a label holds."""
    return "-".join(re.sub(r"[^A-Za-z0-9.]+", "-", str(word)).strip("-.")[:60] for word in words)


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"--out {folder}: cannot write {error.filename or 'there'}: {error.strerror}.") from None


def check(folder: Path) -> None:
    """What can be refused before the report is made."""
    with _explained(folder):
        _claim(folder, ["index.html"])


def write(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace the last report in `folder`, or refuse before anything is touched."""
    with _explained(folder):
        before, after = _claim(folder, files), {name: [_digest(content)] for name, content in files.items()}
        folder.mkdir(parents=True, exist_ok=True)
        # If this is cut short, the next report knows both the old files and the new.
        both = {name: before.get(name, []) + after.get(name, []) for name in before | after}
        _replace(folder / _RECORD, json.dumps(both).encode())
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            _replace(folder / name, content)
        for name in before.keys() - files.keys():
            (folder / name).unlink()
        _replace(folder / _RECORD, json.dumps(after, indent=1).encode())


def _claim(folder: Path, files: Iterable[str]) -> dict[str, list[str]]:
    """The record of the last report's files that are as it left them. No other may be in the way of `files`."""
    links = [name for name in (_RECORD, "figures", "tables") if (folder / name).is_symlink()]
    if links:
        raise InputError(f"--out {folder}: {links[0]} is a link, which could lead out of it. Choose another folder.")
    ours = {name: digests for name, digests in _recorded(folder).items() if _has(folder / name, digests)}
    others = [name for name in files if name not in ours and (folder / name).exists() | (folder / name).is_symlink()]
    if others:
        raise InputError(
            f"--out {folder}: the report would overwrite what it did not write, or what was edited since: "
            f"{listing(others, 5)}. Move that away, or choose another folder."
        )
    return ours


def _recorded(folder: Path) -> dict[str, list[str]]:
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        return {name: list(digests) for name, digests in record.items() if _OURS.fullmatch(name)}
    except FileNotFoundError:
        return {}
    except (ValueError, AttributeError, TypeError):
        raise InputError(
            f"--out {folder}: {_RECORD} is damaged. Remove that report, or choose another folder."
        ) from None


def _has(path: Path, digests: list[str]) -> bool:
    return path.is_file() and not path.is_symlink() and _digest(path.read_bytes()) in digests


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _replace(path: Path, content: bytes) -> None:
    """In one step, so that a browser or a TeX run never reads half a file."""
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
