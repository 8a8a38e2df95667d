"""From a source's files to one table, through the reader of each file's format."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sweep.data.dataset import Source
from sweep.data.findings import Reading, ask, taken
from sweep.data.reading import files, reshaping
from sweep.data.reading.extra_rows import without_extra_rows
from sweep.data.reading.formats import arff, columnar, delimited, series, svmlight, workbook
from sweep.data.reading.table import Table, joined
from sweep.data.text import caseless
from sweep.errors import InputError, listing, quoted


class UnknownFormat(InputError):
    """The file's name does not tell its format."""


class FileFormat(NamedTuple):
    read: Callable[[Path, Source], Table]
    suffixes: tuple[str, ...]
    keys: tuple[str, ...] = ()  # those of LAYOUT_KEYS that apply; formats with `encoding` are text


LAYOUT_KEYS = ("sep", "decimal", "thousands", "encoding", "header", "skip_lines", "sheet", "multiline")
_NUMBERS = ("decimal", "thousands")
_TEXT = ("encoding", *_NUMBERS)
FORMATS = {
    "csv": FileFormat(
        delimited.read, (".csv", ".tsv", ".tab", ".txt", ".data"), (*_TEXT, "sep", "header", "skip_lines", "multiline")
    ),
    "keel": FileFormat(arff.read_keel, (".dat",), _TEXT),
    "arff": FileFormat(arff.read, (".arff",), _TEXT),
    "xlsx": FileFormat(workbook.read, (".xlsx", ".xlsm", ".xls", ".ods"), (*_NUMBERS, "header", "sheet")),
    "parquet": FileFormat(columnar.read_parquet, (".parquet", ".pq")),
    "npz": FileFormat(columnar.read_npz, (".npz",)),
    "npy": FileFormat(columnar.read_npy, (".npy",)),
    "mat": FileFormat(columnar.read_mat, (".mat",)),
    "dta": FileFormat(columnar.read_dta, (".dta",)),
    "svmlight": FileFormat(svmlight.read, (".svm", ".svmlight", ".libsvm"), ("encoding",)),
    "ucr": FileFormat(series.read_ucr, (), _TEXT),
    "ts": FileFormat(series.read_ts, (".ts",), ("encoding",)),
}
_ARRAYS = ("npz", "npy", "mat")  # whose readers transpose by themselves
_PANDAS = "In Python: pandas.{}.to_csv({{new}}, index=False)"
# For formats that are not read, the line that converts a file.
_CONVERSIONS = {
    (".sav", ".zsav"): _PANDAS.format("read_spss({old})"),
    (".sas7bdat", ".xpt"): _PANDAS.format('read_sas({old}, encoding="latin-1")'),
    (".feather", ".arrow"): _PANDAS.format("read_feather({old})"),
    (".orc",): _PANDAS.format("read_orc({old})"),
    (".json",): _PANDAS.format("read_json({old}, precise_float=True)"),
    (".jsonl", ".ndjson"): _PANDAS.format("read_json({old}, lines=True, precise_float=True)"),
    (".xml",): _PANDAS.format('read_xml({old}, parser="etree")'),
    (".h5", ".hdf5", ".hdf"): _PANDAS.format("read_hdf({old})"),
    (".pkl", ".pickle"): _PANDAS.format("read_pickle({old})") + ", if you trust it to run code",
    (".xlsb",): _PANDAS.format('read_excel({old}, engine="calamine")'),
    (".nc",): "In Python: xarray.open_dataset({old}).to_dataframe().to_csv({new})",
    (".rds",): "In R: write.csv(readRDS({old}), {new}, row.names = FALSE)",
    (".rdata", ".rda"): "In R: write.csv(get(load({old})[1]), {new}, row.names = FALSE)",
}


def read_table(path: Path, source: Source) -> Table:
    """The rows of all files that a path, a pattern or a folder of parts names, with their labels."""
    if not source.has_labels_apart:
        return read_files(path, source)
    inputs = read_files(path, replace(source, target=None))
    return reshaping.with_labels(inputs, read_files(*labels_source(path, source)), source)


def labels_source(path: Path, source: Source) -> tuple[Path, Source]:
    """The labels have a header if `target` names a column of theirs."""
    place = source.labels_path or path
    try:
        kind = _by_name(files_at(place, source)[0], replace(source, target=""))
    except UnknownFormat:
        if any(place.suffix.lower() in suffixes for suffixes in _CONVERSIONS):
            raise
        kind = "csv" if source.labels_path else source.format or "csv"  # as in NAME.labels
    if source.labels_sheet is not None and kind != "xlsx":
        raise InputError(f"{place} is no workbook, so `labels_sheet` does not apply. Name a file with `labels_path`.")
    is_named = source.target is not None and (source.header or not re.fullmatch(r"column\d+", source.target))
    return place, Source(
        name=source.name,
        format=kind,
        sheet=source.labels_sheet,
        target=source.target if is_named else None,
        header=is_named,
        encoding=source.encoding,
        decimal=source.decimal_mark,
        multiline=source.multiline,
        extra_rows=source.extra_rows,
    )


def read_files(path: Path, source: Source) -> Table:
    found, left_out = files_at(path, source), {}
    with_partitions = files.is_one_table(path) if source.partitions is None else source.partitions

    def read(file: Path) -> Table:
        values = files.partition_values(file, path)
        lacks_target = with_partitions and caseless(source.target or "") in map(caseless, values)
        table = _read_file(file, replace(source, target=None) if lacks_target else source)
        known = set(map(caseless, table.names)) if values else ()  # some writers keep the columns in the files too
        values = {name: value for name, value in values.items() if caseless(name) not in known}
        if with_partitions:
            reshaping.add_partitions(table, values)
        elif source.partitions is None:
            left_out.update(values)
        return table

    table = joined(map(read, found))
    if left_out:
        ask(
            f"{path}: the folders' names hold the columns {listing(map(repr, left_out))}",
            Reading("To read them", {"partitions": True}),
            Reading("To leave them out", {"partitions": False}),
        )
    return with_missing_values(replace(table, where=str(path)) if len(found) > 1 else table, source)


def _read_file(file: Path, source: Source) -> Table:
    kind = format_of(file, source)
    if not source.transpose or kind in _ARRAYS:
        table = FORMATS[kind].read(file, source)
    elif (table := FORMATS[kind].read(file, replace(source, target=None))).target is None:
        table = reshaping.transposed(table, source.header)
    else:
        raise InputError(f'{file}: the format "{kind}" has a row for each sample. Remove `transpose`.')
    return without_extra_rows(table, source) if table.is_spreadsheet else table


def files_at(path: Path, source: Source) -> list[Path]:
    if found := files.data_files(path):
        return found
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        pattern = f"{path / '*.csv'}"
        if parts := files.matches(path / "*=*" / "**" / "*"):
            pattern = f"{path / '*=*' / '**' / '*'}{parts[0].suffix}, with partitions = true"
        raise InputError(
            f"Dataset {source.name!r}: {path} is a folder. Name its files, as in {pattern}. "
            "For one dataset from each file, write `each` in place of `path`."
        )
    raise files.not_found(f"Dataset {source.name!r}", path)


def with_missing_values(table: Table, source: Source) -> Table:
    """Refuse an empty table, and give any other those of the spec's `missing_values` that hold in all columns."""
    if not table.n_rows:
        raise InputError(f"{table.where} has no rows of data.")
    marks = tuple(mark for mark in source.missing_values or () if isinstance(mark, str))
    return replace(table, missing_values=marks if marks or source.missing_values == () else None)


def is_spreadsheet(path: Path, source: Source) -> bool:
    """Whether the format declares neither a target nor where its header is."""
    return "header" in FORMATS[format_of(path, source)].keys


def format_of(path: Path, source: Source) -> str:
    kind = source.format or _by_name(path, source)
    if files.is_compressed(path) and "encoding" not in FORMATS[kind].keys:
        raise InputError(f"{path}: only text formats are read compressed. Unpack it first.")
    return kind


def without_unused_keys(source: Source) -> Source:
    """The source without the layout keys that none of its files' formats takes."""
    for key in LAYOUT_KEYS:
        default = getattr(Source, key)
        if getattr(source, key) == default or (key == "encoding" and source.matrix):  # a matrix may be text
            continue
        found = [file for path in (source.path, source.test_path) if path for file in files.data_files(path)]
        kinds = [format_of(file, source) for file in found]
        if source.labels_path:
            kinds.append(labels_source(source.labels_path, source)[1].format or "")
        if kinds and not any(key in FORMATS[kind].keys for kind in kinds):
            taken(f'{source.path}: `{key}` does not apply to the format "{kinds[0]}" and is ignored')
            source = replace(source, **{key: default})
    return source


def _by_name(path: Path, source: Source) -> str:
    name = files.unpacked_name(path)
    kind = next((kind for kind, known in FORMATS.items() if name.suffix.lower() in known.suffixes), None)
    if name.stem.endswith(("_TRAIN", "_TEST")) and source.target is None and kind in ("csv", None):
        return "csv" if source.has_labels_apart else "ucr"
    for suffixes, line in _CONVERSIONS.items():
        if name.suffix.lower() in suffixes:
            line = line.format(old=quoted(str(path)), new=quoted(str(path.with_name(f"{name.stem}.csv"))))
            raise UnknownFormat(f"{path}: {name.suffix} files are not read. Convert it first. {line}")
    if kind is None:
        raise UnknownFormat(f"{path}: the name does not tell the format. Set `format` to one of: {listing(FORMATS)}.")
    return kind
