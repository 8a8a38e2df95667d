"""What ranks are taken of: one score for each dataset and algorithm, at one ratio and one noise setting."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.analysis.duplicates import filtered_learners, learners_of
from sweep.analysis.entrants import labels_of_entrants
from sweep.analysis.results import Note, caution
from sweep.analysis.scores import Scores, split_count
from sweep.analysis.sizes import filters_of, generated, keeps_every_row, size_is_open
from sweep.analysis.skipped_cells import TOO_FEW_ROWS
from sweep.analysis.split_losses import SplitLosses, copies_as_one
from sweep.arrays import Floats, Mask
from sweep.errors import counted, listing
from sweep.methods.selectors import SELECTORS
from sweep.schema import Status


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
    against: str = ""  # as in `Robustness`, if the losses are the shares of a score that noise costs


def rank_inputs(losses: SplitLosses) -> RankInputs:
    scores, keep, scored = losses.scores, losses.keep, losses.scored
    datasets = losses.datasets_with_results()
    everywhere = losses.wanted[datasets].any(axis=1).all(axis=0)
    # One that runs at other ratios leaves no gap in the results, and has a note already.
    absent = keep["algorithm"] & ~everywhere & ~np.isin(scores["algorithm"], losses.at_other_ratios)
    losses.note_omitted("algorithm", absent, "skipped or not requested on some datasets")
    algorithms = everywhere & keep["algorithm"] & scored[datasets].any(axis=1).all(axis=0)
    unfinished = keep["algorithm"] & everywhere & ~algorithms
    losses.note_omitted("algorithm", unfinished, "no split with a score on some datasets")
    left_out = scores["algorithm"][keep["algorithm"] & ~algorithms].tolist()
    if scores["ratio"][losses.ratio] == 1:
        algorithms = without_duplicates(scores, algorithms, scored & datasets[:, None, None], losses.at)
    # A mean over easier splits than its rivals' would rank too well.
    common = np.asarray(scored[:, :, algorithms].all(axis=2, keepdims=True))
    has_splits = common.any(axis=(1, 2))
    losses.note_omitted("dataset", datasets & ~has_splits, "no split that every algorithm has finished")
    datasets &= has_splits
    means = losses.means(common)[:, algorithms]
    if losses.against:
        undefined = datasets & np.isnan(means).any(axis=1)
        losses.note_omitted("dataset", undefined, "a score of 0 to start from, and so no relative loss")
        datasets &= ~undefined
    if not datasets.any() or algorithms.sum() < 2:
        raise losses.refusal("Ranks need two algorithms with results on the same datasets.")
    n_splits_lost = _explain_lost_splits(scores, scored, datasets, algorithms)
    distinct = losses.distinct(datasets)
    scores.notes.insert(0, Note(f"Each score is a mean over {split_count(common[datasets].sum(axis=(1, 2)))}."))
    has_unit = losses.has_unit
    return RankInputs(
        np.nan if scores.across_ratios else float(scores["ratio"][losses.ratio]),
        losses.noise,
        losses.metrics,
        list(distinct),
        scores["algorithm"][algorithms].tolist(),
        copies_as_one(means, distinct),
        np.array([has_unit[group].any() for group in distinct.values()]),
        scores["dataset"][losses.selected_datasets & ~datasets].tolist() + left_out,
        n_splits_lost,
        int(datasets.sum()) - len(distinct),
        scores.ratios[losses.ratio][algorithms],
        losses.mean_kept(common, distinct)[algorithms],
        losses.off_ratio(common & datasets[:, None, None])[algorithms],
        labels_of_entrants(scores),
        losses.at_other_ratios,
        losses.against,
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


def _by_noise(cells: NDArray[Any], at: tuple[Any, ...]) -> NDArray[Any]:
    """By dataset, split, algorithm and noise setting, of which `at` has one or several."""
    return cells[:, :, at[2]][..., np.atleast_1d(at[4])]


def _alike_after_filter(scores: Scores, algorithms: Mask, scored: Mask, at: tuple[Any, ...]) -> list[list[int]]:
    """Groups with one learner and filter, whose selectors keep all that it leaves."""
    after_filter, groups = filtered_learners(scores.cube), dict[str, list[int]]()
    sizes = _by_noise(np.where(generated(scores.cube), -1, scores["n_prototypes"]), at)
    is_users = ~np.isin(scores["selector"], list(SELECTORS))
    for a in sorted(np.flatnonzero(algorithms).tolist(), key=lambda a: is_users[a]):
        if (key := after_filter.get(scores["algorithm"][a])) is None:
            continue
        if not is_users[a]:
            groups.setdefault(key, []).append(a)
        elif key in groups:  # only its sizes show whether a user's selector dropped rows
            twin, own = groups[key][0], scored[:, :, a]
            if (sizes[:, :, a] == sizes[:, :, twin])[own].all() and (sizes[:, :, a][own].max(axis=-1) > 0).all():
                groups[key].append(a)
    return list(groups.values())


def without_duplicates(
    scores: Scores, algorithms: Mask, scored: Mask, at: tuple[Any, ...], reference: int | None = None
) -> Mask:
    """Algorithms that differ only in a selector that kept every row are one, and would weigh as several.

    The one at the position `reference` stands for its own twins.
    """
    learners, filters = learners_of(scores.cube), filters_of(scores.cube)
    status = _by_noise(scores["status"], at)
    edited = (~_by_noise(keeps_every_row(scores.cube), at) & (status == Status.DONE)).any(axis=-1) & scored
    # A selector of its own size has also dropped rows where it left too few, in a split that others could use.
    edited |= (status == TOO_FEW_ROWS).any(axis=-1) & size_is_open(scores.cube) & scored.any(axis=2, keepdims=True)
    by_learner: dict[str, list[int]] = {}
    for a in np.flatnonzero(algorithms & ~edited.any(axis=(0, 1))):
        by_learner.setdefault(learners[scores["algorithm"][a]], []).append(int(a))
    filtered = algorithms & edited.any(axis=(0, 1)) & (scores.ratios[at[2]] == 1)
    kept, merged = algorithms.copy(), []
    for group in (*by_learner.values(), *_alike_after_filter(scores, filtered, scored, at)):
        first, *rest = sorted(
            group, key=lambda a: (a != reference, -scored[:, :, a].sum(), scores["selector"][a] != "none", filters[a])
        )
        kept[rest] = False
        if rest:
            merged.append(f"{scores['algorithm'][first]} stands for {listing(scores['algorithm'][rest])}")
    if merged:
        rows = "every row that reaches them" if edited[:, :, algorithms & ~kept].any() else "every row"
        scores.note(f"At ratio 1 these selectors keep {rows}, and count once: {'; '.join(merged)}.")
    return kept
