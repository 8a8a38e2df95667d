"""Titles in every layout, and the tables in a notebook."""

import pickle
import shlex
import shutil
import subprocess
from html.parser import HTMLParser

import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter
from typer.testing import CliRunner

import sweep
from sweep.cli.commands import app
from sweep.reporting.tables.latex import escape
from tests.analysis.conftest import TITLES
from tests.conftest import needs

OURS, CLEAN = TITLES["knn-k1"], {"ratio": 1, "noise": "none"}
TWO = {"dataset": ["kind20", "copy"], "ratio": 1}
TABLES = {
    "query": lambda store: sweep.query(store, where=TWO),
    "pivot": lambda store: sweep.query(store, where=TWO, pivot="algorithm"),
    "compare": lambda store: sweep.compare(store, "knn-k1", where=TWO),
    "compare at": lambda store: sweep.compare(store, "knn-k1", where=TWO | {"ratio": 0.5}, reference_at="ratio=1"),
    "robustness": lambda store: sweep.robustness(store, where=TWO),
    "least loss": lambda store: sweep.robustness(store, where="ratio=1", across_datasets=True),
    "loss against": lambda store: sweep.robustness(store, where="ratio=1", reference="knn-k3"),
    "rank": lambda store: sweep.rank(store, where=CLEAN),
    "pairs": lambda store: sweep.rank(store, where="noise=none", pairs=True, across_ratios=True),
    "reference": lambda store: sweep.rank(store, where=CLEAN, reference="knn-k1", test="bayes"),
    "tradeoff": lambda store: sweep.tradeoff(store, where="noise=none", per_dataset=True),
    "table": lambda store: sweep.table(store, where=CLEAN),
}
pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")


@pytest.fixture(scope="module")
def tables(benchmark):
    return {name: make(benchmark) for name, make in TABLES.items()}


def printed(table, *options):
    words = [*shlex.split(table.attrs["command"])[1:], *options]
    return CliRunner().invoke(app, words, catch_exceptions=False)


class Shown(HTMLParser):
    """What a notebook gets for a value: each text, with the tag before it."""

    def __init__(self, value):
        super().__init__()
        self.texts = []
        self.html = DisplayFormatter().format(value)[0].get("text/html", "")
        self.feed(self.html)

    def handle_data(self, data):
        self.texts.append((self.lasttag, data))

    def within(self, *tags):
        return [text for tag, text in self.texts if tag in tags and text.strip()]


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLES)
def test_readers_get_titles_and_programs_get_labels(tables, name):
    table = tables[name]
    latex = sweep.to_latex(table)
    assert latex == printed(table, "--format", "latex").stdout
    comments = "".join(line for line in latex.splitlines() if line.startswith("%"))
    body = "".join(line for line in latex.splitlines() if not line.startswith("%"))
    assert "1-NN (ours)" in body and "knn-k1" not in body and "kind20" not in body
    assert f'knn-k1 for "{OURS}"' in comments
    for_programs = table.to_csv() + str(table.attrs)
    assert "knn-k1" in for_programs and not any(title in for_programs for title in ("1-NN", "Ash", "Clean"))
    assert any(OURS in text for text in Shown(table).within("td", "th", "p"))


def test_text_markdown_and_csv(tables):
    table = tables["table"]
    text = printed(table).stdout
    assert text.startswith("For ratio = 1, noise = Clean, metric = accuracy.") and OURS in text.splitlines()[2]
    assert "copy holds the same data as Ash | elm." in text and 'kind20 for "Ash | elm"' in text
    assert text.count("*0.") + text.count("*1.") == table["best"].sum()
    (ranks,) = (line.split()[2:] for line in text.splitlines() if line.startswith("mean rank"))
    assert ranks == [f"{rank:.2f}" for rank in table["mean_rank"][:3]]
    markdown = sweep.to_markdown(table)
    assert markdown == printed(table, "--format", "markdown").stdout and r"| Ash \| elm |" in markdown
    assert printed(table, "--format", "csv").stdout == table.to_csv(index=False, na_rep="")
    long = printed(tables["compare"], "--long", "--format", "latex").stdout
    assert sweep.to_latex(tables["compare"], long=True) == long and "effect" in long
    assert "--reference ALGORITHM" in printed(tables["rank"]).stderr


def test_a_title_names_a_label_and_no_coordinate_of_the_same_value(suite):
    shown = Shown(sweep.query(suite, where=CLEAN, by="noise", pivot="selector"))
    assert shown.within("th") == ["noise", "metric", "none", "random"] and shown.within("td")[0] == "Clean"
    with pytest.raises(sweep.InputError, match="title of knn-k1"):
        sweep.rank(suite, reference=OURS)


def test_the_title_of_one_rate_names_no_row_of_several(tables, suite):
    several = Shown(tables["robustness"])
    assert "Heavy" not in several.within("td") and "Heavy is uniform at 0.3." in several.html
    assert "noise = Heavy" in Shown(sweep.robustness(suite, where={"dataset": "kind21", "noise_rate": 0.3})).html


@pytest.mark.slow
def test_the_tables_compile_with_their_titles(tables, tmp_path):
    needs(shutil.which("pdflatex"), "pdflatex is not installed")
    body = "\n\\clearpage\n".join(map(sweep.to_latex, tables.values()))
    assert escape("<b>$x_1$") in body
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "t.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}")
    words = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "t.tex"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, timeout=100)
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]
    assert b"Missing character" not in (tmp_path / "t.log").read_bytes()


def test_a_notebook_shows_the_layout_with_its_notes(tables):
    table, shown = tables["table"], Shown(tables["table"])
    assert shown.within("th") == ["dataset", OURS, "knn-k3", "knn-k5"]
    assert len(shown.within("b")) == table["best"].sum() and "mean rank" in shown.within("td")
    assert {table.attrs["notes"][0], f"Command: {table.attrs['command']}"} <= set(shown.within("br"))
    with pd.option_context("display.max_rows", 4):
        assert "11 more rows" in Shown(table).html and "kind30" not in Shown(table).within("td")
        assert f"{len(tables['query']) - 4} more rows" in Shown(tables["query"]).html
    with pd.option_context("display.notebook_repr_html", False):
        assert not Shown(table).html


def test_the_table_is_a_plain_dataframe(tables):
    table = tables["compare"]
    assert type(table) is pd.DataFrame and b"sweep.reporting" not in pickle.dumps(table)
    assert table.to_latex() == pd.DataFrame(table).to_latex()


CHANGES = [
    "table.loc[0, 'mean'] = 7",
    "table['mean'].array[0] = 7",
    "table['mine'] = 1",
    "del table['sd']",
    "table.index = table.index[::-1]",
    "table.loc[99] = table.loc[0]",
    "table.columns = table.columns.str.upper()",
    "table.index.name = 'row'",
    "table = table[table['best']]",
    "table = table.round(1)",
]


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_table_shows_its_own_values(suite, change):
    names = {"table": sweep.table(suite.isel(dataset=[0, 1]), where=CLEAN)}
    assert "mean rank" in Shown(names["table"]).html
    exec(change, names)
    assert Shown(names["table"]).html == pd.DataFrame(names["table"])._repr_html_()
    with pytest.raises(sweep.InputError, match="changed, filtered or copied"):
        sweep.to_latex(names["table"])
