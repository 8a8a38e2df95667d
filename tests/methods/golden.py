"""Golden results of every built-in method, keyed by all the revisions that they depend on.

`python -m tests.methods.golden` adds the values of new methods and revisions to golden.json, and changes no others.
"""

import json
import tempfile
import warnings
from pathlib import Path

import numpy as np

import sweep
from sweep.methods.distances import VECTOR_DISTANCES
from sweep.methods.hubness import DIAGNOSTICS
from sweep.methods.learners import LEARNERS
from sweep.methods.mixed_distances import MIXED_DISTANCES
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.reductions import REDUCTIONS
from sweep.methods.selectors import SELECTORS
from sweep.metrics import METRICS
from tests.support import frames

FILE = Path(__file__).with_suffix(".json")
PACKAGES = {package for method in LEARNERS.values() for package in method.packages}


def specs():
    """Each varies one kind of method."""
    kinds, sizes = frames(60)
    gaps = sizes.assign(a=sizes["a"].mask(sizes["b"] < 0.2), kind=kinds["kind"])
    bits = sizes.assign(**{name: (sizes[name] > 0.4).astype(int) for name in "abc"})
    words = sizes.assign(word=(sizes["a"] * 997).astype(int).map("w{:b}".format))[["word", "size"]]

    def numbers(name, data=sizes, **keys):
        return {"name": name, "data": data, "target": "size"} | keys

    both = [{"name": "kinds", "data": kinds, "target": "kind"}, numbers("sizes")]
    base = {"datasets": both, "splits": {"repeats": 1, "test_size": 0.4}, "algorithms": {"learner": "knn", "k": 3}}
    variants = [
        {"learner": "knn", "weights": "distance"},
        {"learner": "knn", "tune": {"k": [1, 4, 9]}},
        {"learner": "rbfn", "kernel": "gaussian", "c": 0.5},
        {"learner": "rbfn", "bias": True, "ridge": [0.0, 0.01]},
        {"learner": "tree", "max_depth": 2},
    ]
    yield base | {"algorithms": [{"learner": list(LEARNERS)}, *variants]}
    selectors = [
        {"selector": ["pam", "spam", "random"]},
        {"selector": "spam", "selector_params": {"start": "build"}},
        {"selector": ["pam", "random", "kcenter", "herding"], "selector_params": {"per_class": "equal"}},
        {"selector": "kcenter", "selector_params": {"per_class": "proportional"}},
    ]
    yield base | {"ratios": 0.3, "algorithms": [base["algorithms"] | selector for selector in selectors]}
    # Wrong labels give the editing rules something to remove.
    noisy = base | {"ratios": [0.3, 1], "noise": {"model": "hubness", "rate": 0.3}}
    chosen = [name for name, selector in SELECTORS.items() if not selector.only_as_filter]
    nearest = {"learner": "knn", "k": 1}
    yield noisy | {
        "algorithms": [
            nearest | {"selector": chosen},
            nearest | {"selector": ["insight", "rsp3"], "selector_params": {"bins": 3}},
            nearest | {"filter": ["sample", "clean"], "filter_params": {"share": 0.6}, "selector": "pam"},
        ]
    }
    reduced = {"weights": "distance", "space": {"hubness_reduction": ["mp", "mp_gaussian", "local_scaling", "nicdm"]}}
    yield base | {
        "algorithms": [
            base["algorithms"] | keys for keys in (reduced, {"space": {"hubness_reduction": list(REDUCTIONS)}})
        ]
    }
    noises = [
        {
            "model": [name for name in NOISE_MODELS if name != "column"],
            "weights": {"ash": {"elm": 1, "oak": 3}, "elm": {"ash": 2}},
        },
        {"model": "pair", "order": ["oak", "elm", "ash"]},
        {"model": "boundary", "rows": "uniform"},
        {"model": "attribute", "draw": "normal"},
    ]
    yield base | {"noise": [noise | {"rate": 0.3} for noise in noises]}
    weak = [
        one | {"name": f"weak-{one['name']}", "data": one["data"].assign(weak=np.roll(one["data"][one["target"]], 1))}
        for one in both
    ]
    column = {"model": "column", "column": "weak"}
    yield base | {"datasets": weak, "noise": [column, column | {"rate": 0.2}]}
    mixed = [numbers("gaps", gaps), numbers("jaccard", bits, distance="jaccard", scale="minmax")]
    yield base | {"datasets": mixed, "noise": {"model": "attribute", "rate": 0.3}}
    distances = [
        numbers(name, bits if distance.takes == "bits" else sizes, distance=name, scale="minmax")
        for name, distance in VECTOR_DISTANCES.items()
    ]
    others = [numbers("gaps", gaps), numbers("series", distance="dtw"), numbers("words", words, distance="levenshtein")]
    yield base | {"datasets": distances + others}
    thirds = np.array(["low", "middle", "high"])[sizes["size"].rank().astype(int) // 21]
    table = {"name": "table", "data": gaps.assign(size=thirds), "target": "kind"}
    spaces = base["algorithms"] | {"space": {"distance": list(MIXED_DISTANCES)}}
    yield base | {"datasets": table, "algorithms": spaces, "noise": {"model": "uniform", "rate": 0.2}}
    for kind in ("kfold", "forward"):
        yield base | {"splits": {"kind": kind, "folds": 2}}


def results(folder, client=None):
    """By the cell's labels and revisions: its scores, its diagnostics and a weighted sum of each of its lists."""
    found = {}
    for number, spec in enumerate(specs()):
        store = Path(folder, f"{number}.zarr")
        cube = sweep.run(spec, store, client)
        assert not (cube["status"] == 2).any(), sweep.failures(cube)
        with warnings.catch_warnings(action="ignore", category=sweep.SweepWarning):  # generated points are no rows
            lists = [table(store) for table in (sweep.predictions, sweep.prototypes, sweep.corrupted)]
        for position in np.argwhere(cube["status"].to_numpy() == 1):
            cell = cube.isel(dict(zip(cube["status"].dims, position, strict=True)))
            values = [cell[name].item() for name in (*METRICS, *DIAGNOSTICS) if cell[name].notnull()]
            for table in lists:
                rows = table[np.all([table[axis] == cell[axis].item() for axis in cube["status"].dims], axis=0)]
                numbers = rows.filter(regex="^(row|score_)").fillna(0).to_numpy(float).ravel()
                values.append(numbers @ np.sqrt(np.arange(1, len(numbers) + 1)))
            found[_key(cube, cell)] = [float(f"{value:.9g}") for value in values]
    return found


def _key(cube, cell):
    labels = {axis: cell[axis].item() for axis in cube["status"].dims}
    revisions = dict(cube.attrs["protocol"]["revisions"])
    for axis, label in labels.items():
        revisions |= next(point["revisions"] for point in cube.attrs["labels"][axis] if point["label"] == label)
    other_task = " for regression" if cell["task"] == "classification" else " for classification"
    names = [name for name in sorted(revisions) if name not in PACKAGES and not name.endswith(other_task)]
    return f"{'/'.join(map(str, labels.values()))}: {', '.join(f'{name} {revisions[name]}' for name in names)}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        golden = results(scratch) | (json.loads(FILE.read_text()) if FILE.exists() else {})
    lines = [f"{json.dumps(key)}: {json.dumps(values)}" for key, values in sorted(golden.items())]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
