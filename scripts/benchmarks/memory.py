"""`sweep plan`'s memory per worker against the measured peak, on one split of generated rows."""

import sweep
from scripts.benchmarks import generated
from scripts.benchmarks.processes import STORE, run

CASES = [
    (500, "rbfn", "spam", 0.5),
    (8_000, "rbfn", "none", 1.0),
    (8_000, "rbfn", "pam", 0.5),
    (15_000, "knn", "spam", 0.2),
    (100_000, "ewcknn", "random", 0.5),
]


def rows():
    for n, learner, selector, ratio in CASES:
        algorithm = f'{{ learner = "{learner}", selector = "{selector}" }}'
        spec = f"ratios = {ratio}\nsplits.repeats = 1\nalgorithms = [{algorithm}]\n"
        peak = run(spec + f"datasets = [{generated.saved(*generated.normal(n, 10))}]", memory=True).worker_mb
        planned = sweep.plan("spec.toml", STORE)["memory_mb"].max()
        yield {
            "rows": f"{n:,}",
            "algorithm": f"{learner}-{selector}",
            "ratio": ratio,
            "planned, MB": planned,
            "measured, MB": f"{peak:.0f}",
            "planned / measured": f"{planned / peak:.2f}",
        }
