"""The page's headline and findings. Each restates a table further down, and claims no more than its test."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from sweep.analysis.notes import named, names
from sweep.analysis.options import Testing
from sweep.analysis.results import Comparison, Effects, Ranking, ReferenceRanking
from sweep.errors import counted
from sweep.metrics import metric_title
from sweep.reporting.page.item import Finding, metrics_in_words
from sweep.reporting.tables.across_datasets import from_the_reference
from sweep.reporting.tables.display import Names, records_of
from sweep.reporting.tables.effects import estimate_text, level_text
from sweep.stats.descriptive import TOLERANCE

_MOST_FINDINGS = 5
_REFERENCE = "Reference"
_TOPICS = {"ratio": "K/N", "noise": "Noise", "learner": "Learner", "selector": "Selector", "filter": "Filter"}
_VERDICTS = {"better": "significantly better", "worse": "significantly worse", "tie": "not significant"}


def headline(ranking: Ranking, has_unranked: bool) -> str:
    ranks, metrics = ranking.frame["mean_rank"], metrics_in_words(ranking.inputs.metrics)
    first, *level = leaders = ranking.frame["algorithm"][ranks - ranks.iloc[0] <= TOLERANCE].tolist()
    who = " and ".join(map(named, leaders)) if len(leaders) < 3 else names(leaders, 3)
    among = f" among the {len(ranks)} that are ranked" if has_unranked else ""
    if not ranking.is_tested:
        (dataset,) = ranking.inputs.datasets
        return f"{who} {'share' if level else 'has'} the best mean {metrics} on {named(dataset)}{among}."
    lead = f"{who} {'share first place' if level else 'ranks first'} by {metrics}{among}"
    n_behind, n_others = len(ranking.behind_first), len(ranks) - 1
    if not n_behind:
        return f"{lead}, but not significantly."
    others = "every other" if n_behind == n_others else f"{n_behind} of the {n_others} others"
    return f"{lead}{f'. {named(first)} is' if level else ','} significantly ahead of {others}."


def _too_few(family: list[dict[str, Any]], testing: Testing) -> str:
    """Where no effect could be significant, "not significant" would read as if there were none."""
    most = max(row["n_datasets"] for row in family)
    return (
        "" if testing.can_find(most, len(family)) else f"too few datasets to test{' so many' * testing.can_find(most)}"
    )


def on_reference(result: ReferenceRanking | Comparison, sign: int) -> list[Finding]:
    """A `Comparison` is of one dataset. `sign` is 1 if more of the metric is better, and −1 if less is."""
    table = result.compared if isinstance(result, Comparison) else result.frame
    rows = [row for row in records_of(table) if row["verdict"] != "untested"]
    if not rows:
        return []
    # The table's verdicts are on the other algorithm.
    ahead, behind = (sum(row["verdict"] == verdict for row in rows) for verdict in ("worse", "better"))
    sure = "probably" if result.testing.bayes else "significantly"
    place = f" on {named(rows[0]['dataset'])}" if isinstance(result, Comparison) else ""
    record = f"better than {ahead or 'none'} and worse than {behind or 'none'}"
    verdicts = f"it is {sure} {record if ahead or behind else 'different from none'} of {counted(len(rows), 'other')}"
    if not (place or result.testing.bayes) and (too_few := _too_few(rows, result.testing)):
        n_beaten = sum(row["losses"] > row["wins"] for row in rows)
        verdicts = f"it wins more often than it loses against {n_beaten} of {counted(len(rows), 'other')} ({too_few})"
    text = f"in {metric_title(rows[0]['metric'])}{place}, {verdicts}"
    if estimated := [row for row in rows if not math.isnan(row.get("effect", math.nan))]:
        rival = from_the_reference(max(estimated, key=lambda row: sign * row["effect"]))
        text += f", and against its best rival, {named(rival['reference'])}, it scores {estimate_text(rival)}"
    return [Finding(_REFERENCE, result.marked(rows[0]["reference"]), text)]


def on_effects(result: Effects, chosen: object = None) -> list[Finding]:
    """For each factor, the effect of the `chosen` level, or else its largest. The result is of one metric."""

    def size(row: dict[str, Any]) -> float:
        return float(abs(np.log(row["effect"]) if row["scale"] == "ratio" else row["effect"]))

    rows, found = [row for row in records_of(result.frame) if not math.isnan(row["effect"])], dict[str, Finding]()
    for row in sorted(rows, key=lambda row: (row["level"] != chosen, -size(row))):
        factor = row["factor"]
        level, reference = (level_text(factor, row[key], Names(result)) for key in ("level", "reference"))
        family = [other for other in rows if other["factor"] == factor]
        which = "The largest effect is of " if len(family) > 1 and row["level"] != chosen else ""
        subject = f"{which}{level} against {reference}"
        verdict = _too_few(family, result.testing) or _VERDICTS.get(row["verdict"], "untested")
        text = f"{metric_title(row['metric'])} {estimate_text(row)} ({verdict})"
        found.setdefault(factor, Finding(_TOPICS.get(factor, factor), subject, text))
    return list(found.values())


def gathered(findings: Iterable[Finding]) -> list[tuple[str, str]]:
    """A paragraph for each topic. The parts of an algorithm, the weightiest first, get the room that is left."""
    clauses: dict[str, dict[str, list[str]]] = {}
    for topic, subject, clause in findings:
        clauses.setdefault(topic, {}).setdefault(subject, []).append(clause)
    kept = sorted(clauses, key=lambda topic: topic not in (_REFERENCE, "K/N", "Noise"))[:_MOST_FINDINGS]
    return [
        (topic, " ".join(f"{subject}: {'; '.join(own)}." for subject, own in subjects.items()))
        for topic, subjects in clauses.items()
        if topic in kept
    ]
