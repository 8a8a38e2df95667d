"""How the tables of `rank` and `table` are set for a reader."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from sweep.analysis.results import Ranking, ReferenceRanking, ResultsTable
from sweep.reporting.tables.display import (
    DisplayTable,
    Names,
    TableCell,
    common_settings,
    mean_and_sd,
    number,
    percent,
    probability,
    records_of,
    text_of,
)
from sweep.reporting.tables.effects import estimate_text


def ranks(result: Ranking) -> DisplayTable:
    """A row for each algorithm, or for each pair."""
    shares = {key: key.replace("_", " ") for key in ("kept", "other_kept") if key in result.frame}
    names, notes = Names(result), []
    title = _title(result.frame, names)
    records = records_of(result.frame)
    for column in ("algorithm", "other"):
        for record in records if column in result.frame else ():
            record[column] = names(record[column])
    if result.frame is result.pairs:
        header, right = ["algorithm", "other", "rank gap", "adjusted p", "verdict"], [False, False, True, True, False]
        rows = [
            [row["algorithm"], row["other"], f"{row['rank_gap']:.2f}", probability(row["p_adjusted"]), row["verdict"]]
            for row in records
        ]
    elif result.groups:
        header, right = ["algorithm", "mean rank", "groups"], [False, True, False]
        rows = [[row["algorithm"], f"{row['mean_rank']:.2f}", row["groups"]] for row in records]
        notes = ["Algorithms that share a letter do not differ significantly."]
    else:
        header, right = ["algorithm", "rank"], [False, True]
        rows = [[row["algorithm"], f"{row['mean_rank']:.2f}"] for row in records]
    if "median_loss" in result.frame:
        header, right = [*header, "median loss"], [*right, True]
        rows = [[*row, f"{record['median_loss']:z.1%}"] for row, record in zip(rows, records, strict=True)]
    if shares:
        header, right = [*header, *shares.values()], right + [True] * len(shares)
        rows = [[*row, *(percent(record[key]) for key in shares)] for row, record in zip(rows, records, strict=True)]
        notes.append("The share of the training rows kept is a mean over the datasets, and plays no part in the ranks.")
    cells = [[TableCell(text_of(text)) for text in row] for row in rows]
    return DisplayTable(header, cells, right, title, notes=notes).annotated(result, names)


def against_reference(result: ReferenceRanking) -> DisplayTable:
    """A row for each algorithm but the reference. It speaks from the reference's side, unlike the frame."""
    table, names = result.frame, Names(result)
    reference = names(result.reference)
    chances = {"p": "p", "p_adjusted": "adjusted p"} if result.testing.correction == "holm" else {"p": "p"}
    if result.testing.bayes:
        chances = {f"p_{side}": f"P({side})" for side in ("better", "equivalent", "worse")}
    # A share of the draws says nothing below their resolution.
    chance = (lambda share: "-" if math.isnan(share) else f"{share:.3f}") if result.testing.bayes else probability
    records = list(map(from_the_reference, records_of(table)))

    estimate = f"effect [{result.testing.level} interval]"

    def column(name: str, form: Callable[[Any], str] = str) -> list[str]:
        return [form(record[name]) for record in records]

    columns = {
        "against": column("reference", names),
        "datasets": column("n_datasets"),
        **{name: column(name) for name in ("wins", "ties", "losses")},
        "R⁺": column("r_plus", "{:.1f}".format),
        "R⁻": column("r_minus", "{:.1f}".format),
        estimate: list(map(estimate_text, records)),
        **{heading: column(name, chance) for name, heading in chances.items()},
        "verdict": column("verdict"),
    }
    if len(set(columns["datasets"])) == 1:
        del columns["datasets"]  # a note has it
    better, score = ("loses less", "relative loss") if result.against else ("is better", "score")
    notes = [
        f"{reference} wins on a dataset where it {better}, and the verdict is on it too. "
        "R⁺ sums the ranks of its wins and R⁻ those of its losses; ties have no rank."
    ]
    if table["effect"].isna().all():
        del columns[estimate]
    else:
        relation = "as a multiple of" if records[0]["scale"] == "ratio" else "minus"
        notes.append(
            f"The effect is its {score} {relation} the other's: the Hodges-Lehmann estimate over the datasets."
        )
    if "tie" in columns["verdict"]:
        notes.append("The verdict tie means that the test does not decide, and not that the two are alike.")
    if "kept" in table:
        columns["kept"] = column("reference_kept", percent)
        notes.append(f"{reference} keeps {percent(table['reference_kept'].iloc[0])} of the training rows on average.")
    rows = [list(map(TableCell, row)) for row in zip(*columns.values(), strict=True)]
    right = [heading not in ("against", "verdict") for heading in columns]
    title = f"{reference} against each other algorithm. {_title(table, names)}"
    return DisplayTable(list(columns), rows, right, title, notes=notes).annotated(result, names)


def from_the_reference(row: dict[str, Any]) -> dict[str, Any]:
    """A row of a `ReferenceRanking`, with the two sides exchanged."""
    pairs = [("wins", "losses"), ("r_plus", "r_minus"), ("p_better", "p_worse"), ("ci_low", "ci_high")]
    pairs += [("algorithm", "reference"), ("kept", "reference_kept")] + [("ratio", "reference_ratio")] * ("kept" in row)
    turned = row | {one: row[other] for pair in pairs for one, other in (pair, pair[::-1]) if one in row}
    with np.errstate(divide="ignore"):
        for key in ("effect", "ci_low", "ci_high"):
            turned[key] = float(np.divide(1, turned[key])) if row["scale"] == "ratio" else 0 - turned[key]
    turned["effect_size"] = 0 - row["effect_size"]
    return turned | {"verdict": {"better": "worse", "worse": "better"}.get(row["verdict"], row["verdict"])}


def results_table(result: ResultsTable) -> DisplayTable:
    """A row for each dataset and a column for each algorithm."""
    table, names = result.frame, Names(result)
    records = records_of(table)
    keys = ["dataset", "metric"] if len(result.higher_is_better) > 1 else ["dataset"]
    algorithms, most = {row["algorithm"]: row for row in records}, max(row["n"] for row in records)
    header = [*keys, *map(names, algorithms)]
    rows: dict[str, list[TableCell]] = {}
    for row in records:
        cells = rows.setdefault(row["dataset"], [TableCell(names.in_column(key, row[key])) for key in keys])
        cells.append(TableCell(mean_and_sd(row["mean"], row["sd"], row["n"], most) if row["n"] else "-", row["best"]))

    foot: dict[str, tuple[str, Callable[[float], str]]] = {
        "overall_mean": ("mean", number),
        "mean_rank": ("mean rank", lambda rank: "-" if math.isnan(rank) else f"{rank:.2f}"),
        "wins": ("wins", str),
        "kept": ("mean share kept", percent),
    }
    footer = [
        list(map(TableCell, [heading, *[""] * (len(keys) - 1), *(form(row[column]) for row in algorithms.values())]))
        for column, (heading, form) in foot.items()
        if column in table and not all(math.isnan(row[column]) for row in algorithms.values())
    ]
    ranks = "Rank 1 is the best. " if table["mean_rank"].notna().any() else ""
    notes = [f"{ranks}Wins count the datasets on which an algorithm is the best, alone or not. Nothing here is a test."]
    if (table["n"] == 0).any():
        notes.append("A dash stands where there is no score: the cells failed, are pending or are skipped.")
    title = _title(table, names, *([] if "metric" in keys else ["metric"]))
    right = [False] * len(keys) + [True] * len(algorithms)
    sizes = {(row["dataset"], row["n"]) for row in records if row["n"]}
    uneven = len(sizes) > len({dataset for dataset, _ in sizes})
    laid_out = DisplayTable(header, list(rows.values()), right, title, footer, notes, best_of="row", uneven=uneven)
    return laid_out.annotated(result, names)


def _title(table: pd.DataFrame, names: Names, *more: str) -> str:
    """Across ratios, which is where a table has the shares kept, each algorithm has a ratio of its own."""
    return common_settings(table, [*([] if "kept" in table else ["ratio"]), "noise", *more], names)
