"""Each algorithm against one reference, across datasets. No overall test comes first."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from sweep.analysis.comparison import position_of_reference
from sweep.analysis.contrasts import POSTERIOR, Columns, verdicts
from sweep.analysis.log import Log
from sweep.analysis.notes import NoTable, Note, caution, gap, named, names, places_of, split_count
from sweep.analysis.options import Testing
from sweep.analysis.panel import Panel, Scope
from sweep.analysis.ranking import ONE_DATASET
from sweep.analysis.results import ReferenceRanking
from sweep.analysis.robustness import panel_of_losses
from sweep.arrays import Floats, Mask
from sweep.cell_table.conditions import Where
from sweep.cell_table.entrants import entrant_name
from sweep.cell_table.measures import Measure
from sweep.cell_table.table import Cells
from sweep.errors import counted
from sweep.stats.across_datasets import (
    N_DRAWS,
    bayesian_signed_rank,
    commensurable_differences,
    effect_of,
    gaps_between,
)
from sweep.stats.multiple_comparisons import CORRECTIONS
from sweep.stats.signed_rank import rank_sums, signed_rank


def rank_against(
    cells: Cells,
    measures: list[Measure],
    where: Where,
    log: Log,
    reference: str,
    testing: Testing,
    across_ratios: bool = False,
    against: str | None = None,
) -> ReferenceRanking:
    """Each pair is tested on the datasets and splits that both have, so one algorithm's failures cost no other.

    With `against`, as for `robustness`, this compares what noise costs.
    """
    scope = Scope.of(cells, measures, where, log, across_ratios, reference)
    control = position_of_reference(scope.cells, reference)
    scope.keep[scope.cells.contenders][control] = True  # whatever `where` says
    panel = Panel.of_scores(scope, "Testing") if against is None else panel_of_losses(scope, "Testing", against)
    reference, (datasets, others) = panel.entrants[control], _datasets_and_others(panel, control)
    distinct = panel.distinct(datasets)
    with_reference = panel.of_entrant(panel.scored, control, False)
    common = panel.scored & with_reference & others[panel.entrant, None]
    own, of_reference = panel.means(common), panel.means(common, control)
    paired = ~np.isnan(own + of_reference)
    own, of_reference = (distinct.mean(np.where(paired, means, np.nan)) for means in (own, of_reference))
    relative = distinct.any(panel.by_task(Measure.is_relative))

    places = np.flatnonzero(others)
    tests = [_test(of_reference[:, a], own[:, a], relative, testing) for a in places]
    columns: dict[str, Any] = {"algorithm": panel.entrants[others], "reference": reference}
    columns |= {name: np.array([test[name] for test in tests]) for name in tests[0]}
    columns["p_adjusted"] = CORRECTIONS[testing.correction](columns["p"], None)
    leads, untested = columns["r_plus"] > columns["r_minus"], columns["n_datasets"] < 2
    columns["verdict"] = verdicts(columns, leads, testing, {"untested": untested})
    columns |= {"ratio": panel.ratios[others], "noise": panel.noise, "metric": "/".join(panel.metrics)}
    columns |= testing.columns()
    estimates = [_estimate(of_reference[:, a], own[:, a], panel, relative, testing) for a in places]
    columns |= {name: np.array([one[name] for one in estimates]) for name in estimates[0]}

    shown = datasets[panel.dataset] & (others[panel.entrant] | (panel.entrant == control))
    kept, own_size = panel.sizes(panel.scored & shown[:, None], distinct)
    if panel.across_ratios:
        columns |= {"kept": kept[others], "reference_ratio": panel.ratios[control], "reference_kept": kept[control]}
    panel.note_sizes(panel.entrants, kept, own_size)
    n_common, n_either = (panel.spread(splits.sum(axis=1), 0) for splits in (common, panel.scored | with_reference))
    log.notes[:0] = [
        *_method_notes(columns, panel, testing, relative),
        *panel.method_notes,
        *([Note(f"Each score is a mean over {split_count(n_common[n_common > 0])}.")] if common.any() else []),
        *_gap_notes(panel, datasets[:, None] & others, n_common > 0, paired, n_either > n_common),
    ]
    log.warnings += _warnings(columns, testing)
    described = reference, testing, distinct.names, panel.against
    return log.annotated(ReferenceRanking(pd.DataFrame(columns), *described, phrases=panel.phrases), panel.cells)


def _datasets_and_others(panel: Panel, control: int) -> tuple[Mask, Mask]:
    """The datasets on which the reference has a score, and the entrants to set against it."""
    reference, datasets = named(panel.entrants[control]), panel.datasets_with_results()
    has_reference, is_reference = panel.has_score[:, control], np.arange(len(panel.entrants)) == control
    if not has_reference.any():
        raise _absent_reference(panel, control)
    panel.note_omitted(panel.datasets[datasets & ~has_reference], f"as the reference {reference} has no score there")
    present = np.asarray(panel.wanted[has_reference].any(axis=0))
    panel.note_not_run(present, "these datasets")
    others = panel.without_twins(present, has_reference, control) & ~is_reference
    if not others.any():
        raise panel.refusal(f"There is no other algorithm to set against {reference}.")
    return has_reference, others


def _absent_reference(panel: Panel, control: int) -> NoTable:
    cells, reference = panel.cells, panel.entrants[control]
    problem = f"--reference {reference} has no score at ratio {panel.ratios[control]:.12g} and noise {panel.noise}."
    if reference not in panel.at_other_ratios:
        return panel.refusal(problem)
    other = cells.coordinate("ratio")[cells.present(cells.expected, "algorithm", "ratio")[control]].max()
    return NoTable(f"{problem} Use --where ratio={other:.12g}, or --reference {entrant_name(reference, other)}.")


def _estimate(of_reference: Floats, own: Floats, panel: Panel, relative: Mask, testing: Testing) -> dict[str, Any]:
    """As `effects` gives it, from the losses. There is none for two metrics, or without a ratio on some dataset."""
    sign = 1 if panel.against else -next(iter(panel.measure_of.values())).sign()
    both = ~np.isnan(own)
    gaps = gaps_between(sign * own[both], sign * of_reference[both], bool(relative.any()))[0]
    is_defined = (len(panel.metrics) == 1 or panel.against) and not np.isnan(gaps).any()
    return effect_of(gaps if is_defined else gaps[:0], bool(relative.any()), testing.alpha)


def _test(of_reference: Floats, own: Floats, relative: Mask, testing: Testing) -> dict[str, Any]:
    both = ~np.isnan(own)
    gains, slacks = commensurable_differences(of_reference[both], own[both], relative[both])
    row: dict[str, Any] = {"n_datasets": len(gains)}
    row |= {"wins": int((gains > 0).sum()), "ties": int((gains == 0).sum()), "losses": int((gains < 0).sum())}
    row["r_plus"], row["r_minus"] = rank_sums(gains, slacks)
    testable, result = len(gains) > 1, signed_rank(gains, slacks)
    row["p"] = float(result.p) if testable and not testing.bayes else np.nan
    row["p_adjusted"] = row["verdict"] = np.nan  # these need all the rows
    row["effect_size"] = float(result.correlation) if testable else np.nan
    if testing.bayes:
        chances = bayesian_signed_rank(gains, testing.width) if testable else np.full(3, np.nan)
        row |= dict(zip(POSTERIOR, chances, strict=True))
    return row


def _method_notes(table: Columns, panel: Panel, testing: Testing, relative: Mask) -> Iterator[Note]:
    n = table["n_datasets"]
    size = counted(int(n.max()), "dataset") if n.min() == n.max() else f"{n.min()} to {n.max()} datasets"
    across = f"across n = {size}, by {panel.subject}"
    if testing.bayes:
        rule = f"a verdict needs a probability above {1 - testing.alpha:g}"
        yield Note(f"Bayesian signed-rank test {across}, from {N_DRAWS:,} draws; {rule}. No correction.")
        share = f"±{100 * testing.width:g}% of the mean of the two scores"
        rope = share if relative.all() else f"±{testing.width:g}"
        mixed = f", or {share} where they have a unit" if relative.any() and not relative.all() else ""
        yield Note(f"The region of practical equivalence is {rope}{mixed}.")
    else:
        family = testing.corrected_for(
            f"the {counted(int(np.isfinite(table['p']).sum()), 'comparison')} with the reference"
        )
        yield Note(f"Wilcoxon signed-rank test {across}, two-sided, α = {testing.alpha:g}. {family}.")
    if relative.any():
        yield Note("Scores with a unit, such as errors in a target's, are compared by their relative differences.")
    if len(panel.metrics) > 1:
        yield caution(
            f"the test weighs differences in {' against those in '.join(panel.metrics)}. "
            "To keep them apart, and for an estimate, add --where task=…."
        )


def _gap_notes(panel: Panel, expected: Mask, has_splits: Mask, paired: Mask, lacks_splits: Mask) -> Iterator[Note]:
    """All are by dataset and entrant."""

    def places(gaps: Mask) -> str:
        entrants, datasets = np.nonzero(gaps.T)
        return places_of(zip(panel.entrants[entrants], panel.datasets[datasets], strict=True), 6)

    if (unfinished := expected & panel.wanted & ~has_splits).any():
        yield gap(
            "left out of that algorithm's test, as no split has both its score and the reference's: "
            f"{places(unfinished)}. If it fails on the hard datasets, this flatters it."
        )
    if (skipped := expected & ~panel.wanted).any():
        yield caution(f"left out of that algorithm's test, as it is skipped or not requested: {places(skipped)}.")
    if (undefined := expected & has_splits & ~paired).any():
        yield caution(f"left out, as a relative loss needs a score other than 0 to start from: {places(undefined)}.")
    if (fewer := expected & paired & lacks_splits).any():
        yield gap(f"both means leave out the splits that one side lacks: {places(fewer)}.")


def _warnings(table: Columns, testing: Testing) -> Iterator[Note]:
    untested = table["verdict"] == "untested"
    if untested.all():
        yield Note(ONE_DATASET)
        return
    if untested.any():
        algorithms = names(table["algorithm"][untested], 12)
        yield Note(f"Untested, with fewer than 2 datasets in common with the reference: {algorithms}.", "gap")
    family = int((~untested).sum()) if testing.correction == "holm" else 1
    enough = next(n for n in count(2) if testing.can_find(n, family))
    decided = np.isin(table["verdict"], ["better", "worse"])
    if (most := int(table["n_datasets"].max())) < enough and not decided.any() and not testing.bayes:
        problem = f"With {most} datasets and {counted(family, 'comparison')}, no gap is large enough for this test"
        fewer = ", or fewer algorithms" if testing.can_find(most) else ""
        yield Note(f"{problem}: it takes at least {enough} datasets{fewer}.")
    # The posterior does not know this bound.
    by_chance = ~np.array(list(map(testing.can_find, (table["wins"] + table["losses"]).tolist())))
    if (doubtful := decided & by_chance).any():
        yield caution(
            f"treat these verdicts with caution: {names(table['algorithm'][doubtful], 12)}. So few datasets differ "
            f"that chance alone would put them all on one side at least {100 * testing.alpha:g}% of the time."
        )
