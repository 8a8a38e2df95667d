"""An array of jobs that compute a store's shards, as the store remembers it and as the queue shows it."""

import getpass
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from sweep.clusters.launched import batch_systems
from sweep.clusters.launched.jobs import log_tail
from sweep.clusters.settings import LAUNCHERS, Batch, Pbs
from sweep.errors import RunError
from sweep.store.board import Board

SUBMISSION = "submission"
FINISHED = "finished"


class ShardState(NamedTuple):
    shard: int
    state: str  # queued, running, finished, or ended before that
    job: str  # its number, while it is in the queue
    log: str
    reason: str  # why it ended


@dataclass
class Submission:
    name: str  # of all its jobs, in every round, and of no others
    store: str
    cluster: dict[str, Any]  # the keys of the cluster file
    script: str
    work: dict[str, Any]  # what to compute, as it was when it was submitted
    command: str  # that submits it again
    user: str = field(default_factory=getpass.getuser)
    site: str = ""
    stopped: bool = False

    @classmethod
    def on(cls, board: Board) -> "Submission | None":
        """Not one that came here in a copy of its store."""
        if not (note := board.read(SUBMISSION)):
            return None
        with suppress(OSError):  # another machine may know the store by another path
            if not Path(note["store"]).samefile(board.storage.backend.address):
                return None
        return cls(**note)

    def post(self, board: Board) -> None:
        board.post(SUBMISSION, asdict(self))

    @property
    def settings(self) -> Batch:
        keys = dict(self.cluster)
        settings = LAUNCHERS[keys.pop("launcher")](**keys)
        assert isinstance(settings, Batch)
        return settings

    def queue(self, first: int, last: int) -> batch_systems.SubmittedJob:
        """A job for each of these shards."""
        options = batch_systems.array_options(self.settings, self.name, first, last)
        return batch_systems.submit_script(self.settings, self.script, options)

    def listed(self) -> list[batch_systems.ListedJob]:
        """Raises RunError if the batch system cannot be asked."""
        jobs = batch_systems.listed_jobs(self.settings, self.site, self.user)
        return [job for job in jobs if job.task and job.name == self.name]

    def cancel(self) -> None:
        """Until none is left, since a job may have queued its successor meanwhile."""
        settings, deadline = self.settings, time.monotonic() + 2 * batch_systems.COMMAND_SECONDS
        while numbers := {job.number for job in self.listed()}:
            if time.monotonic() > deadline:
                raise RunError(f"{settings.system} still lists the jobs named {self.name}, which have been cancelled.")
            for number in numbers:
                job = batch_systems.SubmittedJob(f"{number}[]" if isinstance(settings, Pbs) else number, self.site)
                with suppress(RunError):  # it may have ended just now
                    batch_systems.run_command(batch_systems.cancel_command(settings, job))
            time.sleep(1)

    def end_shard(self, board: Board, shard: int, reason: str) -> None:
        """Record why no job follows. The last shard to finish leaves no trace of the submission."""
        board.post(f"{self.name}-{shard}", {"reason": reason})
        names = board.names(self.name)
        if len(names) == self.settings.jobs and all(board.read(name).get("reason") == FINISHED for name in names):
            board.remove(SUBMISSION, *names)

    def shards(self, board: Board) -> list[ShardState]:
        settings, listed = self.settings, {job.task: job for job in self.listed() if job.state != "stuck"}
        states = []
        for shard in range(1, settings.jobs + 1):
            log, reason = settings.log_directory / f"{self.name}-{shard}.log", ""
            if job := listed.get(shard):
                state = job.state
            elif (reason := board.read(f"{self.name}-{shard}").get("reason") or _last_words(log)) == FINISHED:
                state, reason = FINISHED, ""
            else:
                state = "ended"
            states.append(ShardState(shard, state, job.number if job else "", str(log), reason))
        return states


def _last_words(log: Path) -> str:
    try:
        return f"Its log ends with:{log_tail(log.read_text(errors='replace'))}".rstrip()
    except OSError:
        return "It left no log. Was it cancelled in the queue, or can the nodes not write to log_directory?"
