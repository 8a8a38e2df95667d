import tomllib

import pytest

from sweep.errors import InputError, SweepWarning
from sweep.spec.load import load_spec
from sweep.spec.titles import titles_in

SPEC = {
    "datasets": [{"name": "sklearn-wine"}],
    "algorithms": [{"learner": "knn", "k": [1, 3]}],
    "noise": [{"model": "hubness", "rate": 0.3}],
}


@pytest.mark.filterwarnings("error")
def test_a_label_with_a_dot_needs_no_quotation_marks():
    titles = tomllib.loads('hubness-0.3 = "30% on hubs"\nknn-k1 = "1-NN (ours)"')
    spec = load_spec(SPEC | {"titles": titles})
    assert titles_in(spec.content["titles"]) == {"hubness-0.3": "30% on hubs", "knn-k1": "1-NN (ours)"}
    assert [algorithm.label for algorithm in spec.algorithms] == ["knn-k1", "knn-k3"]


@pytest.mark.parametrize(
    ("titles", "message"),
    [
        ({"knn-k1": 1}, "should be a text"),
        ({"knn-k1": " "}, "should be a text"),
        ({"knn-k1": "a\nb"}, "one line"),
        ({"knn-k1": "kNN", "knn-k3": "kNN"}, "both be shown"),
        ({"knn-k1": "knn-k3"}, "both be shown"),
    ],
)
def test_titles_that_would_mislead_are_refused(titles, message):
    with pytest.raises(InputError, match=message):
        load_spec(SPEC | {"titles": titles})


def test_a_misspelt_label_is_named():
    with pytest.warns(SweepWarning, match="knn-1. Did you mean 'knn-k1'"):
        load_spec(SPEC | {"titles": {"knn-1": "1-NN"}})
