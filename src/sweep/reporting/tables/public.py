"""The tables that the public functions return: loading their cells, and giving them their `attrs` and layout."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from sweep.analysis.log import Log, opening_log
from sweep.analysis.notes import texts
from sweep.analysis.results import (
    Comparison,
    Contrast,
    Ranking,
    ReferenceRanking,
    ResultsTable,
    Robustness,
    Summary,
    TableResult,
    Tradeoff,
    command_line,
)
from sweep.cell_table.conditions import Where
from sweep.cell_table.loading import CubeLike, load_scored, store_name
from sweep.cell_table.measures import Measure, MetricsLike, listed
from sweep.cell_table.pooling import pooled
from sweep.cell_table.prototypes import SIZES
from sweep.cell_table.selecting import select, within_spec
from sweep.cell_table.table import Cells
from sweep.errors import InputError, warn
from sweep.reporting.tables.notebook import frame_with_layout, result_behind

if TYPE_CHECKING:
    from sweep.analysis.options import AcrossDatasets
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
    cells = shown
    result = make(cells, measures, where, log)
    for text in texts(result.warnings):
        warn(text)
    return _with_attrs(result)


def across_datasets_table(
    store: CubeLike,
    metric: MetricsLike,
    where: Where,
    better: str | None,
    spec: "SpecLike | None",
    given: "AcrossDatasets",
) -> pd.DataFrame:
    """The ranks, or the tests against a reference. Tests import SciPy only when they are asked for."""
    from sweep.analysis.ranking import rank
    from sweep.analysis.reference_ranking import rank_against

    chosen = {"metric": metric, "where": where, "across_ratios": given.across_ratios, "pooled": given.pooled}
    shared: dict[str, Any] = {"across_ratios": given.across_ratios, "against": given.against}
    make: Callable[..., TableResult]
    if given.reference is None:
        posthoc = "nemenyi" if given.posthoc is None else given.posthoc
        options = chosen | {"posthoc": posthoc, "alpha": given.alpha, "pairs": given.pairs}
        make = partial(rank, posthoc=posthoc, alpha=given.alpha, by_pair=given.pairs, **shared)
    else:
        options = {"reference": given.reference, **chosen, **vars(given.testing())}
        make = partial(rank_against, reference=given.reference, testing=given.testing(), **shared)
    name, first = (
        ("rank", {}) if given.against is None else ("robustness", {"across_datasets": True, "against": given.against})
    )
    return made_table(name, store, first | options | {"better": better}, spec, make, optional=SIZES)


def _with_attrs(result: TableResult) -> pd.DataFrame:
    """The public form of a result."""
    attrs: dict[Any, Any] = {"notes": texts(result.notes), "warnings": texts(result.warnings), "runs": result.runs}
    if isinstance(result, Contrast):
        attrs |= {"higher_is_better": result.higher_is_better, "originals": result.originals}
    match result:
        case Summary(by=by, spread=spread):
            attrs |= {"by": by} if spread is None else {"by": by, "spread": spread}
        case Comparison():
            attrs |= {"reference": result.reference, "reference_at": result.reference_at, "record": result.record}
        case Robustness():
            attrs["against"] = result.against
        case ReferenceRanking():
            attrs |= {"reference": result.reference, "datasets": result.datasets}
        case ResultsTable():
            attrs["higher_is_better"] = result.higher_is_better
        case Tradeoff():
            attrs |= {"higher_is_better": result.higher_is_better, "left_out": result.left_out}
        case Ranking(inputs=inputs):
            omitted = {"left_out": inputs.left_out, "n_splits_lost": inputs.n_splits_lost, "n_copies": inputs.n_copies}
            attrs |= result.overview._asdict() | omitted | {"groups": result.groups, "ranks": result.ranks}
    frame = frame_with_layout(result)
    frame.attrs = {**attrs, "command": result.command}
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
