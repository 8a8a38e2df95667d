"""The tutorial, as it is stored and in a real kernel."""

import re

import pytest

from scripts.site import tutorial

NUMBER = re.compile(r"\d+\.\d+(?:e-\d+)?|\de-\d+")


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def table_cells(notebook):
    """For each table, the text of its cells. Its notes hold the time of the run."""
    pages = [output.data["text/html"] for output in outputs(notebook) if "text/html" in output.get("data", {})]
    tables = [re.findall(r"(?s)<td.*?</td>", page) for page in pages]
    return [[re.sub(r"(<[^>]*>|\s)+", " ", cell).strip() for cell in table] for table in tables]


def test_it_is_stored_as_run_from_top_to_bottom_and_names_no_folder_of_a_machine():
    notebook = tutorial.stored()
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    for output in outputs(notebook):
        data = output.get("data", {})
        text = output.get("text", "") + data.get("text/plain", "") + data.get("text/html", "")
        assert output.output_type != "error"
        assert not re.findall(r"(?<![\w<])/[\w.-]+/", text)


def test_every_figure_of_the_claim_is_in_a_table():
    notebook = tutorial.stored()
    (claim,) = ("".join(re.findall(r"(?m)^>.*", cell.source)) for cell in notebook.cells if "The claim" in cell.source)
    claimed = set(map(float, NUMBER.findall(claim)))
    shown = {float(number) for table in table_cells(notebook) for number in NUMBER.findall(" ".join(table))}
    assert claimed and claimed <= shown


@pytest.mark.slow
def test_a_kernel_gives_the_stored_tables(tmp_path):
    fresh, stored = tutorial.executed(tmp_path), tutorial.stored()
    assert table_cells(fresh) == table_cells(stored), "To refresh them: python -m scripts.site.tutorial"
    assert any("image/png" in output.get("data", {}) for output in outputs(fresh))
    printed = "".join(output.get("text", "") for output in outputs(fresh))
    assert re.search(r"computed 600 cells .* 200 already done, 0 failed", printed)
    assert printed.count("Warning") == 1 and "With 4 datasets" in printed
    assert {path.name for path in tmp_path.iterdir()} == {"tumours.csv", "store"}
