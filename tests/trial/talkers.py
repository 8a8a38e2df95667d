"""Methods that warn, print, and use a known amount of the machine."""

import ctypes
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np

BURN = "import time, warnings\nwarnings.warn('too\\n\\nhot')\nwhile time.process_time() < 0.3: pass"


class Quiet:
    def __init__(self, level=0):
        self.level = level

    def fit(self, X, y):
        self.label = y[0]
        self.act()

    def predict(self, X):
        return np.full(len(X), self.label)

    def act(self):
        pass


class Stuck(Quiet):
    def act(self):
        for _ in range(3):
            warnings.warn("did not\n  converge <b>{0}</b> é", RuntimeWarning, stacklevel=1)
        warnings.warn("an old way", DeprecationWarning, stacklevel=1)


class Deaf(Quiet):
    def act(self):
        warnings.simplefilter("ignore")


class Loud(Quiet):
    def act(self):
        print("from Python\0 \x1b[31mred")
        print("10%\r50%\r100%", file=sys.stderr)
        ctypes.CDLL(None).puts(b"from C \xff")
        subprocess.run(["echo", "from a subprocess"], check=True)


class Flood(Quiet):
    def act(self):
        print("first", *["x" * 99] * 30_000, "last", sep="\n")


class Raising(Quiet):
    def act(self):
        print(f"about to end {self.level}")
        warnings.warn("near the end", stacklevel=1)
        self.end()

    def end(self):
        raise ValueError


class Crashing(Raising):
    def end(self):
        os._exit(3)


class Hanging(Raising):
    def end(self):
        time.sleep(1000)


class Busy(Quiet):
    def act(self):
        end = time.process_time() + 0.3
        np.ones(25_000_000)
        while time.process_time() < end:
            pass


class Delegating(Quiet):
    def act(self):
        Path("burn.py").write_text(BURN)
        subprocess.run([sys.executable, "burn.py"], check=True)
        print("back")


class Counting(Quiet):
    def act(self):
        import joblib
        import threadpoolctl

        pools = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
        inner = joblib.Parallel(n_jobs=-1)([joblib.delayed(os.getenv)("OMP_NUM_THREADS")])
        print(*pools, joblib.effective_n_jobs(-1), *inner)


def wary(X, y):
    warnings.warn("few rows", stacklevel=1)
    return np.arange(len(y))
