"""Score against the share of training rows kept, and the Pareto front: on each dataset, and over all of them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.analysis.duplicates import named_copies, originals
from sweep.analysis.entrants import enter, labels_of_entrants
from sweep.analysis.filters import Where, constrained, crossed, masks
from sweep.analysis.measures import Measure
from sweep.analysis.rank_inputs import without_duplicates
from sweep.analysis.results import Note, Tradeoff, caution, omission, texts
from sweep.analysis.scores import Scores, split_count
from sweep.analysis.sizes import share_kept
from sweep.analysis.skipped_cells import skips_by_reason
from sweep.analysis.split_losses import narrow
from sweep.arrays import Floats, Ints, Mask
from sweep.errors import InputError, counted, listing
from sweep.stats.descriptive import Moments, difference, moments

_OVERALL = ["algorithm", "ratio", "noise", "metric", "kept", "score", "combined", "n_datasets"]
_OVERALL += ["front", "dominated_by", "n_fronts"]
_MEANING = (
    "An algorithm is on the front if no other keeps at most as many rows and scores at least as well, with one of the "
    "two strictly. The front compares means, and is no test."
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


def tradeoff(scores: Scores, where: Where, per_dataset: bool = False) -> Tradeoff:
    where = enter(scores, where)
    keep = masks(scores.cube, where)
    noise = narrow(scores, "noise", keep, "noise" in constrained(scores.cube, where), "Trade-offs", "Trade-offs")
    scores.note_unrequested(crossed(keep))
    at = (slice(None), slice(None), 0, slice(None), noise)
    each, overall, higher_is_better, left_out = [], [], {}, {}
    without_scores, merged = list[str](), list[str]()
    for measure, cells in scores.applicable(crossed(keep)):
        higher_is_better[measure.name] = measure.sign() > 0
        values = scores.of(measure, cells, finite=True)[at]
        scored, wanted = ~np.isnan(values), np.asarray(cells[at].any(axis=1))
        datasets = np.asarray(scored.any(axis=(1, 2)))
        lacking = keep["dataset"] & np.isin(scores["task"], measure.tasks) & ~datasets
        _note_omitted(scores, f"no {measure.name} at this noise", scores["dataset"][lacking])
        without_scores += scores["dataset"][lacking].tolist()
        if not datasets.any():
            continue
        everywhere = np.asarray(scored[datasets].any(axis=1).all(axis=0))
        twins = everywhere & ~without_duplicates(scores, everywhere, scored, at)
        # An entrant that a run skipped in every split was tried, and is missed.
        of_task = crossed(keep | {"dataset": datasets})
        for skipped in skips_by_reason(scores.cube, of_task).values():
            wanted |= skipped[at].any(axis=1)
        without_scores += scores["algorithm"][(wanted & ~scored.any(axis=1))[datasets].any(axis=0)].tolist()
        merged += scores["algorithm"][twins].tolist()
        scored &= ~twins
        score, kept = (
            moments(np.where(scored, array, np.nan).transpose(0, 2, 1))
            for array in (values, share_kept(scores.cube)[at])
        )
        complete = (scored == scored.any(axis=2, keepdims=True)).all(axis=1) & datasets[:, None]
        means = _Means(score, kept.mean, complete)
        each += [_on_dataset(scores, measure, means, d) for d in np.flatnonzero(datasets).tolist()]
        of_overall = replace(scores, notes=[]) if per_dataset else scores  # its notes are for its own table
        table, omitted = _overall(of_overall, measure, means, datasets, wanted.any(axis=0) & ~twins)
        left_out[measure.name] = [*scores["dataset"][lacking], *omitted]
        overall += [] if table is None else [table]
    if not each:
        raise InputError(" ".join(["No cell here has a score.", *texts(scores.notes + scores.warnings)]))

    noise_label = str(scores["noise"][noise])
    by_dataset = pd.concat(each, ignore_index=True)
    by_dataset.insert(3, "noise", noise_label)
    combined = pd.concat(overall, ignore_index=True) if overall else pd.DataFrame()
    combined = combined.assign(noise=noise_label).reindex(columns=_OVERALL)
    if (by_dataset["flag"] != "").any():
        short = by_dataset[by_dataset["flag"] != ""].groupby("algorithm", sort=False)["dataset"]
        places = "; ".join(f"{name} on {listing(dict.fromkeys(names), 4)}" for name, names in short)
        scores.notes.append(caution(f"with fewer splits than the others, and so on no front there: {places}."))
    scores.notes[:0] = [
        Note(_MEANING),
        Note(f"On a dataset, each is a mean over {split_count(by_dataset['n'].to_numpy())}."),
    ]
    frame, labels = by_dataset if per_dataset else combined, labels_of_entrants(scores)
    absent = left_out, list(dict.fromkeys(without_scores)), list(dict.fromkeys(merged))
    return scores.annotated(Tradeoff(frame, combined, by_dataset, noise_label, higher_is_better, labels, *absent))


def _note_omitted(scores: Scores, reason: str, names: np.ndarray) -> None:
    if len(names):
        scores.notes.append(omission(reason, listing(names)))


def _front_columns(names: np.ndarray, kept: Floats, losses: Floats) -> dict[str, np.ndarray]:
    beaten_by = dominators(kept, losses)
    return {"front": beaten_by < 0, "dominated_by": np.where(beaten_by < 0, "", names[beaten_by])}


def _by_size(table: pd.DataFrame, score: str, measure: Measure) -> pd.DataFrame:
    return table.sort_values(["kept", score], ascending=[True, measure.sign() < 0], kind="stable")


def _on_dataset(scores: Scores, measure: Measure, means: _Means, d: int) -> pd.DataFrame:
    """A mean over fewer splits may have lost the hard ones, so it does not compete."""
    names, complete = scores["algorithm"], means.complete[d]
    table = pd.DataFrame(
        {
            "dataset": scores["dataset"][d],
            "algorithm": names,
            "ratio": scores.ratios[0],
            "metric": measure.name,
            "kept": means.kept[d],
            **{key: column[d] for key, column in means.score._asdict().items()},
            "front": False,
            "dominated_by": "",
            "flag": np.where(complete, "", "fewer splits"),
        }
    )
    losses = -measure.sign() * means.score.mean[d]
    for key, column in _front_columns(names[complete], means.kept[d, complete], losses[complete]).items():
        table.loc[complete, key] = column
    return _by_size(table[table["n"] > 0], "mean", measure)


def _overall(
    scores: Scores, measure: Measure, means: _Means, datasets: Mask, entrants: Mask
) -> tuple[pd.DataFrame | None, list[str]]:
    """The means over datasets, if any can be had, and the names of what they leave out."""
    over_all = f"the overall {measure.name}"
    used, competing = datasets.copy(), entrants & means.complete[datasets].all(axis=0)
    if competing.sum() < min(2, entrants.sum()):  # as in a cube that is still filling: the datasets with gaps go
        sometimes = entrants & means.complete.any(axis=0)
        if (without_gaps := datasets & means.complete[:, sometimes].all(axis=1)).any():
            used, competing = without_gaps, sometimes
    omitted = [*scores["algorithm"][entrants & ~competing], *scores["dataset"][datasets & ~used]]
    if omitted:
        scores.notes.append(caution(f"left out of {over_all}, for want of results: {listing(omitted)}."))
    relative = used.sum() > 1 and any(map(measure.has_unit, scores["task"][used]))
    if relative and (not_positive := used & (means.score.mean[:, competing] <= 0).any(axis=1)).any():
        names = scores["dataset"][not_positive]
        scores.notes.append(caution(f"left out of {over_all}, as a score there is not above 0: {listing(names)}."))
        used, omitted = used & ~not_positive, [*omitted, *names]
    if not used.any() or not competing.any():
        scores.notes.append(caution(f"there is no overall front in {measure.name}. See --per-dataset."))
        return None, omitted

    original_of = originals(scores.cube, scores["dataset"][used])
    groups = np.array(list(original_of.values()), object)
    score, kept = (
        np.array([array[used][:, competing][groups == name].mean(axis=0) for name in dict.fromkeys(groups)])
        for array in (means.score.mean, means.kept)
    )
    sign, n_datasets = measure.sign(), counted(len(score), "dataset")
    if relative:
        best = score.max(axis=1, keepdims=True) if sign > 0 else score.min(axis=1, keepdims=True)
        combined = np.exp(np.log(score / best).mean(axis=0))
        how = f"the geometric mean over {n_datasets} of {measure.name} divided by the best there, as their units differ"
    else:
        combined, how = score.mean(axis=0), f"the mean over {n_datasets}"
    scores.note(f"The overall {measure.name} is {how}; the share kept is the mean over them.")
    if copies := named_copies(original_of):
        scores.notes.append(caution(f"the same data counts as one dataset, with the mean of its scores: {copies}."))
    names = scores["algorithm"][competing]
    table = pd.DataFrame(
        {
            "algorithm": names,
            "ratio": scores.ratios[0][competing],
            "metric": measure.name,
            "kept": kept.mean(axis=0),
            "score": combined,
            "combined": "relative to the best" if relative else "mean",
            "n_datasets": len(score),
            **_front_columns(names, kept.mean(axis=0), -sign * combined),
            "n_fronts": np.sum([dominators(*point) < 0 for point in zip(kept, -sign * score, strict=True)], axis=0),
        }
    )
    return _by_size(table, "score", measure), omitted
