import base64
import copy
import gzip
import json
import re
import warnings

import numpy as np
import pytest

import sweep
from sweep.analysis.notes import filled
from sweep.analysis.options import Testing
from sweep.methods.hubness import DIAGNOSTICS
from sweep.reporting.page.findings import gathered
from sweep.reporting.page.report_tables import ReportOptions
from sweep.reporting.page.sections import recipes
from sweep.reporting.page.single_figures import loaded_tables
from tests.support import frames, write_project

# Labels from a spec are tame. A cube in memory can have any, and so can an error or a spec's name.
MARKUP = '</script><img src=x onerror="document.title=1">'
FORMULA = r"=1+$\frac{$ & 100%_#"
ESCAPE = "_$x^$/../../out"


def tables_of(cube, metric, test="corrected", **options):
    options = ReportOptions(Testing(test, "holm"), **options)
    return loaded_tables(cube, metric, options, [*DIAGNOSTICS, "failure"], for_page=True)


def opening_view(cube, metric="mse", **options):
    """The findings by topic and the items by name, without the time that drawing and the other views take."""
    report = tables_of(cube, metric, **options)
    items = list(filter(None, (recipe.item(report) for recipe in recipes(report, report.together, report.view))))
    findings = gathered(finding for item in items for finding in item.findings)
    return {topic: filled(text) for topic, text in findings}, {item.name: item for item in items}


def blocks_of(html):
    """The tables and figures of all the views of a page."""
    packed = re.search(r'<script id="blocks"[^>]*>(.*?)</script>', html)[1].split()
    return [json.loads(gzip.decompress(base64.b64decode(text))) for text in packed]


@pytest.fixture(scope="session")
def stored(tmp_path_factory, client):
    """Four datasets, noise on hubs with its uniform counterparts, and a learner that always fails."""
    folder, datasets = tmp_path_factory.mktemp("reporting"), []
    write_project(folder)
    for n in (45, 90):
        for frame, target in zip(frames(n), ("kind", "size"), strict=True):
            frame.to_csv(folder / f"{target}{n}.csv", index=False)
            datasets.append(f'{{ path = "{target}{n}.csv", target = "{target}" }}')
    (folder / "grid.toml").write_text(f"""
        timed = true
        ratios = [1.0, 0.3]
        datasets = [{", ".join(datasets)}]
        splits = {{ kind = "kfold", folds = 4 }}
        noise = [{{ model = "none" }}, {{ model = ["gaussian", "uniform", "hubness"], rate = 0.3 }}]
        algorithms = [
          {{ learner = "rbfn", selector = ["pam", "random"] }},
          {{ learner = "knn", selector = "random", k = [1, 7] }},
          {{ learner = "own:First", selector = "random", how = "raise", name = "broken" }},
        ]
    """)
    with warnings.catch_warnings(action="ignore", category=sweep.SweepWarning):
        sweep.run(folder / "grid.toml", folder / "grid.zarr", client)
    return folder / "grid.zarr"


@pytest.fixture(scope="session")
def whole(stored):
    """Without the learner that fails. Not to be changed."""
    return sweep.open(stored).isel(algorithm=slice(4))


@pytest.fixture(scope="session")
def awkward(stored):
    """With hostile names, failures and pending cells. Not to be changed."""
    cube = sweep.open(stored)
    cube.attrs = copy.deepcopy(cube.attrs)
    renamed = {"dataset": {"kind45": MARKUP, "size45": FORMULA}, "algorithm": {"knn-random-k1": ESCAPE}}
    for axis, names in (renamed | {"noise": {"none": "../../none"}}).items():
        for label in cube.attrs["labels"][axis]:
            label["label"] = names.get(label["label"], label["label"])
        cube[axis] = np.array([label["label"] for label in cube.attrs["labels"][axis]], object)
        cube.attrs["runs"][-1]["asked"][axis] = cube[axis].to_numpy().tolist()
    cube.attrs["runs"][0]["name"] = MARKUP
    cube.attrs["failures"][0] |= {"error": FORMULA, "traceback": MARKUP}
    cube["status"].loc[{"dataset": "size90", "split": "r0-f3", "ratio": 0.3, "algorithm": "rbfn-random"}] = [0, 0, 3, 0]
    return cube


@pytest.fixture(scope="session")
def written(awkward, tmp_path_factory):
    """The folder of its report."""
    with pytest.warns(sweep.SweepWarning, match="Incomplete"):
        return sweep.report(
            awkward, tmp_path_factory.mktemp("written") / "a" / "b", "accuracy,mse", "noise_model!=hubness"
        ).parent
