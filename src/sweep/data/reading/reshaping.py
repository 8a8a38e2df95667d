"""Bringing a table to a full row for each case: from samples in columns, partitions, and labels apart."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from sweep.data.dataset import Source
from sweep.data.findings import Reading, ask, corrected, taken
from sweep.data.limits import check_shape
from sweep.data.reading.segments import Numbers, Segment, Texts
from sweep.data.reading.table import Table, are_row_names
from sweep.data.text import ID_NAME, caseless, is_number, parse_number
from sweep.errors import InputError, counted, listing, quoted

_Key = tuple[str, ...]  # a row's values in the columns that both tables have


def transposed(table: Table, has_names: bool) -> Table:
    """With names, the first column gives those of the columns, and the header becomes a column."""
    filled = [i for i in range(len(table.names)) if i not in table.unused or any(table.texts(i))]
    check_shape(table.where, len(filled), table.n_rows)
    if has_names:
        first = min(table.unused.intersection(filled), default=filled[0])  # an index may be stored last
        filled.remove(first)
        names = [table.names[first], *table.texts(first)]
    else:
        names = [""] * table.n_rows
    names = [name or f"column{i}" for i, name in enumerate(names, 1)]
    turned = Table(table.where, names, unit="column", is_spreadsheet=table.is_spreadsheet, sep=table.sep)
    turned.filled((i + 1, [table.names[i]] * has_names + list(table.texts(i))) for i in filled)
    if has_names and filled and are_row_names(list(turned.texts(0))):
        turned.unused.add(0)
    return turned


def add_partitions(table: Table, values: dict[str, str]) -> None:
    for name, value in values.items():
        segment: Segment = Texts.of(Texts.of_objects([value]).texts() * table.n_rows)
        if "." in value and math.isfinite(number := parse_number(value)):  # whatever marks the files' numbers have
            segment = Numbers(np.full(table.n_rows, number))
        position = table.add_column(name, [segment] if table.n_rows else [])
        if name in table.absent_categories:
            if is_number(value):
                corrected(f"the partitions of {name!r} are categories")
            table.nominal[position] = None
        if not table.is_spreadsheet:  # a writer pads no number
            table.keep_leading_zeros(position)


def with_labels(inputs: Table, labels: Table, source: Source) -> Table:
    """The inputs with the labels' columns, of which only the target is used unless the spec names another."""
    labels, target = _with_target(labels, source)
    if inputs.is_series and inputs.target is not None:  # a label that the format demands
        inputs.unused.add(inputs.target)
        inputs.names[inputs.target] = "first field"
    if caseless(labels.names[target]) in map(caseless, inputs.names):
        raise InputError(
            f"{inputs.where} has a column {labels.names[target]!r} too, beside {labels.where}. "
            "Remove or rename one of the two."
        )
    pairs = _shared_columns(inputs, labels, target, source)
    if not pairs:
        _check_row_by_row(inputs, labels, source)
    rows = _matching_rows(inputs, labels, pairs, source) if pairs else None
    inputs.task = None
    for j in (j for j in range(len(labels.names)) if j not in pairs.values()):
        if j != target and caseless(labels.names[j]) in map(caseless, inputs.names):
            continue
        texts = [] if rows is None else list(labels.texts(j))
        i = inputs.add_column(
            labels.names[j], labels.segments[j] if rows is None else [Texts.of([texts[row] for row in rows])]
        )
        if j == target:
            inputs.target = i
        else:
            inputs.unused.add(i)
        if j in labels.nominal:
            inputs.nominal[i] = labels.nominal[j]
        if j in labels.verbatim:
            inputs.verbatim.add(i)
    return inputs


def _with_target(labels: Table, source: Source) -> tuple[Table, int]:
    if labels.is_spreadsheet and not labels.has_header and labels.n_rows == 1:
        labels = transposed(labels, has_names=False)
    if len(labels.names) == 1 and not labels.has_header and labels.names[0] in ("column1", "y"):
        return replace(labels, names=[source.target or "label"]), 0
    if source.target is not None:
        return labels, labels.position(source.target, "target")
    if labels.target is None:
        raise InputError(f"{labels.where} has {len(labels.names):,} columns. Say which to predict, with `target`.")
    return labels, labels.target


def _shared_columns(inputs: Table, labels: Table, target: int, source: Source) -> dict[int, int]:
    """By position among the inputs, that among the labels: of the same names, or else of the same identifiers."""
    others = [j for j in range(len(labels.names)) if j != target and any(labels.texts(j))]
    has_names = labels.has_header or not labels.is_spreadsheet
    named = {caseless(labels.names[j]): j for j in others if has_names}
    pairs = {i: named[name] for i, name in enumerate(map(caseless, inputs.names)) if name in named}
    if pairs or not others:
        return pairs
    identifiers = {j: keys for j in others if len(keys := set(_keys(labels, [j]))) == labels.n_rows}
    words = [min(keys)[0] for keys in identifiers.values() if not any(is_number(text) for (text,) in keys)]
    unmatched = None
    for i in (i for i in range(len(inputs.names)) if not inputs.is_sparse(i)):
        name, first = inputs.names[i], next(inputs.texts(i), "")
        is_named = i == 0 or ID_NAME.search(name)
        ours = set(_keys(inputs, [i])) if is_named or not is_number(first) else set()
        if are_row_names([text for (text,) in ours]):
            for j, theirs in identifiers.items():
                if 2 * len(ours & theirs) > max(len(ours), 2):
                    return {i: j}
            if not (is_number(first) or " " in first) and len(ours) == inputs.n_rows and name not in source.drop:
                unmatched = name, first
    if unmatched and words:
        raise InputError(
            f"{inputs.where} and {labels.where} name their rows in different ways, as in {unmatched[1]!r} and "
            f"{words[0]!r}. Give both the same names; or, if their rows are in the same order, "
            f"set drop = [{quoted(unmatched[0])}]."
        )
    return {}


def _keys(table: Table, positions: list[int]) -> list[_Key]:
    return list(zip(*([text.removesuffix(".0") for text in table.texts(i)] for i in positions), strict=True))


def _matching_rows(inputs: Table, labels: Table, pairs: dict[int, int], source: Source) -> list[int] | None:
    """For each row of the inputs, that of its label. None if the two are in step."""
    ours, theirs = _keys(inputs, list(pairs)), _keys(labels, list(pairs.values()))
    names = [inputs.names[i] for i in pairs]
    on, repeated = listing(map(repr, names)), [key for key, count in Counter(theirs).items() if count > 1]
    if repeated and ours == theirs:
        return None
    if repeated:
        raise InputError(
            f"{labels.place(theirs.index(repeated[0]))}: {listing(repeated[0])} in column {on} comes again below, "
            f"so the labels cannot be joined to {inputs.where} on it. Give each one row."
        )
    row_of = {key: row for row, key in enumerate(theirs)}
    if lacking := [row for row, key in enumerate(ours) if key not in row_of]:
        raise InputError(
            f"{inputs.place(lacking[0])}: {listing(ours[lacking[0]])} in column {on} is not in {labels.where}, which "
            f"lacks {counted(len(lacking), 'row')} in all. To leave a row out, list it there with an empty label."
        )
    taken(f"{labels.where} is joined to {inputs.where} on {on}")
    first = next(iter(pairs))
    if len(set(ours)) < len(ours) and source.group is None and not (source.test_path or source.fold_files):
        if names[0] not in source.drop:
            ask(
                f"{inputs.where}: several rows share a value of {names[0]!r}, and so their label",
                Reading("If they must stay on one side of each split", {"group": names[0]}),
                Reading("If they are independent", {"drop": [names[0]]}),
            )
    else:
        inputs.unused |= {i for i in pairs if len(pairs) == 1 or len(set(inputs.texts(i))) == len(ours)} or {first}
    return [row_of[key] for key in ours]


def _check_row_by_row(inputs: Table, labels: Table, source: Source) -> None:
    unshared = f"{inputs.where} and {labels.where} share no column to be joined on"
    if source.labels_path and not source.test_labels_path and (source.test_path or source.fold_files):
        raise InputError(f"{unshared}, so the test rows need labels of their own. Set `test_labels_path`.")
    if inputs.n_rows != labels.n_rows:
        raise InputError(
            f"{unshared}, and have {counted(inputs.n_rows, 'row')} and {counted(labels.n_rows, 'label')}. Give both an "
            "identifier, or the same rows. If the labels have a header, set `target` to its name; if the inputs have "
            "none, header = false; if the samples are in columns, transpose = true."
        )
