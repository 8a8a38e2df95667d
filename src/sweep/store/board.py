"""Small notes inside a store, by which runs, jobs and shells that share nothing else hear of each other.

They are no part of the cube, and need no lock.
"""

import json
import re
from contextlib import suppress

from sweep.store.storage import Document, Storage

_KEY = "status/live-{}.json"


class Board:
    def __init__(self, storage: Storage) -> None:
        self.storage = storage

    def read(self, name: str) -> Document:
        """Empty if there is none, or if a power cut has spoilt it."""
        try:
            return dict(json.loads(self.storage.read(_KEY.format(name)) or "{}"))
        except ValueError:
            return {}

    def names(self, prefix: str = "") -> list[str]:
        matches = (re.fullmatch(_KEY.format(f"({prefix}.*)"), key) for key in self.storage.keys("status"))
        return sorted(match[1] for match in matches if match)

    def post(self, name: str, note: Document) -> None:
        """Raises OSError if it cannot be written."""
        self.storage.backend.post(_KEY.format(name), json.dumps(note, default=str).encode())

    def remove(self, *names: str) -> None:
        """Where that is allowed. No note does harm by staying."""
        for name in names:
            with suppress(OSError):
                self.storage.backend.post(_KEY.format(name), None)
