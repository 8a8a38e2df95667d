"""Testing settings against their references, split by split. `compare` and `robustness` differ in the pairing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from sweep.analysis.duplicates import named_copies, originals, same_comparison
from sweep.analysis.false_positives import false_positive_note
from sweep.analysis.log import Log
from sweep.analysis.notes import NoTable, Note, caution, split_count
from sweep.analysis.options import Testing
from sweep.analysis.settings import AXES, Settings
from sweep.analysis.usable import applicable, measurable, usable_scores
from sweep.arrays import Ints, Mask
from sweep.cell_table.measures import Measure
from sweep.cell_table.prototypes import rows_behind
from sweep.cell_table.table import Cells, Keep
from sweep.errors import counted, listing
from sweep.stats.descriptive import moments
from sweep.stats.differences import Pairs, posterior
from sweep.stats.multiple_comparisons import CORRECTIONS

# A table before it is a DataFrame, on which each step would cost more than the tests do. A report makes thousands.
Columns = dict[str, np.ndarray]
# Gives those of the settings that have a reference, and their references.
Pairing = Callable[[Settings], tuple[Settings, Settings]]
POSTERIOR = ("p_worse", "p_equivalent", "p_better")
_BY_VARIANCE = ("corrected", "paired", "bayes")  # of the gap
_OF_THE_GAP = ("statistic", "p", "difference", "ci_low", "ci_high", "effect_size", *POSTERIOR)
_COLUMNS = [
    *AXES,
    *["metric", "mean", "sd", "n", "statistic", "p", "p_adjusted", "verdict"],
    *["difference", "ci_low", "ci_high", "effect_size", *POSTERIOR, "n_pairs", "flag"],
    *["reference", "reference_mean", "reference_sd", "reference_n", "test", "correction", "alpha", "rope"],
]


@dataclass
class Tested:
    """A row for each setting and metric."""

    columns: Columns
    subjects: Settings
    references: Settings
    higher_is_better: dict[str, bool]  # by metric
    originals: dict[str, str]  # for each dataset, the first that holds the same data


def contrast(
    cells: Cells, measures: list[Measure], keep: Keep, log: Log, testing: Testing, pair: Pairing, named_by: str
) -> Tested:
    """The column `reference` has the references' labels on the axis `named_by`."""
    parts, higher_is_better = [], {}
    for measure, rows in applicable(cells, measures, keep, log):
        subjects, references = pair(Settings.of(cells, rows))
        if not len(subjects):
            continue
        needed = subjects.in_splits(keep["split"]) | references.in_splits(keep["split"])
        scores = usable_scores(cells, measure, needed, log, finite=True)
        if (void := needed & ~measurable(cells, measure, needed, log)).any():  # as for a filter's scores without noise
            own, other = (side.by_split(void, False)[:, keep["split"]].all(axis=1) for side in (subjects, references))
            shown = np.asarray(~(own & other))
            subjects, references = subjects.only(shown), references.only(shown)
        if len(subjects):
            higher_is_better[measure.name] = measure.sign() > 0
            parts.append((_tests(measure, scores, subjects, references, testing), subjects, references))
    if not parts:
        raise NoTable("There is nothing to compare.", *log.notes, *log.warnings)

    tests, of_subjects, of_references = zip(*parts, strict=True)
    subjects, references = Settings.joined(of_subjects), Settings.joined(of_references)
    table = {key: np.concatenate([part[key] for part in tests]) for key in tests[0]}
    table |= {axis: subjects.labels(axis) for axis in AXES}
    table |= {"algorithm": subjects.labels(cells.contenders), "reference": references.labels(named_by)}
    original_of = originals(cells, dict.fromkeys(table["dataset"]))
    copy_of = same_comparison(table, original_of)
    _add_verdicts(table, np.all([subjects[axis] == references[axis] for axis in AXES], axis=0), copy_of, testing)

    tested = ~np.isnan(table["p"])
    n_tests = len(np.unique(copy_of[tested]))
    notes = _method_notes(table, n_tests, testing, higher_is_better)
    if testing.test == "corrected" and n_tests:
        notes.append(false_positive_note(cells, table["splits"][tested], testing.alpha))
    log.notes[:0] = map(Note, notes)
    if ((table["flag"] == "degenerate") & (table["verdict"] != "degenerate")).any() and testing.test in _BY_VARIANCE:
        log.note(
            "Some gaps are the same number of rows on every split. Their test assumes the least variance possible."
        )
    log.warnings += _warnings(table, n_tests, testing)
    if copies := named_copies(original_of):
        log.notes.append(caution(f"the same data counts once in the correction and in counts of verdicts: {copies}."))
    columns = {column: table[column] for column in _COLUMNS if column in table}
    return Tested(columns, subjects, references, higher_is_better, original_of)


def _tests(measure: Measure, scores: np.ndarray, subjects: Settings, references: Settings, testing: Testing) -> Columns:
    cells, sign = subjects.cells, measure.sign()
    own, other = subjects.by_split(scores), references.by_split(scores)
    both = ~np.isnan(own + other)
    n_test, n_train = ((subjects.by_split(cells.values(size), 0) * both).sum(axis=1) for size in ("n_test", "n_train"))
    n_rows = rows_behind(cells, measure.metric)
    fewer_rows = np.minimum(subjects.by_split(n_rows), references.by_split(n_rows))
    pairs = Pairs(own, other, n_test / np.maximum(n_train, 1), fewer_rows, measure.counts_rows)
    result = testing.method.run(pairs, testing.alpha)
    flags = {"too few splits": ~pairs.testable, "identical": pairs.identical, "degenerate": pairs.constant_gap}
    columns = {
        "metric": np.full(len(own), measure.name, object),
        **moments(own)._asdict(),
        **{f"reference_{key}": value for key, value in moments(other)._asdict().items()},
        **result._asdict(),
        "ci_low": result.low,
        "ci_high": result.high,
        "n_pairs": pairs.m,
        "splits": both,
        "flag": np.select(list(flags.values()), list(flags), ""),
        "leads": result.effect_size * sign > 0,
    }
    if testing.bayes:
        widths = np.full(len(own), testing.width) if sign > 0 else testing.width * np.abs(pairs.reference.mean)
        columns |= dict(zip(POSTERIOR, posterior(pairs, widths)[::sign], strict=True))
    return columns


def verdicts(table: Columns, leads: Mask, testing: Testing, undecidable: dict[str, Mask]) -> np.ndarray:
    """From the posterior or the adjusted p, unless a row has one of the verdicts that come first."""
    if testing.bayes:
        decided = {name.removeprefix("p_"): table[name] > 1 - testing.alpha for name in POSTERIOR}
    else:
        differs = table["p_adjusted"] < testing.alpha
        decided = {"better": differs & leads, "worse": differs & ~leads}
    return np.select([*undecidable.values(), *decided.values()], [*undecidable, *decided], "tie")


def _add_verdicts(table: Columns, is_reference: Mask, copy_of: Ints, testing: Testing) -> None:
    """The correction covers the whole table."""
    for name in table.keys() & _OF_THE_GAP:
        table[name][is_reference] = np.nan
    table["flag"][is_reference] = ""
    undecidable = {
        "reference": is_reference,
        "untested": table["flag"] == "too few splits",
        "degenerate": np.isnan(table["p"]),
    }
    if testing.bayes:
        table["p"] = np.full(len(is_reference), np.nan)
    table["p_adjusted"] = CORRECTIONS[testing.correction](table["p"], copy_of)
    table["verdict"] = verdicts(table, table["leads"], testing, undecidable)
    table |= {name: np.full(len(is_reference), value) for name, value in testing.columns().items()}


def _method_notes(table: Columns, n_tests: int, testing: Testing, higher_is_better: dict[str, bool]) -> list[str]:
    method, size = testing.method, split_count(table["n_pairs"][table["verdict"] != "reference"])
    if np.isin(table["verdict"], ["reference", "untested", "degenerate"]).all():
        return [f"{method.title}, n = {size}: no comparison in this table can be tested."]
    if testing.bayes:
        ropes = [
            f"±{testing.width:g} for {metric}" if higher else f"±{100 * testing.width:g}% of the reference's {metric}"
            for metric, higher in higher_is_better.items()
        ]
        return [
            f"{method.title}, n = {size}; a verdict needs a probability above {1 - testing.alpha:g}. No correction.",
            f"The region of practical equivalence is {listing(ropes)}.",
        ]
    correction = testing.corrected_for(f"the {counted(n_tests, 'comparison')} in this table")
    notes = [f"{method.title}, two-sided, n = {size}, α = {testing.alpha:g}. {correction}."]
    if not method.allows_for_overlap:
        notes.append("This test takes the splits as independent. Their training rows overlap, so it finds too much.")
    return notes


def _warnings(table: Columns, n_tests: int, testing: Testing) -> Iterator[Note]:
    def places_of(verdict: str) -> tuple[str, str]:
        rows = zip(*(table[axis][table["verdict"] == verdict].tolist() for axis in AXES), strict=True)
        places = ["/".join(map(str, row)) for row in rows]
        return counted(len(places), "comparison"), listing(places, 3)

    (count, places), tested = places_of("untested"), ~np.isnan(table["p"])
    if places and max(table["n"].max(), table["reference_n"].max()) < 2:
        yield Note("A test needs at least 2 splits, so these scores are shown untested. Raise `repeats` in the spec.")
    elif places:
        yield Note(f"{count} untested, with fewer than 2 splits that both sides have ({places}).", "gap")
    count, places = places_of("degenerate")
    if places:
        yield Note(f"{count} degenerate: the gap is the same on every split, so it has no variance ({places}).")
    if testing.test == "wilcoxon" and tested.any():
        most = int(table["n_pairs"][tested].max())
        if not testing.can_find(most, n_tests) and (table["p_adjusted"][tested] >= testing.alpha).all():
            problem = f"With {most} splits, no gap is large enough for this test to find it in this table."
            yield Note(f"{problem} Add splits, or narrow the table with --where.")
