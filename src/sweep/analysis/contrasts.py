"""Testing cells against reference cells, split by split. `compare` and `robustness` differ only in the pairing."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from sweep.analysis.duplicates import counted_once, named_copies, originals, same_comparison
from sweep.analysis.false_positives import false_positive_note
from sweep.analysis.measures import Measure
from sweep.analysis.results import Contrast, Note, caution, texts
from sweep.analysis.scores import Scores, split_count
from sweep.analysis.selection_scores import rows_behind
from sweep.analysis.summary import SETTINGS
from sweep.arrays import Floats, Ints, Mask
from sweep.errors import InputError, choices, counted, listing
from sweep.schema import Status
from sweep.stats.descriptive import moments
from sweep.stats.differences import TESTS, DifferenceTest, Pairs, posterior
from sweep.stats.multiple_comparisons import CORRECTIONS
from sweep.stats.signed_rank import least_p

DEFAULT_ROPE = 0.01
# Positions along dataset, ratio, algorithm and noise, with shape (4, n).
SettingIndex = Ints
# A table before it is a DataFrame, on which each step would cost more than the tests do. A report makes thousands.
Columns = dict[str, np.ndarray]
_BY_VARIANCE = ("corrected", "paired", "bayes")  # of the gap
_OUTCOMES = {"better": "wins", "tie": "ties", "equivalent": "ties", "worse": "losses"}
_COLUMNS = [
    *SETTINGS,
    *["metric", "mean", "sd", "n", "statistic", "p", "p_adjusted", "verdict"],
    *["difference", "ci_low", "ci_high", "effect_size", "p_worse", "p_equivalent", "p_better", "n_pairs", "flag"],
    *["reference", "reference_mean", "reference_sd", "reference_n", "test", "correction", "alpha", "rope"],
]


def check_alpha(alpha: object) -> None:
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 0.5:
        raise InputError(f"--alpha {alpha}: should be above 0 and below 0.5, such as 0.05.")


@dataclass(frozen=True)
class Testing:
    test: str
    correction: str = "none"
    alpha: float = 0.05
    rope: float | None = None

    def __post_init__(self) -> None:
        for option, value, allowed in (("test", self.test, TESTS), ("correction", self.correction, CORRECTIONS)):
            if value not in allowed:
                raise InputError(f"--{option} {value}: not known. {choices(value, allowed)}")
        check_alpha(self.alpha)
        if self.rope is not None and not self.bayes:
            raise InputError("--rope is for --test bayes only. Add that, or leave it out.")
        if not isinstance(self.width, Real) or not 0 <= float(self.width) < np.inf:
            raise InputError(f"--rope {self.rope}: should be a number from 0, such as 0.01.")

    @property
    def method(self) -> DifferenceTest:
        return TESTS[self.test]

    @property
    def level(self) -> str:
        """Of the intervals, such as "95%"."""
        return f"{100 * (1 - self.alpha):g}%"

    @property
    def bayes(self) -> bool:
        return self.test == "bayes"

    @property
    def width(self) -> float:
        return DEFAULT_ROPE if self.rope is None else self.rope


def settings_of(cells: Mask) -> SettingIndex:
    return np.array(np.nonzero(cells.any(axis=1)))


def settings_in(scores: Scores, table: pd.DataFrame) -> SettingIndex:
    positions = {axis: {label: i for i, label in enumerate(scores[axis].tolist())} for axis in SETTINGS}
    settings = np.array([[positions[axis].get(label, -1) for label in table[axis].tolist()] for axis in SETTINGS], int)
    if scores.across_ratios:
        settings[SETTINGS.index("ratio")] = 0
    return settings


def by_split(values: np.ndarray, settings: SettingIndex) -> np.ndarray:
    """With shape (settings, splits)."""
    return np.asarray(values[settings[0], :, settings[1], settings[2], settings[3]])


def applies(scores: Scores, settings: SettingIndex) -> Mask:
    return np.asarray((by_split(scores["status"], settings) < Status.SKIPPED).any(axis=1))


def contrast(
    scores: Scores,
    cells: Mask,
    splits: Mask,
    pair: Callable[[SettingIndex], tuple[SettingIndex, SettingIndex]],
    name: Callable[[SettingIndex], np.ndarray],
    testing: Testing,
) -> Contrast:
    """One row for each setting and metric.

    `pair` gives those of the settings that have a reference, and their references, which `name` describes.
    """
    tables, signs = [], {}
    for measure, applicable in scores.applicable(cells):
        subjects, references = pair(settings_of(applicable))
        if subjects.size and (rows := _rows(scores, measure, subjects, references, splits, testing, name))["n"].size:
            signs[measure.name] = measure.sign()
            tables.append(rows)
    if not tables:
        raise InputError(
            " ".join(["There is nothing to compare.", *dict.fromkeys(texts(scores.notes + scores.warnings))])
        )
    table = {key: np.concatenate([part[key] for part in tables]) for key in tables[0]}
    original_of = originals(scores.cube, dict.fromkeys(table["dataset"]))
    copy_of = same_comparison(table, original_of)
    used, table = table["splits"], _with_verdicts(table, copy_of, testing)
    n_tests = len(np.unique(copy_of[~np.isnan(table["p"])]))
    notes = _method_notes(table, n_tests, testing, signs)
    if testing.test == "corrected" and n_tests:
        notes.append(false_positive_note(scores.cube, used[~np.isnan(table["p"])], testing.alpha))
    scores.notes[:0] = map(Note, notes)
    if ((table["flag"] == "degenerate") & (table["verdict"] != "degenerate")).any() and testing.test in _BY_VARIANCE:
        scores.note("A gap of the same number of rows on every split gets the least variance that so many rows have.")
    scores.warnings += _warnings(table, n_tests, testing)
    if copies := named_copies(original_of):
        scores.notes.append(
            caution(f"the same data counts once in the correction and in counts of verdicts: {copies}.")
        )
    higher_is_better = {metric: sign > 0 for metric, sign in signs.items()}
    return Contrast(pd.DataFrame(table), testing, higher_is_better, original_of)


def record_of(result: Contrast) -> dict[str, dict[str, int]]:
    """Each algorithm's wins, ties and losses against the reference."""
    counts: dict[str, Counter[str]] = {}
    table = counted_once(result.frame, result.originals)
    for algorithm, verdict in zip(table["algorithm"].tolist(), table["verdict"].tolist(), strict=True):
        if verdict != "reference":
            counts.setdefault(algorithm, Counter())[_OUTCOMES.get(verdict, "untested")] += 1
    kinds = ("wins", "ties", "losses", "untested")
    return {algorithm: {kind: outcomes[kind] for kind in kinds} for algorithm, outcomes in counts.items()}


def _rows(
    scores: Scores,
    measure: Measure,
    subjects: SettingIndex,
    references: SettingIndex,
    splits: Mask,
    testing: Testing,
    name: Callable[[SettingIndex], np.ndarray],
) -> Columns:
    needed = np.zeros(scores["status"].shape, bool)
    for d, r, a, n in (subjects, references):
        needed[d, :, r, a, n] = splits
    needed &= scores["status"] < Status.SKIPPED
    values, measurable = scores.of(measure, needed, finite=True), scores.measurable(measure, needed)
    if (void := needed & ~measurable).any():  # as for a filter's scores on clean labels
        shown = ~np.all([by_split(void, side)[:, splits].all(axis=1) for side in (subjects, references)], axis=0)
        subjects, references = subjects[:, shown], references[:, shown]
    subject, other = by_split(values, subjects), by_split(values, references)
    both = ~np.isnan(subject + other)
    n_test, n_train = ((by_split(scores[size], subjects) * both).sum(axis=1) for size in ("n_test", "n_train"))
    n_rows = rows_behind(scores.cube, measure.metric)
    fewer_rows = np.minimum(by_split(n_rows, subjects), by_split(n_rows, references))
    pairs = Pairs(subject, other, n_test / np.maximum(n_train, 1), fewer_rows, measure.counts_rows)
    result = testing.method.run(pairs, testing.alpha)
    flags = [~pairs.testable, pairs.identical, pairs.constant_gap]
    gain = np.sign(result.effect_size) * measure.sign()
    columns = {
        **{axis: scores[axis][index] for axis, index in zip(SETTINGS, subjects, strict=True)},
        "ratio": scores.ratios[subjects[1], subjects[2]],
        "metric": np.full(len(gain), measure.name, object),
        **moments(subject)._asdict(),
        **{f"reference_{key}": value for key, value in moments(other)._asdict().items()},
        **result._asdict(),
        "reference": name(references),
        "n_pairs": pairs.m,
        "splits": both,
        "flag": np.select(flags, ["too few splits", "identical", "degenerate"], ""),
        "side": np.where(gain > 0, "better", "worse"),
        "is_reference": (subjects == references).all(axis=0),
    }
    if testing.bayes:
        columns |= _posterior_columns(pairs, testing.width, measure.sign())
    columns["ci_low"], columns["ci_high"] = columns.pop("low"), columns.pop("high")
    return columns


def _posterior_columns(pairs: Pairs, rope: float, sign: int) -> dict[str, Floats]:
    widths = np.full(len(pairs.m), rope) if sign > 0 else rope * np.abs(pairs.reference.mean)
    return dict(zip(("p_worse", "p_equivalent", "p_better"), posterior(pairs, widths)[::sign], strict=True))


def _with_verdicts(table: Columns, copy_of: Ints, testing: Testing) -> Columns:
    """Adjust over the whole table, and give the verdicts."""
    itself = table["is_reference"]
    for name in table:
        if name in ("statistic", "p", "difference", "ci_low", "ci_high", "effect_size") or name.startswith("p_"):
            table[name][itself] = np.nan
    table["flag"][itself] = ""
    verdicts = {"reference": itself, "untested": table["flag"] == "too few splits", "degenerate": np.isnan(table["p"])}
    constants: dict[str, object] = {"test": testing.test, "correction": testing.correction, "alpha": testing.alpha}
    if testing.bayes:
        constants |= {"p": np.nan, "p_adjusted": np.nan, "correction": "none", "rope": testing.width}
        verdicts |= {side: table[f"p_{side}"] > 1 - testing.alpha for side in ("worse", "equivalent", "better")}
    else:
        table["p_adjusted"] = CORRECTIONS[testing.correction](table["p"], copy_of)
        verdicts |= {
            side: (table["p_adjusted"] < testing.alpha) & (table["side"] == side) for side in ("worse", "better")
        }
    table |= {name: np.full(len(itself), value) for name, value in constants.items()}
    table["verdict"] = np.select(list(verdicts.values()), list(verdicts), "tie")
    return {column: table[column] for column in _COLUMNS if column in table}


def _method_notes(table: Columns, n_tests: int, testing: Testing, signs: dict[str, int]) -> list[str]:
    method, size = testing.method, split_count(table["n_pairs"][table["verdict"] != "reference"])
    if np.isin(table["verdict"], ["reference", "untested", "degenerate"]).all():
        return [f"{method.title}, n = {size}: no comparison in this table can be tested."]
    if testing.bayes:
        ropes = [
            f"±{testing.width:g} for {metric}" if sign > 0 else f"±{100 * testing.width:g}% of the reference's {metric}"
            for metric, sign in signs.items()
        ]
        return [
            f"{method.title}, n = {size}; a verdict needs a probability above {1 - testing.alpha:g}. No correction.",
            f"The region of practical equivalence is {listing(ropes)}.",
        ]
    family = counted(n_tests, "comparison")
    correction = "Holm's correction over" if testing.correction == "holm" else "No correction for"
    notes = [f"{method.title}, two-sided, n = {size}, α = {testing.alpha:g}. {correction} the {family} in this table."]
    if not method.allows_for_overlap:
        notes.append("This test takes the splits as independent. Their training rows overlap, so it finds too much.")
    return notes


def _warnings(table: Columns, n_tests: int, testing: Testing) -> Iterator[Note]:
    def named(verdict: str) -> tuple[str, str]:
        rows = zip(*(table[axis][table["verdict"] == verdict].tolist() for axis in SETTINGS), strict=True)
        places = ["/".join(map(str, row)) for row in rows]
        return counted(len(places), "comparison"), listing(places, 3)

    (count, places), tested = named("untested"), ~np.isnan(table["p"])
    if places and max(table["n"].max(), table["reference_n"].max()) < 2:
        yield Note("A test needs at least 2 splits, so these scores are shown untested. Raise `repeats` in the spec.")
    elif places:
        yield Note(f"{count} untested, with fewer than 2 splits that both sides have ({places}).")
    count, places = named("degenerate")
    if places:
        yield Note(f"{count} degenerate: the gap is the same on every split, so it has no variance ({places}).")
    if testing.test == "wilcoxon" and tested.any():
        most, family = int(table["n_pairs"][tested].max()), n_tests if testing.correction == "holm" else 1
        if least_p(most) * family >= testing.alpha and (table["p_adjusted"][tested] >= testing.alpha).all():
            problem = f"With {most} splits, no gap is large enough for this test to find it in this table."
            yield Note(f"{problem} Add splits, or narrow the table with --where.", "powerless")
