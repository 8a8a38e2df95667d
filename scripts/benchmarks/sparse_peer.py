"""scikit-learn's sparse 5-NN on the folds in folds.npy, with all cores. Arguments: the file and the metric."""

import sys

import numpy as np
from scipy.sparse import load_npz
from sklearn.datasets import load_svmlight_file
from sklearn.neighbors import KNeighborsClassifier


def main(file, metric):
    X, y = (load_npz(file), np.load(file)["y"]) if file.endswith(".npz") else load_svmlight_file(file)
    folds, shares = np.load("folds.npy"), np.empty((len(y), len(np.unique(y))))
    for fold in np.unique(folds):
        train, test = X[folds != fold], X[folds == fold]
        # As in sweep, words that no training row has are left out.
        seen = np.unique(train.indices)
        model = KNeighborsClassifier(5, metric=metric, n_jobs=-1).fit(train[:, seen], y[folds != fold])
        shares[folds == fold] = model.predict_proba(test[:, seen])
    np.save("shares", shares)


if __name__ == "__main__":
    main(*sys.argv[1:])
