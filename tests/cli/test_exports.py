import io
import json
import shlex
import shutil
import subprocess

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

import sweep
from sweep.cli.commands import app
from sweep.cli.tables import show
from sweep.reporting.tables.display import DisplayTable, TableCell, mean_and_sd, number
from sweep.reporting.tables.latex import escape, latex
from tests.conftest import needs
from tests.support import cli

COMMANDS = [
    "query --where ratio=0.3 --pivot algorithm",
    "query --long --where k=1 --metric mcc,mae",
    "query --splits --by dataset",
    "compare --reference rbfn-pam --where noise=none",
    "compare --reference-at ratio=1 --test bayes --rope 0.02 --long",
    "rank --where ratio=0.3 --where noise=none",
    "rank --where ratio=0.3 --where noise=none --pairs --posthoc wilcoxon",
    "robustness --where ratio=0.3",
    "robustness --against uniform --where task=regression --test wilcoxon --long",
]
HOSTILE = [
    r"\input{nowhere}\end{tabular}",
    "[1pt] *a* 50% $x_1^2$ #3 ~&|<b>`\"' ^^M",
    "*--x\n\n\\\\ \x00\x1b\u202e",
    "Größe Łódź naïve e\u0301 ąþđ Tiếng",
    "Данные 数据 بيانات Ωμέγα 🌳",
]
pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")


def printed(line, store, *more):
    command, *options = line.split()
    return CliRunner().invoke(app, [command, str(store), *options, *more], catch_exceptions=False)


@pytest.mark.slow
@pytest.mark.parametrize("line", COMMANDS)
def test_a_saved_table_names_its_runs_and_a_command_that_gives_it_again(reference, tmp_path, line):
    for suffix in ("csv", "json", "md", "txt"):
        assert not printed(line, reference, "--out", str(tmp_path / f"t.{suffix}")).stdout
        assert sweep.open(reference).attrs["runs"][0]["started"] in (tmp_path / f"t.{suffix}").read_text()
    saved, records = pd.read_csv(tmp_path / "t.csv"), json.loads((tmp_path / "t.json").read_text())
    assert list(saved) == list(records[0]) and len(saved) == len(records)
    again = CliRunner().invoke(app, shlex.split(saved["command"][0])[1:], catch_exceptions=False)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(again.stdout)), saved.drop(columns=["command", "runs"]))
    assert f"Command: {saved['command'][0]}\nRuns: {saved['runs'][0]}" in again.stderr


@pytest.mark.slow
def test_only_the_runs_behind_the_table_are_named(cube, run):
    run(algorithms='{ learner = "knn", k = 2 }')
    assert [[own["run"] for own in sweep.query(cube, where=f"k={k}").attrs["runs"]] for k in ("1", "2", "1,2")] == [
        [0],
        [1],
        [0, 1],
    ]


@pytest.mark.parametrize("form", ["table", "markdown", "latex"])
def test_a_comparison_states_its_test_n_and_correction(reference, form):
    text = printed(COMMANDS[3], reference, "--format", form).stdout
    assert "Nadeau and Bengio" in text and "n = 3 splits" in text and "Holm's correction over the 12" in text
    assert {"table": " *", "markdown": " **", "latex": r"\textbf{"}[form] in text and "wins/ties/losses" in text


@pytest.mark.slow
def test_a_pivot_for_programs_holds_numbers_and_a_function_can_be_typed(reference, project):
    (project / "mine.py").write_text(
        "def worst(true, predicted):\n    print('hi')\n    return max(abs(true - predicted))"
    )
    words = ["--metric", "mine:worst", "--where", "task=regression", "--pivot", "ratio", "--format", "json"]
    records = json.loads(cli("query", reference, *words).stdout)
    expected = sweep.query(reference, "max_error", {"ratio": 0.3})
    assert [(own["0.3"], own["0.3 sd"], own["0.3 n"]) for own in records] == list(
        expected[["mean", "sd", "n"]].itertuples(index=False)
    )


@pytest.mark.slow
def test_every_latex_table_compiles(reference, tmp_path):
    needs(shutil.which("pdflatex"), "pdflatex is not installed")
    rows = [[TableCell(name), TableCell(name, True, name)] for name in HOSTILE]
    every_letter = "".join(map(chr, [*range(0x500), *range(0x1E00, 0x2300), *range(0xFB00, 0xFB07)]))
    tables = [printed(line, reference, "--format", "latex").stdout for line in COMMANDS]
    tables.append(
        latex(DisplayTable(HOSTILE[:2], rows, [False, True], notes=[*HOSTILE, every_letter], source=HOSTILE[0]))
    )
    body = "\n\\clearpage\n".join(tables)
    (tmp_path / "t.tex").write_text(
        f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}\n{body}\n\\end{{document}}"
    )
    words = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "t.tex"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, timeout=100)
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]
    assert b"Missing character" not in (tmp_path / "t.log").read_bytes()
    assert escape("Łódź -1 [-2, -3] k-1 --x") == r"\L{}\'{o}d\'{z} $-$1 {[}$-$2, $-$3] k-1 -{}-x"


def test_signs_and_letters_have_their_latex_spelling():
    assert escape("Δ Ω \u2126 µ ° ≤ → ℃") == r"$\Delta$ $\Omega$ $\Omega$ $\mu$ $^\circ$ $\leq$ $\to$ $^\circ$C"
    assert escape("ą CO₂ m³ \ufb01") == r"\UseTextAccent{T1}{\k}{a} CO\textsubscript{2} m\textsuperscript{3} fi"
    assert escape(known := "\u2013\u2019“€") == known
    assert "[}U+6570]" in escape("数")


def test_hostile_names_stay_text_in_markdown_and_csv(capsys):
    names = [*HOSTILE[:2], *HOSTILE[3:], "![a](b) _c_ ~~d~~ &amp;"]
    show(pd.DataFrame({"name": names}), "markdown")
    tokens = MarkdownIt("js-default", {"html": True}).parse(capsys.readouterr().out)
    parts = [token.children for token in tokens if token.type == "inline"]
    assert [[(own.type, own.content) for own in part] for part in parts[1:]] == [[("text", name)] for name in names]
    show(pd.DataFrame({"=a": ["@b", "-1+1", " =c", "-", "'=c", None], "x": -1.5}), "csv")
    assert capsys.readouterr().out.split() == [
        "'=a,x",
        "'@b,-1.5",
        "'-1+1,-1.5",
        "'",
        "=c,-1.5",
        "-,-1.5",
        "'=c,-1.5",
        ",-1.5",
    ]


def test_numbers_keep_four_digits_and_an_sd_takes_the_decimals_of_its_mean():
    values = [0, 0.99996, 12.345678, -563796.2, 2.5e-7, 3e12, float("inf"), float("nan")]
    assert list(map(number, values)) == ["0.000", "1.000", "12.35", "-563796", "2.500e-07", "3.000e+12", "inf", "-"]
    assert mean_and_sd(0.98312, 0.019834, 9, 10) == "0.9831 ± 0.0198 (n=9)"


@pytest.mark.parametrize(
    ("more", "message"), [(["--by", "k", "--long"], "use --splits"), (["--out", "."], "cannot write")]
)
def test_mistakes_in_options_are_explained(reference, more, message):
    with pytest.raises(sweep.InputError, match=message):
        printed("query", reference, *more)
