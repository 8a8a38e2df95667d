"""Modules beside the spec are imported as they were read, and leave no trace."""

import importlib
import sys

from sweep.plugins.sources import beside, importable


def test_an_edit_after_reading_changes_nothing_and_all_is_withdrawn(tmp_path):
    (tmp_path / "lab" / "inner").mkdir(parents=True)  # `lab` is a plain folder, and `inner` a package
    (tmp_path / "lab" / "inner" / "__init__.py").write_text("from .values import N")
    (values := tmp_path / "lab" / "inner" / "values.py").write_text("N = 1")
    files, before = beside(tmp_path, "lab"), (list(sys.path), list(sys.meta_path))
    values.write_text("N = 2")
    with importable(files):
        inner = importlib.import_module("lab.inner")
    assert (inner.N, inner.values.__file__) == (1, str(values))
    assert (sys.path, sys.meta_path) == before and "lab" not in sys.modules
    assert not list(tmp_path.rglob("__pycache__"))
