import pytest

from sweep.analysis.notes import Titles, filled, named, names
from sweep.cell_table.building import titles_of
from sweep.spec.titles import titles_by_spec

LABELS = {
    "dataset": ["wine", "wine red", "test", "a@1"],
    "algorithm": ["knn-k1", "knn-k10", "knn-pam-k1"],
    "noise": ["none", "hubness-0.3"],
}


def titles(*runs):
    """Each run is the name of a spec and its titles."""
    log = [{"name": name, "folder": "/study", "spec": {"titles": given} if given else {}} for name, given in runs]
    labels = {axis: [{"label": label} for label in own] for axis, own in LABELS.items()}
    return Titles(titles_of({"runs": log, "labels": labels}), frozenset().union(*LABELS.values()))


def test_the_latest_run_of_each_spec_counts_and_later_ones_win():
    first = {"knn-k1": "old", "wine": "Wine", "hubness-0": {"3": "On hubs"}}
    found = titles(("a", first | {"test": "gone"}), ("b", {"knn-k1": "b's", "knn-k10": "Ten"}), ("a", first))
    assert found.by_label == {"knn-k1": "old", "wine": "Wine", "hubness-0.3": "On hubs", "knn-k10": "Ten"}
    assert not titles(("a", first), ("a", None))


def test_a_spec_takes_back_only_the_titles_of_its_own_labels():
    runs = [
        {"spec": {"titles": {"knn-k1": "One", "wine": "Wine"}}, "asked": {"any": ["knn-k1", "wine"]}},
        {"spec": {"titles": {"knn-k10": "Ten"}}, "asked": {"any": ["knn-k10", "wine"]}},
    ]
    assert list(titles_by_spec(runs).values()) == [{"knn-k1": "One", "knn-k10": "Ten"}]


def test_an_algorithm_at_a_ratio_takes_its_title():
    found = titles(("a", {"knn-pam-k1": "PAM", "a": "no such label"}))
    entrants = ["knn-pam-k1@0.1", "knn-pam-k1@1e-05", "knn-k1@0.1", "a@1"]
    assert list(map(found, entrants)) == ["PAM @ 0.1", "PAM @ 1e-05", "knn-k1@0.1", "a@1"]
    assert found.key(entrants) == 'Labels to type: knn-pam-k1 for "PAM".'


def test_labels_with_one_title_stay_apart():
    found = titles(("a", {"knn-k1": "kNN", "wine": "test"}), ("b", {"knn-k10": "kNN", "none": "kNN"}))
    assert found.by_label == {
        "knn-k1": "kNN (knn-k1)",
        "knn-k10": "kNN (knn-k10)",
        "wine": "test (wine)",
        "none": "kNN",
    }


@pytest.mark.parametrize(
    ("template", "plain", "shown"),
    [
        (
            f"Left out: {names(['knn-k1', 'knn-k10', 'knn-k1@0.5'])}.",
            "Left out: knn-k1, knn-k10, knn-k1@0.5.",
            r"Left out: \1-NN, knn-k10, \1-NN @ 0.5.",
        ),
        (
            f"On {names(['wine', 'wine red', 'test'], 2)}.",
            "On wine, wine red and 1 more.",
            "On Wine, wine red and 1 more.",
        ),
        (
            f"The test on {named('test')}: none is decided.",
            "The test on test: none is decided.",
            "The test on Trial: none is decided.",
        ),
        ("Add --reference knn-k1, or --where dataset=wine,test or `knn-k1`.", None, None),
        ('It needs model = "none" (wine/r0/1.0/knn-k1/none).', None, None),
    ],
)
def test_sentences_get_titles_for_marked_labels_alone(template, plain, shown):
    found = titles(("a", {"knn-k1": r"\1-NN", "wine": "Wine", "test": "Trial", "none": "Clean"}))
    assert (filled(template), found.in_sentence(template)) == (plain or template, shown or template)
