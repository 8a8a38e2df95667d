"""The counts and cautions after a report's answer. Each restates a table, and claims no more than its test."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from sweep.analysis.details import without_diagnostics
from sweep.analysis.duplicates import counted_once
from sweep.analysis.notes import Note, named, names
from sweep.analysis.results import Contrast, Ranking, Robustness, SpaceComparison, TableResult, Tradeoff, compared_noise
from sweep.analysis.space_comparison import gains
from sweep.analysis.spaces import at_which_k
from sweep.errors import counted, listing
from sweep.metrics import metric_title
from sweep.reporting.page.answer import n_entrants
from sweep.reporting.page.item import ReportItem, metrics_heading
from sweep.reporting.page.report_tables import ReportTables
from sweep.reporting.tables.display import number, percent
from sweep.reporting.tables.layouts import ResultRow
from sweep.stats.descriptive import TOLERANCE, competing

_MOST_ON_A_FRONT = 8
_MOST_CHANGES = 8
_LEAST_DATASETS_CORRELATED = 5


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
    sentences += [text for result in results["tradeoff"] if isinstance(result, Tradeoff) for text in _fronts(result)]
    sentences += _own_sizes(report)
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
        text for result in results["spaces"] if isinstance(result, SpaceComparison) for text in _space_changes(result)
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
            yield f"{tally} {_direction(losses)}" if losses else tally
            if name == "loss":
                yield from _extremes(losses)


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


def _direction(results: list[Robustness]) -> str:
    """What the losses show beside their verdicts, which a large family of tests leaves mostly at ties."""
    losses = np.concatenate([counted_once(result.frame, result.originals)["loss"] for result in results])
    n_estimates = int((~np.isnan(losses)).sum())
    text = f"Significant or not, the estimate is a loss in {(losses > 0).sum():,} of {n_estimates:,}"
    if n_estimates < len(losses):
        text += f" ({len(losses) - n_estimates:,} more without an estimate)"
    sizes = [_median_loss(result) for result in results if result.frame["relative_loss"].notna().any()]
    return f"{text}; the median loss is {' and '.join(sizes)}." if sizes else f"{text}."


def _median_loss(result: Robustness) -> str:
    table = result.frame
    metric, shares = metric_title(table["metric"].iloc[0]), table["relative_loss"]
    base = f"clean {metric}" if result.against == "clean" else f"{metric} under uniform noise"
    details = f"range {shares.min():z.1%} to {shares.max():z.1%}"
    if n_undefined := int((table["loss"].notna() & shares.isna()).sum()):
        details += f", without {n_undefined:,} where that is 0"
    median = np.nanmedian(_copies_as_one(_by_place(table, "relative_loss"), result))
    return f"{median:z.1%} of the {base} ({details})"


def _extremes(results: list[Robustness]) -> Iterator[str]:
    """The most and the least robust algorithm, and what is left out of that order."""
    parts, omissions = [], []
    for result in results:
        table = result.frame
        metric = metric_title(table["metric"].iloc[0])
        shares, left_out = _comparable_shares(table)
        if shares.empty or shares.shape[1] < 2:
            if table["algorithm"].nunique() > 1:
                omissions.append(f"In {metric}, too few algorithms have all their results for an order of robustness.")
            continue
        medians = _copies_as_one(shares, result).median()
        if medians.max() - medians.min() > TOLERANCE:
            least, most = (_named_at(medians, end) for end in (medians.min(), medians.max()))
            parts.append(f"in {metric}, the smallest for {least} and the largest for {most}")
        if left_out:
            omissions.append(f"Left out of the order in {metric}, as results are missing: {listing(left_out, 12)}.")
    if parts:
        yield (
            f"The median relative loss to noise is, {'; '.join(parts)}. "
            "These medians were not tested for significance, and an algorithm that starts worse has less to lose."
        )
    yield from omissions


def _by_place(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """A row for each dataset and noise setting, and a column for each algorithm in the table's order."""
    wide = table.pivot(index=["dataset", "noise"], columns="algorithm", values=column)
    return wide.reindex(columns=table["algorithm"].unique())


def _copies_as_one(shares: pd.DataFrame, result: Robustness) -> pd.DataFrame:
    """Datasets of the same data weigh as one, with the mean of their shares."""
    return shares.rename(index=result.originals, level="dataset").groupby(["dataset", "noise"]).mean()


def _comparable_shares(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Relative losses without a gap, and the algorithms and places that had to go.

    An algorithm with gaps goes, so that it takes no dataset from the others. Only if that leaves no two
    algorithms, as in a cube that is still filling, do the places with gaps go instead.
    """
    every_share, n_pairs = _by_place(table, "relative_loss"), _by_place(table, "n_pairs")
    rivals = competing(every_share.to_numpy(), n_pairs.fillna(0).to_numpy())
    shares = every_share.where(~np.isnan(rivals)).dropna(how="all")
    complete = shares.dropna(axis=1)
    if complete.shape[1] < 2:
        complete = shares.dropna(axis=1, how="all").dropna()
    algorithms = [named(name) for name in every_share if name not in complete]
    places = [
        f"{named(dataset)} with {named(noise)}" for dataset, noise in every_share.index.difference(complete.index)
    ]
    return complete, algorithms + places


def _named_at(medians: "pd.Series[float]", end: float) -> str:
    first, *level = medians.index[(medians - end).abs() <= TOLERANCE]
    others = f", level with {counted(len(level), 'other')}" if level else ""
    return f"{named(first)} ({end:z.1%}{others})"


def _fronts(result: Tradeoff) -> Iterator[str]:
    """The result is of one metric."""
    table = result.overall
    if table.empty:
        return
    front, metric = table[table["front"]], metric_title(table["metric"].iloc[0])
    unit = "" if table["combined"].iloc[0] == "mean" else " times the best"
    members = [
        f"{named(row['algorithm'])} (keeps {percent(row['kept'])}, {number(row['score'])}{unit})"
        for row in front.to_dict("records")
    ]
    if len(members) > _MOST_ON_A_FRONT:  # both ends matter: the smallest and the best
        half = _MOST_ON_A_FRONT // 2
        members[half:-half] = [f"{len(members) - 2 * half} more"]
    datasets = counted(int(table["n_datasets"].iloc[0]), "dataset")
    yield (
        f"Set against the share of rows kept, the mean {metric} on {datasets} puts {len(front)} of {len(table)} "
        f"algorithms and ratios on the Pareto front: {listing(members)}. The front is not a significance test."
    )
    if left_out := result.left_out[table["metric"].iloc[0]]:
        yield f"Left out of the front in {metric}, as results are missing or unusable: {names(left_out, 12)}."


def _own_sizes(report: ReportTables) -> Iterator[str]:
    """The ratio in the findings' heading says nothing of these."""
    shares = report.own_shares(report.view.noise)
    if not shares:
        return
    listed = listing((f"{named(name)} {percent(share)}" for name, share in shares.items()), 20)
    yield f"K/N does not tell how many training rows these algorithms keep. On average they keep: {listed}."
    if absent := report.only_at_ratio_one(report.view):
        yield (
            f"The counts of verdicts here lack {counted(len(absent), 'algorithm')} whose selector chooses its own "
            "size. The page has such algorithms at K/N = 1. For findings on those, write the report with --ratio 1."
        )


def _space_changes(result: SpaceComparison) -> Iterator[str]:
    """The result is of one metric."""
    metric = metric_title(result.frame["metric"].iloc[0])
    changes = list(gains(result).groupby("change", sort=False))
    for change, rows in changes[:_MOST_CHANGES]:
        # Datasets of the same data weigh as one.
        by_dataset = rows.dropna(subset=["fall", "gain"]).groupby(rows["dataset"].map(result.originals))
        means = by_dataset[["reference_skewness", "skewness", "fall", "gain"]].mean()
        verdicts = _verdicts_on_change(counted_once(rows, result.originals), metric, result.testing.bayes)
        yield f"With {change}, {verdicts}.{_change_in_hubness(means, rows)}"
    if rest := [str(change) for change, _ in changes[_MOST_CHANGES:]]:
        yield f"Spaces has {counted(len(rest), 'more change')} for {metric}: {listing(rest, 4)}."


def _verdicts_on_change(rows: pd.DataFrame, metric: str, bayes: bool) -> str:
    better, worse = (int((rows["verdict"] == verdict).sum()) or "none" for verdict in ("better", "worse"))
    n_untested = int(rows["verdict"].isin(["untested", "degenerate"]).sum())
    untested = f" ({n_untested:,} cannot be tested)" if n_untested else ""
    return (
        f"{metric} is {'probably' if bayes else 'significantly'} better in {better} and worse in {worse} of "
        f"{counted(len(rows), 'comparison')} with the same algorithm without that change{untested}"
    )


def _change_in_hubness(means: pd.DataFrame, rows: pd.DataFrame) -> str:
    """`means` has a row for each dataset."""
    if means.empty:
        return ""
    before, after = means["reference_skewness"].median(), means["skewness"].median()
    known = rows.dropna(subset=["fall", "gain"])
    subject = f" The skewness{at_which_k(known) if known['hubness_k'].nunique() > 1 else ''}"
    if unknown := [name for name in rows["dataset"].unique() if name not in set(known["dataset"])]:
        subject += f", which is unknown for {names(unknown, 4)},"
    if len(means) == 1:
        return f"{subject} goes from {before:z.2f} to {after:z.2f}."
    text = (
        f"{subject} falls on {(means['fall'] > 0).sum()} of {len(means)} datasets, "
        f"and its median goes from {before:z.2f} to {after:z.2f}."
    )
    if len(means) >= _LEAST_DATASETS_CORRELATED and means[["fall", "gain"]].nunique().min() > 1:
        correlation = means["fall"].rank().corr(means["gain"].rank())
        text += f" Across them, the rank correlation of that fall with the gain is {correlation:z.2f} (not tested)."
    return text
