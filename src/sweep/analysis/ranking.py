"""Mean ranks across datasets, and which of their gaps are more than chance."""

from collections.abc import Iterator
from string import ascii_lowercase

import numpy as np
import pandas as pd

from sweep.analysis.contrasts import check_alpha
from sweep.analysis.entrants import enter, names_an_entrant
from sweep.analysis.filters import Where
from sweep.analysis.rank_inputs import RankInputs, rank_inputs
from sweep.analysis.results import Note, Ranking, RankOverview
from sweep.analysis.scores import Scores
from sweep.analysis.sizes import kept_note
from sweep.analysis.split_losses import LossesOf, split_losses
from sweep.arrays import Floats
from sweep.errors import InputError, choices, counted
from sweep.stats.multiple_comparisons import Friedman, cliques, friedman, holm, nemenyi, pairwise_wilcoxon, rank_rows
from sweep.stats.rank_sums import N_TABLES
from sweep.stats.signed_rank import least_p

POSTHOC = {"nemenyi": "Nemenyi's test", "wilcoxon": "Wilcoxon's test with Holm's correction"}


def check_posthoc(posthoc: str) -> None:
    if posthoc not in POSTHOC:
        raise InputError(f"--posthoc {posthoc}: not known. {choices(posthoc, POSTHOC)}")


def rank(
    scores: Scores,
    where: Where,
    posthoc: str,
    alpha: float,
    by_pair: bool = False,
    across_ratios: bool = False,
    losses_of: LossesOf = split_losses,
) -> Ranking:
    check_posthoc(posthoc)
    check_alpha(alpha)
    if across_ratios or names_an_entrant(scores.cube, where):
        where = enter(scores, where)
    losses = losses_of(scores, where, None, "Ranking")
    inputs = rank_inputs(losses)
    ranks = rank_rows(inputs.losses)
    order = np.argsort(ranks.mean(axis=0), kind="stable")
    ranks, names = ranks[:, order], np.array(inputs.algorithms, object)[order]
    (n, k), means = ranks.shape, ranks.mean(axis=0)
    overall = friedman(ranks) if n > 1 else Friedman(np.nan, np.nan, np.nan, False)
    p, adjusted, first_leads, critical = _posthoc(inputs, order, ranks, posthoc, alpha)
    differ = (adjusted < alpha) & (overall.p < alpha)
    runs = cliques(differ, k) if n > 1 else []
    tests = overall.chi2, overall.p, overall.f, overall.p, posthoc, alpha, critical
    overview = RankOverview(inputs.ratio, inputs.noise, "/".join(inputs.metrics), n, *tests)
    first, second = np.triu_indices(k, 1)
    verdicts = np.select([np.isnan(p), ~differ, first_leads], ["untested", "tie", "better"], "worse")
    sides = {"algorithm": names[first], "other": names[second], "rank_gap": means[second] - means[first]}
    pairs = pd.DataFrame(sides | {"p": p, "p_adjusted": adjusted, "verdict": verdicts} | overview._asdict())
    letters = [" ".join(_letter(i) for i, run in enumerate(runs) if place in run) for place in range(k)]
    table = pd.DataFrame({"algorithm": names, "mean_rank": means, "groups": letters} | overview._asdict())
    if inputs.against:
        table.insert(3, "median_loss", np.median(inputs.losses, axis=0)[order])

    kept, ratios = inputs.kept[order], inputs.ratios[order]
    if scores.across_ratios:
        table = table.assign(ratio=ratios, kept=kept)
        pairs = pairs.assign(ratio=ratios[first], kept=kept[first], other_ratio=ratios[second], other_kept=kept[second])
    elif (own_size := inputs.own_size[order]).any():
        scores.note(kept_note(dict(zip(names[own_size], kept[own_size], strict=True))))
    scores.notes[:0] = [*_method_notes(inputs, losses.subject, overview, overall.exact), *losses.method_notes]
    n_with_common_letter = sum(any(i in run and j in run for run in runs) for i, j in zip(first, second, strict=True))
    if runs and not by_pair and n_with_common_letter < (~differ).sum():
        scores.note("Some algorithms without a common letter do not differ either: see --pairs.")
    if n < 2:
        scores.warn("A test across datasets needs at least 2 of them. For one dataset, use `compare`.")
    elif critical >= k - 1 or (posthoc == "wilcoxon" and least_p(n) * len(p) >= alpha and not differ.any()):
        problem = f"With {n} datasets and {k} algorithms, no gap is large enough for the post-hoc test."
        scores.warnings.append(Note(problem, "powerless"))
    groups = [names[run].tolist() for run in runs]
    rows = [dict(zip(names, row, strict=True)) for row in ranks.tolist()]
    by_dataset = dict(zip(inputs.datasets, rows, strict=True))
    return scores.annotated(Ranking(pairs if by_pair else table, pairs, overview, inputs, groups, by_dataset))


def _posthoc(
    inputs: RankInputs, order: np.ndarray, ranks: Floats, posthoc: str, alpha: float
) -> tuple[Floats, Floats, np.ndarray, float]:
    """For each pair p, the adjusted p and whether the one of better rank leads; then the critical difference."""
    n_pairs = len(order) * (len(order) - 1) // 2
    if len(inputs.datasets) < 2:
        return np.full(n_pairs, np.nan), np.full(n_pairs, np.nan), np.ones(n_pairs, bool), np.nan
    if posthoc == "nemenyi":
        p, critical = nemenyi(ranks, alpha)
        return p, p, np.ones(n_pairs, bool), critical
    p, correlation = pairwise_wilcoxon(inputs.losses[:, order], inputs.has_unit)
    return p, holm(p), correlation < 0, np.nan


def _letter(number: int) -> str:
    """a to z, then a2 to z2, and so on."""
    lap, place = divmod(number, len(ascii_lowercase))
    return ascii_lowercase[place] + (str(lap + 1) if lap else "")


def _method_notes(inputs: RankInputs, subject: str, overview: RankOverview, exact: bool) -> Iterator[Note]:
    (n, k), alpha = inputs.losses.shape, overview.alpha
    yield Note(f"{k} algorithms on n = {counted(n, 'dataset')}, by {subject}; rank 1 is the best.")
    if n < 2:
        return
    p = f"p = {overview.friedman_p:.2g}"
    yield Note(
        f"Friedman χ²({k - 1}) = {overview.friedman_chi2:.2f}, "
        f"Iman-Davenport F({k - 1}, {(k - 1) * (n - 1)}) = {overview.iman_davenport_f:.2f}; "
        + (f"exact {p}." if exact else f"{p}, from {N_TABLES:,} random tables.")
    )
    family = counted(k * (k - 1) // 2, "pair")
    if overview.posthoc == "nemenyi":
        critical = overview.critical_difference
        yield Note(f"Nemenyi's test over the {family}, α = {alpha:g}: the critical difference is {critical:.2f}.")
    else:
        relative = "; errors in a target's units are compared by relative differences" if inputs.has_unit.any() else ""
        yield Note(f"Wilcoxon signed-rank tests with Holm's correction over the {family}, α = {alpha:g}{relative}.")
    if overview.friedman_p >= alpha:
        yield Note("Friedman's test finds no difference, so no pair counts as different.")
        yield Note("A test against one algorithm, with --reference, has no such test in front of it.")
