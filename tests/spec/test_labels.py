"""Cubes are matched by these spellings, so none of them may ever change."""

import pytest

from sweep.errors import InputError
from sweep.spec.load import load_spec


def spec(**keys):
    return load_spec({"datasets": [{"name": "wine"}], "algorithms": [{"learner": "knn"}]} | keys)


def labels(points):
    return " ".join(point.label for point in points)


@pytest.mark.parametrize(
    "table, expected",
    [
        ({"learner": "knn"}, "knn-k5"),
        ({"learner": "knn", "k": [5, 5.0], "weights": "uniform", "selector": "none"}, "knn-k5"),
        ({"learner": "knn", "selector": "spam", "k": [1, 3]}, "knn-spam-k1 knn-spam-k3"),
        ({"learner": "knn", "weights": "auto", "k": 3}, "knn-k3-weights_auto"),
        ({"learner": "knn", "selector": "pam", "name": "mine"}, "mine-pam-k5"),
        ({"learner": ["knn", "rbfn"], "selector": "pam", "k": [1, 3]}, "knn-pam-k1 knn-pam-k3 rbfn-pam"),
        ({"learner": "rbfn", "c": [0, 0.5, 2, 2.0, 1e-7]}, "rbfn rbfn-c0.5 rbfn-c2 rbfn-c1e-07"),
        ({"learner": "rbfn", "kernel": "gaussian", "c": 1, "bias": True}, "rbfn-bias_true-c1-kernel_gaussian"),
        (
            {"learner": "knn", "selector": ["pam", "spam"], "selector_params": {"start": ["pam", "build"]}},
            "knn-pam-k5 knn-spam-k5 knn-spam-start_build-k5",
        ),
    ],
)
def test_algorithm_labels(table, expected):
    assert labels(spec(algorithms=[table]).algorithms) == expected


@pytest.mark.parametrize(
    "table, expected",
    [
        ({"model": ["none", "uniform"], "rate": [0.1, 1]}, "none uniform-0.1 uniform-1"),
        ({"model": "hubness", "rate": [0.3, 0.1 + 0.2], "k": 5}, "hubness-0.3"),
        ({"model": "hubness", "rate": 0.3, "sigma": 2, "k": 10}, "hubness-0.3-k10-sigma2"),
        ({"model": "gaussian", "rate": 1.0, "sigma": [0.5, 1]}, "gaussian-1-sigma0.5 gaussian-1"),
    ],
)
def test_noise_labels(table, expected):
    assert labels(spec(noise=[table]).noises) == expected


def test_split_labels():
    assert labels(spec(splits={"kind": "kfold", "folds": 2, "repeats": 2}).splits) == "r0-f0 r0-f1 r1-f0 r1-f1"


def test_ratios_equal_up_to_rounding_are_one():
    assert spec(ratios=[0.1 + 0.2, 0.3, 1]).ratios == [0.3, 1.0]


def test_the_defaults_that_labels_leave_out_are_frozen():
    both = spec(
        algorithms=[{"learner": ["knn", "rbfn"], "selector": "spam"}],
        noise=[{"model": ["gaussian", "hubness"], "rate": 0.1}],
    )
    knn, rbfn = both.algorithms
    assert knn.learner.params == {"k": 5, "weights": "uniform"}
    assert rbfn.learner.params == {"kernel": "multiquadric", "c": 0, "bias": False, "ridge": 0}
    assert knn.selector.params == {"start": "pam"}
    assert [noise.model.params for noise in both.noises] == [{"sigma": 1}, {"k": 5, "sigma": 1}]


def test_overlapping_tables_share_their_algorithms():
    tables = [{"learner": "knn", "k": [1, 3]}, {"learner": "knn", "k": [3, 7]}]
    assert labels(spec(algorithms=tables).algorithms) == "knn-k1 knn-k3 knn-k7"


def test_one_label_for_two_algorithms_is_refused():
    with pytest.raises(InputError, match=r"algorithms\[1\] and algorithms\[0\] both get the label 'knn-k5'"):
        spec(algorithms=[{"learner": "knn"}, {"learner": "rbfn", "name": "knn-k5"}])
