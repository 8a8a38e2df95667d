"""Set our results beside Tables III and IV of Maia et al., as Markdown for README.md.

Usage: .venv/bin/python -m studies.reproduction.tables [STORE [SEED]]
"""

import math
import sys

import pandas as pd

import sweep
from sweep.spec.load import load_spec

COLUMNS = ["RBFN (PAM)", "RBFN (SPAM)", "1-NN (SPAM)", "3-NN (SPAM)", "5-NN (SPAM)"]
PUBLISHED_SPLITS = 10
MOST_Z = 3  # standard errors within which two means agree
# Mean and sd at K/N = 0.2, as published; accuracy from 0 to 1, then MSE.
PUBLISHED = {
    "dermatology": [(0.9718, 0.0268), (0.9692, 0.0281), (0.9275, 0.0441), (0.9442, 0.0416), (0.9333, 0.0457)],
    "glass": [(0.7091, 0.117), (0.6957, 0.0961), (0.5435, 0.0945), (0.513, 0.0957), (0.4391, 0.0779)],
    "heart": [(0.8444, 0.0796), (0.8407, 0.0762), (0.7889, 0.0988), (0.7852, 0.06), (0.7926, 0.0991)],
    "wdbc": [(0.9771, 0.0236), (0.9737, 0.0207), (0.9368, 0.0439), (0.9298, 0.0422), (0.9246, 0.0561)],
    "wine": [(0.9833, 0.0268), (0.9833, 0.0268), (0.9167, 0.0705), (0.9222, 0.0703), (0.9278, 0.0644)],
    "yeast": [(0.591, 0.0343), (0.5966, 0.0273), (0.4725, 0.0398), (0.5322, 0.0217), (0.5383, 0.0232)],
    "autoMPG8": [(7.6, 2.5), (7.3, 2.8), (14, 4.2), (13, 3.5), (13, 3.8)],
    "baseball": [(510000, 140000), (500000, 7400), (1.2e06, 440000), (760000, 310000), (740000, 240000)],
    "forestFires": [(5000, 7200), (4300, 7400), (11000, 11000), (5600, 7100), (4900, 7400)],
    "machineCPU": [(3800, 4900), (3500, 3600), (5000, 4000), (6100, 6700), (8600, 9900)],
    "stock": [(0.54, 0.12), (0.88, 0.2), (1.6, 0.56), (2.2, 0.96), (3.2, 1.6)],
    "treasury": [(0.04, 0.02), (0.042, 0.019), (0.15, 0.078), (0.15, 0.086), (0.17, 0.091)],
}
# What stands in for the paper's SPAM, and how that is spelled in a label.
VARIANTS = {
    "SPAM from PAM's medoids (the default)": ("spam", {"selector": "spam"}),
    "SPAM from the greedy build": ("spam-start_build", {"selector": "spam", "selector_params": {"start": "build"}}),
    "Random prototypes": ("random", {"selector": "random"}),
}
TESTINGS = {"the paper's": {"test": "student", "correction": "none"}, "our default": {}}


def labels_with(selector: str) -> list[str]:
    return ["rbfn-pam", f"rbfn-{selector}", *(f"knn-{selector}-k{k}-weights_auto" for k in (1, 3, 5))]


def against_paper(cube, selector: str) -> pd.DataFrame:
    """For each published cell: our mean and sd, theirs, and the distance in standard errors."""
    ours = sweep.query(cube, where={"ratio": 0.2, "noise": "none"}).set_index(["dataset", "algorithm"])
    rows = []
    for dataset, published in PUBLISHED.items():
        for column, label, (mean, sd) in zip(COLUMNS, labels_with(selector), published, strict=True):
            cell = ours.loc[dataset, label]
            z = (cell["mean"] - mean) / math.sqrt(cell["sd"] ** 2 / cell["n"] + sd**2 / PUBLISHED_SPLITS)
            rows.append((dataset, column, cell["mean"], cell["sd"], mean, sd, z))
    return pd.DataFrame(rows, columns=["dataset", "column", "mean", "sd", "paper_mean", "paper_sd", "z"])


def conclusions(cube, selector: str, **testing) -> list[str]:
    """RBFN (PAM) against the kNN columns and against the other RBFN, as wins/ties/losses within one table."""
    where = {"ratio": 0.2, "algorithm": labels_with(selector)}
    record = pd.DataFrame(sweep.compare(cube, "rbfn-pam", where=where, **testing).attrs["record"]).T
    # The record is the rivals', so their losses are the reference's wins.
    sums = record[["losses", "ties", "wins"]].groupby(record.index.str.startswith("rbfn")).sum()
    return ["/".join(map(str, row)) for row in sums.to_numpy()]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def main(store: str = "store/reproduction.zarr", seed: str = "0") -> None:
    learners = [{"learner": "rbfn"}, {"learner": "knn", "k": [1, 3, 5], "weights": "auto"}]
    algorithms = [learner | selector for _, selector in VARIANTS.values() for learner in learners]
    algorithms.append({"learner": "rbfn", "selector": "pam"})
    changes = {"seed": int(seed), "ratios": [0.2], "algorithms": algorithms}
    cube = sweep.run(load_spec("rbfn-vs-knn").content | changes, store)

    print(f"| dataset | | {' | '.join(COLUMNS)} |\n|---|---|{'---:|' * len(COLUMNS)}")
    for dataset, cells in against_paper(cube, "spam").groupby("dataset", sort=False):
        rows = list(cells.itertuples())
        marks = [f" **(z = {row.z:+.1f})**" if abs(row.z) > MOST_Z else "" for row in rows]
        ours = [f"{figure(row.mean)} ± {figure(row.sd)}{mark}" for row, mark in zip(rows, marks, strict=True)]
        theirs = [f"{figure(row.paper_mean)} ± {figure(row.paper_sd)}" for row in rows]
        print(f"| {dataset} | ours | {' | '.join(ours)} |\n| | paper | {' | '.join(theirs)} |")

    print("\n| in the SPAM columns | RBFN (PAM) within 3 | all within 3 | misses |\n|---|---:|---:|---|")
    for name, (selector, _) in VARIANTS.items():
        table = against_paper(cube, selector)
        near = table["z"].abs() <= MOST_Z
        sides = table[~near].assign(side=lambda t: t["z"].gt(0).map({True: "higher", False: "lower"}))
        counts = sides.groupby(["dataset", "side"], sort=False).size()
        misses = ", ".join(f"{dataset} {n} {side}" for (dataset, side), n in counts.items())
        print(f"| {name} | {near[table['column'] == COLUMNS[0]].sum()} of 12 | {near.sum()} of 60 | {misses} |")

    print("\n| in the SPAM columns | test | against kNN | against the other RBFN |\n|---|---|---:|---:|")
    for name, (selector, _) in VARIANTS.items():
        for i, (test, testing) in enumerate(TESTINGS.items()):
            print(f"| {'' if i else name} | {test} | {' | '.join(conclusions(cube, selector, **testing))} |")

    print(f"\n| mean rank | {' | '.join(COLUMNS)} | Friedman p | CD |\n|---|{'---:|' * (len(COLUMNS) + 2)}")
    for name, (selector, _) in VARIANTS.items():
        table = sweep.rank(cube, where={"algorithm": labels_with(selector)})
        rows = table.set_index("algorithm").loc[labels_with(selector)].itertuples()
        ranks = " | ".join(f"{row.mean_rank:.2f} {row.groups.replace(' ', '')}" for row in rows)
        print(f"| {name} | {ranks} | {table.attrs['friedman_p']:.0e} | {table.attrs['critical_difference']:.2f} |")

    print("\n| other centres | equivalent to PAM's | undecided | worse | better |\n|---|---:|---:|---:|---:|")
    for name, (selector, _) in VARIANTS.items():
        verdicts = sweep.compare(cube, "rbfn-pam", where={"algorithm": f"rbfn-{selector}"}, test="bayes")["verdict"]
        counts = [str((verdicts == verdict).sum()) for verdict in ("equivalent", "tie", "worse", "better")]
        print(f"| {name} | {' | '.join(counts)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
