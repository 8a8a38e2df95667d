"""Word counts are told from other wide data, and are z-scored only on request."""

import tomllib
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale, scale

import sweep
from sweep.data.advice.sparsity import sparse_counts
from sweep.data.catalogue import CATALOGUE
from sweep.data.dataset import Source
from sweep.data.load import load

RNG = np.random.default_rng(0)
TOPICS = np.arange(80) % 2
ZIPF = 1 / np.arange(1, 601)
RATES = ZIPF * RNG.gamma(2, size=(2, 600))
COUNTS = RNG.poisson(RATES[TOPICS] * RNG.uniform(1, 5, size=(80, 1))).astype(float)
CODES = pd.DataFrame(RNG.integers(20, size=(80, 15))).astype("category")


def found(inputs):
    return sparse_counts(load(Source(name="own", data=(inputs, TOPICS), task="classification")))


def warnings_of(call, *arguments, **keys):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(*arguments, **keys)
    return [str(warning.message) for warning in caught if "z-scores" in str(warning.message)]


@pytest.mark.parametrize("inputs", [COUNTS, np.sign(COUNTS), COUNTS / COUNTS.sum(axis=1, keepdims=True)])
def test_counts_bits_and_frequencies_of_words_are_found(inputs):
    counts, used = found(inputs), COUNTS[:, COUNTS.any(axis=0)]
    assert counts.n_columns == pytest.approx(used.shape[1], rel=0.05)  # common words may pass for one-hot bits
    assert counts.zero_share == pytest.approx((used == 0).mean(), abs=0.02) and counts.fitting_scale == "none"


QUIET = {
    "categories": pd.DataFrame(np.where(COUNTS > 0, "yes", "no")),
    "one-hot": pd.get_dummies(CODES, dtype=float),
    "one-hot without the first, beside numbers": pd.get_dummies(CODES, dtype=float, drop_first=True).assign(
        age=ZIPF[:80]
    ),
    "dense": COUNTS + 1,
    "narrow, beside empty columns": COUNTS * (np.arange(600) < 150),
}


@pytest.mark.parametrize("inputs", QUIET.values(), ids=QUIET)
def test_other_wide_data_is_not(inputs):
    assert inputs.shape[1] > 200 and found(inputs) is None


@pytest.mark.slow
def test_in_the_catalogue_only_dexter_is(public_data):
    wide = [name for name, entry in CATALOGUE.items() if entry.n_inputs >= 60]
    assert [name for name in wide if sparse_counts(load(Source(name=name)))] == ["dexter"]


@pytest.mark.parametrize("with_price", [False, True])
def test_init_writes_settings_that_beat_z_scores_and_says_why(tmp_path, with_price):
    inputs = np.column_stack([COUNTS, np.linspace(1e3, 1e5, 80)]) if with_price else COUNTS
    dump_svmlight_file(inputs, TOPICS, str(tmp_path / "words.svm"))
    text = sweep.init(tmp_path / "words.svm", task="classification")
    spec = tomllib.loads(text)
    (keys,) = spec["datasets"]
    assert (keys["scale"], keys["distance"]) == ("minmax" if with_price else "none", "cosine")
    assert "like word counts: z-scores" in text and not warnings_of(sweep.plan, spec, tmp_path / "cube.zarr")
    fitting = cross_val_score(
        KNeighborsClassifier(metric="cosine"), minmax_scale(inputs) if with_price else inputs, TOPICS
    )
    assert fitting.mean() > cross_val_score(KNeighborsClassifier(), scale(inputs), TOPICS).mean() + 0.1


def test_counts_are_z_scored_only_if_the_spec_says_so(named):
    keys = {"name": "words", "data": (COUNTS, TOPICS), "task": "classification"}
    with pytest.warns(sweep.SweepWarning, match='so scale = "none". To undo that, set scale = "zscore"'):
        assert named(**keys).scale == "none"
    assert named(**keys, scale="zscore").scale == "zscore" and not warnings_of(named, **keys, scale="zscore")


@pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
def test_a_cube_of_z_scored_counts_does_not_pass_for_one_of_the_default(tmp_path, client):
    words = {"name": "words", "data": (COUNTS, TOPICS), "task": "classification"}
    spec = {"datasets": [words], "splits": {"repeats": 1}, "algorithms": [{"learner": "dummy"}]}
    cube = sweep.run(spec | {"datasets": [words | {"scale": "zscore"}]}, tmp_path / "c.zarr", client, progress=False)
    with pytest.raises(sweep.InputError, match="scale was 'zscore' and is now 'none'"):
        sweep.query(cube, spec=spec)


def test_hubness_takes_counts_unscaled():
    frame = pd.DataFrame(COUNTS).assign(topic=np.array(["a", "b"])[TOPICS])
    with pytest.warns(sweep.SweepWarning, match="word counts"):
        by_default = sweep.hubness(frame, target="topic")
    assert by_default.equals(sweep.hubness(frame, target="topic", scale="none"))
