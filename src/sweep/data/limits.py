"""How large a dataset may be. Each limit is checked before anything of that size is built."""

from sweep.errors import InputError

MAX_BYTES = 4 * 10**9  # of one file, unpacked
MAX_LINE = 50 * 10**6  # characters
MAX_COLUMNS = 100_000  # in the file, and after encoding
MAX_VALUES = 500 * 10**6  # rows × columns, in the file and after encoding
# Beyond those two, sparse data is never made dense.
MAX_SPARSE_COLUMNS = 2_000_000
MAX_STORED = 100 * 10**6  # values that are not 0, and rows
MAX_CATEGORIES = 1_000
MAX_MATRIX_ROWS = 20_000  # under a distance that is kept as one matrix


def check_bytes(what: object, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{what} holds more than the limit of {MAX_BYTES:,} bytes. Use a sample of its rows.")


def fits_dense(n_rows: int, n_columns: int) -> bool:
    return n_columns <= MAX_COLUMNS and n_rows * n_columns <= MAX_VALUES


def check_sparse_shape(what: object, n_rows: int, n_columns: int, n_stored: int, advice: str = "") -> None:
    if fits_dense(n_rows, n_columns):
        return
    if n_columns > MAX_SPARSE_COLUMNS:
        raise InputError(
            f"{what} has {n_columns:,} columns; the limit for sparse data is {MAX_SPARSE_COLUMNS:,}. "
            f"{advice or 'Leave out the rarest.'}"
        )
    for count, noun in ((n_rows, "rows or more"), (n_stored, "values or more to store")):
        if count > MAX_STORED:
            raise InputError(
                f"{what} has {count:,} {noun}; the limit for sparse data is {MAX_STORED:,}. "
                f"{advice or 'Use a sample of its rows.'}"
            )


def check_shape(what: object, n_rows: int, n_columns: int, advice: str = "Use fewer rows or columns.") -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"{what} has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}. {advice}")
    if n_rows * n_columns > MAX_VALUES:
        raise InputError(
            f"{what} has {n_rows:,} rows or more of {n_columns:,} columns; the limit is {MAX_VALUES:,} values. {advice}"
        )
