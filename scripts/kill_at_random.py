"""Kill runs, mostly as they write, and check that no result is lost or wrong. Prints a table of the kills.

Usage, after scripts/test has set up the environment: .venv/bin/python -m scripts.kill_at_random [KILLS]
"""

import contextlib
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import psutil
import xarray as xr

import sweep
from tests.support import assert_same, cli, ended, n_done, start, toml, until, write_project

STORE = Path("cube.zarr")
PROCESSES = [*["driver"] * 8, "worker", "child process"]
# A timeout makes workers compute in child processes. The second spec grows two axes of the first.
SPECS = {
    "first.toml": toml(timeout="60", ratios="0.3", splits='{ kind = "kfold", folds = 3, repeats = 10 }'),
    "grown.toml": toml(timeout="60", splits='{ kind = "kfold", folds = 3, repeats = 20 }'),
}


class KillPoint(NamedTuple):
    """A write of the driver, by a pattern for its file."""

    name: str
    pattern: str
    n_writes: int  # one of the first so many that match is picked
    in_commit: bool


LIST_CHUNK = r"rows/\w+/c\.\d+"
KILL_POINTS = [
    KillPoint("start: root document", r"\.|zarr\.json", 2, False),
    KillPoint("start: chunks", r".*/c[./].*", 15, False),
    KillPoint("start: arrays' metadata", r".*/zarr\.json", 40, False),
    KillPoint("commit: lists", LIST_CHUNK, 7, True),
    KillPoint("commit: root document", r"zarr\.json", 1, True),
    KillPoint("commit: arrays' metadata", r".*/zarr\.json", 7, True),
    KillPoint("commit: values", r"(?!status)[\w/]+/c(\.\d+){5}", 20, True),
    KillPoint("commit: digests", r"[\w/]+_digest/c.*", 7, True),
    KillPoint("commit: status", r"status/c.*", 1, True),
]
# The command, which suspends itself just before it renames the chosen file into place. A commit begins with a list
# and ends with `status`.
SUSPENDING_COMMAND = """
import json, os, re, runpy, signal, sys, threading
store, list_chunk, pattern, n_writes, n_commits = json.loads(sys.argv.pop(1))
lock, committing = threading.Lock(), False

def watch(event, arguments):
    global n_writes, n_commits, committing
    if event != "os.rename" or (key := os.path.relpath(arguments[1], store)).startswith(".."):
        return
    with lock:
        if not committing and re.fullmatch(list_chunk, key):
            committing, n_commits = True, n_commits - 1
        if n_commits <= 0 and re.fullmatch(pattern, key):
            n_writes -= 1
            if n_writes == 0:
                os.kill(os.getpid(), signal.SIGSTOP)
                threading.Event().wait()
        if key.startswith("status/c"):
            committing = False

sys.addaudithook(watch)
runpy.run_module("sweep", run_name="__main__")
"""


def run_words(spec: str) -> list[str]:
    return ["run", spec, "--store", str(STORE), "--workers", "2"]


def kill_driver(spec: str, point: KillPoint, rng: random.Random) -> bool:
    """Whether the run came to the chosen write. Waits for all its processes to end."""
    # A later commit has more to lose, but a short run may not come to it.
    n_commits = rng.choice([1, 2, 2]) if point.in_commit else 0
    moment = json.dumps([str(STORE), LIST_CHUNK, point.pattern, rng.randint(1, point.n_writes), n_commits])
    command = [sys.executable, "-c", SUSPENDING_COMMAND, moment, *run_words(spec)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as driver:
        top = psutil.Process(driver.pid)
        until(lambda: top.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE), seconds=600)
        descendants, hit = top.children(recursive=True), top.status() == psutil.STATUS_STOPPED
        if hit:
            driver.kill()
        errors = driver.communicate()[1]
    assert hit or driver.returncode == 0, errors
    until(lambda: all(map(ended, descendants)), seconds=10)
    return hit


def kill_computing(spec: str, process: str, delay: float, rng: random.Random) -> bool:
    """Whether the worker or child was there to be killed. Waits for the run and all its processes to end."""
    with start(*run_words(spec)) as driver:
        with contextlib.suppress(subprocess.TimeoutExpired):
            driver.wait(delay)
        descendants, hit = [], False
        while driver.poll() is None and not hit:
            with contextlib.suppress(psutil.NoSuchProcess, IndexError):
                top = psutil.Process(driver.pid)
                descendants = top.children(recursive=True)
                workers = [worker for parent in top.children() for worker in parent.children()]
                candidates = {
                    "worker": workers + top.children(),
                    "child process": [child for worker in workers for child in worker.children()],
                }
                rng.choice(candidates[process]).kill()
                hit = True
            time.sleep(0.01)
        errors = driver.communicate()[1]
    assert driver.returncode == 0, errors
    until(lambda: all(map(ended, descendants)), seconds=10)
    return hit


def run_and_kill(spec: str, longest: float, rng: random.Random) -> tuple[str, str] | None:
    """Which process was killed and when, unless the run ended first. Only the driver writes."""
    process = rng.choice(PROCESSES)
    if process == "driver":
        point = rng.choice(KILL_POINTS)
        return (process, point.name) if kill_driver(spec, point, rng) else None
    return (process, "any") if kill_computing(spec, process, rng.uniform(0.05, 0.8) * longest, rng) else None


def state() -> str:
    if not STORE.exists():
        return "absent"
    assert_same(STORE, "reference.zarr", whole=False)
    xr.open_zarr(STORE, chunks=None).load()
    pending = sweep.status(STORE)["pending"].sum()
    return "no cell done" if not n_done(STORE) else "partly done" if pending else "nothing pending"


def main(n_kills: int) -> None:
    rng, seen, n_stores = random.Random(0), Counter(), 0
    for name, text in SPECS.items():
        Path(name).write_text(text)
    cli("run", "first.toml", "--store", "compiling.zarr")
    started = time.monotonic()
    cli("run", "grown.toml", "--store", "reference.zarr", "--workers", 2)
    longest = time.monotonic() - started
    while seen.total() < n_kills:
        for spec in ("first.toml", "grown.toml", "grown.toml", "grown.toml"):
            before = n_done(STORE)
            if seen.total() < n_kills and (kill := run_and_kill(spec, longest, rng)):
                seen[*kill, state()] += 1
                assert n_done(STORE) >= before
            if spec == "grown.toml" and n_done(STORE) == n_done("reference.zarr"):
                break
        if n_done(STORE) < n_done("reference.zarr"):
            cli("run", "grown.toml", "--store", STORE)
        assert_same(STORE, "reference.zarr")
        shutil.rmtree(STORE)
        n_stores += 1
    print("| killed | moment | the store afterwards | kills |\n|---|---|---|---:|")
    for (process, moment, found), number in sorted(seen.items()):
        print(f"| {process} | {moment} | {found} | {number} |")
    print(f"\nAll checks held for {seen.total()} kills, and all {n_stores} stores ended equal to the undisturbed one.")


if __name__ == "__main__":
    warnings.simplefilter("ignore", sweep.SweepWarning)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_project(Path(folder), n=300)
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
