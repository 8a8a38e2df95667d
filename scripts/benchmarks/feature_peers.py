"""What features.py sets each feature beside: the usual library or, for a feature without one, a yardstick."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import kmedoids
import numpy as np
import pandas as pd
from dtaidistance import dtw
from imblearn import under_sampling
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from scipy import io
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import cdist
from sklearn import cluster, datasets, dummy, linear_model, metrics, neighbors, neural_network, tree

from scripts.benchmarks.processes import measure


class Peer(NamedTuple):
    name: str
    work: Callable
    does_the_same: bool = True


def graph(X, y=None, test=None):
    return Peer(
        "scikit-learn's 10-NN graph", lambda: neighbors.NearestNeighbors(n_neighbors=10).fit(X).kneighbors(), False
    )


def _fit_predict(model, X, y, test):
    return model.fit(X, y).predict(test)


def _from_matrix(between, X, test):
    return np.argpartition(between(test, X), 5)[:, :5]


def _warped(test, X):
    block = (0, len(test)), (len(test), len(test) + len(X))
    found = dtw.distance_matrix_fast(np.concatenate([test, X]), block=block, compact=True, parallel=False)
    return np.reshape(found, (len(test), -1))


MATRICES = {
    "dtw": ("dtaidistance", _warped),
    "levenshtein": ("RapidFuzz", lambda test, X: process.cdist(test[:, 0], X[:, 0], scorer=Levenshtein.distance)),
    "jensenshannon": ("SciPy", partial(cdist, metric="jensenshannon")),
}


def knn(distance, X, y, test):
    if distance == "precomputed":
        model = neighbors.KNeighborsClassifier(metric=distance)
        return Peer("scikit-learn", partial(_fit_predict, model, cdist(X, X), y, cdist(test, X)))
    if distance in MATRICES:
        name, between = MATRICES[distance]
        return Peer(name, partial(_from_matrix, between, X, test))
    if distance not in neighbors.VALID_METRICS["brute"]:
        return knn("manhattan", X, y, test)._replace(name="scikit-learn's Manhattan", does_the_same=False)
    learned = {"mahalanobis": {"VI": np.linalg.inv(np.cov(X.T))}, "seuclidean": {"V": X.var(axis=0)}}
    model = neighbors.KNeighborsClassifier(metric=distance, metric_params=learned.get(distance))
    return Peer("scikit-learn", partial(_fit_predict, model, X, y, test))


SAMPLERS = {
    "enn": partial(under_sampling.EditedNearestNeighbours, kind_sel="mode"),
    "renn": partial(under_sampling.RepeatedEditedNearestNeighbours, kind_sel="mode"),
    "allknn": partial(under_sampling.AllKNN, kind_sel="mode", allow_minority=True),
    "tomek": under_sampling.TomekLinks,
}


def selector(name, X, y, ratio):
    """imbalanced-learn's CNN would take minutes."""
    if name in SAMPLERS:
        return Peer("imbalanced-learn", partial(SAMPLERS[name](sampling_strategy="all").fit_resample, X, y))
    if name == "pam":
        search = partial(kmedoids.fasterpam, medoids=round(ratio * len(X)), random_state=0, n_cpu=1)
        return Peer("`kmedoids`", lambda: search(metrics.pairwise_distances(X).T))
    if name == "kmeans":
        parts = [X[y == label] for label in np.unique(y)]
        return Peer(
            "scikit-learn",
            lambda: [cluster.KMeans(round(ratio * len(part)), random_state=0).fit(part) for part in parts],
        )
    return graph(X)


class _Interpolator:
    def fit(self, X, y):
        targets = y if y.dtype.kind == "f" else np.eye(y.max() + 1)[y]
        self.predict = RBFInterpolator(X, targets, kernel="linear", degree=-1)
        return self


# For classes and for numbers.
MODELS = {
    "knn": (partial(neighbors.KNeighborsClassifier, 5), partial(neighbors.KNeighborsRegressor, 5)),
    "rbfn": (_Interpolator, _Interpolator),
    "tree": (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor),
    "mlp": (neural_network.MLPClassifier, neural_network.MLPRegressor),
    "linear": (partial(linear_model.LogisticRegression, max_iter=1000), linear_model.LinearRegression),
    "dummy": (dummy.DummyClassifier, dummy.DummyRegressor),
}


def learner(name, X, y, test, step):
    """`step` is "fit", "predict" or "both". The hubness-aware learners predict as kNN does, from a graph."""
    if name not in MODELS and step != "predict":
        return graph(X)
    model = MODELS.get(name, MODELS["knn"])[y.dtype.kind == "f"]()
    if step == "predict":
        work = partial(model.fit(X, y).predict, test)
    else:
        work = partial(model.fit, X, y) if step == "fit" else partial(_fit_predict, model, X, y, test)
    return Peer("SciPy" if name == "rbfn" else "scikit-learn", work)


METRICS = {
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1_macro": partial(metrics.f1_score, average="macro"),
    "f1_weighted": partial(metrics.f1_score, average="weighted"),
    "precision_macro": partial(metrics.precision_score, average="macro"),
    "mse": metrics.mean_squared_error,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "median_ae": metrics.median_absolute_error,
    "mape": metrics.mean_absolute_percentage_error,
    "error_rate": metrics.zero_one_loss,
    "kappa": metrics.cohen_kappa_score,
    "mcc": metrics.matthews_corrcoef,
    "roc_auc": partial(metrics.roc_auc_score, multi_class="ovr"),
    "brier": metrics.brier_score_loss,
}


def metric(name, truth, predicted):
    if score := METRICS.get(name) or getattr(metrics, name, None) or getattr(metrics, f"{name}_score", None):
        return Peer("scikit-learn", partial(score, truth, predicted))
    return Peer("scikit-learn's balanced accuracy", partial(metrics.balanced_accuracy_score, truth, truth), False)


def _arff(frame, path):
    header = "".join(f"@attribute {name} real\n" for name in frame)
    path.write_text(f"@relation r\n{header}@data\n{frame.to_csv(header=False, index=False)}")


def _ts(frame, path):
    lines = (":".join(line.rsplit(",", 1)) for line in frame.to_csv(header=False, index=False).splitlines())
    path.write_text("\n".join(["@classLabel true 0 1 2 3 4", "@data", *lines]))


def _arrays(frame):
    return {"X": frame.drop(columns="y").to_numpy(), "y": frame["y"].to_numpy()}


_read_csv = partial(pd.read_csv, float_precision="round_trip")
# By format: how a table is written, and who else reads it, and how.
FILES = {
    "csv": (partial(pd.DataFrame.to_csv, index=False), "pandas", _read_csv),
    "keel": (_arff, "pandas", partial(_read_csv, comment="@", header=None)),
    "arff": (_arff, "SciPy", io.arff.loadarff),
    "xlsx": (partial(pd.DataFrame.to_excel, index=False), "pandas", partial(pd.read_excel, engine="calamine")),
    "parquet": (pd.DataFrame.to_parquet, "pandas", pd.read_parquet),
    "npz": (lambda frame, path: np.savez(path, **_arrays(frame)), "NumPy", lambda path: dict(np.load(path))),
    "npy": (lambda frame, path: np.save(path, frame.to_numpy()), "NumPy", np.load),
    "mat": (lambda frame, path: io.savemat(path, _arrays(frame)), "SciPy", io.loadmat),
    "dta": (partial(pd.DataFrame.to_stata, write_index=False), "pandas", pd.read_stata),
    "svmlight": (
        lambda frame, path: datasets.dump_svmlight_file(*_arrays(frame).values(), str(path)),
        "scikit-learn",
        datasets.load_svmlight_file,
    ),
    "ucr": (
        lambda frame, path: frame.iloc[:, ::-1].to_csv(path, sep="\t", header=False, index=False),
        "pandas",
        partial(_read_csv, sep="\t", header=None),
    ),
    "ts": (
        _ts,
        "NumPy",
        lambda path: np.loadtxt(path.read_text().replace(":", ",").splitlines(), delimiter=",", comments="@"),
    ),
}


def written(kind, X, y):
    """A file of this format, and its usual reader."""
    write, name, read = FILES[kind]
    path = Path(f"{len(y)}.{kind}").absolute()
    write(pd.DataFrame(X.round(6)).add_prefix("x").assign(y=y), path)
    return path, Peer(name, partial(read, path))


@cache
def opening(store):
    Path("average.py").write_text("import sys, xarray\nxarray.open_zarr(sys.argv[1], chunks=None).accuracy.mean()")
    return Peer("a process that averages with xarray", cache(partial(measure, "average", store)), False)
