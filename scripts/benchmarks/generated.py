"""Generated regression sets."""

import numpy as np


def counts(n, p, seed=0):
    """Like BlogFeedback: a few heavy-tailed counts, many sparse indicators, and some duplicate rows."""
    rng = np.random.default_rng(seed)
    activity = rng.lognormal(1, 1.2, (n, 1))
    inputs = np.hstack(
        [rng.poisson(activity, (n, p // 4)), rng.random((n, p - p // 4)) < 0.3 * rng.random(p - p // 4) ** 4]
    )
    inputs[: n // 20] = inputs[rng.integers(n // 20, n, n // 20)]
    return inputs.astype(float), inputs[:, 0] + rng.normal(size=n)


def normal(n, p, seed=0):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(n, p))
    return inputs, np.sin(inputs).sum(axis=1) + rng.normal(size=n)


def saved(inputs, y, name="data"):
    """The dataset's table in a spec."""
    np.savez(name, X=inputs, y=y)
    return f'{{ path = "{name}.npz", task = "regression" }}'
