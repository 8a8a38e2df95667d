"""The selectors of their own size against their literal versions, their peers and cases worked by hand."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, squareform

from sweep.data.dataset import Source
from sweep.data.load import load
from sweep.methods import sequences
from sweep.methods import space as space_module
from sweep.methods.distances import VECTOR_DISTANCES, Lookup, Points
from sweep.methods.selectors import condensing, local_sets, shortlists
from sweep.methods.space import Space
from sweep.trial import block
from tests.methods.selectors.selecting import FOR_CLASSES, FOR_NUMBERS, expected, select, space_of, to_mean_of

NAMES = FOR_CLASSES + FOR_NUMBERS
K, K_FOR_NUMBERS, ALPHA, JUDGES = [1, 2, 3, 4, 7, 10**12], [2, 3, 5, 9, 10**12], [0, 0.5, 1, 2, 5], ["all", "kept"]
PARAMETERS = {
    **{name: {"k": K} for name in ("enn", "renn", "allknn", "icf")},
    **{name: {"k": K_FOR_NUMBERS, "alpha": ALPHA} for name in ("regenn", "regcnn")},
    "lssm": {"count_self": [False, True]},
    "drop3": {"k": K, "judges": JUDGES},
    "drop3re": {"k": K_FOR_NUMBERS, "alpha": ALPHA, "judges": JUDGES},
}


def labels_for(name, signal, rng, n_classes=3, wrong=0.2):
    """Steps of the signal, some of them redrawn. Numbers are tenths, whose sums tie but for rounding."""
    n_steps = n_classes if name in FOR_CLASSES else 3 * n_classes - 2
    steps = np.searchsorted(np.quantile(signal, np.arange(1, n_steps) / n_steps), signal)
    steps = np.where(rng.random(len(steps)) < wrong, rng.integers(n_steps, size=len(steps)), steps)
    return steps if name in FOR_CLASSES else steps / 10


def force_short_steps(patch):
    """No matrix, and so little room that small problems need many bands, batches and new searches."""
    patch.setattr(space_module, "_SMALL", 0)
    patch.setattr("sweep.kernels.search._TILE", 7)
    patch.setattr(local_sets, "BAND", 3)
    patch.setattr(condensing, "_BATCH", 4)
    patch.setattr(shortlists, "depth_for", lambda k: k + 1)


@pytest.mark.parametrize("short_steps", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_literal_among_ties_duplicates_and_few_rows(name, short_steps, monkeypatch):
    if short_steps:
        force_short_steps(monkeypatch)
    rng = np.random.default_rng([NAMES.index(name), short_steps])
    for seed, n in enumerate([1, 2, 3] * 6 + rng.integers(4, 32, 50).tolist()):
        points = rng.integers(rng.choice([1, 2, 4, 9, 50]), size=(n, rng.integers(1, 4)))
        y = labels_for(name, points[:, 0], rng, rng.choice([1, 2, 2, 3, 5]), rng.choice([0, 0.2, 0.2, 1]))
        given = {key: values[rng.integers(len(values))] for key, values in PARAMETERS.get(name, {}).items()}
        distances = cdist(points, points)
        if seed % 3:  # in tenths, so that equal distances differ by rounding
            space, to_mean = space_of(points / 10 + 0.7), to_mean_of(points)
            if name == "fcnn" and any(to_mean(row, np.flatnonzero(y == y[row])) == 0 for row in range(n)):
                space = space_of(points)  # a distance of 0 ties with no other
        else:
            space, to_mean = Space.of_matrices(distances, distances[:1]), None
        found = select(name, space, y, seed, graph_depth=rng.integers(n), **given)
        assert found == expected(name, distances, y, to_mean, seed, **given), (seed, given)


@pytest.mark.parametrize("name", NAMES)
def test_literal_on_more_rows_than_a_search_makes_a_matrix_for(name):
    rng = np.random.default_rng(1)
    points = rng.integers(14, size=(520, 3))
    y, space = labels_for(name, points.sum(axis=1), rng, wrong=0.1), space_of(points / 10)
    given = {"k": 3, "alpha": 1} if name in FOR_NUMBERS else {}
    found = select(name, space, y, **given)
    assert 0 < len(found) < len(y)
    assert found == expected(name, cdist(points, points), y, to_mean_of(points), **given)
    assert "train" not in vars(space)


@pytest.mark.parametrize("distance", VECTOR_DISTANCES)
def test_literal_under_every_distance(distance, monkeypatch):
    monkeypatch.setattr(space_module, "_SMALL", 0)
    rng, kind = np.random.default_rng(2), VECTOR_DISTANCES[distance]
    inputs = rng.random((24, 5)) if kind.measures_means else rng.integers(2, size=(24, 7))
    space = space_of(inputs, distance)

    def to_mean(row, rows):
        mean = space.embedded(inputs[rows].mean(axis=0, keepdims=True))
        return space.points.between(space.points.train[[row]], mean).item()

    distances = space_of(inputs, distance).train.round(11)
    for name in NAMES:
        y, given = labels_for(name, inputs.sum(axis=1), rng), {"k": 3, "alpha": 1} if name in FOR_NUMBERS else {}
        literal = expected(name, distances, y, to_mean if kind.measures_means else None, **given)
        assert select(name, space, y, **given) == literal, name


@pytest.mark.parametrize("distance", ["dtw", "levenshtein", "precomputed"])
def test_literal_on_some_rows_of_a_matrix(distance, monkeypatch):
    monkeypatch.setattr(space_module, "_SMALL", 0)
    rng = np.random.default_rng(3)
    series = rng.integers(4, size=(36, 6))
    items = series * 1.0 if distance == "dtw" else np.array(["".join(map(str, row)) for row in series], object)
    no_metric = squareform(rng.integers(9, size=36 * 35 // 2)).astype(float)
    matrix = no_metric if distance == "precomputed" else sequences.distances(items, items)
    train = np.sort(rng.permutation(36)[:28])
    space = Space(np.empty((28, 0)), np.empty((1, 0)), Points(train, train[:1], Lookup(matrix)))
    for name in NAMES:
        y, given = labels_for(name, series[train, 0], rng), {"k": 3, "alpha": 1} if name in FOR_NUMBERS else {}
        assert select(name, space, y, **given) == expected(name, matrix[train][:, train].round(11), y, **given), name


def keel(folder, name, n_rows):
    """The z-scored inputs and the classes of a set's first rows."""
    data = load(Source(name=name, path=folder / "keel" / f"{name}.dat"))
    rows = np.arange(min(n_rows, data.n_rows))
    return block.prepared_space(data, rows, rows[:1]), data.target[rows]


@pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
@pytest.mark.parametrize("dataset", ["titanic", "led7digit", "hayes-roth", "mammographic"])
def test_literal_on_real_data_full_of_duplicates(dataset, public_data):
    space, y = keel(public_data, dataset, 160)
    inputs = space.train_inputs
    distances = cdist(inputs, inputs).round(10)
    assert ((distances == 0) & (y[:, None] != y)).any()

    def to_mean(row, rows):
        return np.linalg.norm(inputs[row] - inputs[rows].mean(axis=0)).round(10)

    for name in FOR_CLASSES:
        assert select(name, space, y) == expected(name, distances, y, to_mean), name


@pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
@pytest.mark.parametrize("dataset", ["titanic", "led7digit", "hayes-roth", "mammographic", "yeast"])
@pytest.mark.parametrize("name", ["cnn", "fcnn"])
def test_condensed_rows_classify_all_but_conflicting_duplicates(name, dataset, public_data):
    space, y = keel(public_data, dataset, 900)
    rows = np.array(select(name, space, y))
    distances = cdist(space.train_inputs, space.train_inputs[rows]).round(10)
    wrong = np.flatnonzero(y[rows[distances.argmin(axis=1)]] != y)
    # A member is wrong only if a lower member lies on it.
    assert set(wrong) <= set(rows)
    assert len(rows) < len(y)


@pytest.mark.parametrize("n", [60, 700])
def test_enn_and_tomek_equal_imbalanced_learn(n):
    from imblearn.under_sampling import EditedNearestNeighbours, TomekLinks

    rng = np.random.default_rng(n)
    inputs = rng.normal(size=(n, 4))
    two, four = (labels_for("enn", inputs[:, 0], rng, n_classes) for n_classes in (2, 4))
    cases = [("tomek", {}, TomekLinks(sampling_strategy="all"), y) for y in (two, four)]
    for k, y in ((1, four), (3, two), (5, two)):  # no vote can tie
        cases.append(
            ("enn", {"k": k}, EditedNearestNeighbours(sampling_strategy="all", kind_sel="mode", n_neighbors=k), y)
        )
    for name, given, peer, y in cases:
        peer.fit_resample(inputs, y)
        assert select(name, space_of(inputs), y, **given) == sorted(peer.sample_indices_) != list(range(n))


def test_a_tied_vote_goes_to_the_nearest_class_whatever_its_code():
    for y in ([0, 0, 1], [1, 1, 0]):
        assert select("enn", space_of([0, 1, 3]), y, k=2) == [0, 1]


def test_a_row_as_near_as_the_enemy_is_outside_the_local_set():
    # 0.3 − 0.2 is below 0.2 − 0.1 in floating point. If it counted as nearer, row 1 would hold row 2.
    sets = local_sets.local_sets(space_of([0.1, 0.2, 0.3]), np.array([0, 1, 1]), np.arange(3))
    assert sets.size.tolist() == [0, 0, 1]
    assert sets.usefulness.tolist() == [0, 1, 0]
    assert sets.harmfulness.tolist() == [2, 1, 0]


@pytest.mark.parametrize("name", ["enn", "renn", "allknn", "tomek", "lssm", "lsbo", "icf", "drop3"])
def test_two_enemies_leave_nothing(name):
    assert select(name, space_of([0, 1]), [0, 1]) == []


def test_regenn_keeps_a_label_on_its_threshold_and_removes_any_deviation_from_equal_labels():
    space = space_of([0, 1, 2, 3])
    assert 0 in select("regenn", space, [0.4, 0.1, 0.2, 0.3], k=3, alpha=2)
    assert 0 not in select("regenn", space, [0.400001, 0.1, 0.2, 0.3], k=3, alpha=2)
    assert select("regenn", space, [0.1 + 1e-15, 0.1, 0.1, 0.1], k=3, alpha=1e9) == [1, 2, 3]


@pytest.mark.parametrize("name", FOR_NUMBERS)
def test_the_unit_of_the_labels_does_not_matter(name):
    rng = np.random.default_rng(4)
    inputs = rng.normal(size=(80, 2))
    y = labels_for(name, inputs[:, 0], rng)
    rows = select(name, space_of(inputs), y, alpha=1)
    assert 0 < len(rows) < len(y)
    for unit in (1e-200, -3, 1e200):
        assert select(name, space_of(inputs), y * unit, alpha=1) == rows


@pytest.mark.parametrize("name", FOR_CLASSES)
def test_bins_treat_numbers_as_classes(name):
    rng = np.random.default_rng(5)
    inputs = rng.normal(size=(50, 2))
    classes = labels_for(name, inputs[:, 0], rng)
    numbers = classes + rng.uniform(-0.1, 0.1, len(classes))
    assert select(name, space_of(inputs), numbers, bins=3) == select(name, space_of(inputs), classes)
