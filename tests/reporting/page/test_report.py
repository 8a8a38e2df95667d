import csv
import html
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
from sweep.reporting.page import files as report_files
from sweep.reporting.page import report_tables
from sweep.reporting.page.html import page
from sweep.reporting.page.sections import recipes
from sweep.reporting.tables.display import DisplayTable, TableCell
from sweep.reporting.tables.latex import latex
from sweep.reporting.tables.text_formats import as_csv, as_json
from tests.conftest import needs
from tests.reporting.conftest import FORMULA, blocks_of, opening_view, tables_of
from tests.sized import NOISY
from tests.support import cli, files

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")


def first_section(folder):
    return re.search(r'<section id="best"(.*?)</section>', (folder / "index.html").read_text(), re.S)[1]


def output_of(command, *more):
    program, *words = shlex.split(command)
    done = CliRunner().invoke(app, [*words, *more], catch_exceptions=False)
    assert program == "sweep" and done.exit_code == 0, done.output
    return done.stdout_bytes.decode()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "metric", "options"),
    [
        ("stored", "accuracy,mse", {"where": "noise=none,hubness-0.3"}),
        (
            "stored",
            "kappa",
            {"test": "bayes", "reference": "broken-random-how_raise", "where": ["selector!=pam", "noise=none"]},
        ),
        ("stored", "r2", {"reference": "rbfn-pam", "reference_at": "ratio=1", "where": "noise=none"}),
        ("stored", "n_prototypes", {"better": "lower", "reference": "rbfn-pam@1", "where": "noise=none"}),
        ("sized", "accuracy", {"reference": "knn-drop3-k1", "where": f"noise=none,{NOISY}"}),
        ("sized", "accuracy", {"reference": "rbfn-pam", "where": ["algorithm=knn-pam-k1@0.2,rbfn-pam", "noise=none"]}),
        ("sized", "accuracy", {"reference": "knn-drop3-k1", "where": ["ratio=0.2", "noise=none"]}),
        ("in_spaces", "accuracy", {}),
    ],
)
def test_every_command_in_every_view_runs_and_notes_name_no_flag(study, metric, options, request):
    blocks = blocks_of(page(tables_of(request.getfixturevalue(study), metric, **options), [], "out", ""))
    assert {"ranks", "reference", "compare"} <= {block["name"] for block in blocks}
    printed = {command: output_of(command, "--format", "csv") for command in {one["command"] for one in blocks} - {""}}
    for block in blocks:
        if block["kind"] == "table":
            saved = block["content"]["csv"]
            lines = [saved["heading"], *(line for *_, line in saved["lines"])]
            if block["name"] == "reference":  # the page has it from the other side
                ours, theirs = (
                    pd.read_csv(io.StringIO(text)) for text in ("\n".join(lines), printed[block["command"]])
                )
                assert ours[["algorithm", "reference", "wins", "r_plus", "p"]].equals(
                    theirs[["reference", "algorithm", "losses", "r_minus", "p"]].set_axis(
                        ["algorithm", "reference", "wins", "r_plus", "p"], axis=1
                    )
                )
            else:
                assert printed[block["command"]].splitlines() == lines
        assert not re.search("--|`", " ".join(block["notes"] + block["cautions"] + block["method"]))


@pytest.mark.slow
def test_the_command_for_each_other_reference_writes_a_second_report_against_it(sized, tmp_path, monkeypatch):
    monkeypatch.setattr(report_files, "_files", lambda report, item: ())  # which would take most of the time
    labels = ["knn-k1", "knn-drop3-k1", "knn-pam-k1"]
    first = sweep.report(sized, tmp_path / "it's here", "accuracy", {"algorithm": labels, "noise": "none"})
    before = first.read_text()
    options = re.findall(r'<option value="(sweep report [^"]*)">([^<]*)', before)
    assert [label for _, label in options] == labels
    for command, label in options:
        second = Path(output_of(html.unescape(command)).strip())
        tests = [block for block in blocks_of(second.read_text()) if block["name"] in ("reference", "compare")]
        assert len(tests) == 4 and all(f"--reference {label}" in block["command"] for block in tests)
    assert first.read_text() == before


def test_a_page_of_many_views_has_the_other_metrics_in_its_opening_one(whole, monkeypatch):
    assert not tables_of(whole, None).in_one_view
    monkeypatch.setattr(report_tables, "_MOST_VIEWS", 7 * 8 - 1)
    report = tables_of(whole, None)
    assert len(report.measures) == 7 and len(report.in_one_view) == 5
    (only,) = recipes(report, ("mae",), report.view._replace(ratio=1.0))
    assert "only at K/N = 0.3, clean labels" in only.item(report).title
    assert next(recipes(report, ("mae",), report.view)).item(report).name == "ranks"
    monkeypatch.setattr(report_tables, "_MOST_VIEWS", 1)
    assert not tables_of(whole, "mae,r2").in_one_view


@pytest.mark.slow
def test_the_files_stay_in_the_folder_compile_and_hold_no_formula(written, awkward, tmp_path):
    found = files(written.parents[1])
    assert all(re.fullmatch(r"a/b/(index\.html|\.sweep-report\.json|(figures|tables)/[\w.-]+)", own) for own in found)
    names = {
        ("tables", "csv tex"): "compare effects loss-ranks noise-effects ratio-effects reference results",
        ("figures", "pdf png tex"): "by-noise by-ratio by-time",
    }
    for (folder, suffixes), stems in names.items():
        of_mse = {
            (re.sub(r"^mse-|-(ratio-0|noise-none).*", "", own.stem), own.suffix[1:])
            for own in written.glob(f"{folder}/mse-*")
        }
        assert of_mse == {(stem, suffix) for stem in stems.split() for suffix in suffixes.split()}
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
        f"\\begin{{figure}}\\includegraphics[width=3cm]{{{own}}}\\input{{{own.with_suffix('.tex')}}}\\end{{figure}}\\clearpage\n"
        for own in written.glob("figures/*.pdf")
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
    assert "knn-k2 at ratio=1: in MSE on sizes" in first_section(project / "out")
    assert ">RMSE</option>" in Path("out/index.html").read_text() and not list(project.glob("out/*/*hubness*"))
    tables = [pd.read_csv(path) for path in project.glob("out/tables/mse-*.csv")]
    assert len(tables) == 4
    for table in tables:
        CliRunner().invoke(app, [*shlex.split(table["command"][0])[1:], "--out", "again.csv"], catch_exceptions=False)
        pd.testing.assert_frame_equal(pd.read_csv("again.csv").drop(columns="command"), table.drop(columns="command"))


@pytest.mark.slow
def test_one_cell_of_each_algorithm_is_reported_without_a_claim(whole, tmp_path):
    sweep.report(whole.sel(dataset="size45", split="r0-f0", ratio=0.3, noise="none"), tmp_path, "mae")
    scores = whole["mae"].sel(dataset="size45", split="r0-f0", ratio=0.3, noise="none")
    text = first_section(tmp_path)
    assert f"{scores.idxmin().item()} has the best mean MAE on size45" in text
    assert "significant" not in text and 'id="noise"' not in (tmp_path / "index.html").read_text()


@pytest.mark.slow
def test_a_cube_without_a_result_yet_says_so(whole, tmp_path):
    cube = whole.isel(dataset=[0], noise=[0, 3])
    sweep.report(cube.assign(status=cube["status"] * 0), tmp_path, "accuracy")
    assert "of 64 cells, 64 still pending" in first_section(tmp_path) and "There are no ranks" in first_section(
        tmp_path
    )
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


def test_the_default_reference_is_complete_and_an_undefined_score_is_a_caution(stored):
    cube = sweep.open(stored).isel(algorithm=[4, 2, 0, 1]).sel(ratio=[1], noise=["none"])
    cube["status"].loc[{"dataset": "size45", "split": "r0-f0", "algorithm": "knn-random-k1"}] = 2
    cube["mse"].loc[{"dataset": "size90", "split": "r0-f0", "algorithm": "knn-random-k1"}] = np.nan
    (table,) = (one for one in blocks_of(page(tables_of(cube, "mse"), [], "", "")) if one["name"] == "compare")
    cautions = " ".join(table["cautions"])
    assert "against rbfn-pam" in table["title"] and "2 comparisons at ratio 1 can only be a tie" in cautions
    assert "1 cell with mse undefined" in cautions and "failed" not in cautions


def test_the_default_reference_has_the_metric(whole):
    cube = whole.copy(deep=True)
    cube["tuned_k"].loc[{"algorithm": ["knn-random-k1", "knn-random-k7"]}] = 3
    assert opening_view(cube, "tuned_k", better="lower")[1]["reference"].result.reference == "knn-random-k1"


def test_a_chosen_reference_gives_way_where_it_has_no_results(stored):
    table = opening_view(stored, reference="broken-random-how_raise")[1]["compare"]
    assert table.result.reference == "rbfn-pam" and table.notes[0].text.endswith(
        "has no MSE here, so the reference is another."
    )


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
