"""The files of a folder or a pattern, as one dataset for each."""

import glob
import os
import re
from pathlib import Path
from typing import NamedTuple

from sweep.data.dataset import Source
from sweep.data.reading import files
from sweep.data.reading.folds import FOLD_FILE
from sweep.data.reading.formats import UnknownFormat, format_of
from sweep.errors import InputError

_NOTES = re.compile(
    r"(read_?me|licen[cs]e|copying|citation|changelog|requirements)(\..*)?|.*\.(md|rst|pdf|html|names|toml|ipynb|py)",
    re.IGNORECASE,
)
_HIDDEN = re.compile(r"\..*|~\$.*|.*~|.*\.zarr|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini", re.DOTALL)
_HALF = re.compile(r"(?P<stem>|.*[_. -])(?P<side>train|test|Train|Test|TRAIN|TEST)(?P<suffix>(\.\w+)*)")
_OTHER_SIDE = {"tra": "tst", "train": "test", "Train": "Test", "TRAIN": "TEST"}
_OTHER_SIDE |= {test: training for training, test in _OTHER_SIDE.items()}

NEEDS_GIVEN = 'ready-made splits, which need splits.kind = "given"'


class FolderEntry(NamedTuple):
    """A dataset, or something that is left out."""

    file: str  # below the folder, or below the pattern's last folder without a wildcard
    words: str = ""  # of its name, which no other file has a part in
    path: Path | None = None  # of ready-made folds, a pattern
    test_path: Path | None = None
    left_out: str | None = None  # why


def entries(place: Path, given_splits: bool, format: str | None) -> list[FolderEntry]:
    """In the order of their names. Hidden files, lock files, editors' backups and stores are passed over."""
    is_folder = os.path.isdir(place)  # noqa: PTH112 (Path.is_dir raises on an overlong name)
    root = place if is_folder else files.below_existing(place)[0]
    found = files.matches(place / "*" if is_folder else place, os.path.lexists)  # a broken link is reported
    found = [file for file in found if not any(map(_HIDDEN.fullmatch, file.relative_to(root).parts))]
    matched, entered = set(found), {folder for file in found for folder in file.parents}
    by_path: dict[Path, FolderEntry] = {}
    for file in found:
        if file in entered:
            continue
        if entry := _entry(file, root, matched, given_splits, format):
            by_path.setdefault(entry.path or file, entry)
    return list(by_path.values())


def _entry(file: Path, root: Path, matched: set[Path], given_splits: bool, format: str | None) -> FolderEntry | None:
    """None for a test file that goes with a training file."""
    below = file.relative_to(root)
    entry = FolderEntry(below.as_posix())
    if file.is_dir():
        return FolderEntry(f"{entry.file}/", left_out="subfolders need a pattern with **")
    if _NOTES.fullmatch(file.name):
        return entry._replace(left_out="not data")
    if format is None and not _has_format(file):
        return entry._replace(left_out="no known format, and `format` is not set")
    whole = entry._replace(words=_words(below, files.stem(file), root), path=file)
    unpaired = entry._replace(left_out='not a pair of training and test files, which splits.kind = "given" needs')
    fold = FOLD_FILE.fullmatch(file.name)
    part = fold or _HALF.fullmatch(file.name)
    if part is None:
        return unpaired if given_splits else whole
    other = file.with_name(file.name[: part.start("side")] + _OTHER_SIDE[part["side"]] + part["suffix"])
    if not given_splits:  # a pattern for the training halves alone asks for those as whole datasets
        return entry._replace(left_out=NEEDS_GIVEN) if other in matched or (fold and other.is_file()) else whole
    if part["side"].lower() in ("tst", "test"):
        return None if other in matched else unpaired
    entry = entry._replace(words=_words(below, part["stem"], root))
    if fold:
        return entry._replace(path=file.with_name(f"{glob.escape(part['stem'])}[0-9]*tra{part['suffix']}"))
    return entry._replace(path=file, test_path=other) if other.is_file() else unpaired


def _has_format(file: Path) -> bool:
    try:
        return format_of(file, Source(name="")) != "npy"  # an array has no labels
    except UnknownFormat:
        return False
    except InputError:  # such as a damaged archive, which reading will report
        pass
    return True


def _words(below: Path, stem: str, root: Path) -> str:
    """The folders and the stem, without a folder that the stem repeats, as in iris/iris.csv."""
    folders, stem = list(below.parent.parts), stem.rstrip("_. -")
    if folders and re.match(rf"{re.escape(folders[-1])}([\W_]|$)", stem):
        folders.pop()
    return "-".join(filter(None, [*folders, stem])) or root.absolute().name
