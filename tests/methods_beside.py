"""Users' methods that misbehave on request. The `project` fixture puts them beside the spec as `own.py`."""

import ctypes
import os
import resource
import signal
import sys
import time
from pathlib import Path

import numpy as np


def misbehave(how):
    if how == "raise":
        raise ValueError("as requested")
    if how == "hang":
        ctypes.PyDLL(None).sleep(3600)  # keeps the GIL
    if how == "crash":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(0)
    if how == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "quit":
        sys.exit(3)
    if how == "memory":
        np.ones(2**58)


class First:
    """Predicts the first training label.

    With `gate`, a folder, each fit leaves a file `PID-TIME` there. Once there are more than `free`
    of those, it waits until the folder holds a file named `open`.
    """

    def __init__(self, how="fine", gate=None, free=0):
        self.how, self.gate, self.free = how, gate, free

    def fit(self, inputs, y):
        if self.gate:
            gate = Path(self.gate)
            (gate / f"{os.getpid()}-{time.time_ns()}").touch()
            if len(list(gate.iterdir())) > self.free:
                while not (gate / "open").exists():
                    time.sleep(0.02)
        misbehave(self.how)
        self.label = y[0]

    def predict(self, inputs):
        return np.full(len(inputs), np.nan if self.how == "nan" else self.label)


def first_rows(distances, y, n_prototypes, rng, how="fine"):
    misbehave(how)
    distances[:], y[:] = 0, 0
    return range(n_prototypes)


def two_rows(distances, y):
    return [5, 1]


def shift(distances, y, rate, rng, how="fine"):
    misbehave(how)
    hit = rng.permutation(len(y))[: round(rate * len(y))]
    y[hit] += 100
    return y


shift.tasks = ["regression"]
