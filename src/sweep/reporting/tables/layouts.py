"""How the tables of `query`, `compare`, `robustness` and `rank` are set for a reader."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sweep.reporting.tables.display import (
    BOLD,
    DisplayTable,
    TableCell,
    display_as_is,
    mean_and_sd,
    number,
    probability,
    text_of,
)
from sweep.stats.descriptive import difference

if TYPE_CHECKING:
    from sweep.stats.differences import DifferenceTest

ResultRow = dict[Any, Any]
_CHANCES = {"p_adjusted": "adjusted p", "p_worse": "P(worse)", "p_equivalent": "P(equivalent)", "p_better": "P(better)"}
_MARKS = {"better": "▲", "worse": "▼", "tie": "≈", "equivalent": "=", "degenerate": "degenerate", "untested": ""}
# By column, its heading and its format.
HUBNESS_COLUMNS = {
    "hubness_skewness": ("skewness", "{:z.2f}"),
    "hub_share": ("hubs", "{:.1%}"),
    "antihub_share": ("anti-hubs", "{:.1%}"),
    "bad_hub_share": ("bad hubs", "{:.1%}"),
    "robin_hood": ("Robin Hood index", "{:.3f}"),
    "duplicate_share": ("duplicates", "{:.1%}"),
}


def display_summary(table: pd.DataFrame) -> DisplayTable:
    """Of `sweep.query`. A pivot's three columns for each value become one."""
    if "spread" not in table.attrs:
        return display_as_is(table)
    titles: list[str] = table.attrs["spread"]
    sheet = display_as_is(table.iloc[:, : table.shape[1] - 3 * len(titles)])
    most = max((int(table[f"{title} n"].max()) for title in titles), default=0)
    for title in titles:
        figures = table[[title, f"{title} sd", f"{title} n"]].to_numpy(float).tolist()
        for row, (mean, sd, n) in zip(sheet.rows, figures, strict=True):
            row.append(TableCell(mean_and_sd(mean, sd, int(n), most) if n else "-"))
    sheet.header += map(text_of, titles)
    sheet.right += [True] * len(titles)
    if most:
        sheet.notes.insert(0, f"Mean ± sd over {most} splits." if most > 1 else "Each entry is of one split.")
    return sheet


def display_comparison(table: pd.DataFrame) -> DisplayTable:
    """Of `sweep.compare`, as in Maia et al.: a row for each dataset, the reference first, the best mean in bold."""
    most, reference = int(max(table["n"].max(), table["reference_n"].max())), table.attrs["reference"]
    first = [] if reference is None else [table["reference"].iloc[0]]
    shown = table if reference is None else table[table["verdict"] != "reference"]
    names = list(dict.fromkeys(shown["algorithm"]))

    def cells(records: list[ResultRow]) -> list[TableCell]:
        by_name = {own["algorithm"]: own for own in records}
        base = {key: records[0][f"reference_{key}"] for key in ("mean", "sd", "n")} | {"verdict": "reference"}
        row: list[ResultRow | None] = [*[base] * len(first), *map(by_name.get, names)]
        best = _best(row, table.attrs["higher_is_better"][records[0]["metric"]])
        return [
            TableCell(mean_and_sd(own["mean"], own["sd"], own["n"], most), bold, _mark(own)) if own else TableCell("-")
            for own, bold in zip(row, best, strict=True)
        ]

    sheet = _grouped(shown, ["dataset", "ratio", "noise", "metric"], [*first, *names], cells)
    record = [_wins(table.attrs["record"].get(name)) for name in names]
    blanks = [""] * (len(sheet.header) - len(names) - 1)
    sheet.footer = [list(map(TableCell, ["wins/ties/losses", *blanks, *record]))]
    against = first[0] if first else f"itself at {table.attrs['reference_at']}"
    uneven = len({*table["n"], *table["reference_n"]}) > 1
    fewer = " among those with the most splits" if uneven else ""
    sheet.notes = [f"Mean ± sd; the best mean of each row{fewer} is {BOLD}.", _legend(table, against)]
    return sheet.about(table)


def display_robustness(table: pd.DataFrame) -> DisplayTable:
    """Of `sweep.robustness`: a row for each algorithm and kind of noise, with the rate growing to the right."""
    rates, clean = sorted(set(table["noise_rate"])), table.attrs["against"] == "clean"
    most = int(table["n_pairs"].max())

    def loss(own: ResultRow) -> TableCell:
        fewer = f" (n={own['n_pairs']})" if own["n_pairs"] < most else ""
        return TableCell(f"{number(own['loss'], _size(own))} {_interval(own)}".strip() + fewer, detail=_mark(own))

    def cells(records: list[ResultRow]) -> list[TableCell]:
        by_rate = {own["noise_rate"]: own for own in records}
        base = mean_and_sd(records[0]["reference_mean"], records[0]["reference_sd"], records[0]["reference_n"], most)
        return [
            *[TableCell(base)] * clean,
            *(loss(by_rate[rate]) if rate in by_rate else TableCell("-") for rate in rates),
        ]

    columns = [*["clean"] * clean, *(f"{'' if clean else 'extra '}loss at {rate:g}" for rate in rates)]
    renamed = table.drop(columns="noise").rename(columns={"noise_series": "noise"})
    sheet = _grouped(renamed, ["dataset", "ratio", "algorithm", "noise", "metric"], columns, cells)
    against = "clean labels" if clean else "as much uniformly placed noise"
    sheet.notes = [
        f"A loss is {_method(table).estimate} of how much worse the score is than with {against}, "
        f"with its {_interval_name(table)}.",
        _legend(table, f"with {against}"),
    ]
    return sheet.about(table)


def display_effects(table: pd.DataFrame) -> DisplayTable:
    """Of `sweep.compare` or `sweep.robustness`: a row for each comparison, with its interval and its effect size."""
    gap = "loss" if "loss" in table else "difference"
    chances = ["p_worse", "p_equivalent", "p_better"] if "p_better" in table else ["p", "p_adjusted"]

    def cells(records: list[ResultRow]) -> list[TableCell]:
        (own,) = records
        mean, reference, change = (number(own[key], _size(own)) for key in ("mean", "reference_mean", gap))
        texts = [mean, reference, own["n_pairs"], change, _interval(own)]
        rest = [number(own["effect_size"], 10), *(probability(own[key]) for key in chances), own["verdict"]]
        return [TableCell(str(text) or "-") for text in (*texts, *rest)]

    columns = [
        "mean",
        "reference mean",
        "n",
        gap,
        "interval",
        "effect size",
        *map(_CHANCES.get, chances, chances),
        "verdict",
    ]
    keys = ["dataset", "ratio", "algorithm", "noise", "metric", "reference"]
    sheet = _grouped(table[table["verdict"] != "reference"], keys, columns, cells)
    meaning = "how much worse the score is" if gap == "loss" else "the algorithm's score minus the reference's"
    method = _method(table)
    sheet.notes = [
        f"The {gap} is {method.estimate} of {meaning}, with its {_interval_name(table)}. "
        f"The effect size is {method.effect}."
    ]
    return sheet.about(table)


def display_ranks(table: pd.DataFrame) -> DisplayTable:
    """Of `sweep.rank`, with or without `pairs`."""
    records, title = table.to_dict("records"), _title(table, ["ratio", "noise"])
    if "other" in table:
        rows = [
            [own["algorithm"], own["other"], f"{own['rank_gap']:.2f}", probability(own["p_adjusted"]), own["verdict"]]
            for own in records
        ]
        header, right = ["algorithm", "other", "rank gap", "adjusted p", "verdict"], [False, False, True, True, False]
        return DisplayTable(header, [[TableCell(text_of(text)) for text in row] for row in rows], right, title).about(
            table
        )
    cells = [
        [TableCell(text_of(own["algorithm"])), TableCell(f"{own['mean_rank']:.2f}"), TableCell(own["groups"])]
        for own in records
    ]
    if not table.attrs["groups"]:
        return DisplayTable(["algorithm", "rank"], [row[:2] for row in cells], [False, True], title).about(table)
    notes = ["Algorithms that share a letter do not differ significantly."]
    return DisplayTable(["algorithm", "mean rank", "groups"], cells, [False, True, False], title, notes=notes).about(
        table
    )


def _method(table: pd.DataFrame) -> "DifferenceTest":
    from sweep.stats.differences import TESTS  # SciPy, which `query` does without

    return TESTS[table["test"].iloc[0]]


def _title(table: pd.DataFrame, keys: list[str]) -> str:
    text = ", ".join(f"{key} = {text_of(table[key].iloc[0])}" for key in keys)
    return text and f"For {text}."


def _grouped(
    table: pd.DataFrame, keys: list[str], columns: list[str], cells: Callable[[list[ResultRow]], list[TableCell]]
) -> DisplayTable:
    """A row for each combination of the keys. Those that never vary go to the title, but for the first."""
    varying = [key for key in keys if key == keys[0] or table[key].nunique() > 1]
    groups: dict[tuple[Any, ...], list[ResultRow]] = {}
    for record in table.to_dict("records"):
        groups.setdefault(tuple(record[key] for key in varying), []).append(record)
    rows = [[*(TableCell(text_of(label)) for label in labels), *cells(records)] for labels, records in groups.items()]
    title = _title(table, [key for key in keys if key not in varying])
    return DisplayTable([*varying, *map(text_of, columns)], rows, [False] * len(varying) + [True] * len(columns), title)


def _best(row: list[ResultRow | None], higher_is_better: bool) -> list[bool]:
    """A mean over fewer splits may have lost the hard ones, so it does not compete."""
    most = max(own["n"] for own in row if own)
    means = np.array([own["mean"] if own and own["n"] == most else np.nan for own in row])
    best = (np.fmax if higher_is_better else np.fmin).reduce(means)
    return list(map(bool, difference(means, best) == 0))


def _mark(own: ResultRow) -> str:
    mark = _MARKS.get(own["verdict"], "")
    if own["verdict"] in ("reference", "untested", "degenerate"):
        return mark
    if "p_better" in own:
        return f"{mark} ({own['p_better']:.2f}/{own['p_equivalent']:.2f}/{own['p_worse']:.2f})"
    adjusted = f", {probability(own['p_adjusted'])}" * (own["correction"] != "none")
    return f"{mark} ({probability(own['p'])}{adjusted})"


def _legend(table: pd.DataFrame, against: str) -> str:
    marks = f"▲ better and ▼ worse than {against}"
    if "p_better" in table:
        return f"{marks}, = equivalent, ≈ undecided; in brackets P(better)/P(equivalent)/P(worse)."
    adjusted = ", then the adjusted p that decides" * (table["correction"].iloc[0] != "none")
    return f"{marks}, ≈ no significant difference; in brackets p{adjusted}."


def _wins(record: dict[str, int] | None) -> str:
    if not record:
        return ""
    untested = f" ({record['untested']} untested)" if record["untested"] else ""
    return f"{record['wins']}/{record['ties']}/{record['losses']}{untested}"


def _size(own: ResultRow) -> float:
    """A difference gets the decimals of the scores that it lies between."""
    return float(np.fmax(abs(own["mean"]), abs(own["reference_mean"])))


def _interval(own: ResultRow) -> str:
    low, high, like = own["ci_low"], own["ci_high"], _size(own)
    return f"[{number(low, like)}, {number(high, like)}]" if math.isfinite(low) else ""


def _interval_name(table: pd.DataFrame) -> str:
    level = f"{100 * (1 - table['alpha'].iloc[0]):g}%"
    return f"{level} credible interval" if "p_better" in table else f"unadjusted {level} confidence interval"


def display_hubness(means: pd.DataFrame) -> DisplayTable:
    columns = {"hubness_k": ("k", "{}"), **HUBNESS_COLUMNS, "n": ("splits", "{}")}
    rows = [
        [
            TableCell(text_of(own["dataset"])),
            *(TableCell(form.format(own[name])) for name, (_, form) in columns.items()),
        ]
        for own in means.to_dict("records")
    ]
    notes = [
        "Means over splits. The skewness is that of the number of training rows that have a row among their k nearest.",
        "For a hub that number is above 2k, and for an anti-hub it is 0. A bad hub has an error above the mean.",
        "Only the bad hubs depend on the noise.",
    ]
    header = ["dataset", *(heading for heading, _ in columns.values())]
    return DisplayTable(
        header, rows, [False] + [True] * len(columns), f"Noise {text_of(means['noise'].iloc[0])}.", notes=notes
    )
