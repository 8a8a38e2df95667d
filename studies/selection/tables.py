"""The tables of README.md, from the cube of the preset `selection`.

Usage: .venv/bin/python -m studies.selection.tables store/selection.zarr
"""

import sys

import sweep
from studies.markdown_table import show

NOISES = {"clean": "none", "noisy": "uniform-0.2"}
ALL_ROWS = "knn-k1"
FILTER_SCORES = ["filter_precision", "filter_recall", "filter_f1", "clean_lost", "residual_noise"]


def selector_of(algorithm: str) -> str:
    return "all rows" if algorithm == ALL_ROWS else f"`{algorithm.split('-')[1]}`"


def accuracy_and_size(store: str) -> list[dict]:
    rows: dict[str, dict] = {}
    for title, noise in NOISES.items():
        where = {"noise": noise}
        ranks = sweep.rank(store, where=where, across_ratios=True)
        mean_ranks = dict(zip(ranks["algorithm"], ranks["mean_rank"], strict=True))
        print(f"{title}: the critical difference is {ranks.attrs['critical_difference']:.1f}.")
        for point in sweep.tradeoff(store, where=where).itertuples():
            rows.setdefault(point.algorithm, {"selector": selector_of(point.algorithm)}).update(
                {
                    f"{title}: kept": f"{point.kept:.1%}",
                    f"{title}: accuracy": f"{point.score:.3f}{' ●' if point.front else ''}",
                    f"{title}: rank": f"{mean_ranks[point.algorithm]:.1f}",
                }
            )
    return list(rows.values())


def finding_wrong_labels(store: str) -> list[dict]:
    editors = ["enn", "renn", "allknn", "tomek", "lssm", "cnn", "fcnn", "drop3", "icf", "lsbo"]
    where = {"selector": editors, "ratio": 1}
    noisy = sweep.query(store, FILTER_SCORES, where | {"noise": NOISES["noisy"]}, by=["algorithm"])
    clean = sweep.query(store, "reduction_rate", where | {"noise": NOISES["clean"]}, by=["algorithm"])
    removed = dict(zip(clean["algorithm"], clean["mean"], strict=True))
    return [
        {"selector": selector_of(algorithm)}
        | {f"`{row.metric}`": f"{row.mean:.2f}" for row in scores.itertuples()}
        | {"removed without noise": f"{removed[algorithm]:.2f}"}
        for algorithm, scores in noisy.groupby("algorithm", sort=False)
    ]


def main(store: str) -> None:
    for table in (accuracy_and_size, finding_wrong_labels):
        show(table(store))


if __name__ == "__main__":
    main(*sys.argv[1:])
