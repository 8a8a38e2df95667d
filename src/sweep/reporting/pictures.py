"""A figure as the bytes of a file."""

import io
import warnings

from matplotlib import rc_context
from matplotlib.figure import Figure

from sweep.errors import warn

# Without a date, the same figure is the same file.
_METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_BOXES = "The figures' font lacks some letters of a name, and shows boxes for them."


def picture(figure: Figure, format: str) -> bytes:
    buffer = io.BytesIO()
    # Publishers refuse the default Type 3 fonts.
    with rc_context({"pdf.fonttype": 42}), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        figure.savefig(buffer, format=format, dpi=200, metadata=_METADATA[format])
    figure.set_layout_engine("none")  # laid out once, for all formats
    for message in dict.fromkeys(_BOXES if "missing from" in str(own.message) else str(own.message) for own in caught):
        warn(message)
    return buffer.getvalue()
