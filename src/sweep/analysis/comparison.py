"""Each algorithm against a reference, on each dataset."""

import numpy as np
import pandas as pd

from sweep.analysis.contrasts import SettingIndex, Testing, applies, by_split, contrast
from sweep.analysis.duplicates import learners_of
from sweep.analysis.filters import Where, constrained, crossed, masks
from sweep.analysis.results import Comparison, caution
from sweep.analysis.scores import Scores
from sweep.analysis.summary import SETTINGS
from sweep.arrays import Mask
from sweep.errors import InputError, choices, counted, listing
from sweep.schema import Status

_OUTCOMES = {"better": "wins", "tie": "ties", "equivalent": "ties", "worse": "losses"}


def compare(scores: Scores, reference: str | None, at: Where, where: Where, testing: Testing) -> Comparison:
    keep, fixed = masks(scores.cube, where), _fixed(scores, reference, at)
    # The reference is shown too, whatever `where` says, if it takes the place of one label only.
    if len(fixed) == 1:
        ((axis, position),) = fixed.items()
        keep[axis][position] = True
    place = ", ".join(f"{axis}={_text(scores[axis][i])}" for axis, i in fixed.items() if axis != "algorithm")

    def name(references: SettingIndex) -> np.ndarray:
        return np.asarray(scores["algorithm"][references[2]] + (f" at {place}" if place else ""))

    def pair(subjects: SettingIndex) -> tuple[SettingIndex, SettingIndex]:
        references = _references(subjects, fixed)
        present = applies(scores, references)
        if not present.all():
            _explain_absence(scores, listing(dict.fromkeys(name(references[:, ~present])), 3), references[:, ~present])
        return subjects[:, present], references[:, present]

    result = contrast(scores, crossed(keep), keep["split"], pair, name, testing)
    table = result.frame
    if (table["verdict"] == "reference").all():
        raise InputError("There is nothing to compare: only the reference is selected. Widen --where.")
    if count := _n_self_comparisons(scores, table, fixed, keep["split"]):
        reason = "where both sides have the same learner and their selectors keep every row"
        comparisons = f"{counted(count, 'comparison')} at ratio 1"
        scores.notes.append(caution(f"equal by construction, and so no evidence: {comparisons}, {reason}."))
    return scores.annotated(Comparison(**vars(result), reference=reference, reference_at=place, record=_record(table)))


def _n_self_comparisons(scores: Scores, table: pd.DataFrame, fixed: dict[str, int], splits: Mask) -> int:
    """How many rows compare a learner with itself on the same training rows."""
    ties = table[(table["flag"] == "identical") & (table["ratio"] == 1)]
    if ties.empty or "n_prototypes" not in scores.cube:
        return 0
    subjects = np.array([pd.Index(scores[axis]).get_indexer(pd.Index(ties[axis])) for axis in SETTINGS])
    references = _references(subjects, fixed)
    by_label = learners_of(scores.cube)
    learners = np.array([by_label[label] for label in scores["algorithm"]])
    same = (learners[subjects[2]] == learners[references[2]]) & (subjects[3] == references[3])
    # Equal scores do not show equal rows: a selector that chooses its own size may drop rows to no effect.
    done, edited = scores["status"] == Status.DONE, scores["n_prototypes"] != scores["n_train"]
    paired = by_split(done, subjects) & by_split(done, references) & splits
    either_edited = by_split(edited, subjects) | by_split(edited, references)
    return int((same & ~(paired & either_edited).any(axis=1)).sum())


def _references(subjects: SettingIndex, fixed: dict[str, int]) -> SettingIndex:
    references = subjects.copy()
    for axis, position in fixed.items():
        references[SETTINGS.index(axis)] = position
    return references


def _text(label: object) -> str:
    return f"{label:.12g}" if isinstance(label, float) else str(label)


def _fixed(scores: Scores, reference: str | None, at: Where) -> dict[str, int]:
    """The reference's position on the axes where it does not follow the cell that is compared."""
    fixed, labels = {}, scores["algorithm"].tolist()
    if reference is not None:
        if reference not in labels:
            raise InputError(f"--reference {reference}: the cube has no such algorithm. {choices(reference, labels)}")
        fixed["algorithm"] = labels.index(reference)
    keep = masks(scores.cube, at, "--reference-at")
    for axis in sorted(constrained(scores.cube, at, "--reference-at"), reverse=True):
        if axis not in ("ratio", "noise"):
            raise InputError(f"--reference-at sets the ratio or the noise, such as ratio=1, and not the {axis}.")
        if keep[axis].sum() > 1:
            raise InputError(f"--reference-at should pick one {axis}, not {listing(scores[axis][keep[axis]])}.")
        fixed[axis] = int(keep[axis].argmax())
    if not fixed:
        raise InputError(f"Name the algorithm to compare with in --reference. {choices('', labels)}")
    return fixed


def _explain_absence(scores: Scores, reference: str, absent: SettingIndex) -> None:
    datasets, ratios, algorithms, _ = map(np.unique, absent)
    at_one = absent.copy()
    at_one[1] = scores["ratio"].argmax()
    unedited = (scores["selector"][algorithms] == "none").all() and applies(scores, at_one).any()
    ratio = f" at ratio {listing(map(_text, scores['ratio'][ratios]))}" if unedited else ""
    advice = " It runs at ratio 1 only: add --reference-at ratio=1." if unedited else ""
    places = f"{listing(scores['dataset'][datasets], 12)}{ratio}"
    scores.warnings.append(
        caution(f"left out where the reference {reference} is skipped or was not requested: {places}.{advice}")
    )


def _record(table: pd.DataFrame) -> dict[str, dict[str, int]]:
    """Each algorithm's wins, ties and losses against the reference."""
    compared = table[table["verdict"] != "reference"]
    outcomes = compared["verdict"].map(_OUTCOMES).fillna("untested")
    return {
        str(algorithm): {kind: int((group == kind).sum()) for kind in ("wins", "ties", "losses", "untested")}
        for algorithm, group in outcomes.groupby(compared["algorithm"], sort=False)
    }
