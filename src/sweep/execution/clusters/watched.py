"""A cluster whose workers come and go, and are not known to have the right code."""

import asyncio
import time
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future
from typing import Any

from distributed import Client

from sweep.errors import RunError, counted, warn
from sweep.execution.clusters.base import Cluster
from sweep.execution.clusters.roster import Member, Roster
from sweep.execution.events import Listener
from sweep.execution.memory import Pool

# How long only unfit workers may be there, without and with a reason to expect others.
_UNFIT_SECONDS, _UNFIT_SECONDS_WITH_HOPE = 10, 300
_ANSWER_SECONDS = 3  # until a wait for answers is worth a note
_REMINDER_SECONDS = 600


class Watched(Cluster):
    def __init__(self, client: Client, packages: Mapping[str, str], listener: Listener) -> None:
        super().__init__(client)
        self._listener = listener
        self._roster = Roster(client, packages)
        self.address = self._roster.address
        self._waiting_since = self._hopeful_at = time.monotonic()
        self._noted_at: float | None = None
        self._had_workers = False
        self._tasks: list[Future[None]] = []
        self._in_background(self._roster.watch())

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        loop: Any = self.client.loop
        self._tasks.append(asyncio.run_coroutine_threadsafe(work, loop.asyncio_loop))

    def usable(self) -> dict[str, int]:
        return {member.address: member.n_threads for member in self._roster.members or () if member.fit}

    def pools(self) -> list[Pool]:
        members = self._roster.members or ()
        return [Pool.of_worker(own.address, own.n_threads, own.memory_limit) for own in members if own.fit]

    @property
    def settled(self) -> bool:
        return all(member.fit or member.objection for member in self._roster.members or ())

    def tend(self) -> None:
        self._pass_on_warnings()
        if self.client.status != "running":
            raise RunError(self._roster.lost)
        if self._roster.failure:
            raise RunError(self._roster.failure)
        for task in self._tasks:
            if task.done():
                task.result()
        members = self._roster.members
        if members is not None and any(member.fit for member in members):
            if self._noted_at is not None:
                self._listener.note("A worker is ready.")
            self._waiting_since = self._hopeful_at = time.monotonic()
            self._noted_at, self._had_workers = None, True
        elif members is not None:
            self._wait(members)

    def _wait(self, members: tuple[Member, ...]) -> None:
        now = time.monotonic()
        silent = [member for member in members if not member.objection]
        if silent or not members:
            self._hopeful_at = now
        elif now - self._hopeful_at > (_UNFIT_SECONDS_WITH_HOPE if self._expects_more() else _UNFIT_SECONDS):
            raise RunError(
                f"No worker can take part: of {counted(len(members), 'worker')}, {members[0]} {members[0].objection}"
                f"{', and the rest are unfit too' if len(members) > 1 else ''}. "
                "Install the driver's code on the workers, and restart them."
            )
        if silent and now - self._waiting_since < _ANSWER_SECONDS:
            return
        if self._noted_at is None or now - self._noted_at > _REMINDER_SECONDS:
            self._noted_at = now
            if silent:
                why = f"{counted(len(silent), 'worker')} yet to answer"
            else:
                why = "all that have joined are unfit" if members else self._why_none()
            self._listener.note(f"Waiting for workers: {why}.")

    def _expects_more(self) -> bool:
        return self._had_workers

    def _why_none(self) -> str:
        return f"the scheduler at {self.address} has none"

    def _pass_on_warnings(self) -> None:
        while self._roster.warnings:
            warn(self._roster.warnings.popleft())

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._pass_on_warnings()
