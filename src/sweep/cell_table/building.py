"""Making the table from a cube's labels and the values of its cells."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sweep.arrays import Ints, Mask
from sweep.cell_table.table import Array, Cells, categorical
from sweep.schema import DIMENSIONS, SKIP_KINDS, SKIP_REASON, Label, SkipReason, Status
from sweep.spec.titles import titles_by_spec
from sweep.store import layout
from sweep.store.upgrade import UNKNOWN_REASON, noises_without_rate

Coordinates = Mapping[str, tuple[str, Array]]  # by name, the axis and a value for each label
# In the order in which they apply, with what a table calls the key's absence. `scale = "none"` is a setting of its own.
ABSENT = {"scale": "dataset", "transform": "none", "distance": "dataset", "hubness_reduction": "none"}
SPACE_COORDINATES = {f"space_{key}": key for key in ABSENT}


def built(
    coordinates: Coordinates,
    attrs: dict[str, Any],
    positions: Ints,
    values: Mapping[str, Array],
    skip_reasons: Sequence[SkipReason] = (),
) -> Cells:
    """From the rising flat `positions` of the requested cells, with `status` and other `values` for each."""
    labels = _label_tables(coordinates, attrs["labels"])
    columns: dict[str, Any] = {}
    shape = [max(len(labels[axis]), 1) for axis in DIMENSIONS]
    positions = positions.astype(np.min_scalar_type(math.prod(shape)))  # which is quicker to divide
    for i, axis in enumerate(DIMENSIONS):
        codes = positions // math.prod(shape[i + 1 :]) % shape[i]
        columns[axis] = categorical(codes, labels[axis].index)
    columns |= {"state": values["status"], **_skip_columns(values, skip_reasons)}
    columns |= {path.rpartition("/")[2]: values[path] for path in values if path not in ("status", SKIP_REASON)}

    # A cube that has grown holds its splits in the order in which they came.
    order = np.lexsort((labels["split"]["fold"], labels["split"]["repeat"]))
    if (np.diff(order) < 0).any():
        labels["split"] = labels["split"].iloc[order]
        columns["split"] = columns["split"].reorder_categories(labels["split"].index)
        rows = np.lexsort((columns["split"].codes, columns["dataset"].codes))
        columns = {name: column[rows] for name, column in columns.items()}

    runs_at: Mask = np.zeros([len(labels[axis]) for axis in ("dataset", "algorithm", "ratio")], bool)
    applies = columns["state"] < Status.SKIPPED
    runs_at[tuple(columns[axis].codes[applies] for axis in ("dataset", "algorithm", "ratio"))] = True
    ratios = labels["ratio"].index.to_numpy()
    cells = Cells(pd.DataFrame(columns, copy=False), labels, attrs, titles_of(attrs), runs_at, ratios)
    # In a Dataset that a user has changed, a skip may have no reason. It is missed too, unless its dataset has no cells
    # at all with that noise, or that ready-made fold.
    unexplained = cells.skipped_for("unknown")
    is_given = attrs.get("protocol", {}).get("definition", {}).get("kind") == "given"
    for axis in ("noise", "split") if is_given else ("noise",):
        if unexplained.any():
            unexplained &= cells.present(applies, "dataset", axis)[cells.values("dataset"), cells.values(axis)]
    expected, too_small = applies, np.flatnonzero(cells.skipped_for("size", "run") | unexplained)
    expected[too_small] = runs_at[tuple(cells.values(axis)[too_small] for axis in ("dataset", "algorithm", "ratio"))]
    return cells.assign(expected=expected)


def _skip_columns(values: Mapping[str, Array], reasons: Sequence[SkipReason]) -> dict[str, Any]:
    stored, reasons = values.get(SKIP_REASON, np.int32(-1)), [UNKNOWN_REASON, *reasons]
    codes = np.where(values["status"] == Status.SKIPPED, stored + np.int32(1), np.int32(-1))
    texts = list(dict.fromkeys(reason.text for reason in reasons))
    of_text = np.array([*(texts.index(reason.text) for reason in reasons), -1], np.int32)
    of_kind = np.array([*(SKIP_KINDS.index(reason.kind) for reason in reasons), -1], np.int8)
    return {"reason": categorical(of_text[codes], texts), "skip_kind": categorical(of_kind[codes], SKIP_KINDS)}


def of_labels(labels: Mapping[str, list[Label]], attrs: Mapping[str, Any] | None = None, status: Any = None) -> Cells:
    """For choosing among labels. It has rows only if the `status` of all crossings is given."""
    positions = np.flatnonzero(status != Status.NOT_REQUESTED) if status is not None else np.empty(0, np.int64)
    states = np.empty(0, np.int8) if status is None else status.take(positions)
    return built(layout.coordinates(labels), {**(attrs or {}), "labels": labels}, positions, {"status": states})


def _label_tables(coordinates: Coordinates, described: Mapping[str, list[Label]]) -> dict[str, pd.DataFrame]:
    named, tables = {**coordinates, **_with_absences_named(coordinates, described)}, {}
    for axis in DIMENSIONS:
        index = pd.Index(named[axis][1], dtype=named[axis][1].dtype)
        own = {name: values for name, (along, values) in named.items() if along == axis and name != axis}
        tables[axis] = pd.DataFrame({name: pd.Series(one, index, one.dtype) for name, one in own.items()}, index)
    return tables


def _with_absences_named(coordinates: Coordinates, described: Mapping[str, list[Label]]) -> Coordinates:
    """The stored coordinates are empty where an algorithm has no filter, or its space lacks a key."""
    found, blank = {}, ("algorithm", [""] * len(coordinates["algorithm"][1]))
    for name, absent in {"filter": "none", **{name: ABSENT[key] for name, key in SPACE_COORDINATES.items()}}.items():
        is_parameter = any(
            name in label["coordinates"]
            and name not in label["definition"]
            and SPACE_COORDINATES.get(name) not in label["definition"].get("space", {})
            for label in described["algorithm"]
        )
        if not is_parameter:
            found[name] = "algorithm", np.array([value or absent for value in coordinates.get(name, blank)[1]], object)
    rateless = noises_without_rate(described["noise"])
    rates = np.where(np.isin(coordinates["noise"][1], rateless), np.nan, coordinates["noise_rate"][1])
    return found | {"noise_rate": ("noise", rates)}


def titles_of(attrs: Mapping[str, Any], of_spec: Mapping[str, str] | None = None) -> dict[str, str]:
    """The `[titles]` of each spec as it last ran, of which a later run's win, and last those of `--spec`.

    Where two labels of one axis would be shown alike, each title is followed by its label in brackets.
    """
    tables = [*titles_by_spec(attrs.get("runs", ())).values(), of_spec or {}]
    given = {label: title.strip() for table in tables for label, title in table.items()}
    by_label = {}
    for axis in ("dataset", "algorithm", "noise"):
        shown = {label["label"]: given.get(label["label"], label["label"]) for label in attrs["labels"][axis]}
        uses = Counter(shown.values())
        for label, title in shown.items():
            if title != label:
                by_label[label] = title if uses[title] == 1 else f"{title} ({label})"
    return by_label


def latest_labels(attrs: Mapping[str, Any]) -> dict[str, list[Any]]:
    """By axis, what the spec of `resume` asks for. The log of an earlier version tells only the datasets."""
    latest = attrs["runs"][-1] if attrs["runs"] else {}
    if "asked" in latest:
        return dict(latest["asked"])
    return {"dataset": list(latest["fingerprints"])} if "fingerprints" in latest else {}
