"""What a table lacks, and the way to it: settings that are skipped, run at other ratios, or that no spec asks for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sweep.analysis.log import Log
from sweep.analysis.notes import Note, named, names, omission
from sweep.analysis.rerun_hints import is_call
from sweep.arrays import Mask
from sweep.cell_table.building import latest_labels
from sweep.cell_table.conditions import Where, flags
from sweep.cell_table.entrants import entrant_masks, with_entrants
from sweep.cell_table.measures import Measure
from sweep.cell_table.prototypes import size_is_open
from sweep.cell_table.scoring import of_its_tasks
from sweep.cell_table.table import PAIRS, Cells, Keep
from sweep.errors import counted, listing
from sweep.methods.selectors import SELECTORS
from sweep.schema import Status

# A cell may be outside the spec on several axes. Ruling out a dataset costs a comparison the least.
_AXES = ("dataset", "noise", "ratio", "split", "algorithm")


def skips_by_reason(cells: Cells, rows: Mask) -> dict[str, Mask]:
    """Those of the cells that were skipped for what only computing them showed."""
    return cells.grouped("reason", rows & cells.skipped_for("run"))


def never_ran(cells: Cells, keep: Keep) -> Iterator[Note]:
    """Names the noise settings and algorithms that are skipped in all the chosen cells of a dataset, and why."""
    rows, contenders = cells.within(keep), cells.contenders
    if not (skipped := rows & ~cells.expected).any():
        return
    datasets, labels = cells.coordinate("dataset"), cells.coordinate(contenders)

    def each(axis: str, own: Mask) -> Iterator[tuple[int, str]]:
        places = cells.present(own, axis, "dataset")
        return ((i, names(datasets[places[i]], 4)) for i in np.flatnonzero(places.any(axis=1)).tolist())

    for reason, own in cells.grouped("reason", skipped & cells.skipped_for("noise")).items():
        for n, on in each("noise", own):
            yield _always_skipped(f"as {reason}", f"{named(cells.coordinate('noise')[n])} on {on}")
    for reason, own in skips_by_reason(cells, skipped).items():
        ratios, places = cells.present(own, contenders, "ratio"), []
        for i, on in each(contenders, own):
            at = listing(f"{ratio:g}" for ratio in cells.coordinate("ratio")[ratios[i]])
            is_evident = at == "1" or labels[i].endswith(f"@{at}")
            places.append(f"{named(labels[i])}{'' if is_evident else f' at ratio {at}'} on {on}")
        yield replace(_always_skipped(f"as {reason}", "; ".join(places)), kind="gap")

    explained = cells.present(rows & cells.tried, "dataset", contenders)
    if contenders == "algorithm":
        explained |= _runs_elsewhere(cells, keep)
    absent = skipped & ~explained[cells.values("dataset"), cells.values(contenders)] & _is_surprising(cells)
    for reason, own in cells.grouped("reason", absent).items():
        words = reason if cells.skipped_for("unknown")[own].all() else f"as {reason}"
        places = [f"{named(labels[i])} on {on}" for i, on in each(contenders, own)]
        yield _always_skipped(words, "; ".join(places))


def _always_skipped(why: str, places: str) -> Note:
    cause = why.partition(". ")[0]  # the advice that follows is for the run, which has given it
    return omission(f"skipped in every split, {cause}", places)


def _is_surprising(cells: Cells) -> Mask:
    """That a plain built-in algorithm is for the other task, or needs more prototypes, goes without saying."""
    algorithms = cells.definitions("algorithm")
    is_custom = np.array(["tune" in one or one.get("selector") not in SELECTORS for one in algorithms], bool)
    has_space = np.array(["space" in one for one in algorithms], bool)
    only_sparse = np.array([one.get("only_sparse") for one in cells.definitions("dataset")], bool)
    surprising = cells.skipped_for("algorithm") | (
        cells.skipped_for("unknown") & cells.within({"dataset": only_sparse})
    )
    surprising |= cells.skipped_for("size", "unknown") & cells.within({"algorithm": is_custom | has_space})
    # Every algorithm is absent where the noise is for the other task.
    noise_suits = cells.present(~cells.skipped_for("task"), "dataset", "noise")
    of_algorithm = cells.skipped_for("task") & noise_suits[cells.values("dataset"), cells.values("noise")]
    return surprising | (of_algorithm & cells.within({"algorithm": is_custom}))


def _runs_elsewhere(cells: Cells, keep: Keep) -> Mask:
    """By dataset and algorithm: it was chosen, and the cube has it only at other ratios than the chosen ones."""
    is_chosen = np.isin(cells.all_ratios, cells.coordinate("ratio")[keep["ratio"]])
    elsewhere = cells.runs_at.any(axis=2) & ~cells.runs_at[:, :, is_chosen].any(axis=2)
    return np.asarray(elsewhere & np.outer(keep["dataset"], keep["algorithm"]))


def note_other_ratios(cells: Cells, measures: Sequence[Measure], keep: Keep, log: Log, advice: str) -> list[str]:
    """Name and return the chosen algorithms that are absent because they run at other ratios.

    In `advice`, `{ratios}` stands for all the ratios that it takes to include them.
    """
    if cells.contenders == "entrant":
        return []
    chosen = keep | {"dataset": keep["dataset"] & of_its_tasks(cells, *measures)}
    if PAIRS in keep:
        chosen["ratio"] = keep["ratio"] & keep[PAIRS][:, keep["algorithm"]].any(axis=1)
    elsewhere = _runs_elsewhere(cells, chosen)
    absent = {
        cells.coordinate("algorithm")[a]: sorted(cells.all_ratios[cells.runs_at[elsewhere[:, a], a].any(axis=0)])
        for a in np.flatnonzero(elsewhere.any(axis=0))
    }
    if absent:
        ratios = sorted(set(cells.coordinate("ratio")[keep["ratio"]]).union(*absent.values()))
        log.note(_at_other_ratios(absent, advice.format(ratios=",".join(f"{ratio:.12g}" for ratio in ratios))))
    return list(absent)


def note_own_sizes_elsewhere(cells: Cells, measures: Sequence[Measure], keep: Keep, log: Log) -> None:
    """For a table that sets no algorithms against each other. That `none` needs ratio 1 goes without saying."""
    keep = keep | {"algorithm": keep["algorithm"] & size_is_open(cells)}
    note_other_ratios(cells, measures, keep, log, "use --where ratio={ratios}")


def enter(cells: Cells, where: Where, log: Log) -> tuple[Cells, Keep]:
    """The table with entrants, and the selection in their terms."""
    cells = with_entrants(cells)
    keep, absent = entrant_masks(cells, where)
    if absent:
        log.note(_at_other_ratios(absent, "add that ratio to --where ratio=…"))
    return cells, keep


def _at_other_ratios(absent: dict[str, list[float]], advice: str) -> str:
    by_ratios: dict[str, list[str]] = {}
    for label, ratios in absent.items():
        by_ratios.setdefault(listing(f"{ratio:.12g}" for ratio in ratios), []).append(label)
    places = "; ".join(f"{names(labels, 12)} (ratio {ratios})" for ratios, labels in by_ratios.items())
    return f"Not shown, as they run at another ratio: {places}. To include them, {advice}."


def note_unrequested(cells: Cells, measures: Sequence[Measure], keep: Keep, log: Log) -> None:
    """For a table across datasets, if some algorithm was never run on some of them, and others remain."""
    rows = cells.within(keep | {"dataset": keep["dataset"] & of_its_tasks(cells, *measures)})
    runs = cells.present(rows & cells.expected, "dataset", cells.contenders)
    gaps = np.outer(runs.any(axis=1), runs.any(axis=0)) & ~cells.present(rows, "dataset", cells.contenders)
    lacking = gaps.any(axis=1)
    if lacking.any() and (runs.any(axis=1) & ~lacking).any():
        datasets, absent = cells.coordinate("dataset")[lacking], cells.coordinate(cells.contenders)[gaps.any(axis=0)]
        way_out = _narrowed(log.command, {"dataset!": datasets})
        log.note(
            f"No spec has asked for {names(absent, 8)} on {names(datasets, 8)}. "
            f"To use only the other datasets: `{way_out}`"
        )


def _narrowed(command: str, where: Where) -> str:
    return f"{'' if is_call(command) else command} {flags(where)}".strip()


@dataclass(frozen=True)
class LeftBehind:
    """Pending cells that the latest spec does not ask for. They were discarded, or never finished."""

    count: int
    labels: dict[str, list[Any]]  # by axis, those that the spec lacks; each of the cells has one
    is_all: bool  # ruling them out would leave none of the chosen cells

    @property
    def sentence(self) -> str:
        """A template."""
        places = "; ".join(f"{axis}s: {names(labels, 8)}" for axis, labels in self.labels.items())
        verb, them = ("is", "it") if self.count == 1 else ("are", "them")
        return (
            f"{counted(self.count, 'pending cell')} {verb} outside the latest spec ({places}), "
            f"so `resume` will not compute {them}."
        )

    @property
    def exclusions(self) -> dict[str, list[Any]]:
        return {f"{axis}!": labels for axis, labels in self.labels.items()}

    def way_out(self, command: str) -> str:
        """The command, without these cells."""
        return _narrowed(command, self.exclusions)

    def advice(self, command: str) -> str:
        if self.is_all:
            return f"{self.sentence} Run a spec that has those again."
        return f"{self.sentence} Run a spec that has those again, or leave them out: `{self.way_out(command)}`"


def left_behind(cells: Cells, rows: Mask | None = None) -> LeftBehind | None:
    """Among the given cells, by default all."""
    chosen = cells.expected if rows is None else rows & cells.expected
    pending, asked = chosen & (cells.state == Status.PENDING), latest_labels(cells.attrs)
    if not pending.any():
        return None
    count, labels = 0, {}
    for axis in (axis for axis in _AXES if axis in asked):
        if (outside := pending & ~cells.within({axis: np.isin(cells.coordinate(axis), asked[axis])})).any():
            labels[axis], count = cells.named(outside, axis).tolist(), count + int(outside.sum())
            pending, chosen = pending & ~outside, chosen & cells.within({axis: ~cells.present(outside, axis)})
    return LeftBehind(count, labels, not chosen.any()) if count else None
