"""The tables of README.md. The first computes its cube in the store, or finds it there.

Usage: .venv/bin/python -m studies.published.tables store/published.zarr
"""

import sys

import numpy as np
import pandas as pd

import sweep
from studies.markdown_table import show
from studies.published.figures import GARCIA_HERRERA, RADOVANOVIC, SCHNITZER, WILSON_MARTINEZ
from sweep.stats.multiple_comparisons import friedman, nemenyi, rank_rows

EDITING = ["3-NN", "`drop3`", "`drop3` keeps", "`allknn`", "`allknn` keeps"]
REDUCTIONS = ["none", "nicdm", "mp"]
BY_ROW = {"group": False, "duplicates": "keep"}  # as the papers split and search


def wilson_martinez(store, client=None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Ours and theirs, like the functions below."""
    spec = {
        "splits": {"kind": "kfold", "folds": 10, "repeats": 1},
        "datasets": [{"name": name, "distance": "hvdm", "hubness_k": 0} | BY_ROW for name in WILSON_MARTINEZ],
        "algorithms": {"learner": "knn", "k": 3, "selector": ["none", "drop3", "allknn"]},
    }
    cube = sweep.run(spec, store, client).squeeze(["ratio", "noise"])
    accuracy, kept = (
        (100 * values).mean("split").swap_dims(algorithm="selector").to_pandas()
        for values in (cube["accuracy"], cube["n_prototypes"] / cube["n_train"])
    )
    columns = accuracy["none"], accuracy["drop3"], kept["drop3"], accuracy["allknn"], kept["allknn"]
    theirs = pd.DataFrame.from_dict(WILSON_MARTINEZ, "index", columns=EDITING)
    return pd.concat(columns, axis=1, keys=EDITING).loc[theirs.index], theirs


def radovanovic() -> tuple[pd.DataFrame, pd.DataFrame]:
    ours = pd.concat(sweep.hubness(name, k=10) for name in RADOVANOVIC).set_index("dataset")
    ours = ours[["n_rows", "hubness_skewness"]].set_axis(["rows", "skewness"], axis=1)
    return ours, pd.DataFrame.from_dict(RADOVANOVIC, "index", columns=ours.columns)


def schnitzer() -> tuple[pd.DataFrame, pd.DataFrame]:
    found = {}
    for name in SCHNITZER:
        keys = BY_ROW | ({} if name == "dexter" else {"scale": "minmax"})
        table = sweep.hubness(name, k=5, hubness_reduction=REDUCTIONS, score_k=[1, 5], **keys)
        for row in table.itertuples():
            found[f"{name}, `{row.hubness_reduction}`"] = (
                100 * row.accuracy_k1,
                100 * row.accuracy_k5,
                row.hubness_skewness,
            )
    ours = pd.DataFrame.from_dict(found, "index", columns=["1-NN", "5-NN", "skewness"])
    return ours, pd.DataFrame(np.concatenate(list(SCHNITZER.values())), ours.index, ours.columns)


def garcia_herrera() -> tuple[pd.DataFrame, pd.DataFrame]:
    scores, mean_ranks = zip(*GARCIA_HERRERA.values(), strict=True)
    ranks = rank_rows(-np.array(scores, float).T / 1000)
    ours = [*ranks.mean(axis=0), friedman(ranks).chi2, (nemenyi(ranks, 0.05)[0] < 0.05).sum()]
    columns = [*GARCIA_HERRERA, "χ²", "pairs that differ"]
    return pd.DataFrame([ours], [""], columns), pd.DataFrame([[*mean_ranks, 39.647, 4]], [""], columns)


def side_by_side(ours: pd.DataFrame, theirs: pd.DataFrame, digits: list[int]) -> list[dict]:
    """Theirs in brackets, where it differs."""

    def cell(row: str, column: str, n: int) -> str:
        own, published = (f"{table.loc[row, column]:z.{n}f}" for table in (ours, theirs))
        return own if own == published else f"{own} ({published})"

    return [
        {"": row} | {column: cell(row, column, n) for column, n in zip(ours, digits, strict=True)} for row in ours.index
    ]


def main(store: str) -> None:
    with_means = (pd.concat([table, table.mean().to_frame("mean").T]) for table in wilson_martinez(store))
    show(side_by_side(*with_means, [1] * 5))
    show(side_by_side(*radovanovic(), [0, 3]))
    show(side_by_side(*schnitzer(), [1, 1, 2]))
    show(side_by_side(*garcia_herrera(), [3] * 6 + [0]))


if __name__ == "__main__":
    main(*sys.argv[1:])
