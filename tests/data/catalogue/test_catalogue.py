import io
import sys
import threading
import warnings
import zipfile
from collections import Counter
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import datasets
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import sweep
from sweep.data.catalogue import CATALOGUE
from sweep.data.dataset import Source
from sweep.data.findings import assignments
from sweep.data.load import load
from sweep.errors import InputError, SweepWarning
from sweep.grid import Grid
from sweep.spec.load import load_spec
from sweep.spec.sources import lone_source

pytestmark = pytest.mark.filterwarnings("error::sweep.errors.SweepWarning")


def quietly(name, **keys):
    with warnings.catch_warnings(action="ignore", category=SweepWarning):
        return load(lone_source({"name": name} | keys))


def keel_text(n_rows=209, n_inputs=6, value=1):
    """Made-up values, by default in the shape of machineCPU."""
    header = "".join(f"@attribute x{i} integer\n" for i in range(n_inputs + 1))
    return header + "@data\n" + "".join(f"{value}," * n_inputs + f"{row % 2}\n" for row in range(n_rows))


def archive(text, member="machineCPU.dat", others=()):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name, content in ((member, text), *others):
            file.writestr(name, content)
    return buffer.getvalue()


def put(folder, text, name="machineCPU"):
    (folder / "keel").mkdir(parents=True, exist_ok=True)
    (folder / "keel" / f"{name}.dat").write_text(text)


def cpu():
    return load(Source(name="machineCPU"))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SWEEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


@pytest.fixture
def sweep_data(tmp_path, monkeypatch):
    monkeypatch.setenv("SWEEP_DATA", str(tmp_path / "sweep_data"))
    return tmp_path / "sweep_data"


@pytest.fixture
def publisher(monkeypatch):
    state = SimpleNamespace(body=archive(keel_text()), status=200, cut=0, requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            self.send_response(state.status)
            self.send_header("Content-Length", str(len(state.body) + state.cut))
            self.end_headers()
            self.wfile.write(state.body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        monkeypatch.setenv("SWEEP_KEEL_URL", f"http://127.0.0.1:{server.server_port}/data/")
        monkeypatch.setenv("SWEEP_UCI_URL", f"http://127.0.0.1:{server.server_port}/public")
        yield state
        server.shutdown()
        thread.join()


def test_sweep_data_comes_before_the_cache_and_the_publisher(sweep_data, cache, publisher):
    put(sweep_data, keel_text(value=2))
    put(cache, keel_text(value=3))
    assert (cpu().inputs == 2).all()
    assert not publisher.requests


def test_a_set_is_downloaded_once_into_the_cache(sweep_data, cache, publisher):
    assert cpu().inputs.tolist() == cpu().inputs.tolist() == [[1] * 6] * 209
    assert publisher.requests == ["/data/regression/machineCPU.zip"]
    assert list((cache / "keel").iterdir()) == [cache / "keel" / "machineCPU.dat"]
    assert not sweep_data.exists()


BAD_DOWNLOADS = {
    "not found": ({"status": 404}, "404"),
    "web page": ({"body": b"<html>Sign in</html>"}, "not a zip file"),
    "cut short": ({"cut": 10}, "cut off after"),
    "other member": ({"body": archive(keel_text(), "other.dat")}, "no item named 'machineCPU.dat'"),
    "not KEEL": ({"body": archive("x,y\n")}, "expected a KEEL header"),
    "wrong shape": ({"body": archive(keel_text(208))}, "it has 208 rows and 6 inputs.* 209 and 6"),
}


@pytest.mark.parametrize("fault, cause", BAD_DOWNLOADS.values(), ids=BAD_DOWNLOADS)
def test_a_bad_download_is_explained_and_not_cached(cache, publisher, fault, cause):
    vars(publisher).update(fault)
    with pytest.raises(InputError, match=rf"{cause}.*Get http://127\S+/regression/machineCPU\.zip"):
        cpu()
    assert not list(cache.glob("keel/*"))


@pytest.mark.parametrize("folder", ["sweep_data", "cache"])
def test_offline_the_message_says_which_file_to_put_where(request, folder):
    folder = request.getfixturevalue(folder)
    with pytest.raises(InputError) as caught:
        cpu()
    assert f"/regression/machineCPU.zip and put its machineCPU.dat at {folder}/keel/machineCPU.dat" in str(caught.value)
    put(folder, keel_text())
    assert cpu().n_rows == 209


def test_a_copy_of_the_wrong_shape_is_refused(sweep_data):
    put(sweep_data, keel_text(n_inputs=5))
    with pytest.raises(InputError, match=r"sweep_data/keel/machineCPU\.dat .* has 209 rows and 5 inputs.* 209 and 6"):
        cpu()


def test_the_catalogue_knows_the_task_better_than_a_copy(sweep_data):
    put(sweep_data, keel_text(270, 13), "heart")
    assert load(Source(name="heart")).classes == ("0", "1")


@pytest.mark.parametrize(
    "name, shape, n_classes",
    [
        ("dermatology", (358, 34), 6),
        ("glass", (214, 9), 6),
        ("heart", (270, 13), 2),
        ("wdbc", (569, 30), 2),
        ("wine", (178, 13), 3),
        ("yeast", (1484, 8), 10),
        ("autoMPG8", (392, 7), 0),
        ("baseball", (337, 16), 0),
        ("forestFires", (517, 12), 0),
        ("machineCPU", (209, 6), 0),
        ("stock", (950, 9), 0),
        ("treasury", (1049, 15), 0),
    ],
)
def test_keel_sets_have_their_documented_shapes(public_data, name, shape, n_classes):
    data = quietly(name)
    assert (data.inputs.shape, len(data.classes)) == (shape, n_classes)
    assert np.isfinite(data.inputs).all()


@pytest.mark.parametrize("name", [name for name, entry in CATALOGUE.items() if entry.origin == "KEEL"])
def test_a_keel_set_is_read_as_its_file_declares(public_data, name):
    header, _, body = (public_data / "keel" / f"{name}.dat").read_text().partition("@data")
    *inputs, target = [line for line in header.splitlines() if line.lower().startswith("@attribute")]
    labels = [line.rpartition(",")[2].strip() for line in body.splitlines() if line.strip()]
    data = quietly(name, keep=CATALOGUE[name].no_inputs, group=False)
    assert data.inputs.shape == (len(labels), len(inputs)) and np.isfinite(data.inputs).all()
    assert list(data.categories) == [i for i, line in enumerate(inputs) if "{" in line]
    if "{" in target:
        assert sorted(np.bincount(data.target)) == sorted(Counter(labels).values())
    else:
        assert data.task == "regression" and data.target.tolist() == list(map(float, labels))


@pytest.mark.parametrize(
    "name, shape, first_target",
    [
        ("winequality-red", (1599, 11), 5),
        ("winequality-white", (4898, 11), 6),
        ("parkinsons", (5875, 16), 34.398),
        ("uci-forestfires", (517, 12), 0),
    ],
)
def test_uci_sets_have_their_documented_shapes(public_data, name, shape, first_target):
    data = quietly(name)
    assert (data.inputs.shape, data.task, data.target[0]) == (shape, "regression", first_target)


@pytest.mark.slow
def test_blogfeedback_is_its_test_files_in_order(public_data):
    whole = np.concatenate([np.loadtxt(file, delimiter=",") for file in sorted(public_data.glob("uci/Blog*/*test*"))])
    data = load(Source(name="blogfeedback"))
    np.testing.assert_array_equal(np.column_stack([data.inputs, data.target]), whole)


def test_parkinsons_can_be_grouped_by_a_column_that_is_no_input(public_data):
    data = load(Source(name="parkinsons", group="subject#"))
    assert (len(set(data.groups)), data.inputs.shape[1], data.reading.inputs[0]) == (42, 16, "Jitter(%)")


def test_a_uci_archive_gives_only_the_wanted_file(cache, publisher):
    text = ";".join([*"abcdefghijk", '"quality"']) + "\n" + ("0.5;" * 11 + "5\n") * 1599
    publisher.body = archive(text, "winequality-red.csv", [("winequality-white.csv", "other")])
    assert [load(Source(name="winequality-red")).task for _ in range(2)] == ["regression"] * 2
    assert publisher.requests == ["/public/186/wine+quality.zip"]
    assert [path for path in cache.rglob("*") if path.is_file()] == [cache / "uci/winequality-red.csv"]


def test_a_set_of_many_files_is_cached_whole_or_not_at_all(cache, publisher, monkeypatch):
    monkeypatch.setitem(CATALOGUE, "blogfeedback", replace(CATALOGUE["blogfeedback"], n_rows=3))
    days = [(f"../day/blogData_test-{day}.csv", "0," * 280 + f"{day}\n") for day in (3, 1, 2)]
    publisher.body = archive("training rows", "blogData_train.csv", days[:2])
    with pytest.raises(InputError, match=r"it has 2 rows.*304/blogfeedback\.zip.*uci/BlogFeedback/blog"):
        load(Source(name="blogfeedback"))
    assert not list(cache.rglob("*.csv"))
    publisher.body = archive("training rows", "blogData_train.csv", days)
    assert load(Source(name="blogfeedback")).target.tolist() == [1, 2, 3]
    assert {path.parent for path in cache.parent.rglob("*.csv")} == {cache / "uci/BlogFeedback"}


@pytest.mark.slow
def test_dexter_is_what_scikit_learn_reads_from_its_two_files(public_data):
    rows, labels = (
        (public_data / f"uci/DEXTER/dexter_train.{end}").read_text().splitlines() for end in ("data", "labels")
    )
    text = "\n".join(map(" ".join, zip(labels, rows, strict=True)))
    counts, y = datasets.load_svmlight_file(io.BytesIO(text.encode()), n_features=20_000, zero_based=False)
    data = load(Source(name="dexter", scale="none"))
    assert np.array_equal(data.inputs, counts.toarray())
    assert [float(data.classes[code]) for code in data.target] == y.tolist()


@pytest.mark.parametrize(
    "keys, expected",
    [
        ({}, ("none", "cosine")),
        ({"scale": "zscore"}, ("zscore", "cosine")),
        ({"distance": "euclidean"}, ("none", "euclidean")),
        ({"path": "mine.csv"}, (None, "euclidean")),
    ],
)
def test_dexter_brings_the_settings_that_the_spec_leaves_out(keys, expected):
    source = lone_source({"name": "dexter"} | keys)
    assert (source.scale, source.distance) == expected


@pytest.fixture
def small_dexter(publisher, monkeypatch):
    """Offers these rows and labels, beside the archive's other files."""
    monkeypatch.setitem(CATALOGUE, "dexter", replace(CATALOGUE["dexter"], n_rows=2, n_inputs=4))

    def offer(rows, labels):
        others = [("dexter_valid.labels", "1"), *([("DEXTER/dexter_train.labels", labels)] if labels else [])]
        publisher.body = archive(rows, "DEXTER/dexter_train.data", others)

    return offer


def test_dexter_is_downloaded_with_its_labels(small_dexter, publisher, cache):
    small_dexter("1:5 3:2 \r\n2:7 \r\n\r\n", "1\r\n-1\r\n")
    for _ in range(2):
        data = load(Source(name="dexter"))
        assert (data.inputs.tolist(), data.target.tolist()) == ([[5, 0, 2, 0], [0, 7, 0, 0]], [1, 0])
    assert publisher.requests == ["/public/168/dexter.zip"]
    assert sorted(path.name for path in cache.glob("uci/DEXTER/*")) == ["dexter_train.data", "dexter_train.labels"]


@pytest.mark.parametrize(
    "rows, labels, cause",
    [
        ("1:5\n2:7\n", None, "no readable file .*dexter_train.labels"),
        ("1:5\n2:7\n", "1\n", "2 rows and 1 label"),
        ("1:5\n2:7\n", "1\nNA\n", "labels other than 1 and -1"),
        ("1:5\n0:7\n", "1\n-1\n", "it has 2 rows and 5 inputs"),
        ("1:5\n5:7\n", "1\n-1\n", "it has 2 rows and 5 inputs"),
        ("1:5 1:6\n2:7\n", "1\n-1\n", "line 1: cannot read '1:6'"),
        ("1:5\n2:\n", "1\n-1\n", "line 2: cannot read '2:'"),
        ("1:5\n", "1\n", "it has 1 rows"),
    ],
)
def test_a_damaged_dexter_is_explained_and_not_cached(small_dexter, cache, rows, labels, cause):
    small_dexter(rows, labels)
    with pytest.raises(InputError, match=cause):
        load(Source(name="dexter"))
    assert not list(cache.glob("uci/*"))


@pytest.mark.parametrize("name", ["sklearn-wine", "sklearn-diabetes"])
def test_the_cached_copy_of_a_bundled_set_is_the_same_without_scikit_learn(monkeypatch, name):
    first = load(Source(name=name))
    monkeypatch.setitem(sys.modules, "sklearn", None)
    second = load(Source(name=name))
    assert (second.fingerprint, second.reading) == (first.fingerprint, first.reading)


@pytest.mark.parametrize("name, options", [("wine", {}), ("breast-cancer", {}), ("diabetes", {"scaled": False})])
def test_bundled_sets_are_exactly_scikit_learns(name, options):
    data, bunch = load(Source(name=f"sklearn-{name}")), getattr(datasets, f"load_{name.replace('-', '_')}")(**options)
    np.testing.assert_array_equal(data.inputs, bunch.data)
    if name == "diabetes":
        np.testing.assert_array_equal(data.target, bunch.target, strict=True)
    else:
        np.testing.assert_array_equal(np.array(data.classes)[data.target], bunch.target_names[bunch.target])


# By the sets whose defaults do something: the keys that turn those off, and the fingerprint that then remains.
PLAIN = {
    "movement_libras": ({"duplicates": "keep"}, "2a59ab112dc5"),
    "segment": ({"duplicates": "keep"}, "5b81da076633"),
    "splice": ({"duplicates": "keep"}, "003eac44b2b2"),
    "tae": ({"duplicates": "keep"}, "eae41513afa6"),
    "vowel": ({"group": False, "keep": ["TT", "SpeakerNumber", "Sex"]}, "27780f28f8db"),
    "yeast": ({"duplicates": "keep"}, "193de260d308"),
    "winequality-red": ({"duplicates": "keep"}, "1dbdf0496a18"),
    "winequality-white": ({"duplicates": "keep"}, "63c2882bbb20"),
    "parkinsons": ({"group": False}, "4d26313652dd"),
}


@pytest.mark.parametrize("name", CATALOGUE)
def test_no_set_stops_and_each_names_the_keys_that_undo_its_groups(public_data, name):
    data = quietly(name)
    assert (data.groups is not None) == (name in PLAIN)
    if name in PLAIN:
        keys, fingerprint = PLAIN[name]
        assert data.corrections[0].endswith(f"set {assignments(keys)}")
        assert quietly(name, **keys).fingerprint.startswith(fingerprint)


@pytest.mark.parametrize("preset", ["rbfn-vs-knn", "bad-hubs", "full"])
def test_the_presets_of_papers_split_plain_rows(public_data, preset):
    with warnings.catch_warnings(action="ignore", category=SweepWarning):
        assert all(data.groups is None for data in Grid.of(load_spec(preset)).datasets)


def test_vowel_is_scored_on_other_speakers(public_data):
    rows = np.loadtxt(public_data / "keel" / "vowel.dat", delimiter=",", comments="@")
    expected = cross_val_score(
        KNeighborsClassifier(1), rows[:, 3:13], rows[:, 13], groups=rows[:, 1], cv=LeaveOneGroupOut()
    )
    with pytest.warns(SweepWarning, match="on one side of each split"):
        assert sweep.hubness("vowel", score_k=1, scale="none")["accuracy_k1"].item() == pytest.approx(expected.mean())


def test_a_specs_own_keys_join_those_of_the_catalogue(public_data):
    formants = tuple(f"F{i}" for i in range(10))
    assert (quietly("vowel").reading.inputs, quietly("vowel").n_groups) == (formants, 15)
    assert quietly("vowel", drop="F9", keep="sex").reading.inputs == ("Sex", *formants[:9])
    assert quietly("vowel", group=False).reading.inputs == formants
    assert quietly("vowel", group="TT").n_groups == 2
    assert quietly("vowel", target="Sex", task="classification").n_groups == 15
    assert len(quietly("parkinsons", target="motor_UPDRS").reading.inputs) == 16
    spec = {"datasets": {"suite": "uci-regression", "group": False}, "algorithms": {"learner": "knn"}}
    assert not any(source.own_group for source in load_spec(spec).sources)
