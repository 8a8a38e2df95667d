"""Seeing and stopping a store's runs and submitted jobs, from any process that sees the store."""

import itertools
import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sweep.analysis.rerun_hints import label_text, shell_command
from sweep.errors import InputError, RunError, counted, listing
from sweep.execution.progress import Listener, clock
from sweep.store.backends.base import this_process
from sweep.store.board import Board
from sweep.store.journal import unmerged
from sweep.store.manifest import read_manifest
from sweep.store.shards import live_shards, merge
from sweep.store.storage import Document, Storage, StoreLike, UnreadableError, reason_of

if TYPE_CHECKING:
    from sweep.clusters.launched.submission import Submission

_LOOK_SECONDS, _LOOKS_PER_POST = 1.0, 2
_STOP_SECONDS = 120
_MOST_RUNNING, _MOST_ENDED = 12, 3  # that are shown


@contextmanager
def on_show(
    storage: Storage, shard: tuple[int, int] | None, listener: Listener, stop: threading.Event
) -> Iterator[None]:
    """Meanwhile post what the run does, and set `stop` on request. Only under the run's lock."""
    board, ended, name = Board(storage), threading.Event(), "run-{}-of-{}".format(*shard) if shard else "run"
    token = secrets.token_hex(8)  # a request names it, and so ends no later run

    def attend() -> None:
        looks = itertools.count()
        while not ended.wait(_LOOK_SECONDS):
            with suppress(OSError, UnreadableError):  # if the trouble lasts, the commits meet it too
                if board.read(f"stop-{name}").get("token") == token:
                    stop.set()
                elif next(looks) % _LOOKS_PER_POST == 0 and (now := listener.latest):
                    running = [cell._asdict() for cell in now.running]
                    board.post(name, now._asdict() | {"running": running, "process": this_process(), "token": token})
        with suppress(UnreadableError):  # a run that has the store to itself also clears up after dead ones
            board.remove(*([name, f"stop-{name}"] if shard else board.names("run") + board.names("stop")))

    thread = threading.Thread(target=attend, name="sweep-board", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join(5 * _LOOK_SECONDS)  # a store that has stopped answering must not hold up the end


def _writers(storage: Storage) -> list[str]:
    return [*live_shards(storage), *filter(None, [storage.holder()])]


def _named(writers: list[str]) -> str:
    return writers[0] + (f", and {counted(len(writers) - 1, 'other')}" if len(writers) > 1 else "")


def _runs(board: Board, writers: list[str]) -> dict[str, Document]:
    """A run that was killed leaves its note, but not its lock."""
    notes = {name: board.read(name) for name in board.names("run")} if writers else {}
    return {name: run for name, run in notes.items() if run and any(own.endswith(run["process"]) for own in writers)}


def _submission(board: Board) -> "Submission | None":
    if not board.read("submission"):
        return None
    from sweep.clusters.launched.submission import Submission  # which imports Dask

    return Submission.on(board)


def make_way(storage: Storage) -> None:
    """Before a run of the whole store, or a submission: refuse while jobs wait for it, and forget those that ended."""
    board = Board(storage)
    if submission := _submission(board):
        try:
            states = (job.state for job in submission.listed() if not submission.stopped)
            if any(state != "stuck" for state in states) or any(live_shards(storage)):
                raise InputError(
                    f"{storage.name} has jobs in {submission.settings.system}'s queue, named {submission.name}. "
                    f"Wait for them, or end them:\n  {shell_command('stop', storage.name)}"
                )
            submission.cancel()
        except RunError:  # the queue cannot be asked from here, and the store's lock still keeps writers apart
            return
        board.remove(*board.names(submission.name), "submission")


def stop(store: StoreLike) -> str:
    """Returns what was done, in words."""
    board = Board(storage := Storage(store))
    read_manifest(storage)
    submission, writers = _submission(board), _writers(storage)
    stopped = [f"the jobs named {submission.name}"] if submission else writers
    deadline = time.monotonic() + _STOP_SECONDS
    try:
        if submission:
            replace(submission, stopped=True).post(board)
        while writers:
            for name, run in _runs(board, writers).items():
                board.post(f"stop-{name}", {"token": run["token"]})
            if time.monotonic() > deadline:
                raise RunError(f"{storage.name} is still being written by {_named(writers)}. End it there.")
            time.sleep(_LOOK_SECONDS / 2)
            writers = [writer for writer in _writers(storage) if submission or writer in writers]
    except OSError as error:
        raise InputError(f"Cannot write the store {storage.name}: {reason_of(error)}.") from None
    afterword = ""
    if submission:
        try:
            submission.cancel()
            board.remove(*board.names())
        except RunError as error:
            afterword = f" Any that are still queued will end as soon as they start. {error}"
    merge(store)
    if not stopped:
        return f"Nothing is running on {storage.name}."
    return f"Stopped {_named(stopped)}. What had finished is saved.{afterword}"


def activity(storage: Storage) -> tuple[dict[str, Any], list[str]]:
    """What goes on in a store: for programs, and in words."""
    board, writers, now = Board(storage), _writers(storage), time.time()
    runs = _runs(board, writers).values()
    running = sorted((cell for run in runs for cell in run["running"]), key=lambda cell: cell["since"])
    lefts = [run["seconds_left"] for run in runs]
    facts: dict[str, Any] = {
        "running": running,
        "committed_at": max(filter(None, (run["committed_at"] for run in runs)), default=None),
        "seconds_left": max(lefts) if lefts and None not in lefts else None,
    }
    facts["jobs"], notes = _jobs(board)
    if writers:
        notes.append(f"Being written by {_named(writers)}.")
    elif unmerged(storage):
        command = shell_command("stop", storage.name)
        notes.append(f"Killed shards left results that plain xarray does not see yet. `{command}` merges them.")
    if runs:
        commit = f"Last commit {clock(max(0, now - at))} ago" if (at := facts["committed_at"]) else "No commit yet"
        left = "not known yet" if facts["seconds_left"] is None else f"about {clock(facts['seconds_left'])}"
        whose = " for the shards that run now" if any(job["state"] == "queued" for job in facts["jobs"]) else ""
        notes.append(f"{commit}. Time left{whose}: {left}.")
    for cell in running[:_MOST_RUNNING]:
        labels = " ".join(f"{axis}={label_text(label)}" for axis, label in cell["cell"].items())
        others = f" and {counted(cell['n_cells'] - 1, 'other cell')}" if cell["n_cells"] > 1 else ""
        notes.append(f"Computing for {clock(max(0, now - cell['since']))} on {cell['host']}: {labels}{others}")
    if len(running) > _MOST_RUNNING:
        notes.append(f"And {len(running) - _MOST_RUNNING:,} more, which began later.")
    return facts, notes


def _jobs(board: Board) -> tuple[list[dict[str, Any]], list[str]]:
    if not (submission := _submission(board)):
        return [], []
    head = f"{submission.settings.system} jobs named {submission.name}"
    try:
        shards = submission.shards(board)
    except RunError as error:
        return [], [f"{head} were {'stopped' if submission.stopped else 'submitted'}. {error}".rstrip()]
    states = ", ".join(f"{count:,} {state}" for state, count in Counter(shard.state for shard in shards).items())
    notes = [f"{head}: {states}. Logs: {submission.settings.log_directory / submission.name}-*.log"]
    by_reason: dict[str, list[Any]] = {}
    for shard in shards:
        if shard.state == "ended":
            by_reason.setdefault(shard.reason, []).append(shard)
    for reason, ended in list(by_reason.items())[:_MOST_ENDED]:
        numbers = listing([str(shard.shard) for shard in ended], 5)
        notes.append(f"No job follows for shard {numbers} ({ended[0].log}). {reason}")
    if by_reason and submission.command:
        notes.append(f"To go on, once no job is left:\n  {submission.command}")
    return [shard._asdict() for shard in shards], notes
