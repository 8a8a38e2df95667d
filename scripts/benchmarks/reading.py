"""Reading and fingerprinting 10 numeric inputs, a categorical one and a target, each file in a new process."""

import re
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from sweep.data.dataset import Source
from sweep.data.load import load

SIZES = (100_000, 1_000_000)


def _arff(frame, path):
    kinds = {"town": "{" + ",".join(sorted(set(frame["town"]))) + "}"}
    header = "".join(f"@attribute {name} {kinds.get(name, 'real')}\n" for name in frame)
    path.write_text(f"@relation r\n{header}@data\n{frame.to_csv(header=False, index=False)}")


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "arff": _arff,
    "parquet": lambda frame, path: frame.to_parquet(path),
}


def _memory_mb(kind):
    return int(re.search(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def _read(path, by_pandas):
    before, started, cpu = _memory_mb("VmRSS"), time.perf_counter(), time.process_time()
    if by_pandas:
        pd.read_csv(path, float_precision="round_trip")
    else:
        assert load(Source(name="data", path=path, target="y")).fingerprint
    return time.perf_counter() - started, time.process_time() - cpu, _memory_mb("VmHWM") - before


def rows():
    for n in SIZES:
        rng = np.random.default_rng(0)
        frame = pd.DataFrame(rng.normal(size=(n, 11)).round(6), columns=[*(f"x{i}" for i in range(10)), "y"])
        frame["town"] = rng.choice([f"town{i}" for i in range(20)], n)
        for suffix, write in WRITERS.items():
            write(frame, path := Path(f"data.{suffix}").absolute())
            for by_pandas in (False, True) if suffix == "csv" else (False,):
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    seconds, cpu, peak = process.submit(_read, path, by_pandas).result()
                yield {
                    "rows": f"{n:,}",
                    "format": "csv, by pandas.read_csv alone" if by_pandas else suffix,
                    "file, MB": f"{path.stat().st_size / 1e6:.0f}",
                    "seconds": f"{seconds:.2f}",
                    "CPU seconds": f"{cpu:.2f}",
                    "peak memory added, MB": f"{peak:.0f}",
                }
