"""How sweep scales with rows, workers and cells."""

from pathlib import Path

import numpy as np

import sweep
from scripts.benchmarks.processes import STORE, measure, median_seconds, run
from scripts.benchmarks.workloads import RATES, RATIOS, keel_spec, normal, saved

MEMORY_CASES = [
    (500, 'learner = "rbfn", selector = "spam"', 0.5),
    (8_000, 'learner = "rbfn"', 1.0),
    (8_000, 'learner = "rbfn", selector = "pam"', 0.5),
    (4_000, 'learner = "rbfn", selector = "random", kernel = "gaussian"', 0.5),
    (15_000, 'learner = "knn", selector = "spam"', 0.2),
    (100_000, 'learner = "ewcknn", selector = "random"', 0.5),
]


def memory():
    """`sweep plan`'s memory per worker against the measured peak, on one split of generated rows."""
    for n, algorithm, ratio in MEMORY_CASES:
        spec = f"ratios = {ratio}\nsplits.repeats = 1\nalgorithms = [{{ {algorithm} }}]\n"
        peak = run(spec + f"datasets = [{saved(*normal(n, 10))}]", memory=True).worker_mb
        planned = sweep.plan("spec.toml", STORE)["memory_mb"].max()
        yield {
            "rows": f"{n:,}",
            "algorithm": sweep.open(STORE)["algorithm"].item(),
            "ratio": ratio,
            "planned, MB": planned,
            "measured, MB": f"{peak:.0f}",
            "planned / measured": f"{planned / peak:.2f}",
        }


def workers():
    """One worker against two, whole process: three runs of each, in turn, and their medians."""
    one_split = f"""
ratios = {RATIOS}
datasets = [{saved(*normal(7_000, 10))}]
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


def million():
    """Cheap cells, with predictions: datasets of 100 rows × 100 splits × 100 (5 ratios, 4 k, 5 noise settings)."""
    for n in (10, 100):
        spec = f"""
ratios = {RATIOS}
datasets = [{", ".join(saved(*normal(100, 4, i), f"d{i}") for i in range(n))}]
splits.repeats = 100
algorithms = [{{ learner = "knn", selector = "random", k = [1, 3, 5, 7] }}]
noise = [{{ model = "none" }}, {{ model = "gaussian", rate = {RATES[1:]} }}]
"""
        measured = run(spec, memory=True)
        files = [path for path in Path(STORE).rglob("*") if path.is_file()]
        commands = {
            "plan": ("plan", "spec.toml", "--store", STORE),
            "query": ("query", STORE, "--by", "dataset,algorithm"),
        }
        yield {
            "cells": f"{n * 10_000:,}",
            "run, s": f"{measured.seconds:.1f}",
            "driver, MB": f"{measured.driver_mb:.0f}",
            "files": len(files),
            "on disk, MB": f"{sum(path.stat().st_size for path in files) / 1e6:.0f}",
            **{
                f"`{name}`, s": f"{median_seconds(lambda words=words: measure('sweep', *words)):.1f}"
                for name, words in commands.items()
            },
        }
