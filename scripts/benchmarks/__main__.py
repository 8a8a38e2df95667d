"""Runs sweep beside its peers. Needs Linux, the public data under SWEEP_DATA, and an otherwise idle machine."""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from importlib import import_module
from pathlib import Path

from studies.markdown_table import show

THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
WITH_PARTS = ("ordinary", "features", "grid")
# By name, the module and the function that yields the rows of its table.
BENCHMARKS = {
    "ordinary": ("ordinary", "rows"),
    "features": ("features", "rows"),
    "grid": ("against_peers", "grid"),
    "medoids": ("medoids", "rows"),
    "medoids-large": ("medoids", "large"),
    "hubs": ("against_peers", "hubs"),
    "large": ("large", "rows"),
    "networks": ("without_matrix", "networks"),
    "selection": ("without_matrix", "selection"),
    "sparse": ("sparse", "rows"),
    "memory": ("scaling", "memory"),
    "estimates": ("estimates", "rows"),
    "workers": ("scaling", "workers"),
    "million": ("scaling", "million"),
    "startup": ("commands", "startup"),
    "driver": ("driver", "rows"),
    "stores": ("stores", "rows"),
    "presets": ("commands", "presets"),
}


def main():
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME[:PART,...]", help=f"of {', '.join(BENCHMARKS)}; by default all"
    )
    parser.add_argument("--scale", type=float, default=1.0, help="a factor for the sizes, in benchmarks with parts")
    parser.add_argument("--cpu", action="store_true", help="there, give CPU time with one thread in each process")
    options = parser.parse_args()
    if unknown := {name.partition(":")[0] for name in options.names} - set(BENCHMARKS):
        parser.error(f"no benchmark {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
    if "SWEEP_DATA" not in os.environ:
        parser.error("set SWEEP_DATA to the folder with keel/ and uci/; the peers read the files themselves.")
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[2]), *filter(None, sys.path)])
    for variable in ("PYTHONDONTWRITEBYTECODE", *THREADS):
        os.environ.pop(variable, None)
    if options.cpu:  # threads spin while they wait
        os.environ.update(dict.fromkeys(THREADS, "1"))
    if len(options.names) == 1:
        measure(*options.names, options.scale, options.cpu)
        return
    # A process counts its parent's peak of memory as its own, so no benchmark may follow another in one process.
    for name in options.names or BENCHMARKS:
        words = [name, f"--scale={options.scale}", *["--cpu"] * options.cpu]
        subprocess.run([sys.executable, "-m", __package__, *words], check=True)


def measure(named, scale, cpu):
    name, _, chosen = named.partition(":")
    module_name, function_name = BENCHMARKS[name]
    module = import_module(f"scripts.benchmarks.{module_name}")
    rows, known = getattr(module, function_name), module.PARTS if name in WITH_PARTS else []
    parts = chosen.split(",") if chosen else known
    if unknown := set(parts) - set(known):
        sys.exit(f"error: {name} has no part {', '.join(unknown)}. Its parts: {', '.join(known) or 'none'}.")
    print(f"\n## {name}{', in CPU time' if cpu and known else ''}\n{rows.__doc__ or module.__doc__}\n", flush=True)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        show(rows(parts, scale, cpu) if known else rows())


main()
