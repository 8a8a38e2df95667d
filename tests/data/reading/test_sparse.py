"""A sparse copy of a dataset is read, hashed, judged and prepared as the dense one is."""

import hashlib
import json
import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import sweep
from sweep.arrays import SparseRows, dense
from sweep.chain.settings import UNSCALED_WITH_EMPTY_COLUMNS
from sweep.data.advice.sparsity import sparse_counts
from sweep.data.prepare import prepare
from sweep.errors import InputError, SweepWarning
from tests.word_counts import as_arff, as_svmlight, scattered, word_counts

X, Y = word_counts()
CLASSES = {"task": "classification"}


def with_warnings(function, *arguments, **keys):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SweepWarning)
        return function(*arguments, **keys), [str(warning.message) for warning in caught]


def saved_npz(path, matrix, **others):
    sparse.save_npz(path, matrix)
    np.savez(path, **dict(np.load(path)), **others)
    return path


def test_every_form_has_the_fingerprint_of_the_dense_array(read, named, here):
    coo = sparse.coo_array(X)
    halves = sparse.coo_array((np.tile(coo.data / 2, 2), np.tile(coo.coords, 2)), X.shape)
    stored_zeros = sparse.csr_array((np.ones(X.shape) * (np.arange(X.shape[1]) == 5)) + X)
    stored_zeros[:, [5]] = -0.0 + X[:, [5]]
    copies = [
        read(as_svmlight(X, Y), "a.svm", **CLASSES),
        read(as_arff(X, Y), "a.arff"),
        named(path=str(saved_npz(here / "a.npz", coo, y=Y)), **CLASSES),
        *(
            named(name="a", data=(matrix, Y), **CLASSES)
            for matrix in (sparse.csr_matrix(X), sparse.lil_array(X), coo.astype("f4"), halves, stored_zeros)
        ),
    ]
    array = named(name="a", data=(X, Y), **CLASSES)
    assert isinstance(array.inputs, np.ndarray)
    for data in copies:
        assert isinstance(data.inputs, SparseRows) and not data.inputs.only_sparse
        assert data.fingerprint == array.fingerprint
        assert_array_equal(dense(data.inputs), X)
    assert halves.nnz == 2 * coo.nnz  # the user's matrix is as it was


def test_the_zeros_are_hashed_in_pieces(dataset, monkeypatch):
    whole = dataset(Y.astype(str), X)
    expected = whole.fingerprint
    monkeypatch.setattr("sweep.data.dataset._HASHED_AT_ONCE", 997)
    assert replace(whole, inputs=SparseRows.of(X)).fingerprint == expected


@pytest.mark.parametrize("width", [100_000, 100_001])
def test_only_inputs_past_the_first_limits_are_hashed_without_their_zeros(dataset, width):
    inputs = np.zeros((2, width))
    inputs[0, 7], inputs[1, 3] = 2.5, np.nan
    data = dataset([0.5, 1.5], inputs)
    pieces = [np.array([0, 1, 2], "<i8"), np.array([7, 3], "<i8"), np.array([2.5, np.inf])]
    if width == 100_000:
        pieces = [np.nan_to_num(inputs, nan=np.inf)]
    hashed = json.dumps([[2, width], [], [], 0]).encode() + b"".join(piece.tobytes() for piece in pieces)
    expected = hashlib.sha256(hashed + np.array([0.5, 1.5, 0, 1]).tobytes()).hexdigest()
    assert data.fingerprint == replace(data, inputs=SparseRows.of(inputs)).fingerprint == expected


def untidy():
    """With gaps, a code for gaps, categories, a constant, an offset, an identifier and a copy of the target."""
    inputs, y = X.copy(), Y.astype(float)
    inputs[[3, 50], 10], inputs[7, 11], inputs[:, 12] = np.nan, -999, np.arange(len(X)) % 4
    inputs[:, 13], inputs[:, 14], inputs[:, 15] = 2, 5 + np.arange(len(X)) % 7, np.arange(len(X))
    inputs[:, 16], inputs[:, 17], inputs[9, 12], y[9] = Y == 2, Y == 1, 9, np.nan
    inputs[-1, 14] = 0
    return inputs, y


@pytest.mark.parametrize("missing", ["impute", "drop"])
def test_untidy_data_gives_the_same_warnings_and_prepared_inputs(named, missing):
    inputs, y = untidy()
    keys = {"categorical": ["X13"], "drop": ["X2"], "missing_values": ["-999"], "missing": missing, **CLASSES}
    for form in (np.asarray, sparse.csr_array):
        with pytest.raises(InputError, match="'X17', 'X18' is a one-hot column"):
            with_warnings(named, name="a", data=(form(inputs), y), **keys)
    keys["keep"] = ["X17", "X18"]
    array, expected = with_warnings(named, name="a", data=(inputs, y), **keys)
    data, found = with_warnings(named, name="a", data=(sparse.csr_array(inputs), y), **keys)
    assert isinstance(data.inputs, SparseRows)
    assert found == expected and sum("'X16' counts the rows" in message for message in found) == 1
    assert (data.fingerprint, data.reading) == (array.fingerprint, array.reading)
    assert sparse_counts(data) == sparse_counts(array) is not None
    train, test = np.split(np.arange(data.n_rows), [80])
    for scale in ("none", "minmax", "zscore", UNSCALED_WITH_EMPTY_COLUMNS):
        prepared = (prepare(replace(copy, scale=scale), train, test) for copy in (data, array))
        for side, expected_side in zip(*prepared, strict=True):
            assert isinstance(side, SparseRows) == (scale != "zscore")
            assert_array_equal(dense(side), expected_side)


def test_a_sparse_arff_has_the_texts_of_a_dense_one(read):
    def text(is_sparse):
        written = as_arff(X, Y, is_sparse, {(3, 10): "?", (4, 11): "1.10", (5, 11): "1.1", (6, 12): "b"})
        return written.replace("w12 numeric", "w12 {0, 1, 2, 3, b}")

    keys = {"categorical": ("w11",)}
    (data, found), (array, expected) = (with_warnings(read, text(form), "a.arff", **keys) for form in (True, False))
    assert isinstance(data.inputs, SparseRows) and data.categories == array.categories
    assert {"1.1", "1.10"} <= {*data.categories[11]}
    assert (data.fingerprint, found) == (array.fingerprint, expected)


def test_files_of_one_set_may_differ_in_width(read):
    narrow = X[:100] * (np.arange(X.shape[1]) < 800)
    data = read(as_svmlight(narrow, Y[:100]), "a.svm", test=as_svmlight(X[100:], Y[100:]), **CLASSES)
    assert isinstance(data.inputs, SparseRows)
    assert_array_equal(dense(data.inputs), np.vstack([narrow, X[100:]]))


@pytest.mark.parametrize("value", ["inf", "1e200"])
def test_a_bad_value_is_named_with_its_line(read, value):
    with pytest.raises(InputError, match=r"line 121: .* in column 'x9' is infinite or beyond"):
        read(as_svmlight(X, Y) + f"1 9:{value}\n", "a.svm", **CLASSES)
    with pytest.raises(InputError, match=rf"line 1024: '{value}' in column 'w9' is infinite or beyond"):
        read(as_arff(X, Y) + f"{{9 {value}}}\n", "a.arff")


def test_reading_takes_memory_for_the_values_and_not_for_the_zeros(named):
    matrix = sparse.random_array((20_000, 20_000), density=1e-4, format="csr", rng=0)  # 3.2 GB, if dense
    tracemalloc.start()
    data = named(name="a", data=(matrix, np.arange(20_000) % 2), **CLASSES)
    prepare(replace(data, scale="minmax"), np.arange(15_000), np.arange(15_000, 20_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6


def test_init_keeps_wide_data_sparse(here):
    (here / "wide.svm").write_text(as_svmlight(scattered(X), Y))
    with pytest.warns(SweepWarning, match="task"):
        spec = sweep.init("wide.svm")
    assert 'scale = "none"' in spec and 'distance = "cosine"' in spec and "held sparse" in spec


@pytest.mark.parametrize(
    "matrix, keys, message",
    [
        (
            scattered(X),
            {"scale": "zscore"},
            r'120 rows × 100,001 columns: scale = "zscore" needs dense inputs.* Set scale = "none"',
        ),
        (-scattered(X), {"scale": "minmax"}, 'scale = "minmax" of negative values needs dense inputs'),
        (scattered(X), {"scale": "none", "distance": "jaccard"}, 'Set distance = "euclidean" or "cosine"'),
        (scattered(X), {"scale": "none", "missing_values": ["0"]}, "not sparse while `missing_values` holds 0"),
        (scattered(X) > 0, {"scale": "none"}, r"as after X.astype\(float\)"),
        (sparse.csr_array((120, 2_000_001)), {}, "the limit for sparse data is 2,000,000"),
    ],
)
def test_what_would_make_a_wide_dataset_dense_is_refused(named, matrix, keys, message):
    with pytest.raises(InputError, match=message):
        named(name="a", data=(matrix, Y), **CLASSES, **keys)


def test_a_saved_matrix_needs_labels_and_sound_indices(named, here):
    with pytest.raises(InputError, match="sparse matrix and no target"):
        named(path=str(saved_npz(here / "a.npz", sparse.csr_array(X))))
    damaged = sparse.csr_array(X)
    damaged.indices[0] = 10**6
    with pytest.raises(InputError, match="the sparse matrix X is damaged"):
        named(path=str(saved_npz(here / "b.npz", damaged, y=Y)))
