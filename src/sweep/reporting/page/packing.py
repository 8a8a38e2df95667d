"""Data as text that can stand in a script element, as short as is simple. `templates/unpacking.js` reads it."""

import json
import re
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Whole numbers of up to 15 digits are exact in JavaScript.
_DECIMAL = re.compile(r"(?<![0-9])(0|[1-9][0-9]{0,6})\.([0-9]{1,8})(?![0-9])")
_FIRST_LETTER, _BASE = ord("("), 85


def packed_json(content: Any) -> list[bytes]:
    """The text without its decimals, and their digits as words, which take a third less room.

    A decimal leaves the control character whose code is its number of places. JSON has none of its own.
    """
    pieces = _DECIMAL.split(json.dumps(content, separators=(",", ":"), allow_nan=False, ensure_ascii=False))
    wholes, places = pieces[1::3], pieces[2::3]
    digits = np.array([int(whole + rest) for whole, rest in zip(wholes, places, strict=True)], np.uint64)
    text = "".join([before + chr(len(rest)) for before, rest in zip(pieces[::3], places, strict=False)]) + pieces[-1]
    return [text.encode(errors="replace"), packed_words(digits)]


def packed_words(words: NDArray[Any]) -> bytes:
    """Of 64 bits. All first bytes, then all second ones and so on compress better than whole words."""
    return words.astype("<u8").view(np.uint8).reshape(-1, 8).T.tobytes()


def as_text(*contents: bytes) -> str:
    """Each is compressed and written in base 85, with spaces between. No `<` is among the digits."""
    return " ".join(_in_base_85(zlib.compress(content)) for content in contents)


def _in_base_85(content: bytes) -> str:
    """The first letter is the number of bytes that were added to fill the last five digits."""
    padding = -len(content) % 4
    words = np.frombuffer(content + bytes(padding), "<u4").astype(np.int64)
    digits = words[:, None] // _BASE ** np.arange(5) % _BASE
    return str(padding) + (digits + _FIRST_LETTER).astype(np.uint8).tobytes().decode().replace("<", "~")
