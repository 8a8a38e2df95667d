"""The page's first screen: who is best, whether that is significant, and one picture of it.

Each sentence restates a table further down, and claims no more than its test.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sweep.analysis.notes import named, names
from sweep.analysis.options import POSTHOC
from sweep.analysis.results import Comparison, Ranking, ReferenceRanking
from sweep.errors import counted
from sweep.reporting.figures.curves import Curves, curves_note
from sweep.reporting.figures.diagrams import Diagram
from sweep.reporting.figures.standings import rank_standings, score_standings
from sweep.reporting.page.item import ReportItem, metrics_in_words
from sweep.reporting.page.report_tables import ReportTables, View
from sweep.stats.descriptive import TOLERANCE


def answers(report: ReportTables, of_view: Sequence[ReportItem], curves: Sequence[Curves]) -> Iterator[ReportItem]:
    """One for each metric, or pair of metrics, by which these items of one view rank the algorithms."""
    for ranks in of_view:
        if ranks.name != "ranks" or isinstance(ranks.content, Diagram):
            continue
        alike = [item for item in of_view if item.metrics == ranks.metrics]
        answer = replace(ranks, section="answer", name="standings", content=None, result=None, notes=[])
        if not isinstance(ranks.result, Ranking):
            answer.title = f"There are no ranks by {metrics_in_words(ranks.metrics)} here."
            answer.notes = ["They need two algorithms with results on the same datasets. Ranks says what is lacking."]
        else:
            unranked = _unranked(report, ranks, ranks.result)
            answer.title = report.titles.in_sentence(_headline(ranks.result, unranked))
            answer.content = _picture(ranks, ranks.result, curves)
            answer.notes = [_leader(report, ranks, ranks.result)]
            tests = "reference" if ranks.result.is_tested else "compare"
            for item in alike:
                if item.name == tests and isinstance(item.result, ReferenceRanking | Comparison):
                    answer.notes += against_reference(item.result)
        for item in alike:
            if item.name == "ranks-across-ratios" and isinstance(item.result, Ranking):
                answer.notes.append(_leader(report, item, item.result))
        yield answer


def _picture(item: ReportItem, ranking: Ranking, curves: Sequence[Curves]) -> Diagram:
    """Ranks on one dataset would hide how far apart the scores are."""
    assert item.ratio is not None and item.noise is not None
    for of_metric in curves:
        if item.metrics == (of_metric.measure.name,) and not ranking.is_tested and not ranking.inputs.n_splits_lost:
            charts = list(of_metric.side_by_side(item.ratio, item.noise))
            if len(charts) == 1:
                return score_standings(ranking, charts[0], curves_note([of_metric], charts, item.ratio, item.noise))
    return rank_standings(ranking)


def leaders(ranking: Ranking) -> list[str]:
    table = ranking.frame
    algorithms, ranks = table["algorithm"].tolist(), table["mean_rank"].tolist()
    return [name for name, rank in zip(algorithms, ranks, strict=True) if rank - ranks[0] <= TOLERANCE]


def _unranked(report: ReportTables, item: ReportItem, ranking: Ranking) -> list[str]:
    """The algorithms that have cells in the view, but too few results for a rank."""
    return [name for name in _entrants(report, item) if name in ranking.inputs.left_out]


def _headline(ranking: Ranking, unranked: list[str]) -> str:
    if not unranked:
        return _winner(ranking, "every other")
    whose, verb = _names(unranked), "are" if unranked[1:] else "is"
    return f"{_winner(ranking, 'the rest that are ranked')} {whose} {verb} not ranked, for lack of some results."


def _winner(ranking: Ranking, everyone: str) -> str:
    first, *level = leaders(ranking)
    metrics = metrics_in_words(ranking.inputs.metrics)
    if not ranking.is_tested:
        (dataset,) = ranking.ranks
        lead = f"{_names([first, *level])} share" if level else f"{named(first)} has"
        return f"{lead} the best mean {metrics} on {named(dataset)}."
    lead = f"{_names([first, *level])} share first place" if level else f"{named(first)} ranks first"
    n_behind, n_others = len(ranking.behind_first), len(ranking.frame) - 1
    if not n_behind:
        return f"{lead} by {metrics}, but not significantly."
    others = everyone if n_behind == n_others else f"{n_behind} of the {n_others} others"
    return f"{lead} by {metrics}{f'. {named(first)} is' if level else ','} significantly ahead of {others}."


def n_entrants(report: ReportTables, item: ReportItem) -> int:
    return len(_entrants(report, item))


def _entrants(report: ReportTables, item: ReportItem) -> list[str]:
    """The algorithms that have cells for an item of ranks."""
    assert item.ratio is not None and item.noise is not None
    view, measures = View(item.ratio, item.noise), [one for one in report.measures if one.name in item.metrics]
    has_cells = np.any([report.covers(measure, view).any(axis=0) for measure in measures], axis=0)
    return list(report.cells.coordinate("algorithm")[has_cells])


def _leader(report: ReportTables, item: ReportItem, ranking: Ranking) -> str:
    among = f"of {len(ranking.frame)} algorithms"
    if item.name == "ranks-across-ratios":
        among += ", now with those at K/N = 1 and those of their own size"
        if ranking.inputs.left_out:
            among += f" (without {names(ranking.inputs.left_out, 3)}, as Ranks explains)"
    elif (n_left_out := n_entrants(report, item) - len(ranking.frame)) > 0:
        n_unranked = len(_unranked(report, item, ranking))
        counts = {"left out": n_unranked, "counted with an identical one": n_left_out - n_unranked}
        among += f" ({' and '.join(f'{n} more {how}' for how, n in counts.items() if n)}, as Ranks explains)"
    return leader(ranking, metrics_in_words(item.metrics), among)


def leader(ranking: Ranking, criterion: str, among: str) -> str:
    """Who ranks first, and ahead of whom."""
    overview, (first, *level) = ranking.overview, leaders(ranking)
    lead = f"{_names([first, *level])} share" if level else f"{named(first)} has"
    if not ranking.is_tested:
        (dataset,) = ranking.ranks
        return f"On {named(dataset)}, {lead} the best mean {criterion} {among}; one dataset allows no test of ranks."
    best = ranking.frame["mean_rank"].iloc[0]
    start = f"By {criterion} on {overview.n_datasets} datasets, {lead} the best mean rank ({best:.2f}) {among}"
    if overview.friedman_p >= overview.alpha:
        return f"{start}, but that may be chance (Friedman's test, p = {overview.friedman_p:.2g})."
    behind, close = ranking.behind_first, ranking.level_with_first
    test, it = POSTHOC[overview.posthoc], named(first) if level else "it"
    if not behind:
        powerless = any(warning.kind == "powerless" for warning in ranking.warnings)
        ending = ", and with so few datasets never could" if powerless else ""
        return f"{start}, but {test} puts {it} ahead of no other{ending}."
    if len(behind) == len(ranking.frame) - 1:
        return f"{start}, and {test} puts {it} ahead of every other."
    unseparated = f", but does not separate it from {_names(close)}" if close else ""
    return f"{start}. {test} puts {it} ahead of {_names(behind[::-1])}{unseparated}."


def against_reference(result: ReferenceRanking | Comparison) -> list[str]:
    """A `Comparison` is of one dataset."""
    table: pd.DataFrame = result.compared if isinstance(result, Comparison) else result.frame
    how = "across the datasets" if isinstance(result, ReferenceRanking) else "split by split"
    sure = "probably" if result.testing.bayes else "significantly"
    better, worse = ("better", "worse")
    if isinstance(result, ReferenceRanking) and result.against:
        better, worse = "more robust", "less robust"
    words = {
        "better": f"{sure} {better}",
        "worse": f"{sure} {worse}",
        "equivalent": "practically equivalent",
        "tie": "undecided" if result.testing.bayes else "not significantly different",
        "degenerate": "apart by a constant that cannot be tested",
        "untested": "untested",
    }
    rows = list(zip(table["algorithm"].tolist(), table["verdict"].tolist(), strict=True))
    parts = []
    for verdict, text in words.items():
        if found := list(dict.fromkeys(name for name, given in rows if given == verdict)):
            parts.append(f"{_names(found) if len(found) <= 4 else len(found)} {'are' if found[1:] else 'is'} {text}")
    count = counted(len(set(table["algorithm"])), "algorithm")
    reference = result.marked(table["reference"].iloc[0])
    sentence = f"Of {count} tested {how} against {reference}, the reference, {'; '.join(parts)}."
    return [sentence, *(note.template for note in result.warnings if note.kind == "powerless")]


def _names(labels: list[str]) -> str:
    return f"{names(labels[:-1])} and {named(labels[-1])}" if 1 < len(labels) <= 4 else names(labels, 3)
