import gzip
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sweep.data import limits
from sweep.errors import InputError

pytestmark = pytest.mark.usefixtures("here")


@contextmanager
def at_most(size):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < size
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("splits", [{"repeats": 10**9}, {"kind": "forward", "folds": 10**9}])
def test_a_billion_splits_allocate_nothing(grid, splits):
    with at_most(1e6), pytest.raises(InputError, match="the limit is 100,000"):
        grid(splits, name="wine")


@pytest.mark.parametrize("file", ["a.csv", "a.dat", "a.npz", "a.xlsx", "a.parquet"])
def test_a_huge_file_is_not_opened(named, file):
    with Path(file).open("wb") as hollow:
        hollow.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 4,000,000,000 bytes"):
        named(path=file, target="y")


def test_the_limits_hold_for_what_a_file_unpacks_to(read, named, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 50_000)
    with pytest.raises(InputError, match="limit of 50,000 bytes"):
        read(gzip.compress(b"x,y\n" + b"1,0.5\n" * 10_000), "a.csv.gz", target="y")
    np.savez_compressed("a.npz", X=np.zeros(10_000), y=np.zeros(10_000))
    with pytest.raises(InputError, match="limit of 50,000 bytes"):
        named(path="a.npz")
    monkeypatch.setattr(limits, "MAX_LINE", 1_000)
    with pytest.raises(InputError, match="a line longer than"):
        read(gzip.compress(b"1" * 2**21), "a.csv.gz", target="y")


def test_sparse_data_is_refused_before_it_is_made_dense(read, named):
    read("0.5 1:1\n1.5 1:2\n", "warm.svm")
    with at_most(5e6):
        with pytest.raises(InputError, match="2,000,000,000 columns; the limit for sparse data is 2,000,000"):
            read("0.5 2000000000:1\n1.5 1:1\n", "a.svm")
        with pytest.raises(InputError, match="the limit is 500,000,000 values"):
            named(name="a", data=(sparse.coo_array((10**5, 10**5), dtype=bool), np.zeros(3)))
        with pytest.raises(InputError, match="1,000,000,000 rows or more; the limit for sparse data is 100,000,000"):
            named(name="a", data=(sparse.coo_array((10**9, 10)), np.zeros(3)))


def test_columns_after_encoding(named, monkeypatch):
    monkeypatch.setattr(limits, "MAX_COLUMNS", 7)
    frame = pd.DataFrame({"few": list("aabbaa"), "many": list("abcdef"), "y": np.arange(6) / 2})
    with pytest.raises(InputError, match=r'After one-hot.* 8 columns; the limit is 7.*such as "many", "few"'):
        named(name="a", data=frame, target="y")


def test_values_in_a_file(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VALUES", 15_000)
    with pytest.raises(InputError, match="32,798 rows or more of 2 columns; the limit is 15,000 values"):
        read("x,y\n" + "1,0.5\n" * 100_000, target="y")


def test_rows_under_a_distance_with_one_matrix(named):
    with pytest.raises(InputError, match=r'20,001 rows; the limit under distance = "dtw" is 20,000'):
        named(name="a", data=(np.zeros((20_001, 2)), np.zeros(20_001)), distance="dtw")


@pytest.mark.slow
def test_a_long_file_keeps_its_values_and_lines_in_little_memory(read):
    values = np.random.default_rng(0).normal(size=(20_000, 8)).round(6)
    text = pd.DataFrame(values).to_csv(index=False).encode()
    # The file's text, the numbers, and buffers of a fixed size. A Python string for each value alone takes 9 MB.
    with at_most(len(text) + 2 * values.nbytes + 8e6):
        data = read(text, target="7")
    np.testing.assert_array_equal(np.column_stack([data.inputs, data.target]), values)
    lines = text.split(b"\n")
    lines[17_000] = b"\n\nx" + lines[17_000]
    with pytest.raises(InputError, match="line 17003: 'x"):
        read(b"\n".join(lines), target="7")
