"""One worker against two, whole process: three runs of each, in turn, and their medians."""

import numpy as np

from scripts.benchmarks import generated
from scripts.benchmarks.grids import RATES, RATIOS, keel_spec
from scripts.benchmarks.processes import run


def rows():
    one_split = f"""
ratios = {RATIOS}
datasets = [{generated.saved(*generated.normal(7_000, 10))}]
splits.repeats = 1
algorithms = [{{ learner = ["rbfn", "knn"], selector = ["pam", "spam"] }}]
noise = [{{ model = "hubness", rate = {RATES[1:]} }}]
"""
    run(keel_spec(1).replace("pam", "spam"))  # compiles
    for name, spec in {"KEEL sets, 120 splits": keel_spec(120), "one split of 7,000 rows": one_split}.items():
        pairs = [[run(spec, "--workers", n).seconds for n in (1, 2)] for _ in range(3)]
        one, two = np.median(pairs, axis=0)
        yield {
            "grid": name,
            "one worker, s": f"{one:.1f}",
            "two, s": f"{two:.1f}",
            "speed-up": f"{one / two:.2f}×",
            "of each pair": ", ".join(f"{one / two:.2f}" for one, two in pairs),
        }
