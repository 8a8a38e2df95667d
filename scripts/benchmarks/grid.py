"""12,000 cells on the KEEL sets, whole process. The mean accuracy shows that all three do the same work."""

import numpy as np

import sweep
from scripts.benchmarks.grids import CLASSES, keel_spec
from scripts.benchmarks.processes import STORE, measure, median_seconds, run


def rows():
    ours = median_seconds(lambda: run(keel_spec()), 5)

    def row(name, seconds, accuracy):
        return {
            "program": name,
            "seconds": f"{seconds:.1f}",
            "sweep's speed": f"{seconds / ours:.1f}×",
            "mean accuracy": f"{accuracy:.3f}",
        }

    yield row("sweep", ours, sweep.open(STORE)["accuracy"].mean().item())
    careful = median_seconds(lambda: measure("scripts.benchmarks.peers", "careful"), 1)
    for name, seconds in {"careful": careful, "xyzpy": measure("scripts.benchmarks.peers", "xyzpy").seconds}.items():
        yield row(name, seconds, np.load(f"{name}.npy").reshape(12, -1)[: len(CLASSES)].mean())
