import base64

import nbformat
import pytest
from nbclient import NotebookClient


@pytest.mark.slow
def test_a_figure_shows_once_in_a_cell_with_and_without_pyplot(stored):
    cells = [
        f"import sys, warnings, sweep\nwarnings.simplefilter('ignore')\nstore = {str(stored)!r}",
        "sweep.ratio_figure(store, 'mse', 'dataset=size45')",
        "sweep.rank_figure(store)",
        "assert 'matplotlib.pyplot' not in sys.modules\nkept = sweep.rank_figure(store)",
        "import matplotlib.pyplot as plt\nplt.close(plt.figure())",
        "sweep.rank_figure(store)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=200).execute()
    pictures = [[output.data["image/png"] for output in cell.outputs if "data" in output] for cell in notebook.cells]
    assert list(map(len, pictures)) == [0, 1, 1, 0, 0, 1]
    assert all(base64.b64decode(picture).startswith(b"\x89PNG") for cell in pictures for picture in cell)
