"""Checking a cube as a reviewer would: writing out what made it, and computing some of it again."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sweep.cell_table.conditions import Where
from sweep.cell_table.loading import load, store_name
from sweep.cell_table.selecting import masks, within_spec
from sweep.errors import InputError
from sweep.execution import archive, verifying
from sweep.spec.load import SpecLike, load_spec
from sweep.store.manifest import read_manifest
from sweep.store.storage import Storage, StoreLike


def unpack(store: StoreLike, to: str | os.PathLike[str]) -> pd.DataFrame:
    """Write out the spec, the own code and the pinned requirements that a cube keeps. None of it is run.

    Parameters
    ----------
    store : path or s3:// URL
        The cube.
    to : path
        A new or empty folder. Where an earlier run had another version of a file, that goes under ``run-N``.

    Returns
    -------
    pandas.DataFrame
        Each ``file`` with the ``run`` that it is from. ``attrs["notes"]`` say what the cube does not keep.
    """
    of_cells, manifest = load(store, ["run"]).values("run"), read_manifest(Storage(store))
    runs = sorted({*np.unique(of_cells[of_cells >= 0]).tolist(), len(manifest.runs) - 1})
    table = pd.DataFrame(sorted(archive.unpack(manifest, runs, Path(to).expanduser()).items()), columns=["file", "run"])
    table.attrs["notes"] = list(archive.not_kept(manifest, runs))
    return table


def verify(
    store: StoreLike,
    cells: int = 20,
    where: Where = None,
    *,
    spec: SpecLike | None = None,
    seed: int = 0,
    progress: bool = True,
    **cluster: Any,
) -> pd.DataFrame:
    """Compute a sample of the done cells again, and compare their values and rows. The store is only read.

    This runs the study's code: that in the working directory if it has a spec of the run's name, or else that
    which `resume` would run. Numbers are equal within a millionth of their size.

    Parameters
    ----------
    store : path or s3:// URL
        The cube.
    cells : int
        How many. As far as that allows, every algorithm, dataset, noise setting and ratio is among them.
    where : dict or list of str, optional
        Draw only from these cells.
    spec : path, name of a preset, or dict, optional
        Draw only from its cells, and compute them with its files and objects.
    seed : int
        Of the sample.
    progress, **cluster
        As in `run`: ``workers``, ``cluster`` or ``client``.

    Returns
    -------
    pandas.DataFrame
        Empty if nothing differs. Else the five labels with ``variable, stored, computed``; of a list of rows, the first
        entry that differs. ``attrs`` has the sampled ``cells``, and ``notes`` on what has changed since the run.
    """
    if not isinstance(cells, int) or cells < 1:
        raise InputError(f"--cells {cells}: should be a whole number, at least 1.")
    stored = verifying.with_results(name := store_name(store))
    if not (done := stored.done & stored.within(masks(stored, within_spec(where, spec)))).any():
        raise InputError(f"There is nothing to verify: none of these cells of {name} is done.")
    rows = verifying.sample(stored, done, cells, seed)
    return verifying.verify(name, stored, rows, None if spec is None else load_spec(spec), progress, **cluster)
