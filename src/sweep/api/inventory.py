"""What is built in."""

import json

import pandas as pd

from sweep.data.catalogue import CATALOGUE, SUITES, Entry
from sweep.errors import InputError, choices
from sweep.methods.learners import LEARNERS
from sweep.methods.method import Method
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.reductions import REDUCTIONS
from sweep.methods.selectors import FILTERS, SELECTORS
from sweep.metrics import ALL_METRICS
from sweep.spec.load import PRESETS


def _described(method: Method) -> str:
    parameters = [
        f"{name} = {'|'.join(parameter.options) or json.dumps(parameter.default)}"
        for name, parameter in method.parameters.items()
    ]
    return method.description + (f" ({', '.join(parameters)})" if parameters else "")


def _described_dataset(entry: Entry) -> str:
    settings = "".join(f", {key} = {value}" for key, value in entry.settings.items())
    settings += f", group = {entry.group}" if entry.group else ""
    n_inputs = entry.n_inputs - len({*entry.no_inputs} - {entry.uci and entry.uci.target})
    return f"{entry.task}, {entry.n_rows} rows × {n_inputs} inputs{settings}, from {entry.origin}"


def list(kind: str | None = None) -> pd.DataFrame:
    """List what is built in.

    Parameters
    ----------
    kind : str, optional
        Only one of ``"presets"``, ``"datasets"``, ``"suites"``, ``"learners"``, ``"selectors"``, ``"filters"``,
        ``"reductions"``, ``"noise"`` and ``"metrics"``.

    Returns
    -------
    pandas.DataFrame
        ``kind, name, description``. A method's description ends in its parameters, with their defaults or choices.
    """
    kinds = {
        "preset": {name: path.read_text().partition("\n")[0].strip("# .") for name, path in PRESETS.items()},
        "dataset": {name: _described_dataset(entry) for name, entry in CATALOGUE.items()},
        "suite": {name: f"{len(members)} datasets: {', '.join(members)}" for name, members in SUITES.items()}
        | {"openml:CC18": "OpenML's curated suite for classification, downloaded; any other is openml:s/ID"},
        "learner": {name: _described(method) for name, method in LEARNERS.items()},
        "selector": {name: _described(method) for name, method in SELECTORS.items() if not method.only_as_filter},
        "filter": {name: _described(method) for name, method in FILTERS.items()},
        "reduction": {
            name: _described(method).replace("(k =", "(reduction_k =") for name, method in REDUCTIONS.items()
        },
        "noise": {name: _described(method) for name, method in NOISE_MODELS.items()},
        "metric": {name: metric.description for name, metric in ALL_METRICS.items()},
    }
    if kind is not None and kind.removesuffix("s") not in kinds:
        raise InputError(f"{kind!r} is not a kind of thing to list. {choices(kind, kinds)}")
    wanted = kinds if kind is None else [kind.removesuffix("s")]
    rows = [(family, name, text) for family in wanted for name, text in kinds[family].items()]
    return pd.DataFrame(rows, columns=["kind", "name", "description"])
