"""How often each test tells two equally good learners apart.

Prints the table of docs/statistics.md, and writes the rates that tables of the corrected test quote.

Usage: .venv/bin/python scripts/false_positives.py
"""

import json

import numpy as np
from scipy.spatial.distance import cdist

from sweep.analysis.false_positives import RATES, design_name
from sweep.analysis.options import DEFAULT_ROPE
from sweep.data.dataset import Dataset
from sweep.data.splits import Split, Splitter
from sweep.stats.differences import TESTS, Pairs, posterior

N_ROWS, N_INPUTS, K = 200, 4, 5
SHIFT, WEAKER_SHIFT = 0.8, 0.5  # between the classes' means, on each input
TRIALS, TRIALS_WITH_THE_SAME_SPLITS = 4000, 50
ALPHAS = (0.01, 0.05, 0.1)
N_HOLDOUTS = (2, 3, 4, 5, 10, 15, 20, 25, 30, 50, 100)
# A kind of splits, its size and whether it is stratified, with the numbers of splits. Fewer are the first of the most.
DESIGNS = {
    (kind, size, stratify): N_HOLDOUTS if kind == "holdout" else range(size, 10 * size + 1, size)
    for stratify in (True, False)
    for kind, sizes in {"holdout": (0.1, 0.2, 0.25, 0.3, 0.5), "kfold": (2, 3, 4, 5, 10)}.items()
    for size in sizes
}
SHOWN = [
    ("holdout", 0.1, True, 10),
    ("holdout", 0.1, True, 30),
    ("kfold", 10, True, 10),
    ("kfold", 5, True, 10),
    ("kfold", 10, True, 100),
]
Y = np.arange(N_ROWS, dtype=np.uint8) % 2


def rows_tested(kind: str, size: float, stratify: bool, n_splits: int, seed: int) -> np.ndarray:
    """sweep's own splits, as a mask of shape (rows, splits)."""
    rows, folds = np.arange(N_ROWS), int(size) if kind == "kfold" else 1
    data = Dataset(name="", inputs=Y[:, None], categories={}, target=rows % 2, classes=("a", "b"), source_rows=rows)
    splitter = Splitter(kind, seed, size, folds, stratify)
    return np.column_stack([np.isin(rows, splitter.rows(data, Split(*divmod(i, folds)))[1]) for i in range(n_splits)])


def accuracies(x: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Of kNN on each split. Each test row goes through the others, nearest first, until K training rows have voted."""
    wanted, votes, trained = tested * np.uint8(K), np.zeros(tested.shape, np.uint8), ~tested
    for neighbours in np.argsort(cdist(x, x)).T:
        voting = (trained[neighbours] & (wanted > 0)).view(np.uint8)
        wanted -= voting
        votes += voting * Y[neighbours, None]
        if not wanted.any():
            break
    return (tested & ((votes > K // 2) == Y[:, None])).sum(axis=0) / tested.sum(axis=0)


def simulate(designs: dict, trials: int) -> dict[tuple[str, float, bool, int], tuple[Pairs, Pairs]]:
    """For each design and number of splits, the equal learners' scores, and the unequal ones'."""
    rng, scores = np.random.default_rng(0), []
    for trial in range(trials):
        if trial % TRIALS_WITH_THE_SAME_SPLITS == 0:
            tested = np.hstack([rows_tested(*design, max(counts), trial) for design, counts in designs.items()])
        inputs = [rng.normal(size=(N_ROWS, N_INPUTS)) + shift * Y[:, None] for shift in (SHIFT, SHIFT, WEAKER_SHIFT)]
        scores.append([accuracies(x, tested) for x in inputs])
    by_learner, found, start = np.swapaxes(scores, 0, 1), {}, 0
    for design, counts in designs.items():
        for m in counts:
            first, *others = by_learner[..., start : start + m]
            n_test = tested[:, start : start + m].sum(axis=0)
            share = np.full(trials, n_test.sum() / (N_ROWS - n_test).sum())
            found[*design, m] = tuple(Pairs(other, first, share, n_test, counts_rows=True) for other in others)
        start += max(counts)
    return found


def rate(test: str, pairs: Pairs, alpha: float = 0.05) -> float:
    """The share of comparisons in which the test calls one side better."""
    if test == "bayes":
        return float((posterior(pairs, np.full(len(pairs.m), DEFAULT_ROPE))[::2] > 1 - alpha).any(axis=0).mean())
    return float((TESTS[test].run(pairs, alpha).p < alpha).mean())


def main() -> None:
    results = simulate(DESIGNS, TRIALS)
    rates = {
        design_name(*design): {alpha: round(rate("corrected", equal, alpha), 3) for alpha in ALPHAS}
        for design, (equal, _) in results.items()
    }
    RATES.write_text(json.dumps(rates).replace("}, ", "},\n ") + "\n")
    print(f"| design | {' | '.join(f'`{test}`' for test in TESTS)} |\n|---|{'---:|' * len(TESTS)}")
    for design in SHOWN:
        equal, unequal = results[design]
        cells = (f"{rate(test, equal):.1%} ({rate(test, unequal):.0%})" for test in TESTS)
        print(f"| {design_name(*design)} | {' | '.join(cells)} |")
    unequal = results[SHOWN[-1]][1]
    print(f"\nMean accuracies: {unequal.reference.mean.mean():.3f} and {unequal.subject.mean.mean():.3f}.")


if __name__ == "__main__":
    main()
