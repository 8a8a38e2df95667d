"""Mean ranks across datasets, and which of their gaps are more than chance."""

from string import ascii_lowercase

import numpy as np
import pandas as pd

from sweep.analysis.cautions import Caution, Powerless
from sweep.analysis.contrasts import check_alpha
from sweep.analysis.filters import Where
from sweep.analysis.rank_inputs import RankInputs, rank_inputs
from sweep.analysis.scores import Scores
from sweep.arrays import Floats
from sweep.errors import InputError, choices, counted
from sweep.stats.multiple_comparisons import Friedman, cliques, friedman, holm, nemenyi, pairwise_wilcoxon, rank_rows
from sweep.stats.signed_rank import least_p

POSTHOC = ("nemenyi", "wilcoxon")
_ENOUGH_DATASETS = 10  # docs/statistics.md has the error rates behind this


def rank(scores: Scores, where: Where, posthoc: str, alpha: float, pairs: bool) -> pd.DataFrame:
    if posthoc not in POSTHOC:
        raise InputError(f"--posthoc {posthoc}: not known. {choices(posthoc, POSTHOC)}")
    check_alpha(alpha)
    inputs = rank_inputs(scores, where)
    ranks = rank_rows(inputs.losses)
    order = np.argsort(ranks.mean(axis=0), kind="stable")
    ranks, names = ranks[:, order], np.array(inputs.algorithms, object)[order]
    (n, k), means = ranks.shape, ranks.mean(axis=0)
    overall = friedman(ranks) if n > 1 else Friedman(*[np.nan] * 4)
    p, adjusted, first_leads, critical = _posthoc(inputs, order, means, posthoc, alpha)
    differ = (adjusted < alpha) & (overall.f_p < alpha)
    runs = cliques(differ, k) if n > 1 else []
    facts = {
        "ratio": inputs.ratio,
        "noise": inputs.noise,
        "metric": "/".join(inputs.metrics),
        "n_datasets": n,
        **dict(zip(("friedman_chi2", "friedman_p", "iman_davenport_f", "iman_davenport_p"), overall, strict=True)),
        "posthoc": posthoc,
        "alpha": alpha,
        "critical_difference": critical,
    }
    first, second = np.triu_indices(k, 1)
    if pairs:
        verdicts = np.select([np.isnan(p), ~differ, first_leads], ["untested", "tie", "better"], "worse")
        sides = {"algorithm": names[first], "other": names[second], "rank_gap": means[second] - means[first]}
        table = pd.DataFrame(sides | {"p": p, "p_adjusted": adjusted, "verdict": verdicts} | facts)
    else:
        groups = [" ".join(_letter(i) for i, run in enumerate(runs) if place in run) for place in range(k)]
        table = pd.DataFrame({"algorithm": names, "mean_rank": means, "groups": groups} | facts)

    scores.notes[:0] = _method(inputs, overall, posthoc, alpha, critical)
    if (
        runs
        and not pairs
        and sum(any(i in run and j in run for run in runs) for i, j in zip(first, second, strict=True))
        < (~differ).sum()
    ):
        scores.notes.append("Some algorithms without a common letter do not differ either: see --pairs.")
    if n < 2:
        scores.warnings.append("A test across datasets needs at least 2 of them. For one dataset, use `compare`.")
    elif critical >= k - 1 or (posthoc == "wilcoxon" and least_p(n) * len(p) >= alpha and not differ.any()):
        scores.warnings.append(
            Powerless(f"With {n} datasets and {k} algorithms, no gap is large enough for the post-hoc test.")
        )
    return scores.annotated(
        table,
        **facts,
        left_out=inputs.left_out,
        n_splits_lost=inputs.n_splits_lost,
        n_copies=inputs.n_copies,
        groups=[names[run].tolist() for run in runs],
        ranks={
            dataset: dict(zip(names, row.tolist(), strict=True))
            for dataset, row in zip(inputs.datasets, ranks, strict=True)
        },
    )


def _posthoc(
    inputs: RankInputs, order: np.ndarray, means: Floats, posthoc: str, alpha: float
) -> tuple[Floats, Floats, np.ndarray, float]:
    """For each pair p, the adjusted p and whether the one of better rank leads; then the critical difference."""
    n_pairs = len(means) * (len(means) - 1) // 2
    if len(inputs.datasets) < 2:
        return np.full(n_pairs, np.nan), np.full(n_pairs, np.nan), np.ones(n_pairs, bool), np.nan
    if posthoc == "nemenyi":
        p, critical = nemenyi(means, len(inputs.datasets), alpha)
        return p, p, np.ones(n_pairs, bool), critical
    p, correlation = pairwise_wilcoxon(inputs.losses[:, order], inputs.has_unit)
    return p, holm(p), correlation < 0, np.nan


def _letter(number: int) -> str:
    """a to z, then a2 to z2, and so on."""
    lap, place = divmod(number, len(ascii_lowercase))
    return ascii_lowercase[place] + (str(lap + 1) if lap else "")


def _method(inputs: RankInputs, overall: Friedman, posthoc: str, alpha: float, critical: float) -> list[str]:
    n, k = inputs.losses.shape
    notes = [f"{k} algorithms on n = {counted(n, 'dataset')}, by {' and '.join(inputs.metrics)}; rank 1 is the best."]
    if n < 2:
        return notes
    notes.append(
        f"Friedman χ²({k - 1}) = {overall.chi2:.2f}, p = {overall.chi2_p:.2g}; "
        f"Iman-Davenport F({k - 1}, {(k - 1) * (n - 1)}) = {overall.f:.2f}, p = {overall.f_p:.2g}."
    )
    if n < _ENOUGH_DATASETS:
        notes.append(
            Caution(
                f"On fewer than {_ENOUGH_DATASETS} datasets, Iman and Davenport's test can reject too often "
                "(19% in place of 5% for 3 algorithms on 3), so take its p as rough."
            )
        )
    family = counted(k * (k - 1) // 2, "pair")
    if posthoc == "nemenyi":
        notes.append(f"Nemenyi's test over the {family}, α = {alpha:g}: the critical difference is {critical:.2f}.")
    else:
        relative = "; errors in a target's units are compared by relative differences" * bool(inputs.has_unit.any())
        notes.append(f"Wilcoxon signed-rank tests with Holm's correction over the {family}, α = {alpha:g}{relative}.")
    if overall.f_p >= alpha:
        notes.append("Iman and Davenport's test finds no difference, so no pair counts as different.")
    return notes
