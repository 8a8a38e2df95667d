"""Which columns are the target, the inputs, the groups and the texts."""

from typing import NamedTuple

from sweep.data.dataset import Source
from sweep.data.findings import corrected
from sweep.data.reading.table import Table
from sweep.data.text import caseless
from sweep.errors import InputError, listing


class ColumnRoles(NamedTuple):
    """Positions in a table."""

    target: int
    inputs: list[int]
    categorical: set[int]  # declared so, by the spec or the format
    group: int | None
    text: int | None
    left_out: list[int]
    missing_as_category: set[int]  # among the categorical ones
    nominal: set[int]  # those that the file or the key `categorical` declares
    kept: set[int]  # those that the key `keep` lists
    other_labels: dict[str, int]  # those of the source's `label_columns` that the table has


def assign_roles(source: Source, table: Table) -> ColumnRoles:
    def position(key: str) -> int | None:
        return None if getattr(source, key) is None else table.position(getattr(source, key), key)

    def listed(key: str) -> set[int]:
        return {i for name in getattr(source, key) for i in table.positions(name, key)}

    target = table.target if source.target is None else position("target")
    if target is None:
        raise InputError(
            f"{table.where}: say which column to predict, with `target`, or which file has the labels, "
            f"with `labels_path`. It has: {listing(table.names)}."
        )
    dropped, group, text = listed("drop"), position("group"), position("text")
    with_gaps = listed("missing_as_category")
    present = [name for name in source.label_columns if caseless(name) in map(caseless, table.names)]
    other_labels = {name: table.position(name, "column") for name in present}
    if target in other_labels.values():
        raise InputError(f"{table.where}: the noise's `column` names the target, {table.names[target]!r}.")
    for i in set(other_labels.values()) - dropped:
        corrected(f"{table.names[i]!r} is no input, since the noise takes labels from it")
    for key, named in (("drop", dropped), ("group", {group}), ("text", {text}), ("missing_as_category", with_gaps)):
        if target in named:
            raise InputError(f"{table.where}: `{key}` names the target, {table.names[target]!r}.")
    if both := dropped & (kept := listed("keep")):
        raise InputError(f"{table.where}: both `drop` and `keep` name the column {table.names[min(both)]!r}.")
    if text in dropped:
        raise InputError(f"{table.where}: `drop` names the column of texts, {source.text!r}.")
    others = (
        dropped
        | table.unused
        | {*other_labels.values(), target, group, text, position("time") if source.time else None}
    )
    inputs = [i for i in range(len(table.names)) if i not in others]
    if source.distance == "levenshtein":
        if text is None and len(inputs) != 1:
            names = listing(table.names[i] for i in inputs) or "no other column"
            raise InputError(f"{table.where}: say which column holds the texts, with `text`. It has: {names}.")
        text, inputs = inputs[0] if text is None else text, []
    elif not inputs and source.matrix is None:
        raise InputError(f"{table.where} has no input column beside the target.")
    if unnamed := table.unnamed.keys() & {*inputs}:
        i = min(unnamed)
        raise InputError(
            f"{table.unnamed[i]}: column {i + 1} has no name. If it numbers the rows, "
            f'set drop = ["{table.names[i]}"]; if it is an input, name it.'
        )
    left_out = sorted(set(range(len(table.names))) - {*inputs, target, group, text})
    nominal = listed("categorical") | set(table.nominal)
    return ColumnRoles(
        target, inputs, nominal | with_gaps, group, text, left_out, with_gaps, nominal, kept, other_labels
    )
