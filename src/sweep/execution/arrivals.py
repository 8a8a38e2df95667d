"""The results that have come in, fetched by a thread of its own so that workers get blocks during a commit."""

import threading

from sweep.execution.collecting import COMMIT_BYTES, size_of
from sweep.execution.dispatch import Arrival, Dispatcher

_WAIT_SECONDS = 0.05


class Arrivals:
    """Runs the dispatcher, which nothing else may use until `close`.

    The commits stay in the caller's thread, where Ctrl-C can reach them. Once a commit's worth of results waits to be
    taken, no more blocks are sent, so that they cannot pile up before a slow store.
    """

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._changed = threading.Condition()
        self._waiting: list[Arrival] = []
        self._waiting_bytes = 0
        self._closed = self._ended = False
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._dispatch, name="sweep-dispatch", daemon=True)
        self._thread.start()

    def wait(self) -> bool:
        """Wait briefly for results. Returns whether more may follow those that `take` then gives.

        Raises what has stopped the dispatcher, if anything has.
        """
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._ended, _WAIT_SECONDS)
            if self._error:
                raise self._error
            return not self._ended

    def take(self) -> list[Arrival]:
        with self._changed:
            taken, self._waiting, self._waiting_bytes = self._waiting, [], 0
            self._changed.notify_all()
        return taken

    def close(self) -> None:
        """What has come in can still be taken."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join()

    def _dispatch(self) -> None:
        try:
            while not self._dispatcher.finished and self._wait_for_room():
                if arrived := self._dispatcher.collect():
                    with self._changed:
                        self._waiting += arrived
                        self._waiting_bytes += sum(size_of(arrival.results) for arrival in arrived)
                        self._changed.notify_all()
        except BaseException as error:
            self._error = error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()

    def _wait_for_room(self) -> bool:
        """False once it is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting_bytes <= COMMIT_BYTES or self._closed)
            return not self._closed
