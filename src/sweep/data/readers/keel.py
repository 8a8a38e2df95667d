"""KEEL's .dat files: ARFF's header with ranges and roles, then comma-separated rows."""

from pathlib import Path

from sweep.data.dataset import Source
from sweep.data.readers import attributes
from sweep.data.table import Table
from sweep.errors import InputError

_ROLES = ("@inputs", "@input", "@outputs", "@output")


def read(path: Path, source: Source) -> Table:
    table, lines = Table(str(path), []), attributes.content(path, source.encoding)
    roles: dict[str, list[str]] = {"@input": [], "@output": []}
    for number, word, rest in attributes.header(table, lines, "a KEEL", _ROLES):
        if word == "@attribute":
            attributes.declare(table, number, rest)
        else:
            roles[word.removesuffix("s")] += attributes.items(table, number, rest)
    _assign_roles(table, roles, source)
    return table.filled((number, attributes.values(table, number, line)) for number, line in lines if line.strip(", "))


def _assign_roles(table: Table, roles: dict[str, list[str]], source: Source) -> None:
    exact = {name: i for i, name in enumerate(table.names)}

    def positions(role: str) -> set[int]:
        unique = len(exact) == len(table.names)
        return {exact[name] if unique and name in exact else table.position(name, f"{role}s") for name in roles[role]}

    columns, outputs = set(range(len(table.names))), positions("@output")
    table.unused = columns - (positions("@input") or columns - outputs)
    targets = outputs or table.unused or {max(columns)}
    if len(targets) > 1 and source.target is None:
        raise InputError(f"{table.where} has {len(targets)} outputs. Choose one with `target`.")
    table.target = min(targets)
