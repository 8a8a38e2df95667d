import numpy as np
import pytest

from sweep import estimators


@pytest.mark.parametrize("name", ["EditedKNNRegressor", "EWKNNRegressor", "RBFNRegressor"])
def test_changing_the_training_arrays_after_fit_changes_nothing(name):
    rng = np.random.default_rng(0)
    inputs, y, others = rng.random((30, 2)), rng.random(30), rng.random((5, 2))
    model = getattr(estimators, name)().fit(inputs, y)
    before = model.predict(others)
    inputs[:], y[:] = 0, 0
    np.testing.assert_array_equal(model.predict(others), before)
