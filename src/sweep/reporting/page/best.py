"""The best entries of the tables whose commands do not mark them. The page sets those in bold too."""

from dataclasses import replace

import numpy as np

from sweep.analysis.results import Ranking, Robustness, Summary, TableResult, Tradeoff
from sweep.reporting.page.answer import leaders
from sweep.reporting.tables.display import DisplayTable
from sweep.stats.descriptive import competing, is_least

Places = list[tuple[int, int]]  # rows and columns


def with_best_marked(table: DisplayTable, result: TableResult, sign: int) -> DisplayTable:
    """`table` is the result's own layout. `sign` is 1 if more of its metric is better, and −1 if less is."""
    match result:
        case Ranking():
            places, note = [(i, j) for i in range(len(leaders(result))) for j in (0, 1)], "The best rank is in bold."
        case Tradeoff():
            places = [(i, j) for i in np.flatnonzero(result.frame["front"]).tolist() for j in range(len(table.header))]
            note = "The front is in bold."
        case Robustness():
            places, note = _least_losses(table, result), "The least loss of each dataset and noise is in bold."
        case Summary(spread=list(names)) if len(names) > 1:
            means, n = (result.frame[[name + suffix for name in names]].to_numpy(float) for suffix in ("", " n"))
            first = len(table.header) - len(names)
            places = [(i, first + j) for i, j in np.argwhere(is_least(competing(-sign * means, n))).tolist()]
            note = "The best mean of each dataset is in bold."
        case _:
            return table
    rows = [list(row) for row in table.rows]
    for i, j in places:
        rows[i][j] = rows[i][j]._replace(bold=True)
    return replace(table, rows=rows, notes=[*table.notes, note] if places else table.notes)


def _least_losses(table: DisplayTable, result: Robustness) -> Places:
    """The table has a row for each dataset, algorithm and kind of noise, and ends in a column for each rate."""
    keys = ("dataset", "algorithm", "noise_series", "noise_rate")
    frame = result.frame.fillna({"noise_rate": np.inf})  # noise without a rate comes last
    datasets, algorithms, series, rates = (frame[key].tolist() for key in keys)
    rows: dict[tuple[str, str, str], int] = {}
    distinct = sorted(set(rates))
    columns = {rate: len(table.header) - len(distinct) + j for j, rate in enumerate(distinct)}
    places, rivals = [], dict[tuple[str, str, float], list[int]]()
    for i, (dataset, algorithm, kind, rate) in enumerate(zip(datasets, algorithms, series, rates, strict=True)):
        places.append((rows.setdefault((dataset, algorithm, kind), len(rows)), columns[rate]))
        rivals.setdefault((dataset, kind, rate), []).append(i)
    losses, n_pairs = result.frame["loss"].to_numpy(), result.frame["n_pairs"].to_numpy()
    groups = [np.array(group) for group in rivals.values() if len(group) > 1]
    return [places[i] for group in groups for i in group[is_least(competing(losses[group], n_pairs[group]))]]
