"""Kill runs at random moments, and check that no result is lost or wrong. Prints the table in docs/failures.md.

Usage, after scripts/test has set up the environment: .venv/bin/python -m scripts.kill_at_random [KILLS]
"""

import contextlib
import random
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import psutil
import xarray as xr

import sweep
from tests.support import assert_same, cli, ended, n_done, start, toml, until, write_project

STORE = Path("cube.zarr")
VICTIMS = ["driver", "driver", "driver", "worker", "child process"]
# A timeout makes workers compute in child processes. The second spec grows two axes of the first.
SPECS = {
    "first.toml": toml(timeout="60", ratios="0.3", splits='{ kind = "kfold", folds = 3, repeats = 10 }'),
    "grown.toml": toml(timeout="60", splits='{ kind = "kfold", folds = 3, repeats = 20 }'),
}


def run_and_kill(spec: str, victim: str, delay: float, chance: random.Random) -> bool:
    """Whether the victim was there to be killed. Waits for the run and all its processes to end."""
    with start("run", spec, "--store", STORE, "--workers", 2) as driver:
        with contextlib.suppress(subprocess.TimeoutExpired):
            driver.wait(delay)
        family, hit = [], False
        while driver.poll() is None and not hit:
            with contextlib.suppress(psutil.NoSuchProcess, IndexError):
                top = psutil.Process(driver.pid)
                family = top.children(recursive=True)
                workers = [worker for parent in top.children() for worker in parent.children()]
                candidates = {
                    "driver": [top],
                    "worker": workers + top.children(),
                    "child process": [child for worker in workers for child in worker.children()],
                }
                chance.choice(candidates[victim]).kill()
                hit = True
            time.sleep(0.01)
        errors = driver.communicate()[1]
    assert driver.returncode == 0 or (hit and victim == "driver"), errors
    until(lambda: all(map(ended, family)), seconds=10)
    return hit


def state() -> str:
    if not STORE.exists():
        return "absent"
    assert_same(STORE, "reference.zarr", whole=False)
    xr.open_zarr(STORE, chunks=None).load()
    pending = sweep.status(STORE)["pending"].sum()
    return "no cell done" if not n_done(STORE) else "partly done" if pending else "nothing pending"


def main(n_kills: int) -> None:
    chance, seen, n_stores = random.Random(0), Counter(), 0
    for name, text in SPECS.items():
        Path(name).write_text(text)
    cli("run", "first.toml", "--store", "compiling.zarr")
    started = time.monotonic()
    cli("run", "grown.toml", "--store", "reference.zarr", "--workers", 2)
    longest = time.monotonic() - started
    while seen.total() < n_kills:
        for spec in ("first.toml", "grown.toml", "grown.toml", "grown.toml"):
            victim, before = chance.choice(VICTIMS), n_done(STORE)
            if seen.total() < n_kills and run_and_kill(spec, victim, chance.uniform(0.05, 0.8) * longest, chance):
                seen[victim, state()] += 1
                assert n_done(STORE) >= before
            if spec == "grown.toml" and n_done(STORE) == n_done("reference.zarr"):
                break
        if n_done(STORE) < n_done("reference.zarr"):
            cli("run", "grown.toml", "--store", STORE)
        assert_same(STORE, "reference.zarr")
        shutil.rmtree(STORE)
        n_stores += 1
    print("| killed | the store afterwards | kills |\n|---|---|---:|")
    for (victim, found), number in sorted(seen.items()):
        print(f"| {victim} | {found} | {number} |")
    print(f"\nAll checks held for {seen.total()} kills, and all {n_stores} stores ended equal to the undisturbed one.")


if __name__ == "__main__":
    warnings.simplefilter("ignore", sweep.SweepWarning)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_project(Path(folder), n=300)
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
