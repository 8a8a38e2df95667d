"""Each algorithm against a reference, on each dataset."""

import numpy as np
import pandas as pd

from sweep.analysis.contrasts import Tested, contrast
from sweep.analysis.duplicates import filtered_learners, learners_of
from sweep.analysis.left_out import enter, note_other_ratios
from sweep.analysis.log import Log
from sweep.analysis.notes import NoTable, caution, named, names
from sweep.analysis.options import Testing
from sweep.analysis.rerun_hints import label_text
from sweep.analysis.results import Comparison
from sweep.analysis.settings import Settings, own_shares, shares_note
from sweep.analysis.space_comparison import compare_spaces, names_a_space
from sweep.arrays import Mask
from sweep.cell_table.conditions import Where, conditions
from sweep.cell_table.entrants import entrants_named, names_an_entrant
from sweep.cell_table.measures import Measure
from sweep.cell_table.prototypes import keeps_every_row, share_kept
from sweep.cell_table.selecting import constrained, masks
from sweep.cell_table.table import Cells
from sweep.errors import InputError, choices, counted, listing
from sweep.stats.descriptive import moments


def compare(
    cells: Cells,
    measures: list[Measure],
    where: Where,
    log: Log,
    reference: str | None,
    at: Where,
    testing: Testing,
    across_ratios: bool = False,
) -> Comparison:
    if names_a_space(at):
        if reference or across_ratios:
            raise InputError(
                "With a space in --reference-at, each algorithm is its own reference at its own ratio. "
                "Leave out --reference and --across-ratios."
            )
        return compare_spaces(cells, measures, where, log, at, testing)
    at = dict(conditions(at, "--reference-at"))
    if across_ratios := across_ratios or names_an_entrant(cells, where, reference):
        cells, keep = enter(cells, where, log)
        if reference is None:
            hint = choices("", cells.coordinate("entrant"))
            raise InputError(f"Across ratios, name the algorithm to compare with in --reference. {hint}")
        reference = "@".join([reference, *map(str, at.pop("ratio", []))])
    else:
        keep = masks(cells, where)
    axis, fixed = cells.contenders, _fixed(cells, reference, at)
    if not across_ratios:
        advice = "use --where ratio={ratios} and name the reference as ALGORITHM@RATIO"
        note_other_ratios(cells, measures, keep, log, advice)
    # The reference is shown too, whatever `where` says, if it takes the place of one label only.
    if len(fixed) == 1:
        ((moved, position),) = fixed.items()
        keep[moved][position] = True
    place = ", ".join(f"{key}={label_text(cells.coordinate(key)[i])}" for key, i in fixed.items() if key != axis)
    suffix = f" at {place}" if place else ""

    def pair(subjects: Settings) -> tuple[Settings, Settings]:
        references = subjects.at(**fixed)
        if not (present := references.applies()).all():
            _explain_absence(references.only(~present), suffix, log)
        return subjects.only(present), references.only(present)

    tested = contrast(cells, measures, keep, log, testing, pair, axis)
    table, splits = tested.columns, keep["split"]
    if (table["verdict"] == "reference").all():
        raise NoTable("There is nothing to compare: only the reference is selected. Widen --where.")
    phrases = [named(label) + suffix for label in tested.references.distinct_labels(axis)]
    table["reference"] = table["reference"] + suffix
    if cells.has("n_prototypes"):
        _add_shares_kept(tested, splits, log)
        if count := _n_self_comparisons(tested, splits):
            reason = "both sides have the same learner, and their selectors keep every row"
            comparisons = f"{counted(count, 'comparison')} at ratio 1"
            log.notes.append(caution(f"{comparisons} can only be a tie: {reason}."))
    reference = None if reference is None else cells.coordinate(axis)[fixed[axis]]
    common = pd.DataFrame(table), testing, tested.higher_is_better, tested.originals
    return log.annotated(Comparison(*common, reference, place, across_ratios, phrases=phrases), cells)


def position_of_reference(cells: Cells, reference: str) -> int:
    """Among the algorithms, or across ratios among the entrants."""
    labels = cells.coordinate(cells.contenders).tolist()
    if cells.contenders == "entrant":
        first, *others = found = np.flatnonzero(entrants_named(cells, reference, "--reference ")).tolist()
        if others:
            entrants = listing(labels[i] for i in found)
            raise InputError(
                f"--reference {reference} runs at several ratios, or is a pattern. Choose one of {entrants}."
            )
        return int(first)
    if reference not in labels:
        titled = [label for label, title in cells.titles.items() if title == reference]
        hint = f"That is the title of {titled[0]}: give the label." if titled else choices(reference, labels)
        raise InputError(f"--reference {reference}: the cube has no such algorithm. {hint}")
    return int(labels.index(reference))


def _fixed(cells: Cells, reference: str | None, at: Where) -> dict[str, int]:
    """The reference's position on the axes where it does not follow the cell that is compared."""
    fixed = {} if reference is None else {cells.contenders: position_of_reference(cells, reference)}
    keep = masks(cells, at, "--reference-at")
    for axis in sorted(constrained(cells, at, "--reference-at"), reverse=True):
        if axis not in ("ratio", "noise"):
            raise InputError(f"--reference-at sets the ratio or the noise, such as ratio=1, and not the {axis}.")
        if axis == "ratio" and "entrant" in fixed:
            raise InputError("Across ratios, give the reference's ratio as --reference ALGORITHM@RATIO.")
        if keep[axis].sum() > 1:
            raise InputError(
                f"--reference-at should pick one {axis}, not {listing(cells.coordinate(axis)[keep[axis]])}."
            )
        fixed[axis] = int(keep[axis].argmax())
    if not fixed:
        hint = choices("", cells.coordinate("algorithm"))
        raise InputError(f"Name the algorithm to compare with in --reference. {hint}")
    return fixed


def _explain_absence(absent: Settings, suffix: str, log: Log) -> None:
    cells, places, advice = absent.cells, names(absent.distinct_labels("dataset"), 12), ""
    if cells.contenders == "algorithm" and len(absent.distinct_labels("algorithm")) == 1:
        run = zip(map(cells.ratios_run, absent["dataset"], absent["algorithm"]), absent.labels("ratio"), strict=True)
        elsewhere = set().union(*(ratios for ratios, here in run if here not in ratios))
        if others := list(map(label_text, sorted(elsewhere))):
            places += f" at ratio {listing(map(label_text, absent.distinct_labels('ratio')))}"
            advice = f" It runs at ratio {listing(others)} only: add --reference-at ratio={others[-1]}."
    reference = listing((named(label) + suffix for label in dict.fromkeys(absent.labels(cells.contenders))), 3)
    log.warnings.append(
        caution(f"left out where the reference {reference} is skipped or was not requested: {places}.{advice}")
    )


def _add_shares_kept(tested: Tested, splits: Mask, log: Log) -> None:
    """As columns across ratios. Elsewhere as a note, for the algorithms whose ratio would mislead."""
    cells, subjects, references = tested.subjects.cells, tested.subjects, tested.references
    if cells.contenders == "entrant":
        for column, side in (("kept", subjects), ("reference_kept", references)):
            tested.columns[column] = moments(side.by_split(share_kept(cells))[:, splits]).mean
    elif shares := own_shares(cells, subjects.in_splits(splits) | references.in_splits(splits)):
        log.note(shares_note(shares))


def _n_self_comparisons(tested: Tested, splits: Mask) -> int:
    """How many rows compare a learner with itself on the same training rows."""
    ties = (tested.columns["flag"] == "identical") & (tested.columns["ratio"] == 1)
    if not ties.any():
        return 0
    cells, own, other = tested.subjects.cells, tested.subjects.only(ties), tested.references.only(ties)
    learners, filtered, edited = learners_of(cells), filtered_learners(cells), ~keeps_every_row(cells)
    same = (learners[own["algorithm"]] == learners[other["algorithm"]]) & (own["noise"] == other["noise"])
    paired = own.by_split(cells.done, False) & other.by_split(cells.done, False) & splits
    either_edited = own.by_split(edited, False) | other.by_split(edited, False)
    same_filter = (filtered[own["algorithm"]] != "") & (filtered[own["algorithm"]] == filtered[other["algorithm"]])
    same_filter &= other.labels("ratio") == 1
    return int((same & (same_filter | ~(paired & either_edited).any(axis=1))).sum())
