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
)
from sweep.reporting.tables.effects import estimate_text


def ranks(result: Ranking) -> DisplayTable:
    """A row for each algorithm, or for each pair."""
    table, names, notes = result.frame, Names(result), []
    forms: dict[str, tuple[str, Callable[[Any], str]]] = {
        "algorithm": ("algorithm", names),
        "other": ("other", names),
        "mean_rank": ("mean rank" if result.groups else "rank", "{:.2f}".format),
        "rank_gap": ("rank gap", "{:.2f}".format),
        "p_adjusted": ("adjusted p", probability),
        "verdict": ("verdict", str),
        **({"groups": ("groups", str)} if result.groups else {}),
        "median_loss": ("median loss", "{:z.1%}".format),
        "kept": ("kept", percent),
        "other_kept": ("other kept", percent),
    }
    columns = {heading: list(map(form, table[key].tolist())) for key, (heading, form) in forms.items() if key in table}
    if "groups" in columns:
        notes.append("Algorithms that share a letter do not differ significantly.")
    if "kept" in columns:
        notes.append("The share of the training rows kept is a mean over the datasets, and plays no part in the ranks.")
    left = ("algorithm", "other", "verdict", "groups")
    return DisplayTable.of_columns(columns, left, _title(table, names), notes).annotated(result, names)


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
    title = f"{reference} against each other algorithm. {_title(table, names)}"
    return DisplayTable.of_columns(columns, ("against", "verdict"), title, notes).annotated(result, names)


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
