"""The one way into a run, for `run` and `resume` and for their commands, which must not wait for xarray's import."""

import os
from types import EllipsisType
from typing import Any, NamedTuple

from sweep.analysis.rerun_hints import spec_form
from sweep.execution.collecting import CellCounts
from sweep.execution.driver import Options, default_store, execute_in_view
from sweep.execution.resuming import latest_spec
from sweep.spec.load import Spec, SpecLike, load_spec
from sweep.store.storage import StoreLike
from sweep.trial.breakpoints import breakpoints_refused

INTERRUPTED = "Interrupted. What had finished is saved."


class Finished(NamedTuple):
    spec: Spec
    store: str
    counts: CellCounts
    summary: str


def launch(spec: SpecLike | EllipsisType, store: StoreLike | None, progress: bool, **options: Any) -> Finished:
    """With `...` for the spec, the store's latest."""
    if spec is ...:
        assert store is not None
        loaded, form = latest_spec(store)
    else:
        with breakpoints_refused():
            loaded, form = load_spec(spec), spec_form(spec)
    store = os.fspath(store or default_store(loaded))
    counts, summary = execute_in_view(loaded, store, Options(spec_form=form, **options), progress)
    if counts.stopped:
        raise KeyboardInterrupt
    return Finished(loaded, store, counts, summary)
