"""What noise costs: against clean data, or beyond the control that its model declares."""

import json
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from sweep.analysis.contrasts import Tested, contrast
from sweep.analysis.left_out import note_own_sizes_elsewhere
from sweep.analysis.log import Log
from sweep.analysis.notes import Note, caution, names, omission
from sweep.analysis.options import Testing
from sweep.analysis.panel import Panel, Scope
from sweep.analysis.results import Robustness
from sweep.analysis.settings import Settings
from sweep.analysis.usable import usable_scores
from sweep.arrays import TASKS, Ints, Mask, Task
from sweep.cell_table.conditions import Where
from sweep.cell_table.in_memory import require_described
from sweep.cell_table.measures import Measure
from sweep.cell_table.selecting import masks
from sweep.cell_table.table import Cells, Keep
from sweep.errors import InputError, choices
from sweep.methods.noise import NOISE_MODELS

_AGAINST = ("clean", "uniform", "control")
_CLEAN = "none"
_DATA: dict[Task, str] = {"classification": "classes", "regression": "numbers"}


def robustness(
    cells: Cells, measures: list[Measure], where: Where, log: Log, against: str, testing: Testing
) -> Robustness:
    """The tests on each dataset."""
    keep = masks(cells, where)
    note_own_sizes_elsewhere(cells, measures, keep, log)
    partners = _select_noise(cells, keep, log, against)

    def pair(subjects: Settings) -> tuple[Settings, Settings]:
        controls = partners[subjects["dataset"], subjects["noise"]]
        references = subjects.at(noise=np.maximum(controls, 0))
        if not (present := (controls >= 0) & references.applies()).all():
            lacking = subjects.only(~present)
            log.warnings.append(
                _unpaired(against, lacking.distinct_labels("dataset"), lacking.distinct_labels("noise"))
            )
        return subjects.only(present), references.only(present)

    tested = contrast(cells, measures, keep, log, testing, pair, "noise")
    models = list(dict.fromkeys(cells.coordinate("noise_model")[np.unique(tested.subjects["noise"])]))
    log.notes += _control_notes(against, models)
    on_inputs = any(model in NOISE_MODELS and NOISE_MODELS[model].changes_inputs for model in models)
    clean = "clean data" if on_inputs else "clean labels"
    baseline = {"clean": clean, "uniform": "as much uniformly placed noise", "control": "its control"}[against]
    common = _as_losses(tested), testing, tested.higher_is_better, tested.originals
    return log.annotated(Robustness(*common, against, baseline, attrs={"against": against}), cells)


def _as_losses(tested: Tested) -> pd.DataFrame:
    """Turn the differences so that more is worse, whatever the metric."""
    table, cells = dict(tested.columns), tested.subjects.cells
    higher = np.array([tested.higher_is_better[metric] for metric in table["metric"].tolist()], bool)
    low, high = table["ci_low"], table["ci_high"]
    table["ci_low"], table["ci_high"] = np.where(higher, 0 - high, low), np.where(higher, 0 - low, high)
    for name, column in (("loss", "difference"), ("effect_size", "effect_size")):
        table[name] = np.where(higher, 0 - table[column], table[column])
    size = np.abs(table["reference_mean"])
    table["relative_loss"] = table["loss"] / np.where(size == 0, np.nan, size)
    table["noise_series"] = np.array(list(map(noise_series(cells).get, table["noise"].tolist())), object)
    table["noise_rate"] = cells.coordinate("noise_rate")[tested.subjects["noise"]]
    order = ["loss" if name == "difference" else name for name in tested.columns]
    order.insert(order.index("effect_size"), "relative_loss")
    order[4:4] = ["noise_series", "noise_rate"]
    return pd.DataFrame({name: table[name] for name in order})


def panel_of_losses(scope: Scope, doing: str, against: str) -> Panel:
    """For the tests across datasets.

    The noise settings of a dataset are no independent evidence, so a split's score is the mean over them, and
    counts only if it has them all.
    """
    cells, _, _, log, keep = scope
    scope.narrow("ratio", doing)
    partners = _select_noise(cells, keep, log, against)
    panel, noises = Panel(scope), cells.coordinate("noise")
    at_ratio = cells.expected & keep["ratio"][cells.codes("ratio")]
    has_partner = (partners >= 0) & np.take_along_axis(cells.present(at_ratio, "dataset", "noise"), partners, axis=1)
    used = np.zeros(partners.shape, bool)  # by dataset and noise setting
    not_run = np.zeros((len(panel.entrants), len(noises)), bool)
    losses = np.full(len(cells), np.nan)
    for measure, rows in panel.one_measure_each():
        selected = cells.present(rows, "dataset", "noise")
        if (lacking := selected & ~has_partner).any():
            log.warnings.append(_unpaired(against, panel.datasets[lacking.any(axis=1)], noises[lacking.any(axis=0)]))
        used |= selected & has_partner
        sides, needed = _with_partners(selected & has_partner, partners), np.zeros(len(cells), bool)
        in_use = np.any([panel.lines.at(noise=n).by_split(rows, False) for n in _positions(selected)], axis=0)
        for n in _positions(sides):
            lines, wanted = panel.lines.at(noise=n), in_use & sides[panel.dataset, n, None]
            ran = lines.by_split(cells.expected, False)
            needed[lines.rows[wanted & ran]] = True
            not_run[panel.entrant[(wanted & ~ran).any(axis=1)], n] = True
        losses = np.fmax(losses, -measure.sign() * usable_scores(cells, measure, needed, log, finite=True))

    totals = np.zeros((2, *panel.losses.shape))
    for n in _positions(used):
        of_sides = [panel.lines.at(noise=at).by_split(losses) for at in (n, partners[panel.dataset, n].clip(0))]
        totals += np.where(used[panel.dataset, n, None], of_sides, 0)
    counts = used.sum(axis=1)[panel.dataset, None]
    noisy, panel.baseline = totals / np.where(counts > 0, counts, np.nan)
    panel.losses, panel.against = np.where(np.isnan(panel.baseline), np.nan, noisy), against
    if not_run.any():
        places = f"{names(panel.entrants[not_run.any(axis=1)], 12)} under {names(noises[not_run.any(axis=0)], 12)}"
        advice = "Choose settings that all have with --where noise=…."
        log.notes.append(caution(f"a loss needs every noise setting, and some were not run: {places}. {advice}"))
    if used.any():
        keep["noise"] = np.asarray(used.any(axis=0))
    panel.involved = keep["noise"] | _with_partners(used, partners).any(axis=0)
    bases = {"clean": "the clean score", "uniform": "the score with uniformly placed noise", "control": "the control's"}
    score = "mean score over the dataset's noise settings" if used.sum(axis=1).max() > 1 else "noisy score"
    panel.method_notes = [
        Note(f"The relative loss is the share by which the {score} is worse than {bases[against]}."),
        *_control_notes(against, list(dict.fromkeys(cells.coordinate("noise_model")[keep["noise"]]))),
        caution("an algorithm that starts worse has less to lose, so also rank the noisy scores."),
    ]
    return panel


def _positions(by_dataset_and_noise: Mask) -> list[int]:
    """Of the noise settings that some dataset has."""
    return np.flatnonzero(by_dataset_and_noise.any(axis=0)).tolist()


def _with_partners(chosen: Mask, partners: Ints) -> Mask:
    """Both are by dataset and noise setting."""
    both = chosen.copy()
    both[np.nonzero(chosen)[0], partners[chosen]] = True
    return both


def noise_series(cells: Cells) -> dict[str, str]:
    """By label, the name that noise settings share exactly if they differ only in rate: model and parameters."""
    series: dict[str, str] = {}
    by_definition: dict[str, str] = {}
    uses = Counter[str]()
    for label in cells.attrs["labels"]["noise"]:
        definition = label["definition"]
        key = json.dumps([definition["model"], definition["params"]], sort_keys=True)
        if key not in by_definition:
            name = _series_name(label["label"], definition)
            uses[name] += 1
            by_definition[key] = name if uses[name] == 1 else f"{name} ({uses[name]})"
        series[label["label"]] = by_definition[key]
    return series


def _series_name(label: str, definition: dict[str, Any]) -> str:
    model, params = definition["model"], definition["params"]
    if model in NOISE_MODELS and any(isinstance(value, list | dict) for value in params.values()):
        return label.replace(f"-{definition['rate']!r}".removesuffix(".0"), "", 1)  # which spells a table shortly
    parts = (
        f"{key}{value}".removesuffix(".0") if type(value) in (int, float) else f"{key}_{value}"
        for key, value in sorted(params.items())
    )
    return "-".join([model.replace(":", "."), *parts])


def _controls_of(model: str, against: str) -> dict[Task, str]:
    """By task, the model that this one is compared with. Empty if it has no place in such a table."""
    if against == "clean":
        return {} if model == _CLEAN else dict.fromkeys(TASKS, _CLEAN)
    declared = NOISE_MODELS[model].control if model in NOISE_MODELS else {}
    return {task: control for task, control in declared.items() if against == "control" or control != _CLEAN}


def _select_noise(cells: Cells, keep: Keep, log: Log, against: str) -> Ints:
    """Narrow `keep` to the noise settings that have something to be compared with, and return their `_partners`."""
    if against not in _AGAINST:
        raise InputError(f"--against {against}: not known. {choices(against, _AGAINST)}")
    chosen, models = keep["noise"], cells.coordinate("noise_model")
    keep["noise"] = chosen & np.array([bool(_controls_of(model, against)) for model in models], bool)
    partners = _partners(cells, against)
    if not (partners[:, keep["noise"]] >= 0).any():
        needs = _needs(list(dict.fromkeys(models[keep["noise"]])), against)
        raise InputError(f"This table needs {needs}. Add them to the spec's [[noise]], or widen --where.")
    controls = {_CLEAN, *(control for model in NOISE_MODELS.values() for control in model.control.values())}
    if (uncontrolled := chosen & ~keep["noise"] & ~np.isin(models, list(controls))).any():
        kind = "uniformly placed control" if against == "uniform" else "control"
        noises = names(cells.coordinate("noise")[uncontrolled], 12)
        log.note(f"Left out, as their models declare no {kind}: {noises}. --against clean has them.")
    return partners


def _unpaired(against: str, datasets: np.ndarray, noises: np.ndarray) -> Note:
    counterpart = "control" if against == "control" else f"{against} counterpart"
    return omission(f"as their {counterpart} was not run", f"{names(noises, 12)} on {names(datasets, 12)}")


def _control_notes(against: str, models: list[str]) -> list[Note]:
    if against == "clean":
        return []
    return [Note(f"The controls: {'; '.join(_pairing(model, against) for model in models)}.")]


def _pairing(model: str, against: str) -> str:
    controls = _controls_of(model, against)
    if set(controls.values()) == {_CLEAN}:
        return f'"{model}" against "{_CLEAN}"'
    named = " or ".join(f'"{control}" for {_DATA[task]}' for task, control in controls.items())
    shared = [name for name in NOISE_MODELS[model].parameters if any(name in _defaults(c) for c in controls.values())]
    return f'"{model}" against {named}, at the same {" and ".join(["rate", *shared])}'


def _needs(models: list[str], against: str) -> str:
    if against == "clean":
        return f'a noise setting and model = "{_CLEAN}"'
    candidates = models or [model for model in NOISE_MODELS if _controls_of(model, against)]
    return f"a noise model and its control: {'; '.join(_pairing(model, against) for model in candidates)}"


def _defaults(model: str) -> dict[str, Any]:
    return NOISE_MODELS[model].defaults if model in NOISE_MODELS else {}


def _partners(cells: Cells, against: str) -> Ints:
    """For each dataset and noise setting, the position of the setting to compare with, or −1.

    A control has the setting's rate and those of its parameters that both have. Its others are at their defaults.
    """
    require_described(cells, ("noise",))
    definitions, tasks = cells.definitions("noise"), cells.coordinate("task")
    settings = [(one["model"], one["rate"], _defaults(one["model"]) | one["params"]) for one in definitions]
    partners = np.full((len(tasks), len(settings)), -1)
    for i, (model, rate, params) in enumerate(settings):
        for task, control in _controls_of(model, against).items():
            shared = {name: params.get(name, default) for name, default in _defaults(control).items()}
            wanted = (control, 0 if control == _CLEAN else rate, shared)
            partners[tasks == task, i] = settings.index(wanted) if wanted in settings else -1
    return partners
