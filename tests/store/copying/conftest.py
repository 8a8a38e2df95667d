import os

import pytest

from sweep.store import layout


@pytest.fixture(autouse=True)
def quick_stores(project, monkeypatch):
    """A tiny cube in chunks of the usual size spends its time on packing fill values."""
    monkeypatch.setattr(layout, "_CELLS_PER_CHUNK", 64)
    monkeypatch.setattr(layout, "_ENTRIES_PER_CHUNK", 1024)
    monkeypatch.setattr(layout, "_LABELS_PER_CHUNK", 16)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # matters to a power cut only
