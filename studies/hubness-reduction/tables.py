"""The tables of README.md, from the cube of the preset `hubness-reduction` and from its datasets.

Usage: .venv/bin/python -m studies.hubness-reduction.tables store/hubness-reduction.zarr
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

import sweep
from studies.markdown_table import show
from sweep.stats.multiple_comparisons import holm

DISTANCES = ["euclidean", "cosine"]
REDUCTIONS = ["mp", "mp_gaussian", "local_scaling", "nicdm", "csls", "dissim_local"]
AWARE_LEARNERS = ["hwknn", "hfnn", "nhbnn", "hiknn"]
NOISES = ["none", "uniform-0.2", "hubness-0.2"]
ALPHA = 0.05


class Accuracies:
    """In %, by dataset and fold."""

    def __init__(self, store: str) -> None:
        cube = sweep.open(store)
        self.cube = 100 * cube["accuracy"].squeeze("ratio")
        self.datasets = cube["dataset"].values.tolist()

    def of(self, learner: str, distance: str, reduction: str, noise: str) -> pd.DataFrame:
        label = "-".join(part for part in (learner, distance, reduction, "k5") if part != "none")
        return self.cube.sel(algorithm=label, noise=noise).to_pandas()

    def mean_of(self, learners: list[str], reductions: list[str], noise: str) -> pd.DataFrame:
        """Over these and both distances."""
        parts = [self.of(one, d, reduction, noise) for one in learners for d in DISTANCES for reduction in reductions]
        return sum(parts) / len(parts)


def corrected_p(gains: pd.DataFrame) -> np.ndarray:
    """For each dataset, of Nadeau and Bengio's t-test over the folds."""
    folds = gains.shape[1]
    t = gains.mean(axis=1) / (gains.std(axis=1) * np.sqrt(1 / folds + 1 / (folds - 1)))
    return np.nan_to_num(2 * stats.t.sf(abs(t), folds - 1), nan=1.0)


def starred(gains: pd.DataFrame) -> list[str]:
    """Each dataset's mean, with Holm's correction over the datasets."""
    means, ps = gains.mean(axis=1), holm(corrected_p(gains))
    return [f"{mean:+.1f}{'*' if p < ALPHA else ''}" for mean, p in zip(means, ps, strict=True)]


def across_datasets(gains: pd.DataFrame) -> str:
    means = gains.mean(axis=1)
    return f"{means.mean():+.1f} (p = {stats.wilcoxon(means.round(9)).pvalue:.3f})"


def skewness(scores: Accuracies) -> list[dict]:
    rows: dict[tuple[str, str], dict] = {}
    for dataset in scores.datasets:
        table = sweep.hubness(dataset, k=5, distance=DISTANCES, hubness_reduction=["none", *REDUCTIONS], score_k=[])
        for space in table.itertuples():
            row = rows.setdefault((dataset, space.distance), {"dataset": dataset, "distance": space.distance})
            row[f"`{space.hubness_reduction}`"] = f"{space.hubness_skewness:.2f}"
    return list(rows.values())


def gains_of_knn(scores: Accuracies) -> list[dict]:
    """On clean labels. Holm's family is the whole table."""
    plain = {distance: scores.of("knn", distance, "none", "none") for distance in DISTANCES}
    gains = {(d, r): scores.of("knn", d, r, "none") - plain[d] for d in DISTANCES for r in REDUCTIONS}
    stacked = pd.concat(gains)
    cells = dict(zip(stacked.index, starred(stacked), strict=True))
    return [
        {"dataset": dataset, "distance": distance, "`knn`": f"{plain[distance].loc[dataset].mean():.1f}"}
        | {f"`{reduction}`": cells[distance, reduction, dataset] for reduction in REDUCTIONS}
        for dataset in scores.datasets
        for distance in DISTANCES
    ]


def learners_by_reduction(scores: Accuracies) -> list[dict]:
    def cell(learner: str, reduction: str, noise: str) -> str:
        if learner == "hiknn" and reduction in ("csls", "dissim_local"):
            return ""
        return f"{scores.mean_of([learner], [reduction], noise).to_numpy().mean():.1f}"

    return [
        {"noise": f"`{noise}`", "learner": f"`{learner}`"}
        | {f"`{reduction}`": cell(learner, reduction, noise) for reduction in ["none", *REDUCTIONS]}
        for noise in NOISES
        for learner in ["knn", *AWARE_LEARNERS]
    ]


def adding_up(scores: Accuracies) -> list[dict]:
    """With the reductions that every learner takes, all averaged, so that none is picked for its result."""
    rows = []
    for noise in NOISES:
        (plain, reduced), (aware, both) = (
            [scores.mean_of(learners, reductions, noise) for reductions in (["none"], REDUCTIONS[:4])]
            for learners in (["knn"], AWARE_LEARNERS)
        )
        effects = {
            "reducing": reduced - plain,
            "resisting": aware - plain,
            "both": both - plain,
            "both − resisting": both - aware,
            "both − their sum": both - aware - reduced + plain,
        }
        rows += [
            {"noise": f"`{noise}`", "gain of": name, "mean": across_datasets(gains)}
            | dict(zip(scores.datasets, starred(gains), strict=True))
            for name, gains in effects.items()
        ]
    return rows


def main(store: str) -> None:
    scores = Accuracies(store)
    for table in (skewness, gains_of_knn, learners_by_reduction, adding_up):
        show(table(scores))


if __name__ == "__main__":
    main(*sys.argv[1:])
