"""The usual table of a paper: datasets by algorithms, with the best of each dataset, mean ranks and wins."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sweep.analysis.entrants import enter, names_an_entrant
from sweep.analysis.filters import Where
from sweep.analysis.rank_inputs import rank_inputs, without_duplicates
from sweep.analysis.results import Note, ResultsTable, caution
from sweep.analysis.scores import Scores, split_count
from sweep.analysis.sizes import kept_note
from sweep.analysis.split_losses import SplitLosses, split_losses
from sweep.arrays import Floats, Mask
from sweep.errors import InputError, counted, listing
from sweep.stats.descriptive import difference, moments
from sweep.stats.multiple_comparisons import rank_rows


def results_table(scores: Scores, where: Where, across_ratios: bool = False) -> ResultsTable:
    """An algorithm with gaps keeps its column. The mean ranks are those of `rank`, which may leave it out."""
    if across_ratios or names_an_entrant(scores.cube, where):
        where = enter(scores, where)
    losses = split_losses(scores, where, doing="The table is")
    datasets = losses.datasets_with_results()
    if not datasets.any():
        raise losses.refusal("There is no score for this table.")
    algorithms = np.asarray(losses.wanted[datasets].any(axis=(0, 1)))
    absent = losses.keep["algorithm"] & ~algorithms & ~np.isin(scores["algorithm"], losses.at_other_ratios)
    losses.note_omitted("algorithm", absent, "skipped or not requested on these datasets")
    if scores["ratio"][losses.ratio] == 1:
        algorithms = without_duplicates(scores, algorithms, losses.scored, losses.at)

    loss, sd, n = moments(np.where(algorithms, losses.values, np.nan).transpose(0, 2, 1))
    # A mean over fewer splits may have lost the hard ones, so it does not compete.
    competing = np.where(n == n.max(axis=1, keepdims=True), loss, np.nan)
    distinct = losses.distinct(datasets, " in the rows at the foot")
    # On copies of a dataset, an algorithm competes only if it does on each.
    merged = np.array([competing[group].mean(axis=0) for group in distinct.values()])
    mean_rank = _mean_ranks(losses, algorithms)
    overall = np.full(len(algorithms), np.nan)
    if len(losses.metrics) == 1 and not losses.has_unit[datasets].any():
        overall = -next(iter(losses.measures.values())).sign() * merged.mean(axis=0)

    d, a = np.nonzero(datasets[:, None] & algorithms)
    measures = [losses.measures[position] for position in d.tolist()]
    columns = {
        "dataset": scores["dataset"][d],
        "algorithm": scores["algorithm"][a],
        "ratio": scores.ratios[losses.ratio, a],
        "noise": losses.noise,
        "metric": [measure.name for measure in measures],
        "mean": loss[d, a] * [-measure.sign() for measure in measures] + 0.0,  # never −0
        "sd": sd[d, a],
        "n": n[d, a],
        "best": _is_best(competing)[d, a],
        "overall_mean": overall[a] + 0.0,
        "mean_rank": mean_rank[a],
        "wins": _is_best(merged).sum(axis=0)[a],
    }
    cells = losses.scored & algorithms
    kept = losses.mean_kept(cells, distinct)
    if scores.across_ratios:
        columns["kept"] = kept[a]
    elif (own_size := losses.off_ratio(cells)).any():
        scores.note(kept_note(dict(zip(scores["algorithm"][own_size], kept[own_size], strict=True))))
    scores.notes.insert(0, Note(f"Each score is over {split_count(n[n > 0])}."))
    higher_is_better = {measure.name: measure.sign() > 0 for measure in measures}
    return scores.annotated(ResultsTable(pd.DataFrame(columns), higher_is_better))


def _is_best(losses: Floats) -> Mask:
    """In each row. Those that are equal up to rounding all are."""
    return np.asarray(difference(losses, np.fmin.reduce(losses, axis=1, keepdims=True)) == 0)


def _mean_ranks(losses: SplitLosses, shown: Mask) -> Floats:
    """NaN for an algorithm that `rank` leaves out."""
    scores, mean_rank = losses.scores, np.full(len(shown), np.nan)
    try:
        # Its notes speak of what is left out of the ranks, which is not what the table lacks.
        inputs = rank_inputs(replace(losses, scores=replace(scores, notes=[], warnings=[])))
    except InputError:
        scores.note("There are no ranks, which need two algorithms with scores on the same splits of every dataset.")
        return mean_rank
    positions = pd.Index(scores["algorithm"]).get_indexer(pd.Index(inputs.algorithms))
    mean_rank[positions] = rank_rows(inputs.losses).mean(axis=0)
    if (unranked := shown & np.isnan(mean_rank)).any():
        names = listing(scores["algorithm"][unranked], 12)
        scores.notes.append(caution(f"left out of the ranks, for want of a score on some datasets: {names}."))
    if lacking := [name for name in inputs.left_out if name in scores["dataset"][losses.scored.any(axis=(1, 2))]]:
        names = listing(lacking, 12)
        scores.notes.append(caution(f"left out of the ranks, as no split has every algorithm's score: {names}."))
    if inputs.n_splits_lost:
        lost = counted(inputs.n_splits_lost, "split")
        scores.notes.append(caution(f"the ranks leave out {lost} that some algorithm lacks, unlike the means shown."))
    return mean_rank
