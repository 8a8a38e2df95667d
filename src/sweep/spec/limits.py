"""How large a grid and its values may be. Checked on the counts, before anything of that size is built."""

import math
from collections.abc import Mapping, Sized

from sweep.errors import InputError

MAX_LABELS = 100_000  # on one axis
MAX_CANDIDATES = 1_000  # of one tuned algorithm
MAX_CELLS = 20_000_000
MAX_DEPTH = 100  # of lists and tables within each other
MAX_DIGITS = 300  # of a whole number, so that it can be printed and made a float

TOO_DEEP = f"lists and tables are nested too deeply; the limit is {MAX_DEPTH} levels."
TOO_LONG = f"a whole number is too long; the limit is {MAX_DIGITS} digits."
_LEAST_TOO_LONG = 10**MAX_DIGITS


def check_value(place: str, value: object, depth: int = 0) -> None:
    """One value, without its contents, that lies within `depth` lists and tables."""
    if depth > MAX_DEPTH:
        raise InputError(f"{place[:60]}...: {TOO_DEEP}")
    for number in (value.start, value.stop, value.step) if isinstance(value, range) else (value,):
        if isinstance(number, int) and abs(number) >= _LEAST_TOO_LONG:
            raise InputError(f"{place}: {TOO_LONG}")


def check_length(what: str, length: int) -> None:
    if length > MAX_LABELS:
        raise InputError(f"{what} gives {length:,} labels on one axis; the limit is {MAX_LABELS:,}.")


def check_candidates(what: str, grid: Mapping[str, Sized]) -> None:
    if math.prod(map(len, grid.values())) > MAX_CANDIDATES:
        raise InputError(f"{what} gives more than {MAX_CANDIDATES:,} combinations, which is the limit.")


def check_cell_count(what: str, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_CELLS:
        raise InputError(
            f"{what} has {' × '.join(f'{n:,}' for n in shape)} = {math.prod(shape):,} cells; "
            f"the limit for one cube is {MAX_CELLS:,}."
        )
