"""Score against the share of training rows kept, and the Pareto front: on each dataset, and over all of them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.analysis.duplicates import Distinct
from sweep.analysis.left_out import note_unrequested
from sweep.analysis.log import Log
from sweep.analysis.notes import NoTable, Note, caution, names, places_of, split_count
from sweep.analysis.panel import Panel, Scope
from sweep.analysis.results import Tradeoff
from sweep.analysis.usable import applicable
from sweep.arrays import Floats, Ints, Mask
from sweep.cell_table.conditions import Where
from sweep.cell_table.measures import Measure
from sweep.cell_table.table import Cells
from sweep.errors import counted
from sweep.stats.descriptive import Moments, difference

_OVERALL = ["algorithm", "ratio", "noise", "metric", "kept", "score", "combined", "n_datasets"]
_OVERALL += ["front", "dominated_by", "n_fronts"]
_MEANING = (
    "An algorithm is on the front unless another keeps fewer rows and scores as well, or scores better with no more "
    "rows. The front compares means, and is not a significance test."
)


class _Means(NamedTuple):
    """Of one metric, each with shape (datasets, entrants)."""

    score: Moments
    kept: Floats
    complete: Mask  # it has every split that any other has


def dominators(kept: Floats, losses: Floats) -> Ints:
    """For each point, the best of those that dominate it, which is on the front; −1 if none does.

    Values that are equal up to rounding count as equal.
    """
    smaller, better = difference(kept[None, :], kept[:, None]), difference(losses[None, :], losses[:, None])
    dominates = (smaller <= 0) & (better <= 0) & ((smaller < 0) | (better < 0))  # [i, j]: j dominates i
    order = np.lexsort((kept, losses, dominates.any(axis=1)))
    return np.array([order[row[order].argmax()] if row.any() else -1 for row in dominates], np.int64)


def tradeoff(cells: Cells, measures: list[Measure], where: Where, log: Log, per_dataset: bool = False) -> Tradeoff:
    scope = Scope.of(cells, measures, where, log, across=True)
    scope.narrow("noise", "The trade-off is", "Trade-offs")
    cells, keep = scope.cells, scope.keep
    note_unrequested(cells, measures, keep, log)
    each, overall, higher_is_better, left_out = [], [], {}, {}
    without_scores, merged = list[str](), list[str]()
    for measure, rows in applicable(cells, measures, keep, log):
        higher_is_better[measure.name] = measure.sign() > 0
        panel = Panel(scope._replace(measures=[measure]))
        panel.fill(measure, rows)
        datasets = panel.datasets_with_results(f"as they have no {measure.name} at this noise")
        lacking = panel.datasets[panel.selected_datasets & ~datasets].tolist()
        without_scores += lacking
        if not datasets.any():
            continue
        everywhere = np.asarray(panel.has_score[datasets].all(axis=0))
        twins = everywhere & ~panel.without_twins(everywhere, datasets)
        # An entrant that a run skipped in every split was tried, and is missed.
        planned = cells.within(keep | {"dataset": datasets}) & cells.tried
        wanted = panel.wanted | cells.present(planned, "dataset", "entrant")
        without_scores += panel.entrants[(wanted & ~panel.has_score)[datasets].any(axis=0)].tolist()
        merged += panel.entrants[twins].tolist()
        splits = panel.scored & ~twins[panel.entrant, None]
        score = panel.moments(0.0 - measure.sign() * panel.losses, splits)
        # A mean over fewer splits may have lost the hard ones, so it does not compete.
        complete = (score.n == (panel.n_scored(~twins) > 0).sum(axis=1, keepdims=True)) & datasets[:, None]
        means = _Means(score, panel.kept(splits), complete)
        each.append(_on_each_dataset(panel, measure, means))
        of_overall = panel.quietly() if per_dataset else panel  # its notes are for its own table
        table, omitted = _overall(of_overall, measure, means, datasets, wanted.any(axis=0) & ~twins)
        left_out[measure.name] = [*lacking, *omitted]
        overall += [] if table is None else [table]
    if not each:
        raise NoTable("No cell here has a score.", *log.notes, *log.warnings)

    by_dataset = pd.concat(each, ignore_index=True)
    combined = pd.concat(overall, ignore_index=True) if overall else pd.DataFrame()
    combined = combined.assign(noise=panel.noise).reindex(columns=_OVERALL)
    if len(short := by_dataset[by_dataset["flag"] != ""]):
        places = places_of(zip(short["algorithm"], short["dataset"], strict=True), 4)
        log.notes.append(
            caution(f"kept off the front of a dataset on which they have fewer splits than the others: {places}.")
        )
    log.notes[:0] = [
        Note(_MEANING),
        Note(f"On a dataset, each is a mean over {split_count(by_dataset['n'].to_numpy())}."),
    ]
    frames = by_dataset if per_dataset else combined, combined, by_dataset
    absent = left_out, list(dict.fromkeys(without_scores)), list(dict.fromkeys(merged))
    return log.annotated(Tradeoff(*frames, panel.noise, higher_is_better, panel.labels, *absent), cells)


def _on_each_dataset(panel: Panel, measure: Measure, means: _Means) -> pd.DataFrame:
    """By rising share kept, and then from the best score."""
    losses, beaten_by = -measure.sign() * means.score.mean, np.full(means.kept.shape, -1)
    for dataset in np.flatnonzero(means.complete.any(axis=1)):
        rivals = np.flatnonzero(means.complete[dataset])
        found = dominators(means.kept[dataset, rivals], losses[dataset, rivals])
        beaten_by[dataset, rivals] = np.where(found < 0, -1, rivals[found])
    d, a = np.nonzero(means.score.n)
    order = np.lexsort((losses[d, a], means.kept[d, a], d))
    d, a = d[order], a[order]
    return pd.DataFrame(
        {
            "dataset": panel.datasets[d],
            "algorithm": panel.entrants[a],
            "ratio": panel.ratios[a],
            "noise": panel.noise,
            "metric": measure.name,
            "kept": means.kept[d, a],
            **{key: column[d, a] for key, column in means.score._asdict().items()},
            "front": means.complete[d, a] & (beaten_by[d, a] < 0),
            "dominated_by": np.where(beaten_by[d, a] < 0, "", panel.entrants[beaten_by[d, a]]),
            "flag": np.where(means.complete[d, a], "", "fewer splits"),
        }
    )


def _overall(
    panel: Panel, measure: Measure, means: _Means, datasets: Mask, entrants: Mask
) -> tuple[pd.DataFrame | None, list[str]]:
    """The means over datasets, if any can be had, and the names of what they leave out."""
    notes, over_all = panel.log.notes, f"the overall {measure.name}"
    used, competing = datasets.copy(), entrants & means.complete[datasets].all(axis=0)
    if competing.sum() < min(2, entrants.sum()):  # as in a cube that is still filling: the datasets with gaps go
        sometimes = entrants & means.complete.any(axis=0)
        if (without_gaps := datasets & means.complete[:, sometimes].all(axis=1)).any():
            used, competing = without_gaps, sometimes
    omitted = [*panel.entrants[entrants & ~competing], *panel.datasets[datasets & ~used]]
    if omitted:
        notes.append(caution(f"left out of {over_all}, as results are missing: {names(omitted)}."))
    relative = used.sum() > 1 and any(map(measure.has_unit, panel.cells.coordinate("task")[used]))
    if relative and (not_positive := used & (means.score.mean[:, competing] <= 0).any(axis=1)).any():
        dropped = panel.datasets[not_positive]
        notes.append(caution(f"left out of {over_all}, as a score there is not above 0: {names(dropped)}."))
        used, omitted = used & ~not_positive, [*omitted, *dropped]
    if not used.any() or not competing.any():
        notes.append(caution(f"there is no overall front in {measure.name}. See --per-dataset."))
        return None, omitted

    distinct = Distinct(panel.cells, panel.datasets[used])
    score, kept = (distinct.mean(array[:, competing]) for array in (means.score.mean, means.kept))
    sign, n_datasets = measure.sign(), counted(len(score), "dataset")
    if relative:
        best = score.max(axis=1, keepdims=True) if sign > 0 else score.min(axis=1, keepdims=True)
        combined = np.exp(np.log(score / best).mean(axis=0))
        how = f"the geometric mean over {n_datasets} of {measure.name} divided by the best there, as their units differ"
    else:
        combined, how = score.mean(axis=0), f"the mean over {n_datasets}"
    notes.append(Note(f"The overall {measure.name} is {how}. The share kept is the mean over the same datasets."))
    notes += distinct.notes()
    rivals, mean_kept = panel.entrants[competing], kept.mean(axis=0)
    beaten_by = dominators(mean_kept, -sign * combined)
    table = pd.DataFrame(
        {
            "algorithm": rivals,
            "ratio": panel.ratios[competing],
            "metric": measure.name,
            "kept": mean_kept,
            "score": combined,
            "combined": "relative to the best" if relative else "mean",
            "n_datasets": len(score),
            "front": beaten_by < 0,
            "dominated_by": np.where(beaten_by < 0, "", rivals[beaten_by]),
            "n_fronts": np.sum([dominators(*point) < 0 for point in zip(kept, -sign * score, strict=True)], axis=0),
        }
    )
    return table.iloc[np.lexsort((-sign * combined, mean_kept))], omitted
