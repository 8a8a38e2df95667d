"""Lines read in bulk give what reading them row by row gives: values, warnings and errors."""

import warnings

import numpy as np
import pytest

from sweep.data.reading import plain_lines
from sweep.data.reading.formats import delimited
from sweep.errors import InputError

ODD_VALUES = ["", " ", "NA", "nan", "inf", "1e400", "1_0", "0x1", "True", "word", " 7 ", "-0", "007", "1.10", "1,5"]
ODD_VALUES += [
    "−3",
    "\u0663",
    "\u00a04",
    '"5"',
    '""',
    '"a,b"',
    '"a;b"',
    ' "q"',
    '"x""y"',
    'a"b',
    '"two\nlines"',
    '"open',
]
ODD_LINES = ["", "   ", "{0}{0}{0}", "1{0}2", "1{0}2{0}u{0}1{0}", "1{0}2{0}u{0}1{0}9", "x{0}n{0}c{0}y", "# note"]
OPTIONS = [{}, {"categorical": ("n",)}, {"missing_values": ("3", "NA")}, {"decimal": ","}, {"thousands": "."}]


def table(rng, sep):
    quote = rng.choice(["", '"'])
    columns = [
        [f"{value:.{rng.choice([3, 17])}f}" for value in rng.normal(size=90)],
        map(str, rng.integers(9, size=90)),
        [f"{quote}{word}{quote}" for word in rng.choice(["u", "v"], 90)],
        "01" * 45,
    ]
    return list(map(sep.join, zip(*columns, strict=True)))


def outcome(read, text, options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            data = read(text, target="y", task="classification", **options)
            found = data.fingerprint, data.classes, data.categories, data.reading
        except InputError as error:
            found = str(error)
    return found, [str(one.message) for one in caught]


@pytest.mark.parametrize("seed, odd", list(enumerate([*ODD_VALUES, *ODD_LINES])))
def test_both_ways_agree(read, monkeypatch, seed, odd):
    rng, segments, in_bulk = np.random.default_rng(seed), plain_lines.segments, []
    monkeypatch.setattr(delimited, "_VALUES_IN_BULK", 32)
    for column, options in enumerate([*OPTIONS, {}, {}, {}]):
        sep = rng.choice([",", ";", "\t"])
        lines, row = table(rng, sep), rng.choice([45, 60, 89])
        values = lines[row].split(sep)
        values[column % 4] = odd
        lines[row] = sep.join(values) if seed < len(ODD_VALUES) else odd.format(sep)
        text = "\n".join([sep.join("xncy"), *lines]) + rng.choice(["", "\n"])
        monkeypatch.setattr(plain_lines, "segments", lambda *given: in_bulk.append(segments(*given)) or in_bulk[-1])
        found = outcome(read, text, options)
        monkeypatch.setattr(plain_lines, "segments", lambda *given: None)
        assert found == outcome(read, text, options)
    assert any(in_bulk)
