"""What noise costs: against clean data, or beyond the control that its model declares."""

import json
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.contrasts import SettingIndex, Testing, applies, contrast
from sweep.analysis.entrants import note_own_sizes_elsewhere
from sweep.analysis.filters import Where, crossed, masks
from sweep.analysis.results import Contrast, Note, Robustness, caution
from sweep.analysis.scores import Scores
from sweep.analysis.split_losses import SplitLosses, at_one_ratio
from sweep.arrays import TASKS, Floats, Ints, Mask, Task
from sweep.errors import InputError, choices, listing
from sweep.methods.noise import NOISE_MODELS
from sweep.schema import Status
from sweep.sparse_cells import by_rows, cell_array

_AGAINST = ("clean", "uniform", "control")
_CLEAN = "none"
_DATA: dict[Task, str] = {"classification": "classes", "regression": "numbers"}


def noise_series(cube: xr.Dataset) -> dict[str, str]:
    """By label, the name that noise settings share exactly if they differ only in rate: model and parameters."""
    names: dict[str, str] = {}
    by_definition: dict[str, str] = {}
    uses = Counter[str]()
    for label in cube.attrs["labels"]["noise"]:
        definition = label["definition"]
        key = json.dumps([definition["model"], definition["params"]], sort_keys=True)
        if key not in by_definition:
            name = _series_name(label["label"], definition)
            uses[name] += 1
            by_definition[key] = name if uses[name] == 1 else f"{name} ({uses[name]})"
        names[label["label"]] = by_definition[key]
    return names


def _series_name(label: str, definition: dict[str, Any]) -> str:
    model, params = definition["model"], definition["params"]
    if model in NOISE_MODELS and any(isinstance(value, list | dict) for value in params.values()):
        return label.replace(f"-{definition['rate']!r}".removesuffix(".0"), "", 1)  # which spells a table shortly
    parts = (
        f"{key}{value}".removesuffix(".0") if type(value) in (int, float) else f"{key}_{value}"
        for key, value in sorted(params.items())
    )
    return "-".join([model.replace(":", "."), *parts])


def controls_of(model: str, against: str) -> dict[Task, str]:
    """By task, the model that this one is compared with. Empty if it has no place in such a table."""
    if against == "clean":
        return {} if model == _CLEAN else dict.fromkeys(TASKS, _CLEAN)
    declared = NOISE_MODELS[model].control if model in NOISE_MODELS else {}
    return {task: control for task, control in declared.items() if against == "control" or control != _CLEAN}


def changes_inputs(model: str) -> bool:
    return model in NOISE_MODELS and NOISE_MODELS[model].changes_inputs


def _select_noise(scores: Scores, against: str, keep: dict[str, Mask]) -> Ints:
    """Narrow `keep` to the noise settings that have something to be compared with, and return their `_partners`."""
    if against not in _AGAINST:
        raise InputError(f"--against {against}: not known. {choices(against, _AGAINST)}")
    chosen, models = keep["noise"].copy(), scores["noise_model"]
    keep["noise"] &= np.array([bool(controls_of(model, against)) for model in models], bool)
    partners = _partners(scores, against)
    if not (partners[:, keep["noise"]] >= 0).any():
        needs = _needs(list(dict.fromkeys(models[keep["noise"]])), against)
        raise InputError(f"This table needs {needs}. Add them to the spec's [[noise]], or widen --where.")
    controls = {_CLEAN, *(control for model in NOISE_MODELS.values() for control in model.control.values())}
    if (uncontrolled := chosen & ~keep["noise"] & ~np.isin(models, list(controls))).any():
        kind = "uniformly placed control" if against == "uniform" else "control"
        names = listing(scores["noise"][uncontrolled], 12)
        scores.note(f"Left out, as their models declare no {kind}: {names}. --against clean has them.")
    return partners


def _warn_unpaired(scores: Scores, against: str, datasets: Ints, noises: Ints) -> None:
    places = f"{listing(scores['noise'][noises], 12)} on {listing(scores['dataset'][datasets], 12)}"
    counterpart = "control" if against == "control" else f"{against} counterpart"
    scores.warnings.append(Note(f"Left out for want of a {counterpart}: {places}.", "unpaired"))


def _control_notes(against: str, models: list[str]) -> list[Note]:
    if against == "clean":
        return []
    return [Note(f"The controls: {'; '.join(_pairing(model, against) for model in models)}.")]


def robustness(scores: Scores, against: str, where: Where, testing: Testing) -> Robustness:
    keep, models = masks(scores.cube, where), scores["noise_model"]
    note_own_sizes_elsewhere(scores, keep)
    partners = _select_noise(scores, against, keep)

    def pair(subjects: SettingIndex) -> tuple[SettingIndex, SettingIndex]:
        references = np.array([*subjects[:3], partners[subjects[0], subjects[3]]])
        present = (references[3] >= 0) & applies(scores, references)
        if not present.all():
            datasets, _, _, noises = map(np.unique, subjects[:, ~present])
            _warn_unpaired(scores, against, datasets, noises)
        return subjects[:, present], references[:, present]

    result = contrast(scores, crossed(keep), keep["split"], pair, lambda index: scores["noise"][index[3]], testing)
    result.frame = _as_losses(scores, result)
    compared = list(dict.fromkeys(models[np.isin(scores["noise"], result.frame["noise"].unique())]))
    scores.notes += _control_notes(against, compared)
    on_inputs = any(map(changes_inputs, compared))
    return scores.annotated(Robustness(**vars(result), against=against, models=compared, changes_inputs=on_inputs))


def losses_to_noise(against: str, scores: Scores, where: Where, reference: int | None, doing: str) -> SplitLosses:
    """For the tests across datasets; with `against` bound, this is a `LossesOf`.

    The noise settings of a dataset are no independent evidence, so a split's score is the mean over them, and
    counts only if it has them all.
    """
    keep = at_one_ratio(scores, where, reference, doing)
    partners = _select_noise(scores, against, keep)
    losses = SplitLosses.empty(scores, keep)
    losses.against, losses.baseline = against, np.full_like(losses.values, np.nan)
    ran = scores["status"] < Status.SKIPPED
    used = np.zeros(partners.shape, bool)  # by dataset and noise setting
    not_run = np.zeros(scores["status"].shape[3:], bool)  # by algorithm and noise setting
    for measure, cells, _ in losses.applicable():
        selected = cells.any(axis=(1, 2, 3))
        d, n = np.nonzero(selected)
        present = (partners[d, n] >= 0) & ran[d, :, losses.ratio, :, partners[d, n]].any(axis=(1, 2))
        if not present.all():
            _warn_unpaired(scores, against, np.unique(d[~present]), np.unique(n[~present]))
        d, n = d[present], n[present]
        used[d, n] = True
        on_either_side = np.zeros_like(used)
        on_either_side[d, n] = on_either_side[d, partners[d, n]] = True
        needed = cells.any(axis=4, keepdims=True) & on_either_side[:, None, None, None, :]
        not_run |= (needed & ~ran).any(axis=(0, 1, 2))
        values = -measure.sign() * scores.of(measure, needed & ran, finite=True)[:, :, losses.ratio]
        paired = np.isin(np.arange(len(used)), d)[:, None, None]
        losses.values = np.where(paired, _mean_over_noise(values, d, n), losses.values)
        losses.baseline = np.where(paired, _mean_over_noise(values, d, partners[d, n]), losses.baseline)
    losses.values = np.where(np.isnan(losses.baseline), np.nan, losses.values)
    if not_run.any():
        algorithms, noises = scores["algorithm"][not_run.any(axis=1)], scores["noise"][not_run.any(axis=0)]
        places = f"{listing(algorithms, 12)} under {listing(noises, 12)}"
        advice = "Choose settings that all have with --where noise=…."
        scores.notes.append(caution(f"a loss needs every noise setting, and some were not run: {places}. {advice}"))
    if used.any():
        keep["noise"] = np.asarray(used.any(axis=0))
    losses.involved = keep["noise"] | np.isin(np.arange(len(keep["noise"])), partners[used])
    base = {"clean": "the clean score", "uniform": "the score with uniformly placed noise"}.get(
        against, "the control's"
    )
    score = "mean score over the dataset's noise settings" if used.sum(axis=1).max() > 1 else "noisy score"
    losses.method_notes = [
        Note(f"The relative loss is the share by which the {score} is worse than {base}."),
        *_control_notes(against, list(dict.fromkeys(scores["noise_model"][keep["noise"]]))),
        caution("an algorithm that starts worse has less to lose, so also rank the noisy scores."),
    ]
    return losses


def _mean_over_noise(values: Floats, datasets: Ints, noises: Ints) -> Floats:
    """From values by dataset, split, algorithm and noise: each dataset's mean over the settings listed with it."""
    positions, means = [np.empty(0, np.int64)], [np.empty(0)]
    for d in np.unique(datasets):
        # By columns, the settings are added up in their order, however the values were held.
        mean = by_rows(lambda rows: np.asfortranarray(rows).mean(axis=-1), values[d][..., noises[datasets == d]])
        present = np.flatnonzero(~np.isnan(mean))
        positions.append(d * mean.size + present)
        means.append(mean.take(present))
    return cell_array(values.shape[:3], np.concatenate(positions), np.concatenate(means), np.nan)


def _pairing(model: str, against: str) -> str:
    controls = controls_of(model, against)
    if set(controls.values()) == {_CLEAN}:
        return f'"{model}" against "{_CLEAN}"'
    named = " or ".join(f'"{control}" for {_DATA[task]}' for task, control in controls.items())
    shared = [name for name in NOISE_MODELS[model].parameters if any(name in _defaults(c) for c in controls.values())]
    return f'"{model}" against {named}, at the same {" and ".join(["rate", *shared])}'


def _needs(models: list[str], against: str) -> str:
    if against == "clean":
        return f'a noise setting and model = "{_CLEAN}"'
    candidates = models or [model for model in NOISE_MODELS if controls_of(model, against)]
    return f"a noise model and its control: {'; '.join(_pairing(model, against) for model in candidates)}"


def _defaults(model: str) -> dict[str, Any]:
    return NOISE_MODELS[model].defaults if model in NOISE_MODELS else {}


def _partners(scores: Scores, against: str) -> Ints:
    """For each dataset and noise setting, the position of the setting to compare with, or −1.

    A control has the setting's rate and those of its parameters that both have. Its others are at their defaults.
    """
    by_label = {label["label"]: label["definition"] for label in scores.cube.attrs["labels"]["noise"]}
    definitions = [by_label[label] for label in scores["noise"]]
    settings = [(one["model"], one["rate"], _defaults(one["model"]) | one["params"]) for one in definitions]
    partners = np.full((len(scores["task"]), len(settings)), -1)
    for i, (model, rate, params) in enumerate(settings):
        for task, control in controls_of(model, against).items():
            shared = {name: params.get(name, default) for name, default in _defaults(control).items()}
            wanted = (control, 0 if control == _CLEAN else rate, shared)
            partners[scores["task"] == task, i] = settings.index(wanted) if wanted in settings else -1
    return partners


def _as_losses(scores: Scores, result: Contrast) -> pd.DataFrame:
    """Turn the differences so that more is worse, whatever the metric."""
    table: dict[str, Any] = {str(name): column.array for name, column in result.frame.items()}
    higher = np.array([result.higher_is_better[metric] for metric in table["metric"].tolist()], bool)
    low, high = np.asarray(table["ci_low"]), np.asarray(table["ci_high"])
    table["ci_low"], table["ci_high"] = np.where(higher, 0 - high, low), np.where(higher, 0 - low, high)
    for name, column in (("loss", "difference"), ("effect_size", "effect_size")):
        table[name] = np.where(higher, 0 - np.asarray(table[column]), table[column])
    size = np.abs(np.asarray(table["reference_mean"]))
    table["relative_loss"] = table["loss"] / np.where(size == 0, np.nan, size)
    noises, series = table["noise"].tolist(), noise_series(scores.cube)
    rates = dict(zip(scores["noise"], scores["noise_rate"], strict=True))
    table["noise_series"] = [series.get(noise) for noise in noises]
    table["noise_rate"] = np.array([rates[noise] for noise in noises])
    order = ["loss" if name == "difference" else name for name in map(str, result.frame)]
    order.insert(order.index("effect_size"), "relative_loss")
    order[4:4] = ["noise_series", "noise_rate"]
    return pd.DataFrame({name: table[name] for name in order})
