"""What ranks are taken of: one score for each dataset and algorithm, at one ratio and one noise setting."""

from typing import NamedTuple

import numpy as np

from sweep.analysis.duplicates import filtered_learners, learners_of, named_copies, originals
from sweep.analysis.entrants import labels_of_entrants, note_other_ratios
from sweep.analysis.filters import Where, constrained, crossed, masks
from sweep.analysis.results import Note, caution, omission, texts
from sweep.analysis.scores import Scores, split_count
from sweep.analysis.sizes import filters_of, generated, keeps_every_row, off_ratio, share_kept, size_is_open
from sweep.analysis.skipped_cells import TOO_FEW_ROWS
from sweep.arrays import Floats, Mask
from sweep.errors import InputError, counted, listing
from sweep.methods.selectors import SELECTORS
from sweep.stats.descriptive import moments


class RankInputs(NamedTuple):
    ratio: float  # NaN across ratios
    noise: str
    metrics: list[str]
    datasets: list[str]
    algorithms: list[str]
    losses: Floats  # (datasets, algorithms), turned so that less is better
    has_unit: Mask  # for each dataset
    left_out: list[str]  # datasets and algorithms without the results to be ranked
    n_splits_lost: int  # that some ranked algorithms have, and others lack
    n_copies: int  # datasets that are counted with another of the same data
    ratios: Floats  # for each algorithm
    kept: Floats  # for each algorithm, the mean over the datasets of its share of the training rows
    own_size: Mask  # for each algorithm, whether that share is not the ratio's
    labels: dict[str, str]  # each one's algorithm, which across ratios is not its name
    at_other_ratios: list[str]  # the algorithms that are left out for that reason


def rank_inputs(scores: Scores, where: Where) -> RankInputs:
    keep = masks(scores.cube, where)
    ratio, noise = (narrow(scores, axis, keep, axis in constrained(scores.cube, where)) for axis in ("ratio", "noise"))
    elsewhere = note_other_ratios(scores, keep, "use --across-ratios with --where ratio={ratios}")
    at = (slice(None), slice(None), ratio, slice(None), noise)
    wanted = np.zeros(scores["status"][at].shape, bool)  # (dataset, split, algorithm), like `losses`
    losses, has_unit, metrics = np.full(wanted.shape, np.nan), np.zeros(len(wanted), bool), []
    for measure, cells in scores.applicable(crossed(keep)):
        of_task = cells[at].any(axis=(1, 2))
        if wanted[of_task].any():
            raise InputError(
                "Ranks need one metric for each dataset. Give at most one for classes and one for numbers."
            )
        losses[of_task] = -measure.sign() * scores.of(measure, cells, finite=True)[at][of_task]
        has_unit[of_task] = [measure.has_unit(task) for task in scores["task"][of_task]]
        wanted |= cells[at]
        metrics.append(measure.name)

    scored = ~np.isnan(losses)
    datasets = scored.any(axis=(1, 2))
    covered = np.isin(scores["task"], [task for measure in scores.measures for task in measure.tasks])
    _note_omitted(scores, "dataset", keep["dataset"] & covered & ~datasets, "no result at this ratio and noise")
    everywhere = wanted[datasets].any(axis=1).all(axis=0)
    # One that runs at other ratios leaves no gap in the results, and the note above has it.
    absent = keep["algorithm"] & ~everywhere & ~np.isin(scores["algorithm"], elsewhere)
    _note_omitted(scores, "algorithm", absent, "skipped or not requested on some datasets")
    algorithms = everywhere & keep["algorithm"] & scored[datasets].any(axis=1).all(axis=0)
    unfinished = keep["algorithm"] & everywhere & ~algorithms
    _note_omitted(scores, "algorithm", unfinished, "no split with a score on some datasets")
    left_out = scores["algorithm"][keep["algorithm"] & ~algorithms].tolist()
    if scores["ratio"][ratio] == 1:
        algorithms = without_duplicates(scores, algorithms, scored & datasets[:, None, None], at)
    # A mean over easier splits than its rivals' would rank too well.
    common = scored[:, :, algorithms].all(axis=2)
    _note_omitted(scores, "dataset", datasets & ~common.any(axis=1), "no split that every algorithm has finished")
    datasets &= common.any(axis=1)
    if not datasets.any() or algorithms.sum() < 2:
        problem = "Ranks need two algorithms with results on the same datasets."
        raise InputError(" ".join([problem, *texts(scores.notes + scores.warnings), "Choose others with --where."]))
    shared = np.where(common[:, :, None], losses, np.nan)[datasets][:, :, algorithms]
    n_splits_lost = _explain_lost_splits(scores, scored, datasets, algorithms)
    original_of = originals(scores.cube, scores["dataset"][datasets])
    if copies := named_copies(original_of):
        scores.notes.insert(0, caution(f"the same data counts as one dataset, with the mean of its scores: {copies}."))
    scores.notes.insert(0, Note(f"Each score is a mean over {split_count(common[datasets].sum(axis=1))}."))
    means, distinct = moments(shared.transpose(0, 2, 1)).mean, list(dict.fromkeys(original_of.values()))
    groups = [[original == name for original in original_of.values()] for name in distinct]
    shares = np.where(common[:, :, None], share_kept(scores.cube)[at], np.nan)[datasets][:, :, algorithms]
    kept = moments(shares.transpose(0, 2, 1)).mean
    return RankInputs(
        np.nan if scores.across_ratios else float(scores["ratio"][ratio]),
        str(scores["noise"][noise]),
        metrics,
        distinct,
        scores["algorithm"][algorithms].tolist(),
        np.array([means[group].mean(axis=0) for group in groups]),
        np.array([has_unit[datasets][group].any() for group in groups]),
        scores["dataset"][keep["dataset"] & covered & ~datasets].tolist() + left_out,
        n_splits_lost,
        len(original_of) - len(distinct),
        scores.ratios[ratio][algorithms],
        np.mean([kept[group].mean(axis=0) for group in groups], axis=0),
        (off_ratio(scores.cube, scores.ratios)[at] & common[:, :, None])[datasets].any(axis=(0, 1))[algorithms],
        labels_of_entrants(scores),
        elsewhere,
    )


def _explain_lost_splits(scores: Scores, scored: Mask, datasets: Mask, algorithms: Mask) -> int:
    """Say whose missing cells take splits from the others, and return the number of those splits."""
    ranked = scored & datasets[:, None, None] & algorithms
    lacking = ranked.any(axis=2, keepdims=True) & ~ranked & algorithms
    count = int(lacking.any(axis=2).sum())
    if count:
        places = listing(scores["dataset"][lacking.any(axis=(1, 2))], 12)
        names = listing(scores["algorithm"][lacking.any(axis=(0, 1))], 12)
        lost = f"{counted(count, 'split')} of {places}"
        scores.notes.insert(0, caution(f"left out of every algorithm's rank: {lost}, for want of a score of {names}."))
    return count


def narrow(
    scores: Scores, axis: str, keep: dict[str, Mask], asked: bool, things: str = "Ranks", doing: str = "Ranking"
) -> int:
    """Narrow the axis to one label. Unasked, that is the largest ratio, or clean labels if the metrics suit those."""
    labels, places = scores[axis], np.flatnonzero(keep[axis])
    if not len(places):
        raise InputError("This cube has no cells yet.")
    unsuited = (scores["noise_model"] == "none") == all(measure.needs_noise for measure in scores.measures)
    place = places[(labels.max() - labels if axis == "ratio" else unsuited)[places].argmin()]
    if len(places) > 1:
        names = [f"{label:.12g}" if axis == "ratio" else label for label in labels]
        others = listing(np.array(names)[places])
        if asked:
            advice = "Choose one, or add --across-ratios" if axis == "ratio" else "Choose one"
            raise InputError(f"{things} are taken at one {axis}, and --where leaves {others}. {advice}.")
        scores.warn(f"{doing} at {axis}={names[place]}. Choose with --where {axis}=…, from {others}.")
    keep[axis] = np.arange(len(labels)) == place
    return int(place)


def _note_omitted(scores: Scores, axis: str, dropped: Mask, reason: str) -> None:
    if dropped.any():
        scores.notes.append(omission(reason, listing(scores[axis][dropped])))


def _alike_after_filter(scores: Scores, algorithms: Mask, scored: Mask, at: tuple[slice | int, ...]) -> list[list[int]]:
    """Groups with one learner and filter, whose selectors keep all that it leaves."""
    after_filter, groups = filtered_learners(scores.cube), dict[str, list[int]]()
    sizes = np.where(generated(scores.cube), -1, scores["n_prototypes"])[at]
    is_users = ~np.isin(scores["selector"], list(SELECTORS))
    for a in sorted(np.flatnonzero(algorithms).tolist(), key=lambda a: is_users[a]):
        if (key := after_filter.get(scores["algorithm"][a])) is None:
            continue
        if not is_users[a]:
            groups.setdefault(key, []).append(a)
        elif key in groups:  # only its sizes show whether a user's selector dropped rows
            twin, own = groups[key][0], scored[:, :, a]
            if (sizes[:, :, a] == sizes[:, :, twin])[own].all() and (sizes[:, :, a][own] > 0).all():
                groups[key].append(a)
    return list(groups.values())


def without_duplicates(scores: Scores, algorithms: Mask, scored: Mask, at: tuple[slice | int, ...]) -> Mask:
    """Algorithms that differ only in a selector that kept every row are one, and would weigh as several."""
    learners, filters = learners_of(scores.cube), filters_of(scores.cube)
    edited = ~keeps_every_row(scores.cube)[at] & scored
    # A selector of its own size has also dropped rows where it left too few, in a split that others could use.
    edited |= (scores["status"][at] == TOO_FEW_ROWS) & size_is_open(scores.cube) & scored.any(axis=2, keepdims=True)
    by_learner: dict[str, list[int]] = {}
    for a in np.flatnonzero(algorithms & ~edited.any(axis=(0, 1))):
        by_learner.setdefault(learners[scores["algorithm"][a]], []).append(int(a))
    filtered = algorithms & edited.any(axis=(0, 1)) & (scores.ratios[at[2]] == 1)
    kept, merged = algorithms.copy(), []
    for group in (*by_learner.values(), *_alike_after_filter(scores, filtered, scored, at)):
        first, *rest = sorted(
            group, key=lambda a: (-scored[:, :, a].sum(), scores["selector"][a] != "none", filters[a])
        )
        kept[rest] = False
        if rest:
            merged.append(f"{scores['algorithm'][first]} stands for {listing(scores['algorithm'][rest])}")
    if merged:
        rows = "every row that reaches them" if edited[:, :, algorithms & ~kept].any() else "every row"
        scores.note(f"At ratio 1 these selectors keep {rows}, and count once: {'; '.join(merged)}.")
    return kept
