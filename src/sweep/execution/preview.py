"""What a run would do, without doing it."""

import numpy as np
import pandas as pd

from sweep.clusters.resources import IDLE_WORKER_BYTES
from sweep.data.advice.describe import described
from sweep.errors import InputError, counted, warn
from sweep.execution.advice import check_grid
from sweep.execution.blocks import JobPlanner
from sweep.execution.driver import Options
from sweep.execution.memory import check_memory
from sweep.execution.planning import Plan, make_plan
from sweep.grid import Grid
from sweep.schema import AXIS_NOUNS, Status
from sweep.spec.load import Spec
from sweep.store.journal import inspect_as_merged
from sweep.store.storage import Storage, StoreLike
from sweep.trial.block import cells_in
from sweep.trial.outcomes import batches


def preview(spec: Spec, store: StoreLike, options: Options) -> pd.DataFrame:
    grid, storage = Grid.of(spec), Storage(store)
    check_grid(grid)
    found = None if storage.is_vacant() else inspect_as_merged(storage, options.recompute)
    plan = make_plan(grid, found, options.recompute, options.retry_failed, options.keep_results, options.chosen(grid))
    if plan.objections and not options.recompute:
        warn(f"A run would be refused. {plan.refusal(storage.name)}")
    status, todo = plan.status, plan.todo
    planner = JobPlanner(grid)
    jobs = planner.jobs_of(plan, options.n_local_workers)
    tasks = [job.dataset for job in jobs]
    try:
        check_memory(grid, jobs, options.n_local_workers)
    except InputError as error:
        warn(f"A run here would be refused. {error}")
    rows = []
    for i, data in enumerate(grid.datasets):
        estimate = planner.estimate(i, grid.sizes[i].index(max(grid.sizes[i])))
        cells = (todo if todo[i].any() else grid.applies)[i].any(axis=0)
        memory = IDLE_WORKER_BYTES + estimate.bytes(cells)
        rows.append(
            {
                "dataset": data.name,
                "task": data.task,
                "rows": data.n_rows,
                "inputs": data.inputs.shape[1],
                "classes": len(data.classes),
                "dropped": data.reading.without_target + data.reading.incomplete_dropped,
                "imputed": data.reading.imputed,
                "to_do": int(todo[i].sum()),
                **{
                    kind.name.lower(): int((status[i] == kind).sum())
                    for kind in (Status.DONE, Status.FAILED, Status.SKIPPED)
                },
                "tasks": tasks.count(i),
                "memory_mb": round(memory / 1e6),
                "disk_mb": round(estimate.stored_bytes(int(grid.applies[i].sum())) / 1e6, 2),
            }
        )
    table = pd.DataFrame(rows)
    if plan.to_diagnose.any():
        table["to_diagnose"] = plan.to_diagnose.sum(axis=(1, 2, 3, 4))
    times = _add_times(table, plan, planner) if planner.timings.version and todo.any() else []
    share = f" by {options.own_shard}" if options.own_shard else ""
    axes = " × ".join(map(counted, grid.shape, AXIS_NOUNS))
    table.attrs["notes"] = [
        *(f"{data.name}: {'; '.join(described(data))}." for data in grid.datasets),
        f"{axes} = {counted(status.size, 'cell')}.",
        f"{table['to_do'].sum():,} to do{share} in {counted(len(tasks), 'task')}, "
        f"{table['done'].sum():,} done, {table['failed'].sum():,} failed, {table['skipped'].sum():,} skipped.",
        *plan.notes,
        *times,
        f"Estimated memory per worker: {table['memory_mb'].max():,} MB. "
        f"Estimated size on disk: {table['disk_mb'].sum():,.1f} MB in {storage.name}.",
    ]
    return table


def _add_times(table: pd.DataFrame, plan: Plan, planner: JobPlanner) -> list[str]:
    """By the times in the cube. Returns the notes on them."""
    grid, design, expected, left = plan.grid, planner.design, planner.timings.expected(), plan.todo.sum(axis=1)
    threads = np.array([algorithm.threads for algorithm in design.algorithms])[:, None]
    longest: list[tuple[float, str, str]] = []
    for i, data in enumerate(grid.datasets):
        chains = {cell: design.chains(data, cell, max(grid.sizes[i])[0])[0] for cell in cells_in(left[i] > 0)}
        calls = [[cell] for cell in chains] if design.timed else [list(batch) for batch in batches(chains)]
        each = ((sum(expected[i][cell] for cell in call), design.algorithms[call[0].algorithm].label) for call in calls)
        seconds, algorithm = max(each, default=(0.0, ""))
        longest.append((seconds, algorithm, data.name))
    hours = (expected * left * threads).sum(axis=(1, 2, 3)) / 3600
    table["core_hours"] = [float(f"{one:.3g}") for one in hours]
    table["longest_cell_s"] = [float(f"{seconds:.3g}") for seconds, *_ in longest]
    seconds, algorithm, dataset = max(longest)
    notes = [
        f"By the times in the cube, what is to do takes {_rounded(hours.sum())} core-hours. "
        f"The longest cell takes {_rounded(seconds)} s: {algorithm} on {dataset}."
    ]
    if n_guessed := int(left[np.isnan(planner.timings.measured)].sum()):
        notes.append(f"That is a guess for {counted(n_guessed, 'cell')}, whose like has not been timed in any split.")
    return notes


def _rounded(number: float) -> str:
    return np.format_float_positional(number, 3, fractional=False, trim="-")
