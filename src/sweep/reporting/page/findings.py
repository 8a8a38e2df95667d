"""The counts and cautions after a report's answer. Each restates a table, and claims no more than its test."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pandas as pd

from sweep.analysis.details import without_diagnostics
from sweep.analysis.duplicates import counted_once
from sweep.analysis.notes import Note, named, names
from sweep.analysis.results import Contrast, Ranking, Robustness, SpaceComparison, TableResult, Tradeoff, compared_noise
from sweep.errors import counted, listing
from sweep.metrics import metric_title
from sweep.reporting.page.answer import n_entrants
from sweep.reporting.page.item import ReportItem, metrics_heading
from sweep.reporting.page.noise_findings import direction, extremes
from sweep.reporting.page.report_tables import ReportTables
from sweep.reporting.page.size_findings import fronts, own_sizes
from sweep.reporting.page.space_findings import space_changes
from sweep.reporting.tables.layouts import ResultRow


def findings(report: ReportTables, shown: Sequence[ReportItem]) -> list[str]:
    """From the items that the page opens with."""
    shown = [item for item in shown if item.section != "robustness" or item.noise is None]
    results: dict[str, list[TableResult]] = defaultdict(list)
    for item in shown:
        if item.result:
            results[item.name].append(item.result)
    sentences = [remark.template for remark in report.remarks]
    sentences += dict.fromkeys(
        f"Left out of the ranks{_which(item, results)}, {note.omitted}" if note.omitted else note.template
        for item in shown
        if item.section == "ranks" and isinstance(item.result, Ranking)
        for note in _cautions(item.result.notes)
        if item.name == "ranks" or not note.omitted  # those across ratios would nearly repeat them
    )
    sentences += [
        f"There are no ranks by {' and '.join(map(metric_title, item.metrics))}, for the reason given under Ranks."
        for item in shown
        if item.name == "ranks" and item.content is None and n_entrants(report, item) > 1
    ]
    sentences += [text for result in results["tradeoff"] if isinstance(result, Tradeoff) for text in fronts(result)]
    sentences += own_sizes(report)
    if unedited := report.only_at_ratio_one(report.view, own_size=False):
        sentences.append(
            f"The ranks and verdicts at K/N = {report.view.ratio:g} lack those that run at K/N = 1 only: "
            f"{names(unedited, 8)}. For findings on them{' and their spaces' * report.has_spaces}, "
            "write the report with --ratio 1."
        )
    tallies = list(_tallies(report, results))
    sentences += tallies
    sentences += [item.notes[0] for item in shown if item.name == "loss-ranks" and item.result]
    if results["compare"] and not tallies:
        sentences.append("No two algorithms have 2 finished splits in common here, so no difference can be tested.")
    sentences += [
        text for result in results["spaces"] if isinstance(result, SpaceComparison) for text in space_changes(result)
    ]
    kinds = ("compare", "scores", "spaces", "loss", "hubs-or-uniform", "beyond-uniform")
    tables = [result for name in kinds for result in results[name]]
    sentences += dict.fromkeys(warning.template for result in tables for warning in _cautions(result.warnings))
    sentences += dict.fromkeys(
        f"{metrics_heading(result.frame['metric'][:1], '')}: {note.clause}"
        for result in tables
        for note in _cautions(result.notes)
    )
    sentences += [_hubs(report, means.frame) for means in results["hubness"]]
    return [*sentences, _method(report)] if tallies else sentences


def _which(ranks: ReportItem, results: dict[str, list[TableResult]]) -> str:
    return f" by {' and '.join(map(metric_title, ranks.metrics))}" if len(results["ranks"]) > 1 else ""


def _tallies(report: ReportTables, results: dict[str, list[TableResult]]) -> Iterator[str]:
    references = listing(
        dict.fromkeys(result.marked(result.frame["reference"].iloc[0]) for result in results["compare"])
    )
    noises = {name: [result for result in results[name] if isinstance(result, Robustness)] for name in results}
    labels = "data" if any(result.changes_inputs for result in noises.get("loss", ())) else "labels"
    placed = compared_noise(noises["beyond-uniform"]) if noises.get("beyond-uniform") else ""
    contrasts = {
        "compare": (f"with {references}", "the other algorithm"),
        "editing": (f"of an algorithm with itself at K/N = {report.ratios[-1]:g}", "the smaller ratio"),
        "loss": (f"of noisy with clean {labels}, over all noise settings", "the noisy score"),
        "hubs-or-uniform": ("of noise on hubs with as much placed uniformly", "the score under noise on hubs"),
        "beyond-uniform": (f"of {placed} with as much placed uniformly", f"the score under {placed}"),
    }
    for name, (compared, subject) in contrasts.items():
        tables = [counted_once(own.compared, own.originals) for own in results[name] if isinstance(own, Contrast)]
        rows = [row for table in tables for row in table.to_dict("records")]
        if any(row["verdict"] != "untested" for row in rows):
            tally = _tally(compared, subject, rows, report.testing.bayes)
            losses = noises[name]
            yield f"{tally} {direction(losses)}" if losses else tally
            if name == "loss":
                yield from extremes(losses)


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
        "untested": "untested, with too few splits, in",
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
    if more or verdict not in ("better", "worse"):
        return ""
    noise = f" with {named(first['noise'])}" if "loss" in first else ""
    return f" ({named(first['algorithm'])} on {named(first['dataset'])}{noise})"


def _method(report: ReportTables) -> str:
    testing, method = report.testing, report.testing.method
    start = f"Each comparison is on one dataset. {method.title}"
    if testing.bayes:
        return f"{start}: a verdict needs a probability above {1 - testing.alpha:g}."
    correction = "Holm's correction within each table" if testing.correction == "holm" else "no correction"
    overlap = "" if method.allows_for_overlap else " It takes overlapping splits as independent, so it finds too much."
    return (
        f"{start}, α = {testing.alpha:g}, {correction}.{overlap} "
        "Finding no difference does not show that there is none, least of all in a large table."
    )


def _cautions(notes: list[Note]) -> list[Note]:
    return [note for note in notes if note.kind not in ("remark", "stored")]


def _hubs(report: ReportTables, means: pd.DataFrame) -> str:
    top = means.iloc[means["hubness_skewness"].argmax()]
    place = f"Hubness {'is highest ' * (len(means) > 1)}on {named(top['dataset'])}"
    if report.has_spaces:
        place += ", in the dataset's own space"
    unknown = without_diagnostics(report.cells, means)
    caveat = f" There are no diagnostics for {names(unknown, 4)}." if unknown else ""
    return (
        f"{place}: the skewness is {top['hubness_skewness']:z.2f} at k = {top['hubness_k']}, "
        f"and {top['bad_hub_share']:.1%} of the training rows are bad hubs.{caveat}"
    )
