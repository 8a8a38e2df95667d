"""Cancels a run's batch jobs however its driver ends: `python cancel_jobs.py CANCEL_COMMAND KEY_FILE`.

The driver holds the other end of stdin, and writes `+ID` for a job submitted and `-ID` for one that has ended.
"""

import signal
import subprocess
import sys
from pathlib import Path


def main(cancel_command: str, key_file: str) -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    jobs: set[str] = set()
    for line in sys.stdin:
        if line.startswith("+"):
            jobs.add(line[1:].strip())
        else:
            jobs.discard(line[1:].strip())
    try:
        if jobs:
            subprocess.run([cancel_command, *sorted(jobs)], check=False, timeout=600)
    finally:
        if key_file:
            Path(key_file).unlink(missing_ok=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
