"""A Figure that a notebook shows by itself."""

import io

from matplotlib.figure import Figure

_SCREEN_DPI, _SHARPNESS = 110, 2


class NotebookFigure(Figure):
    """A plain Figure has a picture in Jupyter only once pyplot has set up its backend.

    Pyplot never learns of this one, so it does not show it a second time at the end of the cell.
    """

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=_SCREEN_DPI * _SHARPNESS)
        return buffer.getvalue(), {"width": round(self.get_figwidth() * _SCREEN_DPI)}
