"""How often each test tells two equally good learners apart, as Markdown for docs/statistics.md.

Usage: .venv/bin/python scripts/false_positives.py [TRIALS]
"""

import sys

import numpy as np
from scipy.spatial.distance import cdist

from sweep.analysis.contrasts import DEFAULT_ROPE
from sweep.stats.differences import TESTS, Pairs, posterior

N_ROWS, N_INPUTS, K, ALPHA = 200, 4, 5, 0.05
SHIFT, WEAKER_SHIFT = 0.8, 0.5  # between the classes' means, on each input
# Repeats, parts that the rows are cut into, and how many of those parts are tested on.
DESIGNS = {
    "10 holdouts, 90/10": (10, 10, 1),
    "30 holdouts, 90/10": (30, 10, 1),
    "10-fold": (1, 10, 10),
    "2 × 5-fold": (2, 5, 5),
    "10 × 10-fold": (10, 10, 10),
}


def accuracies(design: tuple[int, int, int], rng: np.random.Generator) -> np.ndarray:
    """Of three kNN learners on one new dataset, with shape (3, splits). The first two are equal by symmetry."""
    repeats, parts, tested = design
    y = rng.integers(2, size=N_ROWS)
    tests = np.concatenate([rng.permutation(N_ROWS).reshape(parts, -1)[:tested] for _ in range(repeats)])
    scores = []
    for shift in (SHIFT, SHIFT, WEAKER_SHIFT):
        x = rng.normal(size=(N_ROWS, N_INPUTS)) + shift * y[:, None]
        distances = cdist(x, x)[tests]
        np.put_along_axis(distances, tests[:, None, :], np.inf, axis=2)
        votes = y[np.argpartition(distances, K, axis=2)[..., :K]].mean(axis=2)
        scores.append(((votes > 0.5) == y[tests]).mean(axis=1))
    return np.array(scores)


def rates(pairs: Pairs) -> dict[str, float]:
    """The share of comparisons in which each test calls one side better."""
    found = {name: method.run(pairs, ALPHA).p < ALPHA for name, method in TESTS.items()}
    found["bayes"] = (posterior(pairs, np.full(len(pairs.m), DEFAULT_ROPE))[::2] > 1 - ALPHA).any(axis=0)
    return {name: float(rejected.mean()) for name, rejected in found.items()}


def simulate(design: tuple[int, int, int], trials: int) -> tuple[Pairs, Pairs]:
    """The equal learners' scores, and the unequal ones'."""
    rng = np.random.default_rng(design)
    first, equal, weaker = np.stack([accuracies(design, rng) for _ in range(trials)], axis=1)
    test_share = np.full(trials, 1 / (design[1] - 1))
    return Pairs(equal, first, test_share), Pairs(weaker, first, test_share)


def main(trials: str = "4000") -> None:
    results = {name: simulate(design, int(trials)) for name, design in DESIGNS.items()}
    for case, title in enumerate(("equal learners", "unequal learners")):
        print(f"| {title} | {' | '.join(f'`{test}`' for test in TESTS)} |\n|---|{'---:|' * len(TESTS)}")
        for name, pairs in results.items():
            print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in rates(pairs[case]).values())} |")
        compared = [pairs[case] for pairs in results.values()]
        means = np.mean([(pairs.reference.mean, pairs.subject.mean) for pairs in compared], axis=(0, 2))
        print(f"\nMean accuracies: {means[0]:.3f} and {means[1]:.3f}.\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
