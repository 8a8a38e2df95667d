import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from sweep.data.prepare import prepare, revisions

pytestmark = pytest.mark.filterwarnings("error")
every_scale = pytest.mark.parametrize("scale", ["zscore", "minmax", "none"])


@pytest.fixture
def prepared(dataset):
    """Prepare with the test rows first in the file, so that position cannot stand in for role."""

    def prepared(train, test, **fields):
        rows = np.arange(len(test) + len(train))
        data = dataset(inputs=np.vstack([test, train]), **fields)
        return np.vstack(prepare(data, rows[len(test) :], rows[: len(test)]))

    return prepared


@pytest.mark.parametrize("scale, expected", [("zscore", [-1, 1, 4]), ("minmax", [0, 1, 2.5]), ("none", [2, 6, 12])])
def test_scaling_comes_from_the_training_rows(prepared, scale, expected):
    assert_allclose(prepared([[2], [6]], [[12]], scale=scale)[:, 0], expected)


def test_gaps_take_the_training_mean(prepared):
    assert prepared([[1], [nan], [2], [9]], [[nan], [100]], scale="none")[:, 0].tolist() == [1, 4, 2, 9, 4, 100]


def test_categories_and_their_mode_come_from_the_training_rows(prepared):
    result = prepared([[2], [1], [1], [nan]], [[nan], [0], [2], [2]], scale="none", categories={0: tuple("abc")})
    assert result.tolist() == [[1, 0], [0, 1], [0, 1], [0, 1], [0, 1], [0, 0], [1, 0], [1, 0]]


def test_renaming_categories_changes_nothing_even_with_a_tied_mode(prepared):
    codes = np.array([[0], [1], [1], [0], [nan]])
    one, other = (prepared(inputs, inputs, categories={0: ("a", "b")}) for inputs in (codes, 1 - codes))
    assert_array_equal(one, other)


@every_scale
def test_a_test_row_changes_no_other_row(prepared, scale):
    train, options = [[1, 0], [nan, 1], [4, nan], [6, 1]], {"scale": scale, "categories": {1: tuple("abc")}}
    one, other = (prepared(train, [[nan, nan], last], **options) for last in ([2, 0], [1e9, 2]))
    assert_array_equal(one[:-1], other[:-1])


@every_scale
@pytest.mark.parametrize(
    "column", [[0, 0, 0], [0.1, 0.1, nan], [0.3, 0.1 + 0.2, 0.3], [1e20, 1e20 + 2**14, 1e20], [nan] * 3]
)
def test_a_column_constant_in_training_contributes_nothing(prepared, scale, column):
    with_it = prepared(np.column_stack([[1, 2, 4], column]), [[3, 77]], scale=scale)
    assert_array_equal(with_it, prepared([[1], [2], [4]], [[3]], scale=scale))


def test_only_constant_columns_put_every_row_at_one_point(prepared):
    assert prepared([[5, 1], [5, 1]], [[7, 2]]).tolist() == [[0], [0], [0]]


@pytest.mark.parametrize("scale", ["zscore", "minmax"])
@pytest.mark.parametrize("unit, offset", [(1e-12, 0), (1e-200, 0), (1e149, 0), (1, 1e12)])
def test_a_column_of_any_real_scale_survives(prepared, scale, unit, offset):
    train, test = np.array([[1.0], [2], [6]]), np.array([[4.0]])
    moved = prepared(train * unit + offset, test * unit + offset, scale=scale)
    assert_allclose(moved, prepared(train, test, scale=scale))


def test_revisions_name_only_the_steps_taken(dataset):
    assert not revisions(dataset(inputs=[[1], [2]], scale="none"))
    assert set(revisions(dataset(inputs=[[0], [nan]], categories={0: ("a",)}))) == {"impute", "one-hot", "zscore"}
