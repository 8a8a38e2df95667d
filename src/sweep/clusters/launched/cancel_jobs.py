"""Cancels a run's batch jobs however its driver ends: `python cancel_jobs.py KEY_FILE`.

The driver holds the other end of stdin. It writes `+` for a job submitted and `-` for one that has ended, each
followed by the command that cancels it, in JSON.
"""

import json
import signal
import subprocess
import sys
from pathlib import Path


def main(key_file: str) -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    jobs: dict[tuple[str, ...], set[str]] = {}
    for line in sys.stdin:
        *command, job = json.loads(line[1:])
        live = jobs.setdefault(tuple(command), set())
        if line.startswith("+"):
            live.add(job)
        else:
            live.discard(job)
    try:
        for words, live in jobs.items():
            if live:
                subprocess.run([*words, *sorted(live)], check=False, timeout=600)
    finally:
        if key_file:
            Path(key_file).unlink(missing_ok=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
