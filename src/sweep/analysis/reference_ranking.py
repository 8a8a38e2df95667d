"""Each algorithm against one reference, across datasets. No overall test comes first."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from sweep.analysis.comparison import entered_reference, position_of_reference
from sweep.analysis.contrasts import Columns, Testing
from sweep.analysis.entrants import enter, entrant_name, names_an_entrant
from sweep.analysis.filters import Where
from sweep.analysis.rank_inputs import without_duplicates
from sweep.analysis.results import Note, ReferenceRanking, caution
from sweep.analysis.scores import Scores, split_count
from sweep.analysis.sizes import kept_note
from sweep.analysis.split_losses import LossesOf, SplitLosses, copies_as_one, split_losses
from sweep.arrays import Floats, Mask
from sweep.errors import InputError, counted, listing
from sweep.schema import Status
from sweep.stats.across_datasets import N_DRAWS, bayesian_signed_rank, commensurable_differences
from sweep.stats.multiple_comparisons import CORRECTIONS
from sweep.stats.signed_rank import least_p, rank_sums, signed_rank

_POSTERIOR = ("p_worse", "p_equivalent", "p_better")


def rank_against(
    scores: Scores,
    reference: str,
    where: Where,
    testing: Testing,
    across_ratios: bool = False,
    losses_of: LossesOf = split_losses,
) -> ReferenceRanking:
    """Each pair is tested on the datasets and splits that both have, so one algorithm's failures cost no other."""
    if across_ratios or names_an_entrant(scores.cube, where, reference):
        where = enter(scores, where)
        reference, _ = entered_reference(scores, reference, None)
    control = position_of_reference(scores, reference)
    losses = losses_of(scores, where, control, "Testing")
    datasets, others = _datasets_and_others(losses, control)
    distinct = losses.distinct(datasets)
    common = losses.scored & losses.scored[:, :, [control]] & others
    own, of_reference = losses.means(common), losses.means(common, control)
    paired = ~np.isnan(own + of_reference)
    own, of_reference = (copies_as_one(np.where(paired, means, np.nan), distinct) for means in (own, of_reference))
    relative = _is_relative(losses)
    relative = np.array([relative[group].any() for group in distinct.values()])

    tests = [_test(of_reference[:, a], own[:, a], relative, testing) for a in np.flatnonzero(others)]
    ratios = scores.ratios[losses.ratio]
    columns: dict[str, Any] = {"algorithm": scores["algorithm"][others], "reference": reference}
    columns |= _with_verdicts({name: np.array([test[name] for test in tests]) for name in tests[0]}, testing)
    columns |= {"ratio": ratios[others], "noise": losses.noise, "metric": "/".join(losses.metrics)}
    columns |= {"test": testing.test, "correction": "none" if testing.bayes else testing.correction}
    columns |= {"alpha": testing.alpha, **({"rope": testing.width} if testing.bayes else {})}

    shown = others | (np.arange(len(others)) == control)
    cells = losses.scored & datasets[:, None, None] & shown
    kept = losses.mean_kept(cells, distinct)
    if scores.across_ratios:
        columns |= {"kept": kept[others], "reference_ratio": ratios[control], "reference_kept": kept[control]}
    elif (own_size := losses.off_ratio(cells)).any():
        scores.note(kept_note(dict(zip(scores["algorithm"][own_size], kept[own_size], strict=True))))

    n_splits = common.sum(axis=1)
    scores.notes[:0] = [
        *_method_notes(columns, losses, testing, relative),
        *losses.method_notes,
        *([Note(f"Each score is a mean over {split_count(n_splits[n_splits > 0])}.")] if common.any() else []),
        *_gap_notes(losses, control, datasets[:, None] & others, common, paired),
    ]
    scores.warnings += _warnings(columns, testing)
    return scores.annotated(ReferenceRanking(pd.DataFrame(columns), reference, testing, list(distinct), losses.against))


def _datasets_and_others(losses: SplitLosses, control: int) -> tuple[Mask, Mask]:
    """The datasets on which the reference has a score, and the algorithms to set against it."""
    scores = losses.scores
    reference, datasets = scores["algorithm"][control], losses.datasets_with_results()
    has_reference = np.asarray(losses.scored[:, :, control].any(axis=1))
    if not has_reference.any():
        raise _absent_reference(losses, control)
    losses.note_omitted("dataset", datasets & ~has_reference, f"no score of the reference {reference}")
    selected = losses.keep["algorithm"] & (scores["algorithm"] != reference)
    others = selected & losses.wanted[has_reference].any(axis=(0, 1))
    absent = selected & ~others & ~np.isin(scores["algorithm"], losses.at_other_ratios)
    losses.note_omitted("algorithm", absent, "skipped or not requested on these datasets")
    if scores["ratio"][losses.ratio] == 1:
        scored = losses.scored & has_reference[:, None, None]
        others &= without_duplicates(scores, others | (scores["algorithm"] == reference), scored, losses.at, control)
    if not others.any():
        raise losses.refusal(f"There is no other algorithm to set against {reference}.")
    return has_reference, others


def _absent_reference(losses: SplitLosses, control: int) -> InputError:
    scores = losses.scores
    reference, ratio = scores["algorithm"][control], scores.ratios[losses.ratio, control]
    problem = f"--reference {reference} has no score at ratio {ratio:.12g} and noise {losses.noise}."
    if reference not in losses.at_other_ratios:
        return losses.refusal(problem)
    other = scores["ratio"][scores["status"][:, :, :, control].min(axis=(0, 1, 3)) < Status.SKIPPED].max()
    return InputError(f"{problem} Use --where ratio={other:.12g}, or --reference {entrant_name(reference, other)}.")


def _is_relative(losses: SplitLosses) -> Mask:
    """The datasets whose scores have a unit. Times and counts grow with the dataset, as errors do with its target."""
    relative = losses.has_unit
    for d, measure in losses.measures.items():
        relative[d] |= not losses.against and measure.metric is None and measure.name.startswith(("time_", "n_"))
    return relative


def _test(of_reference: Floats, own: Floats, relative: Mask, testing: Testing) -> dict[str, Any]:
    both = ~np.isnan(own)
    gains, slacks = commensurable_differences(of_reference[both], own[both], relative[both])
    row: dict[str, Any] = {"n_datasets": len(gains)}
    row |= {"wins": int((gains > 0).sum()), "ties": int((gains == 0).sum()), "losses": int((gains < 0).sum())}
    row["r_plus"], row["r_minus"] = rank_sums(gains, slacks)
    testable, result = len(gains) > 1, signed_rank(gains, slacks)
    row["p"] = float(result.p) if testable and not testing.bayes else np.nan
    row["effect_size"] = float(result.correlation) if testable else np.nan
    if testing.bayes:
        chances = bayesian_signed_rank(gains, testing.width) if testable else np.full(3, np.nan)
        row |= dict(zip(_POSTERIOR, chances, strict=True))
    return row


def _with_verdicts(table: Columns, testing: Testing) -> Columns:
    adjusted = CORRECTIONS[testing.correction](table["p"], None)
    verdicts = {"untested": table["n_datasets"] < 2}
    if testing.bayes:
        verdicts |= {name.removeprefix("p_"): table[name] > 1 - testing.alpha for name in _POSTERIOR}
    else:
        differs, leads = adjusted < testing.alpha, table["r_plus"] > table["r_minus"]
        verdicts |= {"better": leads & differs, "worse": ~leads & differs}
    after_p = list(table).index("p") + 1
    added = {"p_adjusted": adjusted, "verdict": np.select(list(verdicts.values()), list(verdicts), "tie")}
    return {name: table[name] for name in list(table)[:after_p]} | added | table


def _method_notes(table: Columns, losses: SplitLosses, testing: Testing, relative: Mask) -> Iterator[Note]:
    n = table["n_datasets"]
    size = counted(int(n.max()), "dataset") if n.min() == n.max() else f"{n.min()} to {n.max()} datasets"
    across = f"across n = {size}, by {losses.subject}"
    if testing.bayes:
        rule = f"a verdict needs a probability above {1 - testing.alpha:g}"
        yield Note(f"Bayesian signed-rank test {across}, from {N_DRAWS:,} draws; {rule}. No correction.")
        share = f"±{100 * testing.width:g}% of the mean of the two scores"
        rope = share if relative.all() else f"±{testing.width:g}"
        mixed = f", or {share} where they have a unit" if relative.any() and not relative.all() else ""
        yield Note(f"The region of practical equivalence is {rope}{mixed}.")
    else:
        correction = "Holm's correction over" if testing.correction == "holm" else "No correction for"
        family = f"{correction} the {counted(int(np.isfinite(table['p']).sum()), 'comparison')} with the reference"
        yield Note(f"Wilcoxon signed-rank test {across}, two-sided, α = {testing.alpha:g}. {family}.")
    if relative.any():
        yield Note("Scores with a unit, such as errors in a target's, are compared by their relative differences.")
    if len(losses.metrics) > 1:
        yield caution(
            f"the test weighs differences in {' against those in '.join(losses.metrics)}. "
            "To keep them apart, add --where task=…."
        )


def _gap_notes(losses: SplitLosses, control: int, expected: Mask, common: Mask, paired: Mask) -> Iterator[Note]:
    """`expected` and `paired` are by dataset and algorithm."""
    scores = losses.scores

    def places(gaps: Mask) -> str:
        algorithms = np.flatnonzero(gaps.any(axis=0))
        named = (f"{scores['algorithm'][a]} on {listing(scores['dataset'][gaps[:, a]], 6)}" for a in algorithms)
        return "; ".join(named)

    has_splits, wanted = common.any(axis=1), losses.wanted.any(axis=1)
    if (unfinished := expected & wanted & ~has_splits).any():
        yield caution(
            f"left out of that algorithm's test, for want of a score beside the reference's: {places(unfinished)}. "
            "If it fails on the hard datasets, this flatters it."
        )
    if (skipped := expected & ~wanted).any():
        yield caution(f"left out of that algorithm's test, as it is skipped or not requested: {places(skipped)}.")
    if (undefined := expected & has_splits & ~paired).any():
        yield caution(f"left out, as a relative loss needs a score other than 0 to start from: {places(undefined)}.")
    either = losses.scored | losses.scored[:, :, [control]]
    if (fewer := expected & paired & (either & ~common).any(axis=1)).any():
        yield caution(f"both means leave out the splits that one side lacks: {places(fewer)}.")


def _warnings(table: Columns, testing: Testing) -> Iterator[Note]:
    untested = table["verdict"] == "untested"
    if untested.all():
        yield Note("A test across datasets needs at least 2 of them. For one dataset, use `compare`.")
        return
    if untested.any():
        names = listing(table["algorithm"][untested], 12)
        yield Note(f"Untested, with fewer than 2 datasets in common with the reference: {names}.")
    family = int((~untested).sum()) if testing.correction == "holm" and not testing.bayes else 1
    enough = next(n for n in count(2) if least_p(n) * family < testing.alpha)
    decided = np.isin(table["verdict"], ["better", "worse"])
    if (most := int(table["n_datasets"].max())) < enough and not decided.any() and not testing.bayes:
        problem = f"With {most} datasets and {counted(family, 'comparison')}, no gap is large enough for this test"
        fewer = ", or fewer algorithms" if least_p(most) < testing.alpha else ""
        yield Note(f"{problem}: it takes at least {enough} datasets{fewer}.", "powerless")
    # The posterior does not know this bound.
    by_chance = np.array(list(map(least_p, (table["wins"] + table["losses"]).tolist()))) >= testing.alpha
    if (doubtful := decided & by_chance).any():
        yield caution(
            f"take these verdicts as rough: {listing(table['algorithm'][doubtful], 12)}. So few datasets differ "
            f"that chance alone would put them all on one side at least {100 * testing.alpha:g}% of the time."
        )
