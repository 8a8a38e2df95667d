"""Lines read in bulk give what reading them row by row gives: values, warnings and errors."""

import warnings

import numpy as np
import pytest

from sweep.data.reading.segments import Lines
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
    "1\t2",
    "5%",
    "\t'u'",
    " 'u'",
    "1 % note",
]
ODD_LINES = ["{0:.0}", "   ", "{0}{0}{0}", "1{0}2", "1{0}2{0}u{0}1{0}", "1{0}2{0}u{0}1{0}9", "x{0}n{0}c{0}y", "# note"]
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


@pytest.fixture
def agree(read, monkeypatch):
    monkeypatch.setattr("sweep.data.reading.table._VALUES_IN_BULK", 32)
    monkeypatch.setattr("sweep.data.reading.table._ROWS_AT_LEAST", 4)
    split, in_bulk = Lines.split, []

    def agree(text, options):
        monkeypatch.setattr(Lines, "split", lambda *given: in_bulk.append(split(*given)) or in_bulk[-1])
        found = outcome(read, text, options)
        monkeypatch.setattr(Lines, "split", lambda *given: None)
        return found == outcome(read, text, options)

    yield agree
    assert any(in_bulk)


def with_odd_row(rng, sep, column, odd):
    lines, row = table(rng, sep), rng.choice([45, 61, 89])
    values = lines[row].split(sep)
    values[column % 4] = odd
    lines[row] = sep.join(values) if odd in ODD_VALUES else odd.format(sep)
    return "\n".join(lines) + rng.choice(["", "\n"])


@pytest.mark.parametrize("seed, odd", list(enumerate([*ODD_VALUES, *ODD_LINES])))
def test_both_ways_agree(agree, seed, odd):
    rng = np.random.default_rng(seed)
    for column, options in enumerate([*OPTIONS, {}, {}, {}]):
        sep = rng.choice([",", ";", "\t", " "])
        assert agree(sep.join("xncy") + "\n" + with_odd_row(rng, sep, column, odd), options)
    header = "@attribute x real\n@attribute n integer\n@attribute c string\n@attribute y {0, 1}\n@data\n"
    for column in (seed, 2):
        rows = with_odd_row(rng, ",", column, odd).replace('"u"', "'u'").replace('"v"', "'v'")
        assert agree(header + rows, {"file": "a.arff"})
