"""The usual table of a paper: datasets by algorithms, with the best of each dataset, mean ranks and wins."""

import numpy as np
import pandas as pd

from sweep.analysis.log import Log
from sweep.analysis.notes import NoTable, Note, gap, names, split_count
from sweep.analysis.panel import Panel, Scope
from sweep.analysis.ranking import rank_inputs
from sweep.analysis.results import ResultsTable
from sweep.arrays import Floats, Mask
from sweep.cell_table.conditions import Where
from sweep.cell_table.measures import Measure
from sweep.cell_table.table import Cells
from sweep.errors import counted
from sweep.stats.descriptive import competing, is_least
from sweep.stats.multiple_comparisons import rank_rows


def results_table(
    cells: Cells, measures: list[Measure], where: Where, log: Log, across_ratios: bool = False
) -> ResultsTable:
    """An algorithm with gaps keeps its column. The mean ranks are those of `rank`, which may leave it out."""
    panel = Panel.of_scores(Scope.of(cells, measures, where, log, across_ratios), "The table is")
    datasets = panel.datasets_with_results()
    if not datasets.any():
        raise panel.refusal("There is no score for this table.")
    entrants = np.asarray(panel.wanted[datasets].any(axis=0))
    panel.note_not_run(entrants, "these datasets")
    entrants = panel.without_twins(entrants, datasets)

    shown = panel.scored & entrants[panel.entrant, None]
    loss, sd, n = panel.moments(panel.losses, shown)
    rivals = competing(loss, n)
    distinct = panel.distinct(datasets, " in the rows at the foot")
    # On copies of a dataset, an algorithm competes only if it does on each.
    merged = np.array([copies.mean(axis=0) for copies in distinct.each(rivals)])
    mean_rank = _mean_ranks(panel, entrants)
    d, a = np.nonzero(datasets[:, None] & entrants)
    of_row = [panel.measure_of[position] for position in d.tolist()]
    signs = np.array([measure.sign() for measure in of_row])
    has_overall = len(panel.metrics) == 1 and not panel.by_task(Measure.has_unit)[datasets].any()
    columns = {
        "dataset": panel.datasets[d],
        "algorithm": panel.entrants[a],
        "ratio": panel.ratios[a],
        "noise": panel.noise,
        "metric": [measure.name for measure in of_row],
        "mean": 0.0 - signs * loss[d, a],  # never −0
        "sd": sd[d, a],
        "n": n[d, a],
        "best": is_least(rivals)[d, a],
        "overall_mean": 0.0 - signs * merged.mean(axis=0)[a] if has_overall else np.nan,
        "mean_rank": mean_rank[a],
        "wins": is_least(merged).sum(axis=0)[a],
    }
    kept, own_size = panel.sizes(shown, distinct)
    if panel.across_ratios:
        columns["kept"] = kept[a]
    panel.note_sizes(panel.entrants, kept, own_size)
    log.notes.insert(0, Note(f"Each score is over {split_count(n[n > 0])}."))
    higher_is_better = {measure.name: measure.sign() > 0 for measure in of_row}
    return log.annotated(ResultsTable(pd.DataFrame(columns), higher_is_better), panel.cells)


def _mean_ranks(panel: Panel, shown: Mask) -> Floats:
    """NaN for an entrant that `rank` leaves out."""
    notes, mean_rank = panel.log.notes, np.full(len(shown), np.nan)
    try:
        # Its notes speak of what is left out of the ranks, which is not what the table lacks.
        inputs = rank_inputs(panel.quietly())
    except NoTable:
        panel.log.note("There are no ranks, which need two algorithms with scores on the same splits of every dataset.")
        return mean_rank
    mean_rank[np.isin(panel.entrants, inputs.algorithms)] = rank_rows(inputs.losses).mean(axis=0)
    if (unranked := shown & np.isnan(mean_rank)).any():
        algorithms = names(panel.entrants[unranked], 12)
        notes.append(gap(f"left out of the ranks, as they have no score on some datasets: {algorithms}."))
    if lacking := [name for name in panel.datasets[panel.has_score.any(axis=1)] if name in inputs.left_out]:
        notes.append(gap(f"left out of the ranks, as no split has every algorithm's score: {names(lacking, 12)}."))
    if inputs.n_splits_lost:
        lost = counted(inputs.n_splits_lost, "split")
        notes.append(gap(f"the ranks leave out {lost} that some algorithm lacks, unlike the means shown."))
    return mean_rank
