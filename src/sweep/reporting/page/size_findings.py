"""What a report's findings say of size: who chooses their own, and who is on the Pareto front."""

from collections.abc import Iterator

from sweep.analysis.notes import named, names
from sweep.analysis.results import Tradeoff
from sweep.errors import counted, listing
from sweep.metrics import metric_title
from sweep.reporting.page.report_tables import ReportTables
from sweep.reporting.tables.display import number, percent

_MOST_NAMED = 8


def fronts(result: Tradeoff) -> Iterator[str]:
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
    if len(members) > _MOST_NAMED:  # both ends matter: the smallest and the best
        half = _MOST_NAMED // 2
        members[half:-half] = [f"{len(members) - 2 * half} more"]
    datasets = counted(int(table["n_datasets"].iloc[0]), "dataset")
    yield (
        f"Set against the share of rows kept, the mean {metric} on {datasets} puts {len(front)} of {len(table)} "
        f"algorithms and ratios on the Pareto front: {listing(members)}. The front is not a significance test."
    )
    if left_out := result.left_out[table["metric"].iloc[0]]:
        yield f"Left out of the front in {metric}, as results are missing or unusable: {names(left_out, 12)}."


def own_sizes(report: ReportTables) -> Iterator[str]:
    """The ratio in the findings' heading says nothing of these."""
    shares = report.own_shares(report.view.noise)
    if not shares:
        return
    listed = listing((f"{named(name)} {percent(share)}" for name, share in shares.items()), 20)
    yield f"K/N does not tell how many training rows these algorithms keep. On average they keep: {listed}."
    if absent := report.only_at_ratio_one(report.view):
        yield (
            f"The counts of verdicts here lack the {counted(len(absent), 'algorithm')} choosing their own size, which "
            "the page has at K/N = 1. For findings on those, write the report with --ratio 1."
        )
