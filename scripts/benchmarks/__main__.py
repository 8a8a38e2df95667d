"""`scripts/benchmark [NAME...]`. Needs Linux, the public data under SWEEP_DATA, and an otherwise idle machine."""

import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from importlib import import_module
from pathlib import Path

from studies.markdown_table import show

# By name, the module and the function that yields the rows of its table.
BENCHMARKS = {
    "grid": ("against_peers", "grid"),
    "medoids": ("medoids", "rows"),
    "medoids-from-inputs": ("medoids", "from_inputs"),
    "medoids-large": ("medoids", "large"),
    "selectors": ("selectors", "rows"),
    "reductions": ("reductions", "rows"),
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
    "reading": ("reading", "rows"),
    "stores": ("stores", "rows"),
    "presets": ("commands", "presets"),
}


def main(names):
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"error: no benchmark {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
    if "SWEEP_DATA" not in os.environ:
        sys.exit("error: set SWEEP_DATA to the folder with keel/ and uci/; the peers read the files themselves.")
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[2]), *filter(None, sys.path)])
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if len(names) == 1:
        measure(*names)
        return
    # A process counts its parent's peak of memory as its own, so no benchmark may follow another in one process.
    for name in names or BENCHMARKS:
        subprocess.run([sys.executable, "-m", __package__, name], check=True)


def measure(name):
    module_name, function_name = BENCHMARKS[name]
    module = import_module(f"scripts.benchmarks.{module_name}")
    rows = getattr(module, function_name)
    print(f"\n## {name}\n{rows.__doc__ or module.__doc__}\n", flush=True)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        show(rows())


main(sys.argv[1:])
