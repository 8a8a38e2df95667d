"""What noise costs: against clean labels, or on hubs against the same amount placed uniformly."""

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.contrasts import SettingIndex, Testing, applies, contrast
from sweep.analysis.filters import Where, crossed, masks
from sweep.analysis.results import Contrast, Note, Robustness
from sweep.analysis.scores import Scores
from sweep.arrays import Ints
from sweep.errors import InputError, choices, listing

_NEEDS = {
    "clean": 'a noise setting and model = "none"',
    "uniform": 'model = "hubness" and, at the same rate and sigma, "uniform" for classes or "gaussian" for numbers',
}


def noise_series(cube: xr.Dataset) -> dict[str, str]:
    """By label, the name that noise settings share if they differ only in rate, such as `hubness-sigma2`."""
    names = {}
    for label in cube.attrs["labels"]["noise"]:
        definition = label["definition"]
        parts = (
            f"{key}{value}".removesuffix(".0") if type(value) in (int, float) else f"{key}_{value}"
            for key, value in sorted(definition["params"].items())
        )
        names[label["label"]] = "-".join([definition["model"].replace(":", "."), *parts])
    return names


def robustness(scores: Scores, against: str, where: Where, testing: Testing) -> Robustness:
    if against not in _NEEDS:
        raise InputError(f"--against {against}: not known. {choices(against, _NEEDS)}")
    keep, models = masks(scores.cube, where), scores["noise_model"]
    keep["noise"] &= models != "none" if against == "clean" else models == "hubness"
    partners = _partners(scores, against)
    if not (partners[:, keep["noise"]] >= 0).any():
        raise InputError(f"This table needs {_NEEDS[against]}. Add them to the spec's [[noise]], or widen --where.")

    def pair(subjects: SettingIndex) -> tuple[SettingIndex, SettingIndex]:
        references = np.array([*subjects[:3], partners[subjects[0], subjects[3]]])
        present = (references[3] >= 0) & applies(scores, references)
        if not present.all():
            datasets, _, _, noises = map(np.unique, subjects[:, ~present])
            places = f"{listing(scores['noise'][noises], 12)} on {listing(scores['dataset'][datasets], 12)}"
            scores.warnings.append(Note(f"Left out for want of a {against} counterpart: {places}.", "unpaired"))
        return subjects[:, present], references[:, present]

    result = contrast(scores, crossed(keep), keep["split"], pair, lambda index: scores["noise"][index[3]], testing)
    result.frame = _as_losses(scores, result)
    return scores.annotated(Robustness(**vars(result), against=against))


def _partners(scores: Scores, against: str) -> Ints:
    """For each dataset and noise setting, the position of the setting to compare with, or −1."""
    models, rates = scores["noise_model"], scores["noise_rate"]
    if against == "clean":
        matches = np.broadcast_to(models == "none", (2, len(models), len(models)))
    else:
        sigmas = scores["noise_sigma"] if "noise_sigma" in scores.cube.coords else np.ones(len(models))
        same_rate, same_sigma = np.equal.outer(rates, rates), np.equal.outer(sigmas, sigmas)
        matches = np.array([same_rate & (models == "uniform"), same_rate & same_sigma & (models == "gaussian")])
    by_task = np.where(matches.any(axis=2), matches.argmax(axis=2), -1) if len(models) else np.zeros((2, 0), int)
    return np.asarray(by_task[(scores["task"] == "regression").astype(int)])


def _as_losses(scores: Scores, result: Contrast) -> pd.DataFrame:
    """Turn the differences so that more is worse, whatever the metric."""
    table = result.frame
    higher = table["metric"].map(result.higher_is_better).to_numpy(bool)
    low, high = table["ci_low"].to_numpy(), table["ci_high"].to_numpy()
    table["ci_low"], table["ci_high"] = np.where(higher, 0 - high, low), np.where(higher, 0 - low, high)
    for column in ("difference", "effect_size"):
        table[column] = np.where(higher, 0 - table[column], table[column])
    table = table.rename(columns={"difference": "loss"})
    share = table["loss"] / table["reference_mean"].abs().replace(0, np.nan)
    table.insert(list(table).index("effect_size"), "relative_loss", share)
    noise = pd.Index(scores["noise"]).get_indexer(pd.Index(table["noise"]))
    table.insert(4, "noise_series", table["noise"].map(noise_series(scores.cube)))
    table.insert(5, "noise_rate", scores["noise_rate"][noise])
    return table
