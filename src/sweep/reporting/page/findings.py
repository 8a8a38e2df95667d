"""A report's opening sentences. Each restates a table further down, and claims no more than its test."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from sweep.analysis import cell_details
from sweep.analysis.cell_details import without_diagnostics
from sweep.analysis.skipped_cells import TOO_FEW_ROWS
from sweep.errors import counted, listing
from sweep.metrics import metric_title
from sweep.reporting.figures.diagrams import POSTHOC_TITLES
from sweep.reporting.page.items import ReportItem, metrics_heading
from sweep.reporting.page.noise_findings import direction, extremes
from sweep.reporting.page.report_tables import ReportTables
from sweep.reporting.tables.layouts import ResultRow
from sweep.stats.descriptive import TOLERANCE
from sweep.stats.differences import TESTS


def missing(report: ReportTables) -> str:
    counts = cell_details.status_counts(report.cube).set_index("dataset")
    counts["too_few"] = (report.cube["status"] == TOO_FEW_ROWS).to_numpy().sum(axis=(1, 2, 3, 4))
    states = {"pending": "still pending", "failed": "failed", "too_few": "skipped for too few rows"}
    parts = [
        f"{counts[state].sum():,} {words} (on {listing(counts.index[counts[state] > 0], 4)})"
        for state, words in states.items()
        if counts[state].any()
    ]
    total = counted(int(counts[["done", *states]].to_numpy().sum()), "cell")
    return f"Incomplete: of {total}, {' and '.join(parts)}. Only finished cells count." if parts else ""


def findings(report: ReportTables, shown: Sequence[ReportItem]) -> list[str]:
    """From the items that the page opens with."""
    tables: dict[str, list[pd.DataFrame]] = {}
    for item in shown:
        if item.table is not None:
            tables.setdefault(item.name, []).append(item.table)
    sentences = [_leader(report, item) for item in shown if item.name == "ranks" and item.table is not None]
    sentences += dict.fromkeys(
        note.replace("Left out,", "Left out of the ranks,", 1)
        for table in tables.get("ranks", [])
        for note in _cautions(table, "notes")
    )
    sentences += [
        f"There are no ranks by {' and '.join(map(metric_title, item.metrics))}, for the reason given under Ranks."
        for item in shown
        if item.name == "ranks" and item.content is None and _entrants(report, item) > 1
    ]
    references = listing(dict.fromkeys(own["reference"].iloc[0] for own in tables.get("compare", [])))
    contrasts = {
        "compare": (f"with {references}", "the other algorithm"),
        "editing": (f"of an algorithm with itself at K/N = {report.ratios[-1]:g}", "the smaller ratio"),
        "loss": ("of noisy with clean labels, over all noise settings", "the noisy score"),
        "hubs-or-uniform": ("of noise on hubs with as much placed uniformly", "the score under noise on hubs"),
    }
    tested = False
    for name, (compared, subject) in contrasts.items():
        if name in tables:
            rows = [row for own in tables[name] for row in own.to_dict("records") if row["verdict"] != "reference"]
            if any(row["verdict"] != "untested" for row in rows):
                sentences.append(_tally(compared, subject, rows, report.testing.bayes))
                if "loss" in rows[0]:
                    sentences[-1] += f" {direction(tables[name])}"
                sentences += extremes(tables[name]) if name == "loss" else []
                tested = True
    if "compare" in tables and not tested:
        sentences.append("No two algorithms have 2 finished splits in common here, so no difference can be tested.")
    scores = tables.get("compare", []) + tables.get("scores", [])
    counted_tables = scores + tables.get("loss", []) + tables.get("hubs-or-uniform", [])
    sentences += dict.fromkeys(warning for table in counted_tables for warning in _cautions(table, "warnings"))
    sentences += dict.fromkeys(
        f"{metrics_heading(table['metric'][:1], '')}: {note[0].lower()}{note[1:]}"
        for table in counted_tables
        for note in _cautions(table, "notes")
    )
    return sentences + [_hubs(report, means) for means in tables.get("hubness", [])] + [_method(report)] * tested


def _entrants(report: ReportTables, item: ReportItem) -> int:
    """How many algorithms have cells for a item of ranks."""
    measures = [measure for measure in report.measures if measure.name in item.metrics]
    return int(np.any([report.covers(measure, report.view).any(axis=0) for measure in measures], axis=0).sum())


def _leader(report: ReportTables, item: ReportItem) -> str:
    table = item.table
    assert table is not None
    facts, best = table.attrs, table["mean_rank"].iloc[0]
    first, *level = table["algorithm"][table["mean_rank"] - best <= TOLERANCE]
    lead = f"{_names([first, *level])} share" if level else f"{first} has"
    measures = [own for own in report.measures if own.name in item.metrics]
    entrants = _entrants(report, item)
    metrics, field = " and ".join(map(metric_title, item.metrics)), f"of {len(table)} algorithms"
    field += f" ({entrants - len(table)} more left out, as Ranks explains)" * bool(entrants > len(table))
    if facts["n_datasets"] < 2:
        (dataset,) = facts["ranks"]
        return f"On {dataset}, {lead} the best mean {metrics} {field}; one dataset allows no test of ranks."
    start = f"By {metrics} on {facts['n_datasets']} datasets, {lead} the best mean rank ({best:.2f}) {field}"
    if facts["iman_davenport_p"] >= facts["alpha"]:
        return f"{start}, but that may be chance (Iman and Davenport's test, p = {facts['iman_davenport_p']:.2g})."
    pairs = report.ranks(measures, report.view, pairs=True)
    own = pairs[pairs["algorithm"] == first]
    behind, close = (own["other"][own["verdict"] == verdict].tolist() for verdict in ("better", "tie"))
    test, it = POSTHOC_TITLES[facts["posthoc"]], first if level else "it"
    if not behind:
        hopeless = any(isinstance(warning, Powerless) for warning in facts["warnings"])
        return f"{start}, but {test} puts {it} ahead of no other{', and with so few datasets never could' * hopeless}."
    if len(behind) == len(own):
        return f"{start}, and {test} puts {it} ahead of every other."
    unseparated = f", but does not separate it from {_names(close)}" * bool(close)
    return f"{start}. {test} puts {it} ahead of {_names(behind[::-1])}{unseparated}."


def _names(names: list[str]) -> str:
    return f"{listing(names[:-1])} and {names[-1]}" if 1 < len(names) <= 4 else listing(names, 3)


def _tally(compared: str, subject: str, rows: list[ResultRow], bayes: bool) -> str:
    verdicts = [row["verdict"] for row in rows]
    count, start = verdicts.count, f"Of {counted(len(verdicts), 'comparison')} {compared}"
    if set(verdicts) == {"tie"}:
        return f"{start}, none {'is decided' if bayes else 'shows a significant difference'}."
    words = {
        "worse": f"{subject} is {'probably' if bayes else 'significantly'} worse in",
        "better": "better in",
        "equivalent": "practically equivalent in",
        "tie": "undecided in" if bayes else "not significantly different in",
        "degenerate": "apart by a constant that cannot be tested in",
        "untested": "untested for want of splits in",
    }
    *parts, last = (
        f"{text} {count(verdict):,}{_lone(rows, verdict)}" if count(verdict) else f"{text} none"
        for verdict, text in words.items()
        if count(verdict) or verdict in ("worse", "better")
    )
    return f"{start}, {listing(parts)} and {last}."


def _lone(rows: list[ResultRow], verdict: str) -> str:
    """A single gain or loss is named."""
    first, *more = (row for row in rows if row["verdict"] == verdict)
    noise = f" with {first['noise']}" * ("loss" in first)
    return f" ({first['algorithm']} on {first['dataset']}{noise})" * (verdict in ("better", "worse") and not more)


def _method(report: ReportTables) -> str:
    testing, method = report.testing, TESTS[report.testing.test]
    start = f"Each comparison is on one dataset. {method.title}"
    if testing.bayes:
        return f"{start}: a verdict needs a probability above {1 - testing.alpha:g}."
    correction = "Holm's correction within each table" if testing.correction == "holm" else "no correction"
    overlap = "" if method.allows_for_overlap else " It takes overlapping splits as independent, so it finds too much."
    return (
        f"{start}, α = {testing.alpha:g}, {correction}.{overlap} "
        "Finding no difference does not show that there is none, least of all in a large table."
    )


def _cautions(table: pd.DataFrame, among: str) -> Iterator[str]:
    return (own for own in table.attrs[among] if isinstance(own, Caution))


def _hubs(report: ReportTables, means: pd.DataFrame) -> str:
    top = means.iloc[means["hubness_skewness"].argmax()]
    place = f"Hubness is highest on {top['dataset']}" if len(means) > 1 else f"Hubness on {top['dataset']}"
    unknown = without_diagnostics(report.cube, means)
    caveat = f" There are no diagnostics for {listing(unknown, 4)}." if unknown else ""
    return (
        f"{place}: the skewness is {top['hubness_skewness']:z.2f} at k = {top['hubness_k']}, "
        f"and {top['bad_hub_share']:.1%} of the training rows are bad hubs.{caveat}"
    )
