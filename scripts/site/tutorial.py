"""Runs docs/tutorial.ipynb in a kernel and stores its outputs: `python -m scripts.site.tutorial`."""

import re
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.ipynb"
# Python puts the kernel's temporary file before a warning, and the line of code after it.
WARNING_WITH_PLACE = re.compile(r"(?m)^\S+:\d+: (SweepWarning: .*\n)  .*\n")


def stored():
    return nbformat.read(TUTORIAL, as_version=4)


def executed(folder):
    """The notebook with fresh outputs. Its files go into `folder`."""
    client = NotebookClient(stored(), timeout=300, record_timing=False, resources={"metadata": {"path": str(folder)}})
    notebook = client.execute()
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        if output.get("name") == "stderr":
            output.text = WARNING_WITH_PLACE.sub(r"\1", output.text)
    return notebook


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        nbformat.write(executed(folder), TUTORIAL)
