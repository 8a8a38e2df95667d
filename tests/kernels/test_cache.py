"""Whatever is wrong with the cache, a kernel gives its result."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import resource, sys
from sweep.kernels.jit import kernel

@kernel
def double(x):
    return 2 * x

if len(sys.argv) > 1:  # files beyond this size cannot be written, as on a disk that fills up
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
print(double(21), "loaded" if double.stats.cache_hits else "compiled")
"""


@pytest.mark.slow
def test_a_cache_that_is_full_unwritable_or_damaged_costs_only_time(tmp_path):
    cache, script = tmp_path / "cache", tmp_path / "script.py"
    script.write_text(SCRIPT)

    def call(*words):
        settings = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        return subprocess.check_output([sys.executable, script, *words], env=settings, text=True).strip()

    cache.touch()  # a file in the folder's place stops even root
    assert call() == "42 compiled"
    assert not (tmp_path / "__pycache__").exists()  # a cache there would miss changes to other kernels
    cache.unlink()
    assert call("3000") == "42 compiled"  # room for the index, but not for the code
    assert not list(cache.rglob("*.nb?"))
    assert [call(), call("0")] == ["42 compiled", "42 loaded"]
    (index,) = cache.rglob("*.nbi")
    index.write_bytes(index.read_bytes()[:40])
    assert call() == "42 compiled"
    assert not index.exists()
