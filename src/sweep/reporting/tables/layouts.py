"""How a result is set for a reader. The layouts of `rank` and `table` are in `across_datasets`."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sweep.analysis.results import (
    Comparison,
    Contrast,
    Effects,
    Ranking,
    ReferenceRanking,
    ResultsTable,
    Robustness,
    Shares,
    SpaceComparison,
    Summary,
    TableResult,
    Tradeoff,
)
from sweep.analysis.spaces import at_which_k
from sweep.reporting.tables.across_datasets import against_reference, ranks, results_table
from sweep.reporting.tables.display import (
    DisplayTable,
    Names,
    TableCell,
    as_is,
    common_settings,
    display_as_is,
    mean_and_sd,
    number,
    percent,
    probability,
    records_of,
    text_of,
)
from sweep.reporting.tables.effects import effects, shares
from sweep.stats.descriptive import competing, is_least

ResultRow = dict[Any, Any]
_MOMENTS = ("mean", "sd", "n")
_POSTERIOR = {"p_worse": "P(worse)", "p_equivalent": "P(equivalent)", "p_better": "P(better)"}
_MARKS = {"better": "▲", "worse": "▼", "tie": "≈", "equivalent": "=", "degenerate": "degenerate", "untested": ""}


def display(result: TableResult) -> DisplayTable:
    layouts: dict[type, Callable[[Any], DisplayTable]] = {
        Summary: _summary,
        Comparison: _comparison,
        SpaceComparison: _spaces,
        Robustness: _robustness,
        Ranking: ranks,
        ReferenceRanking: against_reference,
        ResultsTable: results_table,
        Tradeoff: _tradeoff,
        Effects: effects,
        Shares: shares,
    }
    return layouts.get(type(result), display_as_is)(result)


def _summary(summary: Summary) -> DisplayTable:
    """A pivot's three columns for each value become one."""
    table, titles, names = summary.frame, summary.spread or [], Names(summary)
    laid_out = as_is(replace(summary, frame=table.iloc[:, : table.shape[1] - 3 * len(titles)]), names)
    most = max((int(table[f"{title} n"].max()) for title in titles), default=0)
    for title in titles:
        figures = table[[title, f"{title} sd", f"{title} n"]].to_numpy(float).tolist()
        for row, (mean, sd, n) in zip(laid_out.rows, figures, strict=True):
            row.append(TableCell(mean_and_sd(mean, sd, int(n), most) if n else "-"))
    laid_out.header += [names.in_column(summary.pivot, title) for title in titles]
    laid_out.right += [True] * len(titles)
    if most:
        laid_out.notes.insert(0, f"Mean ± sd over {most} splits." if most > 1 else "Each entry is of one split.")
    return laid_out.annotated(summary, names)


def _comparison(result: Comparison) -> DisplayTable:
    """As in Maia et al.: a row for each dataset, the reference first, the best mean in bold."""
    table = result.frame
    most = int(max(table["n"].max(), table["reference_n"].max()))
    first = [] if result.reference is None else [table["reference"].iloc[0]]
    shown = table if result.reference is None else result.compared
    algorithms, names = list(dict.fromkeys(shown["algorithm"])), Names(result)

    def cells(rows: list[ResultRow]) -> list[TableCell]:
        by_name = {row["algorithm"]: row for row in rows}
        entries = [by_name.get(name) for name in algorithms]
        if first:
            entries.insert(0, {key: rows[0][f"reference_{key}"] for key in _MOMENTS} | {"verdict": "reference"})
        best = _best(entries, result.higher_is_better[rows[0]["metric"]])
        return [
            TableCell(mean_and_sd(row["mean"], row["sd"], row["n"], most), bold, _mark(row)) if row else TableCell("-")
            for row, bold in zip(entries, best, strict=True)
        ]

    keys = ["dataset", "noise", "metric"] if result.across_ratios else ["dataset", "ratio", "noise", "metric"]
    columns = [names.in_column("algorithm", name) for name in (*first, *algorithms)]
    laid_out = _grouped(shown, keys, columns, cells, names)
    record = map(_wins, map(result.record.get, algorithms))
    blanks = [""] * (len(laid_out.header) - len(algorithms) - 1)
    laid_out.footer = [list(map(TableCell, ["wins/ties/losses", *blanks, *record]))]
    if result.across_ratios:
        kept = shown.groupby("algorithm", sort=False)["kept"].mean()
        of_reference = shown.drop_duplicates(keys)["reference_kept"].mean()
        shares = map(percent, [of_reference, *kept[algorithms]])
        laid_out.footer.append(list(map(TableCell, ["mean share kept", *blanks[1:], *shares])))
    laid_out.best_of, laid_out.uneven = "row", len({*table["n"], *table["reference_n"]}) > 1
    laid_out.notes = [_legend(result, columns[0] if first else f"itself at {result.reference_at}")]
    return laid_out.annotated(result, names)


def _spaces(result: SpaceComparison) -> DisplayTable:
    """A row for each comparison, since each has a reference of its own."""
    table, names = result.frame, Names(result)
    most = int(max(table["n"].max(), table["reference_n"].max()))

    def cells(rows: list[ResultRow]) -> list[TableCell]:
        (row,) = rows
        own = mean_and_sd(row["mean"], row["sd"], row["n"], most)
        other = mean_and_sd(row["reference_mean"], row["reference_sd"], row["reference_n"], most)
        gap = f"{number(row['difference'], _size(row))} {_interval(row)}".strip()
        skewness = "-" if math.isnan(row["skewness"]) else f"{row['reference_skewness']:z.2f} to {row['skewness']:z.2f}"
        reference = TableCell(names.in_column("reference", row["reference"]))
        return [reference, TableCell(own), TableCell(other), TableCell(gap, detail=_mark(row)), TableCell(skewness)]

    columns = ["reference", "score", "reference's", "difference", "skewness"]
    laid_out = _grouped(table, ["dataset", "ratio", "noise", "metric", "algorithm"], columns, cells, names)
    laid_out.right[-len(columns)] = False
    meaning = _estimate_of(result, "the score minus the reference's")
    laid_out.notes = [
        f"Each reference is the same algorithm in another space. Mean ± sd; the difference is {meaning}.",
        _legend(result, "the reference"),
        f"The skewness is space_hubness_skewness{at_which_k(table)}, from the reference's space to the algorithm's.",
    ]
    return laid_out.annotated(result, names)


def _robustness(result: Robustness) -> DisplayTable:
    """A row for each algorithm and kind of noise, with the rate growing to the right."""
    clean, names = result.against == "clean", Names(result)
    table = result.frame.fillna({"noise_rate": math.inf})  # noise without a rate comes last
    rates, most = sorted(set(table["noise_rate"])), int(table["n_pairs"].max())

    def loss(row: ResultRow) -> TableCell:
        fewer = f" (n={row['n_pairs']})" if row["n_pairs"] < most else ""
        return TableCell(f"{number(row['loss'], _size(row))} {_interval(row)}".strip() + fewer, detail=_mark(row))

    def cells(rows: list[ResultRow]) -> list[TableCell]:
        by_rate = {row["noise_rate"]: row for row in rows}
        losses = [loss(by_rate[rate]) if rate in by_rate else TableCell("-") for rate in rates]
        mean, sd, n = (rows[0][f"reference_{key}"] for key in _MOMENTS)
        return [TableCell(mean_and_sd(mean, sd, n, most)), *losses] if clean else losses

    columns = [f"loss at {rate:g}" if rate < math.inf else "loss (no rate)" for rate in rates]
    columns = ["clean", *columns] if clean else [f"extra {column}" for column in columns]
    # A title is of one rate, so it can name a row only if that has no other.
    settings = dict.fromkeys(
        zip(*(table[key].tolist() for key in ("noise", "noise_series", "noise_rate")), strict=True)
    )
    n_rates = Counter(series for _, series, _ in settings)
    titled = [setting for setting in settings if setting[0] in result.titles.by_label]
    alone = {series: label for label, series, _ in titled if n_rates[series] == 1}
    renamed = table.assign(noise=[alone.get(series, series) for series in table["noise_series"].tolist()])
    laid_out = _grouped(renamed, ["dataset", "ratio", "algorithm", "noise", "metric"], columns, cells, names)
    against = result.baseline
    meaning = _estimate_of(result, f"how much worse the score is than with {against}")
    laid_out.notes = [f"A loss is {meaning}.", _legend(result, f"with {against}")]
    if named := [
        f"{names(label)} is {text_of(series)} at {rate:g}" for label, series, rate in titled if series not in alone
    ]:
        laid_out.notes.append(f"{'; '.join(named)}.")
    return laid_out.annotated(result, names)


def display_effects(result: Contrast) -> DisplayTable:
    """A row for each comparison, with its interval and its effect size."""
    gap, meaning = "difference", "the algorithm's score minus the reference's"
    if isinstance(result, Robustness):
        gap, meaning = "loss", "how much worse the score is"
    chances = _POSTERIOR if result.testing.bayes else {"p": "p", "p_adjusted": "adjusted p"}

    shares = {key: key.replace("_", " ") for key in ("kept", "reference_kept") if key in result.frame}

    def cells(rows: list[ResultRow]) -> list[TableCell]:
        (row,) = rows
        mean, reference, change = (number(row[key], _size(row)) for key in ("mean", "reference_mean", gap))
        sizes = [mean, reference, row["n_pairs"], change, _interval(row), number(row["effect_size"], 10)]
        tests = [*(probability(row[key]) for key in chances), row["verdict"]]
        return [TableCell(str(text) or "-") for text in (*sizes, *tests, *(percent(row[key]) for key in shares))]

    columns = ["mean", "reference mean", "n", gap, "interval", "effect size", *chances.values(), "verdict"]
    keys = ["dataset", "ratio", "algorithm", "noise", "metric", "reference"]
    names = Names(result)
    laid_out = _grouped(result.compared, keys, [*columns, *shares.values()], cells, names)
    effect = result.testing.method.effect
    laid_out.notes = [f"The {gap} is {_estimate_of(result, meaning)}. The effect size is {effect}."]
    return laid_out.annotated(result, names)


def _tradeoff(result: Tradeoff) -> DisplayTable:
    """A row for each algorithm, from the smallest to the largest."""
    table, overall = result.frame, result.frame is result.overall
    if table.empty:
        return display_as_is(result)
    most, names = int(result.per_dataset["n"].max()), Names(result)

    def cells(rows: list[ResultRow]) -> list[TableCell]:
        (row,) = rows
        score = number(row["score"]) if overall else mean_and_sd(row["mean"], row["sd"], row["n"], most)
        place = "on the front" if row["front"] else row.get("flag") or f"behind {names(row['dominated_by'])}"
        fronts = [TableCell(f"{row['n_fronts']} of {row['n_datasets']}")] if overall else []
        return [TableCell(percent(row["kept"])), TableCell(score), *fronts, TableCell(text_of(place))]

    columns = ["kept", "score", *(["datasets' fronts"] if overall else []), "overall" if overall else "place"]
    keys = ["algorithm", "noise", "metric"] if overall else ["dataset", "algorithm", "noise", "metric"]
    laid_out = _grouped(table, keys, columns, cells, names)
    laid_out.right[-1] = False
    return laid_out.annotated(result, names)


def _grouped(
    table: pd.DataFrame,
    keys: list[str],
    columns: list[str],
    cells: Callable[[list[ResultRow]], list[TableCell]],
    names: Names,
) -> DisplayTable:
    """A row for each combination of the keys. Those that never vary go to the title, but for the first."""
    records = records_of(table)
    varying = [key for key in keys if key == keys[0] or len({record[key] for record in records}) > 1]
    groups: dict[tuple[Any, ...], list[ResultRow]] = {}
    for record in records:
        groups.setdefault(tuple(record[key] for key in varying), []).append(record)
    rows = [[*map(TableCell, map(names.in_column, varying, labels)), *cells(group)] for labels, group in groups.items()]
    title = common_settings(table, [key for key in keys if key not in varying], names)
    return DisplayTable([*varying, *map(text_of, columns)], rows, [False] * len(varying) + [True] * len(columns), title)


def _best(entries: list[ResultRow | None], higher_is_better: bool) -> list[bool]:
    means, n = np.array([(row["mean"], row["n"]) if row else (np.nan, 0) for row in entries]).T
    return list(map(bool, is_least(competing(-means if higher_is_better else means, n))))


def _mark(row: ResultRow) -> str:
    mark = _MARKS.get(row["verdict"], "")
    if row["verdict"] in ("reference", "untested", "degenerate"):
        return mark
    if "p_better" in row:
        return f"{mark} ({row['p_better']:.2f}/{row['p_equivalent']:.2f}/{row['p_worse']:.2f})"
    adjusted = "" if row["correction"] == "none" else f", {probability(row['p_adjusted'])}"
    return f"{mark} ({probability(row['p'])}{adjusted})"


def _legend(result: Contrast, against: str) -> str:
    marks = f"▲ better and ▼ worse than {against}"
    if result.testing.bayes:
        return f"{marks}, = equivalent, ≈ undecided; in brackets P(better)/P(equivalent)/P(worse)."
    adjusted = "" if result.testing.correction == "none" else ", then the adjusted p that decides"
    return f"{marks}, ≈ no significant difference; in brackets p{adjusted}."


def _wins(record: dict[str, int] | None) -> str:
    if not record:
        return ""
    untested = f" ({record['untested']} untested)" if record["untested"] else ""
    return f"{record['wins']}/{record['ties']}/{record['losses']}{untested}"


def _size(row: ResultRow) -> float:
    """A difference gets the decimals of the scores that it lies between."""
    return float(np.fmax(abs(row["mean"]), abs(row["reference_mean"])))


def _interval(row: ResultRow) -> str:
    low, high, like = row["ci_low"], row["ci_high"], _size(row)
    return f"[{number(low, like)}, {number(high, like)}]" if math.isfinite(low) else ""


def _estimate_of(result: Contrast, meaning: str) -> str:
    testing = result.testing
    kind = f"{testing.level} credible" if testing.bayes else f"unadjusted {testing.level} confidence"
    return f"{testing.method.estimate} of {meaning}, with its {kind} interval"
