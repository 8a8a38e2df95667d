"""A process that computes blocks: its environment, and ending it so that nothing stays in shared memory."""

import os
import signal
import sys
import time
from contextlib import suppress

import psutil

# There is one such process for each core. LightGBM heeds only the last, which is joblib's count of cores.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "LOKY_MAX_CPU_COUNT"), "1"
)
_THREAD_VARIABLES = (*ONE_THREAD, "BLIS_NUM_THREADS", "NUMBA_NUM_THREADS", "NUMEXPR_NUM_THREADS")
_TRACKER_SECONDS = 10


def environment(threads: int) -> dict[str, str]:
    """With a fixed seed for hashes, a set of texts has one order."""
    python = {"PYTHONUNBUFFERED": "1", "PYTHONHASHSEED": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    return os.environ | python | dict.fromkeys(_THREAD_VARIABLES, str(threads))


def is_resource_tracker(process: psutil.Process) -> bool:
    """joblib and multiprocessing each start one. Once its users are dead, it removes their semaphores and files."""
    return "resource_tracker import main" in " ".join(process.cmdline())


def end_group(group: int) -> None:
    """Kill the group's processes, but let resource trackers finish first. A caller in the group dies last."""
    deadline = time.monotonic() + _TRACKER_SECONDS
    # Reading the list of processes takes a file descriptor, which may be lacking.
    with suppress(OSError):
        while _kill_all_but_trackers(group) and time.monotonic() < deadline:
            time.sleep(0.005)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def _kill_all_but_trackers(group: int) -> bool:
    """Whether any other process of the group was alive."""
    any_alive = False
    for pid in psutil.pids():
        with suppress(ProcessLookupError, PermissionError, psutil.Error):
            # macOS lists its kernel as process 0, which to `getpgid` means the caller.
            if pid in (0, os.getpid()) or os.getpgid(pid) != group:
                continue
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                any_alive = True
                if not is_resource_tracker(process):
                    process.kill()
    return any_alive
