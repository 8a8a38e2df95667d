"""Which transformers get test rows in batches, and that no row's result depends on another."""

import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import NMF, PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.utils import all_estimators

import sweep
from sweep.plugins import transforms

RNG = np.random.default_rng(0)
X, Y = RNG.integers(1, 6, (60, 4)).astype(float), np.arange(60) % 3
NOT_FOR_TABLES = ("LabelBinarizer", "LabelEncoder", "MultiLabelBinarizer", "HashingVectorizer", "KernelCenterer")


def centred(rows):
    return rows - 0.5 * rows.mean(axis=0)


class Centring(StandardScaler):
    def transform(self, X):
        return centred(X)


def patched():
    scaler = MinMaxScaler()
    scaler.transform = centred
    return scaler


def outputs(returned):
    return returned.toarray() if hasattr(returned, "toarray") else returned


def test_every_class_that_gets_batches_gives_each_row_what_it_gets_alone():
    trusted = {
        name: kind for name, kind in all_estimators("transformer") if transforms._ROW_BY_ROW.match(kind.__module__)
    }
    assert len(trusted) > 40
    for name in trusted.keys() - NOT_FOR_TABLES:
        transformer = (
            trusted[name](Ridge()) if name.startswith(("RFE", "SelectFrom", "Sequential")) else trusted[name]()
        )
        wanted = {"n_components": 1, "k": 2, "features": "all"}
        transformer.set_params(**{key: value for key, value in wanted.items() if key in transformer.get_params()})
        with warnings.catch_warnings(action="ignore"):
            transformer.fit(X, Y)
            alone = np.concatenate([outputs(transformer.transform(X[[row]])) for row in range(5)])
            np.testing.assert_allclose(outputs(transformer.transform(X[:5])), alone, atol=1e-12, err_msg=name)


@pytest.mark.parametrize(
    ("transformer", "in_batches"),
    [
        (PCA(2), True),
        (make_pipeline(FunctionTransformer(np.log1p), "passthrough", make_union(PCA(1), MinMaxScaler())), True),
        (make_column_transformer((PCA(1), [0, 1]), ("drop", [2]), remainder="passthrough"), True),
        (NMF(2, max_iter=2000), False),
        (Centring(), False),
        (patched(), False),
        (FunctionTransformer(centred), False),
        (make_pipeline(PCA(2), make_union(MinMaxScaler(), Centring())), False),
        (make_column_transformer((PCA(1), [0, 1]), remainder=FunctionTransformer(centred)), False),
    ],
)
def test_only_what_is_known_to_treat_rows_alone_gets_batches(transformer, in_batches):
    assert transforms._treats_rows_alone(transformer.fit(X)) == in_batches


@pytest.mark.parametrize(("transformer", "sizes"), [(PCA(2), [8, 8, 4]), (make_pipeline(PCA(2), Centring()), [1] * 20)])
def test_a_cell_gets_what_each_test_row_gives_alone(transformer, sizes, monkeypatch):
    seen, columns = [], transforms._columns
    monkeypatch.setattr(transforms, "_ROWS_IN_A_BATCH", 8)
    monkeypatch.setattr(transforms, "_columns", lambda rows, *a, **k: seen.append(len(rows)) or columns(rows, *a, **k))
    inputs = RNG.random(X.shape)
    spec = {
        "datasets": {"name": "d", "data": (inputs, Y), "task": "classification", "scale": "none"},
        "splits": {"repeats": 1, "test_size": 1 / 3},
        "algorithms": {"learner": "knn", "space": {"transform": transformer}},
    }
    cell = sweep.cell(spec, {})
    fitted = clone(transformer).fit(inputs[cell.split.train_rows])
    alone = np.concatenate([fitted.transform(inputs[[row]]) for row in cell.split.test_rows])
    np.testing.assert_allclose(cell.space.test_inputs, alone, atol=1e-14)
    assert seen == [40, *sizes]
