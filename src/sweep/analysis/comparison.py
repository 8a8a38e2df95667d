"""Each algorithm against a reference, on each dataset."""

import numpy as np
import pandas as pd

from sweep.analysis.cautions import Caution
from sweep.analysis.contrasts import Settings, Testing, applies, contrast
from sweep.analysis.field import learners_of
from sweep.analysis.filters import Where, constrained, crossed, masks
from sweep.analysis.scores import Scores
from sweep.analysis.summary import SETTINGS
from sweep.errors import InputError, choices, counted, listing

_OUTCOMES = {"better": "wins", "tie": "ties", "equivalent": "ties", "worse": "losses"}


def compare(scores: Scores, reference: str | None, at: Where, where: Where, testing: Testing) -> pd.DataFrame:
    keep, fixed = masks(scores.cube, where), _fixed(scores, reference, at)
    # The reference is shown too, whatever `where` says, if it takes the place of one label only.
    if len(fixed) == 1:
        ((axis, position),) = fixed.items()
        keep[axis][position] = True
    place = ", ".join(f"{axis}={_text(scores[axis][i])}" for axis, i in fixed.items() if axis != "algorithm")

    def name(references: Settings) -> np.ndarray:
        return np.asarray(scores["algorithm"][references[2]] + (f" at {place}" if place else ""))

    def pair(subjects: Settings) -> tuple[Settings, Settings]:
        references = subjects.copy()
        for axis, position in fixed.items():
            references[SETTINGS.index(axis)] = position
        present = applies(scores, references)
        if not present.all():
            _explain_absence(scores, listing(dict.fromkeys(name(references[:, ~present])), 3), references[:, ~present])
        return subjects[:, present], references[:, present]

    table = contrast(scores, crossed(keep), keep["split"], pair, name, testing)
    if (table["verdict"] == "reference").all():
        raise InputError("There is nothing to compare: only the reference is selected. Widen --where.")
    if count := _twins(scores, table, fixed):
        table.attrs["notes"].append(
            Caution(
                f"Equal by construction, and so no evidence: {counted(count, 'comparison')} at ratio 1, "
                "where both sides have the same learner and their selectors keep every row."
            )
        )
    table.attrs |= {"reference": reference, "reference_at": place, "record": _record(table)}
    return table


def _twins(scores: Scores, table: pd.DataFrame, fixed: dict[str, int]) -> int:
    """How many rows compare a learner with itself on the same training rows."""
    learners, same = learners_of(scores), (table["flag"] == "identical") & (table["ratio"] == 1)
    for axis, position in fixed.items():
        own, label = table[axis], scores[axis][position]
        same &= own.map(learners) == learners[label] if axis == "algorithm" else own == label
    return int(same.sum())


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


def _explain_absence(scores: Scores, reference: str, absent: Settings) -> None:
    datasets, ratios, algorithms, _ = map(np.unique, absent)
    at_one = absent.copy()
    at_one[1] = scores["ratio"].argmax()
    unedited = (scores["selector"][algorithms] == "none").all() and applies(scores, at_one).any()
    ratio = f" at ratio {listing(map(_text, scores['ratio'][ratios]))}" if unedited else ""
    advice = " It runs at ratio 1 only: add --reference-at ratio=1." if unedited else ""
    places = f"{listing(scores['dataset'][datasets], 12)}{ratio}"
    scores.warnings.append(
        Caution(f"Left out where the reference {reference} is skipped or was not requested: {places}.{advice}")
    )


def _record(table: pd.DataFrame) -> dict[str, dict[str, int]]:
    """Each algorithm's wins, ties and losses against the reference."""
    compared = table[table["verdict"] != "reference"]
    outcomes = compared["verdict"].map(_OUTCOMES).fillna("untested")
    return {
        str(algorithm): {kind: int((own == kind).sum()) for kind in ("wins", "ties", "losses", "untested")}
        for algorithm, own in outcomes.groupby(compared["algorithm"], sort=False)
    }
