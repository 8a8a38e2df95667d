import csv
import io
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import sweep
from sweep.cli.commands import app
from sweep.reporting.tables.display import DisplayTable, TableCell
from sweep.reporting.tables.latex import latex
from sweep.reporting.tables.text_formats import as_csv, as_json
from tests.conftest import needs
from tests.reporting.conftest import ESCAPE, FORMULA, MARKUP, opening_view
from tests.support import cli, files

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
SWITCH_EVERYTHING = """async () => {
  const switches = [...document.querySelectorAll("#controls select")], seen = [];
  const all = (selector) => [...document.querySelectorAll(selector)].map((own) => own.textContent);
  const visit = async (i) => {
    if (i === switches.length) return seen.push({
      chosen: switches.map((own) => own.selectedOptions[0].text),
      titles: all("#scores figcaption"), panels: all("#ratio h4"),
      broken: /NaN|undefined|null|Infinity/.test(document.querySelector("main").innerHTML),
    });
    for (const option of switches[i].options) {
      if (option.disabled) continue;
      option.selected = true;
      await document.getElementById("controls").onchange();
      await visit(i + 1);
    }
  };
  await visit(0);
  return seen;
}"""


def findings(folder):
    """With the answer before them."""
    return re.search(r'<section id="answer"(.*?)<section id="names">', (folder / "index.html").read_text(), re.S)[1]


@pytest.mark.slow
def test_the_page_follows_every_switch_and_names_stay_text(written, awkward, visit):
    page = visit(written)
    assert page.inner_text("h1") == MARKUP and page.title().startswith(MARKUP) and not page.locator("img").count()
    assert MARKUP in page.text_content("#failures pre") and FORMULA in page.inner_text("#failures")
    failed = int((awkward["status"] == 2).sum())
    assert f"3 still pending (on size90) and {failed} failed" in page.inner_text("#incomplete")

    states = page.evaluate(SWITCH_EVERYTHING)
    assert len(states) == (3 + 4 * 2) * 2 * 4 and not any(state["broken"] for state in states)
    for state in states:
        dataset, metric, ratio, noise = state["chosen"]
        tasks = {"accuracy": [MARKUP, "kind90"] * ("gaussian" not in noise)}
        tasks["MSE"] = [FORMULA, "size90"] * ("uniform" not in noise)
        shown = {name: [own for own in tasks[name] if dataset in ("all", own)] for name in metric.split(" and ")}
        assert state["panels"] == [own for names in shown.values() for own in names]
        setting = f"K/N = {ratio}, " + ("clean labels" if "none" in noise else f"noise {noise}")
        titles = [f"{name[0].upper()}{name[1:]} against rbfn-pam: {setting}" for name in shown if shown[name]]
        assert state["titles"] == titles

    for switch, label in {"dataset": "size90", "metric": "MSE", "ratio": "1", "noise": "hubness-0.3"}.items():
        page.select_option(f"[name={switch}]", label=label)
        page.wait_for_selector("body.ready")
    where = {"dataset": "size90", "ratio": 1, "noise": "hubness-0.3", "algorithm": ESCAPE}
    scores = awkward["mse"].sel(where).to_numpy()
    cell = page.locator("#scores tr.chosen td").nth(page.locator("#scores th").all_inner_texts().index(ESCAPE))
    mean, sd = map(float, cell.inner_text().split("\n")[0].split(" ± "))
    assert (mean, sd) == pytest.approx((scores.mean(), scores.std(ddof=1)), abs=1e-3 * mean)
    tips = [mark.get_attribute("aria-label") for mark in page.locator("#ratio .panel .mark").all()]
    assert [float(tip.split()[3]) for tip in tips if tip.startswith(f"{ESCAPE}, K/N 1:")] == [
        float(f"{scores.mean():.4g}")
    ]
    assert set(page.locator("[data-name=loss] tbody td:first-child").all_inner_texts()) == {"size90"}
    page.locator("#ratio .legend button", has_text=ESCAPE).click()
    assert (
        page.locator("#noise [data-algorithm][opacity='1']").evaluate_all(
            "all => all.map(own => own.dataset.algorithm)"
        )
        == [ESCAPE] * 2
    )


@pytest.mark.slow
def test_the_files_stay_in_the_folder_compile_and_hold_no_formula(written, awkward, tmp_path):
    found = files(written.parents[1])
    assert all(re.fullmatch(r"a/b/(index\.html|\.sweep-report\.json|(figures|tables)/[\w.-]+)", own) for own in found)
    for folder, first, second in (("figures", ".pdf", ".png"), ("tables", ".csv", ".tex")):
        paths = sorted((written / folder).iterdir())
        assert len(paths) > 20 and [own.with_suffix(second) for own in paths if own.suffix == first] == paths[1::2]
    assert not any(b"/Type3" in content for name, content in found.items() if name.endswith(".pdf"))
    links = re.findall(r'(?:href|src)="([^#"][^"]*)"', (written / "index.html").read_text())
    assert {f"a/b/{own}" for own in links if own != "data:,"} == {own for own in found if own.count("/") == 3}
    cells = {
        own for path in written.glob("tables/*.csv") for row in csv.reader(path.read_text().splitlines()) for own in row
    }
    assert f"'{FORMULA}" in cells and not any(own.startswith(("=", "+", "@")) for own in cells)

    table = pd.read_csv(written / "tables/mse-compare-ratio-0.3-noise-none.csv")
    expected = sweep.compare(awkward, "rbfn-pam", "mse", {"ratio": 0.3, "noise": "../../none"})
    numbers = ["mean", "sd", "n", "p", "p_adjusted"]
    pd.testing.assert_frame_equal(table[numbers], expected[numbers])

    needs(shutil.which("pdflatex"), "pdflatex is not installed")
    body = "".join(f"\\input{{{own}}}\\clearpage\n" for own in written.glob("tables/*.tex"))
    body += "".join(
        f"\\noindent\\includegraphics[width=3cm]{{{own}}}\\clearpage\n" for own in written.glob("figures/*.pdf")
    )
    body += latex(
        DisplayTable(
            ["a long header"] * 12,
            [[TableCell("word " * 30), *[TableCell("0.1234 ± 0.0123")] * 11]] * 40,
            [False] + [True] * 11,
        )
    )
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\\begin{{document}}\n{body}\\end{{document}}")
    words = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, timeout=100)
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]
    assert b"Overfull" not in done.stdout


@pytest.mark.slow
def test_the_command_reports_a_released_cube_and_each_table_names_its_own_command(project):
    shutil.unpack_archive(Path(__file__).parents[2] / "store/formats/1.zip", "old.zarr")
    before, words = files("old.zarr"), ["--where", "dataset=sizes", "--where", "noise=none,hubness-0.2"]
    done = cli("report", "old.zarr", "--out", "out", *words, "--reference", "knn-k2", "--reference-at", "ratio=1")
    assert done.stdout == "out/index.html\n" and files("old.zarr") == before
    assert "comparisons with knn-k2 at ratio=1" in findings(project / "out")
    assert ">RMSE</option>" in Path("out/index.html").read_text() and not list(project.glob("out/*/*hubness*"))
    tables = [pd.read_csv(path) for path in project.glob("out/tables/mse-*.csv")]
    assert len(tables) == 7
    for table in tables:
        CliRunner().invoke(app, [*shlex.split(table["command"][0])[1:], "--out", "again.csv"], catch_exceptions=False)
        pd.testing.assert_frame_equal(pd.read_csv("again.csv").drop(columns="command"), table.drop(columns="command"))


@pytest.mark.slow
def test_one_cell_of_each_algorithm_is_reported_without_a_claim(whole, tmp_path):
    sweep.report(whole.sel(dataset="size45", split="r0-f0", ratio=0.3, noise="none"), tmp_path, "mae")
    scores = whole["mae"].sel(dataset="size45", split="r0-f0", ratio=0.3, noise="none")
    text = findings(tmp_path)
    assert (
        f"On size45, {scores.idxmin().item()} has the best mean MAE" in text and "no difference can be tested" in text
    )
    assert "significant" not in text and 'id="noise"' not in (tmp_path / "index.html").read_text()


@pytest.mark.slow
def test_a_cube_without_a_result_yet_says_so(whole, tmp_path):
    cube = whole.isel(dataset=[0], noise=[0, 3])
    sweep.report(cube.assign(status=cube["status"] * 0), tmp_path, "accuracy")
    assert "of 64 cells, 64 still pending" in findings(tmp_path) and "best" not in findings(tmp_path)
    assert not (tmp_path / "figures").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "rbfn-pan"}, "Did you mean 'rbfn-pam'"),
        ({"ratio": 0.5}, "--ratio 0.5.*Allowed: 0.3, 1"),
        ({"noise": "hubness", "where": "noise_rate=0"}, "--noise hubness.*Allowed: none"),
        ({"posthoc": "tukey"}, "nemenyi"),
        ({"test": "t"}, "corrected"),
        ({"metric": "n_prototypes"}, "--better"),
        ({"metric": "mse", "where": "task=classification"}, "does not apply"),
        ({"where": ["task=regression", "noise_model=uniform"]}, "all are skipped"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_is_written(whole, tmp_path, options, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.report(whole, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_rank_draws_the_same_diagram_with_and_without_pairs(stored, tmp_path):
    for name, more in (("a.png", []), ("b.png", ["--pairs"])):
        words = ["rank", str(stored), "--where", "ratio=0.3", "--plot", str(tmp_path / name), *more]
        assert "rbfn-pam" in CliRunner().invoke(app, words, catch_exceptions=False).stdout
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert ".pdf" in str(CliRunner().invoke(app, ["rank", str(stored), "--plot", "a.doc"]).exception)


@pytest.mark.slow
def test_the_default_reference_is_complete_and_the_findings_repeat_the_cautions(stored, tmp_path):
    cube = sweep.open(stored).isel(algorithm=[4, 2, 0, 1]).sel(ratio=1, noise="none")
    cube["status"].loc[{"dataset": "size45", "split": "r0-f0", "algorithm": "knn-random-k1"}] = 2
    cube["mse"].loc[{"dataset": "size90", "split": "r0-f0", "algorithm": "knn-random-k1"}] = np.nan
    text = findings(sweep.report(cube, tmp_path, "mse").parent)
    assert "comparisons with rbfn-pam," in text and "2 comparisons at ratio 1 can only be a tie" in text
    assert "1 cell with mse undefined" in text


@pytest.mark.slow
def test_the_table_of_editing_has_each_algorithm_once_and_at_the_smaller_ratio(whole):
    _, shown = opening_view(whole)
    (table,) = (item.content for item in shown if item.name == "editing")
    assert table.header == ["dataset", *whole["algorithm"].values]
    assert [row[0].text for row in table.rows] == ["size45", "size90"]


@pytest.mark.slow
def test_the_noise_finding_gives_direction_size_extremes_and_a_lone_gain(whole, tmp_path):
    cube = whole.sel(dataset=["size45", "size90"], ratio=[0.3], noise=["none", "gaussian-0.3"]).copy(deep=True)
    shares = np.array([[-0.5, 0.2, 0.3, 0.8], [0.1, 0.2, 0.3, 0.6]])[:, None, None, :]
    cube["mse"][..., 0] = 10
    cube["mse"][..., 1] = 10 * (1 + shares) + np.array([0.01, -0.01, 0.02, -0.02])[:, None, None]
    text = findings(sweep.report(cube, tmp_path, "mse").parent)
    assert "worse in 7 and better in 1 (rbfn-pam on size45 with gaussian-0.3)" in text
    assert "a loss in 7 of 8; the median loss is 25.0% of the clean MSE (range -50.0% to 80.0%)" in text
    assert "smallest for rbfn-pam (-20.0%) and the largest for knn-random-k7 (70.0%)" in text


@pytest.mark.slow
def test_a_long_table_unfolds_and_says_when_it_shows_one_dataset(written, visit):
    page = visit(written)
    assert "K/N is the ratio" in page.inner_text("#names")
    table = page.locator("figure[data-name=loss]").first
    assert table.locator("tbody tr").count() == 12 and "whole table" not in table.inner_text()
    page.select_option("[name=dataset]", label="kind90")
    page.wait_for_selector("body.ready")
    assert "These are the rows of kind90." in table.inner_text() and table.locator("tbody tr").count() == 10
    table.get_by_text("Show all 20 rows").click()
    assert table.locator("tbody tr").count() == 20


def test_an_integer_fill_is_not_drawn(whole):
    cube = whole.copy(deep=True)
    cube["tuned_k"].loc[{"algorithm": "knn-random-k7"}] = 7
    figure = sweep.ratio_figure(cube, "tuned_k", {"dataset": "size45"}, better="lower")
    assert figure.axes[0].get_ylim()[0] > 0


def test_csv_and_json_keep_every_character_and_digit():
    table = pd.DataFrame({"name": ['a,"b"', "c\r=1", "d\r\n"], "x": [0.1 + 0.2, np.nan, np.inf]})
    rows = list(csv.reader(io.StringIO(as_csv(table), newline="")))
    assert rows[1:] == [['a,"b"', "0.30000000000000004"], ["c\r=1", ""], ["d\r\n", "inf"]]
    assert [own["x"] for own in json.loads(as_json(table))] == [0.1 + 0.2, None, None]
