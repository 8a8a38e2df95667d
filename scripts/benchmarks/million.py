"""Cheap cells, with predictions: datasets of 100 rows × 100 splits × 100 (5 ratios, 4 k, 5 noise settings)."""

from pathlib import Path

from scripts.benchmarks import generated
from scripts.benchmarks.grids import RATES, RATIOS
from scripts.benchmarks.processes import STORE, measure, median_seconds, run


def rows():
    for n in (10, 100):
        spec = f"""
ratios = {RATIOS}
datasets = [{", ".join(generated.saved(*generated.normal(100, 4, i), f"d{i}") for i in range(n))}]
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
