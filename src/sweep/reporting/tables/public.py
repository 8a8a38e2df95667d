"""The tables that the public functions return: loading their cells, and giving them their `attrs` and layout."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from sweep.analysis.log import Log, opening_log
from sweep.analysis.notes import texts
from sweep.analysis.results import Contrast, TableResult, command_line
from sweep.cell_table.conditions import Where
from sweep.cell_table.loading import CubeLike, load_scored, store_name
from sweep.cell_table.measures import Measure, listed
from sweep.cell_table.pooling import pooled
from sweep.cell_table.selecting import select, within_spec
from sweep.cell_table.table import Cells
from sweep.errors import InputError, warn
from sweep.reporting.tables.notebook import frame_with_layout, result_behind

if TYPE_CHECKING:
    from sweep.spec.load import SpecLike


def made_table(
    name: str,
    store: CubeLike,
    options: dict[str, Any],
    spec: "SpecLike | None",
    make: Callable[[Cells, list[Measure], Where, Log], TableResult],
    optional: Sequence[str] = (),
) -> pd.DataFrame:
    """`options` are those of the command, in its order, with `metric` and `where`. `query` gets only chosen cells."""
    metric, where = listed(options["metric"]), within_spec(options["where"], spec)
    command = command_line(name, store_name(store), **(options | {"metric": metric, "where": where}))
    cells, measures = load_scored(
        store, metric, options.get("better"), where, (), optional, options.get("pooled", False)
    )
    shown = select(cells, where) if name == "query" else cells
    log = opening_log(cells, where, command, shown)
    if options.get("pooled"):
        cells, where = pooled(cells, where)
        shown = select(cells, where) if name == "query" else cells
        log.note("The predictions of a repeat's folds are joined, and scored as one split.")
    result = make(shown, measures, where, log)
    for text in texts(result.warnings):
        warn(text)
    frame = frame_with_layout(result)
    frame.attrs = {"notes": texts(result.notes), "warnings": texts(result.warnings), "runs": result.runs}
    frame.attrs.update(result.public(), command=result.command)
    return frame


def exported_table(table: pd.DataFrame, format: str, long: bool) -> str:
    from sweep.reporting.tables.export import exported

    result = result_behind(table) if isinstance(table, pd.DataFrame) else None
    if result is None:
        raise InputError(
            f"sweep.to_{format} takes a table as sweep returned it. The tests and notes may not hold for one that was "
            f"changed, filtered or copied. Choose the rows with where=, or use pandas' own table.to_{format}()."
        )
    if long and not isinstance(result, Contrast):
        raise InputError("long=True is for the tables of `compare` and `robustness` that test on each dataset.")
    return exported(result, format, long) + "\n"
