"""`scripts/benchmark [NAME...]`. Needs Linux, the public data under SWEEP_DATA, and an otherwise idle machine."""

import os
import sys
import tempfile
from contextlib import chdir
from importlib import import_module
from pathlib import Path

BENCHMARKS = (
    "grid",
    "medoids",
    "hubs",
    "large",
    "memory",
    "estimates",
    "workers",
    "million",
    "startup",
    "driver",
    "reading",
    "presets",
)


def main(names):
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"error: no benchmark {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
    if "SWEEP_DATA" not in os.environ:
        sys.exit("error: set SWEEP_DATA to the folder with keel/ and uci/; the peers read the files themselves.")
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[2]), *filter(None, sys.path)])
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for name in names or BENCHMARKS:
        module = import_module(f"scripts.benchmarks.{name}")
        print(f"\n## {name}\n{module.__doc__}\n", flush=True)
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for i, row in enumerate(module.rows()):
                for cells in ([row, ["---"] * len(row)] if i == 0 else []) + [row.values()]:
                    print("|", " | ".join(map(str, cells)), "|", flush=True)


main(sys.argv[1:])
