"""Which workers a scheduler has, and which of them have the right code.

All of it runs on the client's event loop, so that a slow answer never holds up the driver.
"""

import asyncio
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from distributed import Client

from sweep.execution.clusters.probe import as_loaded, objection, question

_POLL_SECONDS = 0.2
_PROBE_SECONDS = 40
_PROBES_BEFORE_NAMING = 3
_SILENT_SCHEDULER_SECONDS = 120


@dataclass
class Member:
    address: str
    name: str
    n_threads: int
    memory_limit: float | None = None
    fit: bool = False
    objection: str | None = None  # neither this nor `fit` until it has answered

    def __str__(self) -> str:
        return self.address if self.name == self.address else f"{self.name} at {self.address}"


class Roster:
    def __init__(self, client: Client, packages: Mapping[str, str]) -> None:
        self._client, self._packages = client, as_loaded(packages)
        self._scheduler = cast(Any, client.scheduler)
        self.address: str = self._scheduler.address
        # Replaced and never changed, since the driver's thread reads it. None before the scheduler's first answer.
        self.members: tuple[Member, ...] | None = None
        self.answered: set[str] = set()  # names, of departed workers too
        self.warnings: deque[str] = deque()
        self.failure: str | None = None

    @property
    def lost(self) -> str:
        return f"The connection to the scheduler at {self.address} is lost."

    async def watch(self) -> None:
        probes: dict[tuple[str, str], tuple[Member, asyncio.Task[None]]] = {}
        try:
            first = await self._identity()
            await self._vet_scheduler()
            while not self.failure:
                identity = await self._identity()
                if identity["id"] != first["id"]:
                    self.failure = f"The scheduler at {self.address} was restarted, and has forgotten this run."
                # A restarted worker may have its old address, but never its old directory.
                live = {
                    (address, worker["local_directory"]): worker
                    for address, worker in identity["workers"].items()
                    if worker["status"] in ("running", "paused")
                }
                for key in probes.keys() - live.keys():
                    probes.pop(key)[1].cancel()
                for key in live.keys() - probes.keys():
                    member = Member(key[0], str(live[key]["name"]), live[key]["nthreads"], live[key]["memory_limit"])
                    probes[key] = member, asyncio.create_task(self._vet(member))
                self.members = tuple(member for member, _ in probes.values())
                await asyncio.sleep(max(_POLL_SECONDS, len(live) / 200))
        except TimeoutError:
            self.failure = f"The scheduler at {self.address} has not answered for {_SILENT_SCHEDULER_SECONDS} seconds."
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError):
                raise
            self.failure = self.lost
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

    async def _vet_scheduler(self) -> None:
        try:
            async with asyncio.timeout(_SILENT_SCHEDULER_SECONDS):
                found = await self._client.run_on_scheduler(eval, question(["sweep"]), {})
        except ValueError:  # its owner has blocked this handler, and it may well have the package
            return
        if found["sweep"] is None:
            self.failure = (
                f"The scheduler at {self.address} lacks the package sweep, which it needs to read the tasks. "
                "Install it there."
            )
        elif why := objection(found, self._packages):
            self.warnings.append(f"The scheduler at {self.address} {why}. If it cannot read the tasks, that is why.")

    async def _vet(self, member: Member) -> None:
        failures = 0
        while True:
            try:
                async with asyncio.timeout(_PROBE_SECONDS):
                    answers = await self._client.run(eval, question(self._packages), {}, workers=[member.address])
                break
            except Exception as error:  # it is leaving, hung, or behind a firewall, and may yet recover
                failures += 1
                if failures == _PROBES_BEFORE_NAMING:
                    self._refuse(member, f"does not say which code it has ({str(error) or 'no answer'})")
                await asyncio.sleep(min(failures, 30))
        self.answered.add(member.name)
        if why := objection(answers[member.address], self._packages):
            self._refuse(member, why)
        else:
            member.fit, member.objection = True, None

    def _refuse(self, member: Member, why: str) -> None:
        self.warnings.append(f"Worker {member} {why}, so it gets no work.")
        member.objection = why
