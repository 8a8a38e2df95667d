"""How large a grid may be. Checked on the counts, before anything of that size is built."""

import math

from sweep.errors import InputError

MAX_LABELS = 100_000  # on one axis
MAX_CANDIDATES = 1_000  # of one tuned algorithm
MAX_CELLS = 20_000_000


def check_length(what: str, length: int) -> None:
    if length > MAX_LABELS:
        raise InputError(f"{what} gives {length:,} labels on one axis; the limit is {MAX_LABELS:,}.")


def check_cell_count(what: str, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_CELLS:
        raise InputError(
            f"{what} has {' × '.join(f'{n:,}' for n in shape)} = {math.prod(shape):,} cells; "
            f"the limit for one cube is {MAX_CELLS:,}."
        )
