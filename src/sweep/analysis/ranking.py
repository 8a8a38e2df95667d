"""Mean ranks across datasets, and which of their gaps are more than chance."""

from collections.abc import Iterator
from string import ascii_lowercase

import numpy as np
import pandas as pd

from sweep.analysis.log import Log
from sweep.analysis.notes import Note, gap, names, split_count
from sweep.analysis.options import check_alpha, check_posthoc
from sweep.analysis.panel import Panel, Scope
from sweep.analysis.results import Ranking, RankInputs, RankOverview
from sweep.analysis.robustness import panel_of_losses
from sweep.arrays import Floats, Mask
from sweep.cell_table.conditions import Where
from sweep.cell_table.measures import Measure
from sweep.cell_table.table import Cells
from sweep.errors import counted
from sweep.stats.multiple_comparisons import Friedman, cliques, friedman, holm, nemenyi, pairwise_wilcoxon, rank_rows
from sweep.stats.rank_sums import N_TABLES
from sweep.stats.signed_rank import least_p

ONE_DATASET = "A test across datasets needs at least 2 of them. For one dataset, use `compare`."


def rank(
    cells: Cells,
    measures: list[Measure],
    where: Where,
    log: Log,
    posthoc: str,
    alpha: float,
    pairs: bool = False,
    across_ratios: bool = False,
    against: str | None = None,
) -> Ranking:
    """With `against`, as for `robustness`, this ranks what noise costs."""
    check_posthoc(posthoc)
    check_alpha(alpha)
    scope = Scope.of(cells, measures, where, log, across_ratios)
    panel = Panel.of_scores(scope, "Ranking") if against is None else panel_of_losses(scope, "Ranking", against)
    inputs = rank_inputs(panel)
    ranks = rank_rows(inputs.losses)
    order = np.argsort(ranks.mean(axis=0), kind="stable")
    ranks, ranked = ranks[:, order], np.array(inputs.algorithms, object)[order]
    (n, k), means = ranks.shape, ranks.mean(axis=0)
    overall = friedman(ranks) if n > 1 else Friedman(np.nan, np.nan, np.nan, False)
    p, adjusted, first_leads, critical = _posthoc(inputs, order, ranks, posthoc, alpha)
    differ = (adjusted < alpha) & (overall.p < alpha)
    runs = cliques(differ, k) if n > 1 else []
    tests = overall.chi2, overall.p, overall.f, overall.p, posthoc, alpha, critical
    ratio = np.nan if panel.across_ratios else float(panel.ratios[0])
    overview = RankOverview(ratio, panel.noise, "/".join(inputs.metrics), n, *tests)
    first, second = np.triu_indices(k, 1)
    verdicts = np.select([np.isnan(p), ~differ, first_leads], ["untested", "tie", "better"], "worse")
    sides = {"algorithm": ranked[first], "other": ranked[second], "rank_gap": means[second] - means[first]}
    tested = pd.DataFrame(sides | {"p": p, "p_adjusted": adjusted, "verdict": verdicts} | overview._asdict())
    letters = [" ".join(_letter(i) for i, run in enumerate(runs) if place in run) for place in range(k)]
    table = pd.DataFrame({"algorithm": ranked, "mean_rank": means, "groups": letters} | overview._asdict())
    if panel.against:
        table.insert(3, "median_loss", np.median(inputs.losses, axis=0)[order])

    kept, ratios = inputs.kept[order], panel.ratios[pd.Index(panel.entrants).get_indexer(pd.Index(ranked))]
    if panel.across_ratios:
        table = table.assign(ratio=ratios, kept=kept)
        tested = tested.assign(
            ratio=ratios[first], kept=kept[first], other_ratio=ratios[second], other_kept=kept[second]
        )
    panel.note_sizes(ranked, kept, inputs.own_size[order])
    log.notes[:0] = [*_method_notes(inputs, panel.subject, overview, overall.exact), *panel.method_notes]
    n_with_common_letter = sum(any(i in run and j in run for run in runs) for i, j in zip(first, second, strict=True))
    if runs and not pairs and n_with_common_letter < (~differ).sum():
        log.note("Some algorithms without a common letter do not differ either: see --pairs.")
    if n < 2:
        log.warn(ONE_DATASET)
    elif critical >= k - 1 or (posthoc == "wilcoxon" and least_p(n) * len(p) >= alpha and not differ.any()):
        problem = f"With {n} datasets and {k} algorithms, no gap is large enough for the post-hoc test."
        log.warn(problem)
    groups = [ranked[run].tolist() for run in runs]
    rows = [dict(zip(ranked, row, strict=True)) for row in ranks.tolist()]
    by_name = dict(zip(ranked, means.tolist(), strict=True))
    result = Ranking(tested if pairs else table, tested, overview, inputs, groups, by_name, phrases=panel.phrases)
    result.attrs = overview._asdict() | {key: getattr(inputs, key) for key in ("left_out", "n_splits_lost", "n_copies")}
    result.attrs |= {"groups": groups, "ranks": dict(zip(inputs.datasets, rows, strict=True))}
    return log.annotated(result, panel.cells)


def rank_inputs(panel: Panel) -> RankInputs:
    """Of the entrants that have results on every dataset, over the splits that all of them have."""
    datasets = panel.datasets_with_results()
    everywhere = panel.selected & panel.wanted[datasets].all(axis=0)
    panel.note_not_run(everywhere, "some datasets")
    entrants = everywhere & panel.has_score[datasets].all(axis=0)
    panel.note_omitted(panel.entrants[everywhere & ~entrants], "as they have no score at all on some datasets")
    left_out = panel.entrants[panel.selected & ~entrants].tolist()
    entrants = panel.without_twins(entrants, datasets)
    # A mean over easier splits than its rivals' would rank too well.
    n_scored = panel.n_scored(entrants)
    common = n_scored == entrants.sum()
    panel.note_omitted(
        panel.datasets[datasets & ~common.any(axis=1)], "as they have no split that every algorithm has finished"
    )
    datasets &= common.any(axis=1)
    means = panel.means(common[panel.dataset])[:, entrants]
    if panel.against:
        undefined = datasets & np.isnan(means).any(axis=1)
        reason = "as a relative loss needs a score other than 0 to start from"
        panel.note_omitted(panel.datasets[undefined], reason, is_gap=False)
        datasets &= ~undefined
    if not datasets.any() or entrants.sum() < 2:
        raise panel.refusal("Ranks need two algorithms with results on the same datasets.")
    if (lost := (n_scored > 0) & ~common & datasets[:, None]).any():
        panel.log.notes.insert(0, _lost_splits_note(panel, lost, entrants))
    distinct = panel.distinct(datasets)
    panel.log.notes.insert(0, Note(f"Each score is a mean over {split_count(common[datasets].sum(axis=1))}."))
    kept, own_size = panel.sizes((common & datasets[:, None])[panel.dataset], distinct)
    return RankInputs(
        metrics=panel.metrics,
        datasets=distinct.names,
        algorithms=panel.entrants[entrants].tolist(),
        losses=distinct.mean(means),
        has_unit=distinct.any(panel.by_task(Measure.has_unit)),
        left_out=panel.datasets[panel.selected_datasets & ~datasets].tolist() + left_out,
        n_splits_lost=int(lost.sum()),
        n_copies=int(datasets.sum()) - len(distinct.names),
        kept=kept[entrants],
        own_size=own_size[entrants],
        labels=panel.labels,
        at_other_ratios=panel.at_other_ratios,
    )


def _lost_splits_note(panel: Panel, lost: Mask, entrants: Mask) -> Note:
    """Whose missing cells take splits from the others. `lost` is by dataset and split."""
    lacking = entrants & panel.in_any_split(lost[panel.dataset] & ~panel.scored).any(axis=0)
    splits = f"{counted(int(lost.sum()), 'split')} of {names(panel.datasets[lost.any(axis=1)], 12)}"
    whose = names(panel.entrants[lacking], 12)
    return gap(f"left out of every algorithm's rank: {splits}, where a score is missing for {whose}.")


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
        yield Note("To test the others against one algorithm whatever Friedman's test says, add --reference.")
