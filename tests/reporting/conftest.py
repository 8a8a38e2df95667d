import copy
import warnings
from dataclasses import replace

import numpy as np
import pytest

import sweep
from sweep.analysis.notes import filled
from sweep.analysis.options import Testing
from sweep.cell_table.loading import load_scored
from sweep.cell_table.prototypes import COUNTS
from sweep.methods.hubness import ALL_DIAGNOSTICS
from sweep.reporting.page.findings import findings
from sweep.reporting.page.items import part_items, report_parts
from sweep.reporting.page.report_tables import ReportOptions, ReportTables
from tests.reporting.browsers import Chromium
from tests.support import frames, write_project

# Labels from a spec are tame. A cube in memory can have any, and so can an error or a spec's name.
MARKUP = '</script><img src=x onerror="document.title=1">'
FORMULA = r"=1+$\frac{$ & 100%_#"
ESCAPE = "_$x^$/../../out"


def tables_of(cube, metric, test="corrected", **options):
    cells, measures = load_scored(cube, metric, optional=[*COUNTS, *ALL_DIAGNOSTICS, "n_test", "failure", "time_total"])
    return ReportTables(cells, measures, ReportOptions(Testing(test, "holm"), **options), "STORE")


def findings_and_items(report):
    """Of the opening view, as plain sentences, without the time that drawing takes."""
    items = (item for part in report_parts(report, report.measures) for item in part_items(report, part))
    shown = [item for item in items if item.belongs_to(report.view)]
    plain = [replace(item, notes=list(map(filled, item.notes))) for item in shown]
    return list(map(filled, findings(report, shown))), plain


def opening_view(cube, test="corrected", **options):
    """The answer with the findings, and the items, of a report on MSE."""
    found, shown = findings_and_items(tables_of(cube, "mse", test, **options))
    return [*(note for item in shown if item.section == "answer" for note in item.notes), *found], shown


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
        return sweep.report(awkward, tmp_path_factory.mktemp("written") / "a" / "b", "accuracy,mse").parent


@pytest.fixture
def visit():
    """Opens a report in Chromium, and gives Playwright's page."""
    with Chromium.started() as browser:

        def visit(folder):
            browser.open(folder)
            return browser.page

        yield visit
