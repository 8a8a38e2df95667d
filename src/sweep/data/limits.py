"""How large a dataset may be. Each limit is checked before anything of that size is built."""

from sweep.errors import InputError

MAX_BYTES = 4 * 10**9  # of one file, unpacked
MAX_LINE = 50 * 10**6  # characters
MAX_COLUMNS = 100_000  # in the file, and after encoding
MAX_VALUES = 500 * 10**6  # rows × columns, in the file and after encoding
MAX_CATEGORIES = 1_000
MAX_MATRIX_ROWS = 20_000  # under a distance that is kept as one matrix


def check_bytes(what: object, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{what} holds more than the limit of {MAX_BYTES:,} bytes. Use a sample of its rows.")


def check_shape(what: object, n_rows: int, n_columns: int, advice: str = "Use fewer rows or columns.") -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"{what} has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}. {advice}")
    if n_rows * n_columns > MAX_VALUES:
        raise InputError(
            f"{what} has {n_rows:,} rows or more of {n_columns:,} columns; the limit is {MAX_VALUES:,} values. {advice}"
        )
