"""A small collection of texts as counts of words, and the files that hold it."""

import numpy as np
from scipy import sparse


def word_counts(n=120, width=900):
    """With duplicates and empty rows. Each of three classes has words of its own."""
    rng = np.random.default_rng(3)
    y = np.arange(n) % 3
    is_typical = (np.arange(width) // 20 == 1 + y[:, None]) & (rng.random((n, width)) < 0.12)
    X = rng.integers(1, 4, (n, width)) * (is_typical | (rng.random((n, width)) < 0.01))
    X[[20, 21, 100]], X[30:36], X[0, -1] = 0, X[2], 1
    return X.astype(float), y


def scattered(X):
    """With empty columns between its own, so many that it is too wide to be dense."""
    rows, columns = X.nonzero()
    places = np.linspace(0, 100_000, X.shape[1]).astype(int)
    return sparse.csr_array((X[rows, columns], (rows, places[columns])), (len(X), 100_001))


def as_svmlight(X, y):
    rows = sparse.lil_array(X)
    pairs = (
        [f"{i + 1}:{value:g}" for i, value in zip(*row, strict=True)] for row in zip(rows.rows, rows.data, strict=True)
    )
    return "".join(" ".join([str(label), *row]) + "\n" for label, row in zip(y, pairs, strict=True))


def as_arff(X, y, is_sparse=True, texts=None):
    """`texts` replace some values, by row and column."""
    lines = [
        "@relation words",
        *(f"@attribute w{i} numeric" for i in range(X.shape[1])),
        "@attribute y {0,1,2}",
        "@data",
    ]
    rows = np.column_stack([X, y]).astype(int).astype(str).astype(object)
    for place, text in (texts or {}).items():
        rows[place] = text
    for row in rows:
        entries = (f"{i} {row[i]}" for i in np.flatnonzero(row != "0"))
        lines.append("{" + ",".join(entries) + "}" if is_sparse else ",".join(row))
    return "\n".join(lines) + "\n"
