"""The place of a copy. Its files are marked as an unfinished copy, and the root document comes last."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sweep.errors import InputError, RunError, listing
from sweep.schema import LOGS, ROWS
from sweep.store.backends.base import LOCK, ROOT, UNFINISHED_COPY
from sweep.store.storage import Storage, StoreLike, local_path, reason_of

_MARK = b"The files here are an unfinished copy of a cube. `sweep copy` to this place deletes them and starts again.\n"
# The only files that a copy ever deletes: metadata and chunks, of arrays at the root or in a subgroup.
_OF_A_COPY = re.compile(rf"(({ROWS}|{LOGS})/)?([^/]+/)?(zarr\.json|c([./]\d+)+)")


class Target:
    def __init__(self, store: StoreLike, sources: list[Storage]) -> None:
        """Refuses a place that is taken. Writes nothing."""
        self._place = Storage(store)
        self.name, address = self._place.name, self._place.backend.address
        for source in sources:
            if address.startswith(source.backend.address) or source.backend.address.startswith(address):
                raise InputError(
                    f"--to {self.name} overlaps {source.name}, and a copy changes no source. Choose a new place."
                )
        self._require_free()

    def _require_free(self) -> None:
        if self._place.is_vacant():
            return
        if self._place.read(ROOT) is not None or self._place.read(UNFINISHED_COPY) is None:
            raise InputError(
                f"--to {self.name} exists already, and is left as it is. A copy goes to a new place; "
                "to add to a cube, name it among the sources."
            )
        if others := [key for key in self._place.all_keys() - {LOCK, UNFINISHED_COPY} if not _OF_A_COPY.fullmatch(key)]:
            raise InputError(
                f"--to {self.name} holds an unfinished copy, and other files too: {listing(sorted(others), 3)}. "
                "Move those away, or choose a new place."
            )

    @contextmanager
    def writing(self) -> Iterator[Storage]:
        """Write the root document last. If the block raises, what it wrote is removed."""
        backend, folder = self._place.backend, local_path(self.name)
        is_new = folder and not folder.exists()
        try:
            self._lock()
            self._require_free()  # another process may have finished meanwhile
            try:
                backend.write(UNFINISHED_COPY, _MARK)
                backend.flush()
                self._clear()
                yield self._place
                backend.flush()
            except BaseException:
                with suppress(OSError):  # the next copy to this place removes what is left
                    self._clear()
                    backend.remove([UNFINISHED_COPY])
                raise
            with suppress(OSError):  # beside a root document the mark means nothing
                backend.remove([UNFINISHED_COPY])
        except OSError as error:
            raise RunError(f"Cannot write to {self.name}: {reason_of(error)}. The sources are intact.") from error
        finally:
            backend.unlock()
            for made in (folder / "status", folder) if folder and is_new else ():
                with suppress(OSError):  # unless it is empty
                    made.rmdir()

    def _lock(self) -> None:
        try:
            if folder := local_path(self.name):
                folder.resolve().mkdir(parents=True, exist_ok=True)
            self._place.backend.lock()
        except OSError as error:
            raise InputError(f"Cannot write the store {self.name}: {reason_of(error)}.") from error

    def _clear(self) -> None:
        """The root document goes first, so that what is left is never taken for a cube."""
        backend = self._place.backend
        backend.confirm()
        backend.remove(sorted(filter(_OF_A_COPY.fullmatch, backend.all_keys()), key=lambda key: key != ROOT))
