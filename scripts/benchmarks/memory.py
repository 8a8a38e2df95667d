"""`sweep plan`'s memory per worker against the measured peak, on one split of generated rows."""

import sweep
from scripts.benchmarks import generated
from scripts.benchmarks.processes import STORE, run

CASES = [
    (500, 'learner = "rbfn", selector = "spam"', 0.5),
    (8_000, 'learner = "rbfn"', 1.0),
    (8_000, 'learner = "rbfn", selector = "pam"', 0.5),
    (3_000, 'learner = "rbfn", bias = true', 1.0),
    (4_000, 'learner = "rbfn", selector = "random", kernel = "gaussian"', 0.5),
    (15_000, 'learner = "knn", selector = "spam"', 0.2),
    (100_000, 'learner = "ewcknn", selector = "random"', 0.5),
]


def rows():
    for n, algorithm, ratio in CASES:
        spec = f"ratios = {ratio}\nsplits.repeats = 1\nalgorithms = [{{ {algorithm} }}]\n"
        peak = run(spec + f"datasets = [{generated.saved(*generated.normal(n, 10))}]", memory=True).worker_mb
        planned = sweep.plan("spec.toml", STORE)["memory_mb"].max()
        yield {
            "rows": f"{n:,}",
            "algorithm": sweep.open(STORE)["algorithm"].item(),
            "ratio": ratio,
            "planned, MB": planned,
            "measured, MB": f"{peak:.0f}",
            "planned / measured": f"{planned / peak:.2f}",
        }
