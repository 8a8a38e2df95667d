"""Users' methods that print, leak or use shared memory. Tests put this file beside the spec."""

import ctypes
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

leaked = []


class Constant:
    def predict(self, inputs):
        return np.zeros(len(inputs))


class Printing(Constant):
    """With `gate`, a folder, it leaves a file there and waits for one named `open`."""

    def __init__(self, gate=None):
        self.gate = gate

    def fit(self, inputs, y):
        if self.gate:
            Path(self.gate, "reached").touch()
            while not Path(self.gate, "open").exists():
                time.sleep(0.02)
        print("from Python", "." * 100_000, flush=True)
        print("to stderr", file=sys.stderr)
        assert ctypes.CDLL(None).puts(b"from C") >= 0
        subprocess.run(["echo", "from a subprocess"], check=True)


class Leaking(Constant):
    """Each process has room for two fits."""

    def __init__(self, what):
        self.what = what

    def fit(self, inputs, y):
        if self.what == "files":
            resource.setrlimit(resource.RLIMIT_NOFILE, (250, 250))
            leaked.extend(os.open(os.devnull, os.O_RDONLY) for _ in range(100))
            return
        if not leaked:
            size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (size + 25 * 10**8,) * 2)
        leaked.append(np.empty(10**9, np.int8))


class Writing(Constant):
    def __init__(self, path):
        self.path = path

    def fit(self, inputs, y):
        Path(self.path).write_text("a checkpoint")


class Endless(Constant):
    def fit(self, inputs, y):
        while True:
            print("still here")
            time.sleep(0.01)


class Sharing(Constant):
    """Lists in `log` what it holds in shared memory, and then hangs if it is asked to."""

    def __init__(self, log, hang):
        self.log, self.hang = log, hang

    def fit(self, inputs, y):
        from multiprocessing.shared_memory import SharedMemory

        from joblib import Parallel, delayed

        leaked.append(SharedMemory(create=True, size=10))
        with Parallel(2, max_nbytes=0) as parallel:
            (mapped,) = parallel([delayed(getattr)(np.array(inputs), "filename")])
            semaphores = Path("/dev/shm").glob(f"sem.loky-{os.getpid()}-*")
            paths = [Path(mapped).parent, Path("/dev/shm", leaked[-1].name), *semaphores]
            assert len(paths) > 2 and all(path.exists() for path in paths)
            Path(self.log).write_text("\n".join(map(str, paths)))
            if self.hang:
                ctypes.PyDLL(None).sleep(3600)  # keeps the GIL
