"""Which workers a scheduler has, and which of them have the right code.

All of it runs on the client's event loop, so that a slow answer never holds up the driver.
"""

import asyncio
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, cast

from distributed import Client

_POLL_SECONDS = 0.2
_PROBE_SECONDS = 40
_PROBES_BEFORE_NAMING = 3
_SILENT_SCHEDULER_SECONDS = 120

# Sent as text for the built-in `eval`: a function pickled by name would need this package at the other end,
# and one pickled by value the same version of Python.
_PROGRAM = """
import importlib, importlib.util, sys

def answer(names):
    importlib.invalidate_caches()
    found = importlib.util.find_spec("sweep")
    # A mere folder of that name, as in the working directory, is found too.
    if found is None or found.origin is None:
        return {"sweep": None}
    try:
        from sweep.plugins.revisions import installed_revision
    except Exception as error:
        return {"sweep": f"unknown, {type(error).__name__}: {error}"}
    # What a process has imported is not changed by a later upgrade of the files.
    loaded = vars(sys.modules["sweep"]).setdefault("_revisions_when_loaded", {})
    for name in names:
        if name not in loaded or name not in sys.modules:
            loaded[name] = installed_revision(name)
    return {name: loaded[name] for name in names}
"""

_driver_revision: dict[str, str] = {}


@dataclass
class CheckedWorker:
    address: str
    name: str
    n_threads: int
    memory_limit: float | None = None
    accepted: bool = False
    objection: str | None = None  # neither this nor `accepted` until it has answered

    def __str__(self) -> str:
        return self.address if self.name == self.address else f"{self.name} at {self.address}"


class WorkerChecks:
    def __init__(self, client: Client, packages: Mapping[str, str]) -> None:
        self._client, self._packages = client, _as_loaded(packages)
        self._scheduler = cast(Any, client.scheduler)
        self.address: str = self._scheduler.address
        # Replaced and never changed, since the driver's thread reads it. None before the scheduler's first answer.
        self.workers: tuple[CheckedWorker, ...] | None = None
        self.answered: set[str] = set()  # names, of departed workers too
        self.warnings: deque[str] = deque()
        self.failure: str | None = None
        self.lost_message = f"The connection to the scheduler at {self.address} is lost."

    async def watch(self) -> None:
        probes: dict[tuple[str, str], tuple[CheckedWorker, asyncio.Task[None]]] = {}
        try:
            first = await self._identity()
            await self._check_scheduler()
            while not self.failure:
                identity = await self._identity()
                if identity["id"] != first["id"]:
                    self.failure = f"The scheduler at {self.address} was restarted, and has forgotten this run."
                # A restarted worker may have its old address, but never its old directory.
                live = {
                    (address, info["local_directory"]): info
                    for address, info in identity["workers"].items()
                    if info["status"] in ("running", "paused")
                }
                for key in probes.keys() - live.keys():
                    probes.pop(key)[1].cancel()
                for key in live.keys() - probes.keys():
                    info = live[key]
                    worker = CheckedWorker(key[0], str(info["name"]), info["nthreads"], info["memory_limit"])
                    probes[key] = worker, asyncio.create_task(self._check_worker(worker))
                self.workers = tuple(worker for worker, _ in probes.values())
                await asyncio.sleep(max(_POLL_SECONDS, len(live) / 200))
        except TimeoutError:
            self.failure = f"The scheduler at {self.address} has not answered for {_SILENT_SCHEDULER_SECONDS} seconds."
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError):
                raise
            self.failure = self.lost_message
        finally:
            for _, probe in probes.values():
                probe.cancel()

    async def _identity(self) -> Any:
        async with asyncio.timeout(_SILENT_SCHEDULER_SECONDS):
            try:
                return await self._scheduler.identity(n_workers=-1)
            except OSError:  # one pooled connection may have been dropped
                if self._client.status != "running":
                    raise
                return await self._scheduler.identity(n_workers=-1)

    async def _check_scheduler(self) -> None:
        try:
            async with asyncio.timeout(_SILENT_SCHEDULER_SECONDS):
                found = await self._client.run_on_scheduler(eval, _question(["sweep"]), {})
        except ValueError:  # its owner has blocked this handler, and it may well have the package
            return
        if found["sweep"] is None:
            self.failure = (
                f"The scheduler at {self.address} lacks the package sweep, which it needs to read the tasks. "
                "Install it there."
            )
        elif why := _objection(found, self._packages):
            self.warnings.append(f"The scheduler at {self.address} {why}. It may be unable to read the tasks.")

    async def _check_worker(self, worker: CheckedWorker) -> None:
        failures = 0
        while True:
            try:
                async with asyncio.timeout(_PROBE_SECONDS):
                    answers = await self._client.run(eval, _question(self._packages), {}, workers=[worker.address])
                break
            except Exception as error:  # it is leaving, hung, or behind a firewall, and may yet recover
                failures += 1
                if failures == _PROBES_BEFORE_NAMING:
                    self._refuse(worker, f"did not report its versions ({str(error) or 'no answer'})")
                await asyncio.sleep(min(failures, 30))
        self.answered.add(worker.name)
        if why := _objection(answers[worker.address], self._packages):
            self._refuse(worker, why)
        else:
            worker.accepted, worker.objection = True, None

    def _refuse(self, worker: CheckedWorker, why: str) -> None:
        self.warnings.append(f"Worker {worker} {why}, so it gets no work.")
        worker.objection = why


def _question(names: Iterable[str]) -> str:
    """An expression for the revision of each package, or None if it is absent, in the process that evaluates it."""
    return f"(lambda space: exec({_PROGRAM!r}, space) or space['answer']({list(names)!r}))({{}})"


def _as_loaded(packages: Mapping[str, str]) -> dict[str, str]:
    """The revisions to demand. The driver, too, goes on running the sweep that it first loaded."""
    if "sweep" in packages:
        _driver_revision.setdefault("sweep", packages["sweep"])
    return {name: _driver_revision.get(name, revision) for name, revision in packages.items()}


def _objection(found: Mapping[str, str | None], wanted: Mapping[str, str]) -> str | None:
    """Why a process cannot take part, as the end of a sentence about it."""
    for name, revision in found.items():
        if revision is None:
            return f"lacks the package {name}"
        if revision != wanted.get(name, revision):
            return f"has a different version of {name} ({revision}; the driver has {wanted[name]})"
    return None
