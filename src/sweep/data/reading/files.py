"""Finding files, and reading their lines, also when compressed."""

import bz2
import glob
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from sweep.data import limits
from sweep.errors import InputError, counted, listing

WILDCARD = re.compile(r"[*?[]")
_CHARACTERS_AT_ONCE = 2**20
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# In such a folder, only a log tells the table's files from those that were replaced.
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


def _only_member(path: Path, archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
    if len(names) != 1:
        raise InputError(f"{path} holds {counted(len(names), 'file')} ({listing(names, 5)}). Unpack it first.")
    return names[0]


def _open_zip(path: Path, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:  # an open member keeps the file open
        return archive.open(_only_member(path, archive))


_COMPRESSED: dict[str, Callable[[Path, str], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}
_READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)


def home_expanded(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  (Path.expanduser raises for a file such as ~a.csv)


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _COMPRESSED


def stem(path: Path) -> str:
    return (Path(path.stem) if is_compressed(path) else path).stem


def unpacked_name(path: Path) -> Path:
    if path.suffix.lower() == ".zip":
        with library_errors(path, "a zip archive"), zipfile.ZipFile(path) as archive:
            return Path(_only_member(path, archive))
    return Path(path.stem if is_compressed(path) else path.name)


def is_pattern(path: Path) -> bool:
    """A file that is really called `a[1].csv` is no pattern."""
    return bool(WILDCARD.search(str(below_existing(path)[1]))) and not os.path.exists(path)  # noqa: PTH110


def below_existing(path: Path) -> tuple[Path, Path]:
    # Path.is_dir and Path.exists raise on a closed folder or an overlong name.
    root = next((folder for folder in path.parents if os.path.isdir(folder)), Path())  # noqa: PTH112
    return root, path.relative_to(root)


def matches(path: Path, wanted: Callable[[Path], bool] = os.path.isfile) -> list[Path]:
    """The files that a path or a pattern names, with `part2` before `part10`."""
    root, rest = below_existing(path)
    names = glob.glob(str(rest), root_dir=root, recursive=True) if is_pattern(path) else [str(rest)]  # noqa: PTH207
    names.sort(key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(30), name), name))
    found = [root / name for name in names if not Path(name).name.startswith("~$")]  # Excel's lock files
    return list(filter(wanted, found))


def data_files(path: Path) -> list[Path]:
    """Those of a path, a pattern, or a table that Spark, Hive, Arrow or DuckDB saved as a folder."""
    found = _parts(path) if is_one_table(path) else matches(path)
    if found != [path]:
        _check_no_log(found)
    return found


def is_one_table(path: Path) -> bool:
    """Whether it is a table saved in parts: a folder named like a Parquet file, marked by Spark, or of partitions."""
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        return False
    shown = [entry for entry in matches(path / "*", os.path.lexists) if not entry.name.startswith("_")]
    is_partitioned = bool(shown) and all("=" in entry.name and entry.is_dir() for entry in shown)
    return is_partitioned or path.suffix.lower() == ".parquet" or bool(matches(path / "_SUCCESS"))


def _check_no_log(found: list[Path]) -> None:
    """Of the files of a folder or a pattern."""
    for folder in {file.absolute().parent for file in found}:
        table = next(above for above in (folder, *folder.parents) if "=" not in above.name)
        for log, kind in _LOGS.items():
            if (table / log).is_dir():
                raise InputError(f"{table} is a {kind} table, which may hold outdated files. Export it as Parquet.")


def _parts(folder: Path) -> list[Path]:
    """Without the writers' own files, whose names start with a point or an underscore."""
    return [
        file
        for file in matches(folder / "**" / "*")
        if not any(name.startswith("_") and "=" not in name for name in file.relative_to(folder).parts)
    ]


def partition_values(file: Path, path: Path) -> dict[str, str]:
    """By column, the values in folders' names such as year=2024.

    Only the folders count that lie below `path`, or from its first wildcard on.
    """
    root = path if path in file.parents else below_existing(path)[0]
    pairs = (name.partition("=") for name in file.parent.relative_to(root).parts)
    return {
        unquote(key): "" if value == _NO_VALUE else unquote(value) for key, equals, value in pairs if key and equals
    }


def not_found(where: str, path: Path) -> InputError:
    return InputError(f"{where}: there is no readable file {path}. Paths are relative to the spec.")


def lines(path: Path, encoding: str | None) -> Iterator[str]:
    try:
        limits.check_bytes(path, path.stat().st_size)
        with io.TextIOWrapper(_COMPRESSED.get(path.suffix.lower(), open)(path, "rb"), encoding or "utf-8") as file:
            size = 0
            while block := file.read(_CHARACTERS_AT_ONCE):
                block += (rest := file.readline(limits.MAX_LINE))
                if len(rest) == limits.MAX_LINE:
                    raise InputError(f"{path} has a line longer than the limit of {limits.MAX_LINE:,} characters.")
                if "\0" in block:
                    raise UnicodeError
                yield from io.StringIO(block if size else block.removeprefix("\ufeff"))
                limits.check_bytes(path, size := size + len(block))
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. "
            'Save it as UTF-8, or set `encoding` (such as "cp1252" or "utf-16").'
        ) from error
    except _READ_ERRORS as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def content(path: Path, encoding: str | None, comments: str) -> Iterator[tuple[int, str]]:
    """The numbered lines, stripped, that are not empty and start with none of the characters of `comments`."""
    numbered = enumerate(map(str.strip, lines(path, encoding)), 1)
    return ((number, line) for number, line in numbered if line and line[0] not in comments)


@contextmanager
def library_errors(path: Path, kind: str) -> Iterator[None]:
    """On a damaged file, readers of binary formats raise errors of any type."""
    try:
        limits.check_bytes(path, path.stat().st_size)
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot read {path} as {kind}: {str(error)[:200].rstrip('.')}.") from error


def check_unpacked_size(path: Path) -> None:
    """For the formats that are zip archives inside."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            limits.check_bytes(path, sum(member.file_size for member in archive.infolist()))
