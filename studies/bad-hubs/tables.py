"""The tables of README.md, from the cubes of the presets `bad-hubs` and `full`.

Usage: .venv/bin/python -m studies.bad-hubs.tables store/bad-hubs.zarr store/full.zarr
"""

import sys

import pandas as pd

import sweep
from studies.markdown_table import show

REGRESSORS = ["ecknn", "ewknn", "ewcknn"]
CLASSIFIERS = ["hwknn", "hfnn", "nhbnn", "hiknn"]
MARKS = {"better": " ▲", "worse": " ▼"}


def hubness(cube) -> list[dict]:
    means = sweep.diagnostics(cube, {"noise": "none"}).groupby("dataset", sort=False).mean(numeric_only=True)
    shares = {"hubs": "hub_share", "bad hubs": "bad_hub_share", "anti-hubs": "antihub_share"}
    shares["duplicates"] = "duplicate_share"
    return [
        {"dataset": name, "skewness": f"{row['hubness_skewness']:.2f}"}
        | {title: f"{row[column]:.1%}" for title, column in shares.items()}
        for name, row in means.iterrows()
    ]


def errors(cube) -> list[dict]:
    labels = [*(f"{name}-k5" for name in ["knn", *REGRESSORS]), "tree", "mlp", "dummy"]
    where = {"algorithm": labels, "noise": ["none", "gaussian-0.3", "hubness-0.3"]}
    table = sweep.compare(cube, "knn-k5", metric="mae", where=where)
    return [
        {"dataset": dataset, "noise": noise}
        | {row.algorithm: f"{row.mean:#.3g}{MARKS.get(row.verdict, '')}" for row in rows.itertuples()}
        for (dataset, noise), rows in table.groupby(["dataset", "noise"], sort=False)
    ]


def tally(rows: pd.DataFrame) -> str:
    better, worse = ((rows["verdict"] == verdict).sum() for verdict in MARKS)
    return f"{(rows['difference'] < 0).sum()}, {better} ▲, {worse} ▼"


def record(cube) -> list[dict]:
    rows = []
    for metric in ("mae", "mse"):
        for k in (5, 10):
            table = sweep.compare(cube, f"knn-k{k}", metric=metric, where={"k": k})
            tallies = {name: tally(table[table["algorithm"] == f"{name}-k{k}"]) for name in REGRESSORS}
            rows.append({"metric": metric, "k": k} | tallies)
    return rows


def placement(cube) -> list[dict]:
    where = {"algorithm": [f"{name}-k5" for name in ["knn", *REGRESSORS]], "noise_rate": 0.3}
    table = sweep.robustness(cube, against="uniform", metric="mae", where=where)
    return [
        {"dataset": dataset}
        | {row.algorithm: f"{row.relative_loss:+.1%}{MARKS.get(row.verdict, '')}" for row in rows.itertuples()}
        for dataset, rows in table.groupby("dataset", sort=False)
    ]


def ranks(cube, task: str, learners: list[str]) -> list[dict]:
    rows = []
    for ratio, selector in ((1.0, "pam"), (0.2, "pam"), (0.2, "spam"), (0.2, "random")):
        for noise in ("none", "hubness-0.3"):
            where = {"task": task, "ratio": ratio, "selector": selector, "noise": noise, "learner": learners}
            table = sweep.rank(cube, where=where)
            found = dict(zip(table["algorithm"].str.partition("-")[0], table["mean_rank"], strict=True))
            prototypes = "all rows" if ratio == 1 else f"{selector}, {ratio}"
            rows.append(
                {"prototypes": prototypes, "noise": noise}
                | {name: f"{found[name]:.1f}" for name in learners}
                | {"CD": f"{table.attrs['critical_difference']:.1f}"}
            )
    return rows


def main(bad_hubs: str, full: str) -> None:
    cube = sweep.open(bad_hubs)
    for table in (hubness, errors, record, placement):
        show(table(cube))
    cube = sweep.open(full)
    show(ranks(cube, "regression", ["rbfn", "knn", *REGRESSORS]))
    show(ranks(cube, "classification", ["rbfn", "knn", *CLASSIFIERS]))


if __name__ == "__main__":
    main(*sys.argv[1:])
