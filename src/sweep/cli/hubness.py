"""The `hubness` command."""

import re
from collections.abc import Container
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweep.cli.options import Format, Option, argument, flag, repeated, takes
from sweep.errors import InputError, counted, listing

if TYPE_CHECKING:
    import pandas as pd

    from sweep.analysis.dataset_hubness import DatasetHubness

_FOR_PROGRAMS = (Format.csv, Format.json)


@takes(
    "data target task k distance drop scale reduction reduction_k score_k others top rows plot format",
    data=argument("DATA", "A data file, or a name from `sweep list datasets`."),
    k=Option("The k of N_k.", None, int, 10, ("--k", "-k")),
    distance=repeated("Any distances of a spec. Default: the dataset's.", "NAME,…"),
    scale=repeated("zscore, minmax or none. Default: the dataset's.", "NAME,…"),
    reduction=repeated(
        "none, mp, mp_gaussian, local_scaling, nicdm, csls or dissim_local.",
        "NAME,…",
        "--reduction",
        "--hubness-reduction",
    ),
    reduction_k=repeated("The k of the reductions that have one. Default: 10.", "K,…"),
    score_k=repeated("The k of leave-one-out kNN scores. Default, beside reductions or lists: 1,5.", "K,…"),
    others=repeated("Any other key of a dataset, such as format=ucr or window=5.", "KEY=VALUE", "--set"),
    top=Option("How many bad hubs to list.", kind=int, default=10, least=0),
    rows=flag("Print only a table of all rows, the worst first."),
    plot=Option("Draw the distribution of N_k, as .png, .svg or .pdf.", "FILE", Path),
)
def hubness(data: str, k: int, top: int, rows: bool, format: Format, plot: Path | None = None, **given: Any) -> None:
    """Print a dataset's hubness and its worst bad hubs, or compare scales, distances and reductions."""
    from sweep.analysis.dataset_hubness import dataset_hubness
    from sweep.cli.tables import check_plot, save_plot, show

    check_plot(plot)
    named = {key: given.get(key) for key in ("target", "task", "drop")}
    named |= {key: _values(given.get(key)) for key in ("distance", "scale", "reduction_k")}
    named["hubness_reduction"] = _values(given.get("reduction"))
    keys = dict(map(_key, given.get("others", ()))) | {key: value for key, value in named.items() if value is not None}
    try:
        found = dataset_hubness(data, k, keys, _values(given.get("score_k")))
    except InputError as error:
        raise InputError(f"{error}{_as_options(str(error), named)}") from error.__cause__
    if plot:
        from sweep.reporting.figures.occurrences import occurrence_figure

        save_plot(occurrence_figure(found), plot)
    for i, (table, notes) in enumerate([(found.rows, [])] if rows else _tables(found, top, format)):
        print("\n" if i else "", end="")
        show(table if format in _FOR_PROGRAMS else _rounded(table), format, notes)


def _values(options: list[str] | None) -> Any:
    """Of an option that is repeated or has commas: None, the one value, or a list."""
    texts = [text.strip() for option in options or [] for text in option.split(",")]
    values = [int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else text for text in texts]
    return values[0] if len(values) == 1 else values or None


def _key(text: str) -> tuple[str, Any]:
    """The value is TOML, or else bare text."""
    from tomllib import TOMLDecodeError

    from sweep.spec.load import parse_toml

    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text}: write it as KEY=VALUE.")
    try:
        return key.strip(), parse_toml(f"value = {value}", f"--set {key}")["value"]
    except TOMLDecodeError:
        return key.strip(), value


def _as_options(message: str, named: Container[str]) -> str:
    """The readers' errors speak of a spec's keys."""
    from sweep.spec.model import DatasetTable

    keys = [
        key for key in DatasetTable.model_fields if re.search(rf"`{key}`|[Ss]et {key} =|^{key} is missing", message)
    ]
    options = [f"--{key} VALUE" if key in named else f"--set {key}=VALUE" for key in sorted(keys, key=message.find)]
    return f" On this command line: {listing(options)}." if options else ""


def _tables(found: "DatasetHubness", top: int, format: Format) -> list[tuple["pd.DataFrame", list[str]]]:
    """Each with its notes. A program gets one table, and the bad hubs as a note."""
    summary, about = _summary(found, format)
    if len(found.summary) > 1:
        return [(summary, [*about, "Bad hubs are listed for one space at a time, or with --rows."])]
    bad = found.rows[found.rows["bad_hub"]]
    worst = bad.head(top)[["row", "label", "occurrences", "error", "badness"]]
    count = f"{counted(len(bad), 'bad hub')}."
    if worst.empty or format in _FOR_PROGRAMS:
        rows = f" The worst, by row from 0: {listing(worst['row'], top)}." if len(worst) else ""
        return [(summary, [*about, count + rows])]
    numbers = worst["label"].dtype.kind == "f"
    error = "the mean absolute difference from their labels" if numbers else "how many of them are of another class"
    notes = [
        f"The worst {len(worst):,} of {count} `row` counts the file's data rows from 0.",
        f"`occurrences` counts the rows that have it among their {found.k} nearest.",
        f"`error` is {error}, and `badness` is that in sds above the mean.",
    ]
    return [(summary, about), (worst, notes)]


def _summary(found: "DatasetHubness", format: Format) -> tuple["pd.DataFrame", list[str]]:
    """For a reader, what all spaces have in common moves to a note."""
    table = found.summary
    if "hubness_reduction" not in table or format in _FOR_PROGRAMS:
        return table, []
    first = table.iloc[0]
    same = [name for name in ("scale", "distance", "duplicate_share") if table[name].nunique() == 1]
    values = "".join(f", {name} = {first[name]:{'.4g' if name == 'duplicate_share' else ''}}" for name in same)
    notes = [f"{found.dataset}: {counted(first['n_rows'], 'row')}, hubness_k = {found.k}{values}."]
    if any(re.search(r"_k\d+$", name) for name in table.columns):
        notes.append(
            "Scores are kNN's, leaving out each row in turn, with its group. Scales and reductions see all rows."
        )
    table = table.drop(columns=["dataset", "n_rows", "hubness_k", *same])
    if not table["reduction_k"].any():
        return table.drop(columns="reduction_k"), notes
    return table.assign(reduction_k=[str(k or "") for k in table["reduction_k"]]), notes


def _rounded(table: "pd.DataFrame") -> "pd.DataFrame":
    measured = table.select_dtypes(float).drop(columns="label", errors="ignore")
    return table.assign(**{str(name): measured[name].map(lambda value: float(f"{value:.4g}")) for name in measured})
