"""5-NN on 20,000 × 50,000 generated word counts with 0.2% filled, in 5 folds: whole processes, from the file on."""

from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import sweep
from scripts.benchmarks.processes import STORE, measure, run

N_ROWS, N_WORDS, FILLED, N_CLASSES, N_TYPICAL = 20_000, 50_000, 100, 4, 500
CASES = [("words.svm", "cosine"), ("words.svm", "euclidean"), ("words.arff", "cosine"), ("words.npz", "cosine")]


def word_counts():
    """A fifth of a text's words are typical of its class. The counts are weighted, so that few distances tie."""
    rng = np.random.default_rng(0)
    y, shape = rng.integers(N_CLASSES, size=N_ROWS), (N_ROWS, FILLED)
    typical = N_TYPICAL * y[:, None] + rng.integers(N_TYPICAL, size=shape)
    words = np.where(rng.random(shape) < 0.2, typical, rng.integers(N_WORDS, size=shape))
    values = (rng.integers(1, 4, shape) * rng.uniform(1, 2, N_WORDS)[words]).round(4)
    return sparse.csr_matrix((values.ravel(), (np.arange(N_ROWS).repeat(FILLED), words.ravel()))), y


def save(X, y):
    dump_svmlight_file(X, y, "words.svm")
    np.savez("words", format="csr", shape=X.shape, data=X.data, indices=X.indices, indptr=X.indptr, y=y)
    lines = ["@relation words", *(f"@attribute w{i} numeric" for i in range(N_WORDS)), "@attribute y numeric", "@data"]
    for line in Path("words.svm").read_text().splitlines():
        label, *pairs = line.split()
        lines.append("{" + ",".join([*pairs, f"{N_WORDS} {label}"]).replace(":", " ") + "}")
    Path("words.arff").write_text("\n".join(lines))


def spec(file, distance):
    return f"""
datasets = [{{ name = "words", path = "{file}", task = "classification", scale = "none", distance = "{distance}" }}]
splits = {{ kind = "kfold", folds = 5, repeats = 1 }}
algorithms = [{{ learner = "knn", k = 5 }}]
"""


def rows():
    save(*word_counts())
    run(spec("words.npz", "cosine"))  # compiles
    for file, distance in CASES:
        ours = run(spec(file, distance), memory=True)
        predictions = sweep.predictions(STORE).sort_values("row")
        np.save("folds", predictions["split"].factorize()[0])
        # scikit-learn has no reader of ARFF files, so it gets the same rows as svmlight.
        peer = measure("scripts.benchmarks.sparse_peer", file.replace(".arff", ".svm"), distance, memory=True)
        shares = np.load("shares.npy")
        chosen = shares[np.arange(N_ROWS), predictions["predicted"].astype(int)]
        yield {
            "file": file,
            "distance": distance,
            "sweep, s": f"{ours.seconds:.1f}",
            "scikit-learn, s": f"{peer.seconds:.1f}",
            "ratio": f"{peer.seconds / ours.seconds:.1f}×",
            "driver, MB": f"{ours.driver_mb:.0f}",
            "worker, MB": f"{ours.worker_mb:.0f}",
            "planned, MB": sweep.plan("spec.toml", "unused.zarr")["memory_mb"].max(),
            "scikit-learn, MB": f"{peer.driver_mb:.0f}",
            "predictions that win its vote too": f"{(chosen == shares.max(axis=1)).sum():,} of {N_ROWS:,}",
        }
