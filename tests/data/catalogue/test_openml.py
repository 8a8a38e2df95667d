import gzip
import multiprocessing
import re
import threading
from pathlib import Path

import numpy as np
import pytest
import sklearn.datasets

import sweep
from sweep.data.advice.describe import described
from sweep.data.catalogue import openml
from sweep.data.load import load
from sweep.errors import InputError, SweepWarning
from sweep.spec.load import load_spec
from sweep.spec.sources import lone_source
from tests.data.catalogue.repositories import API, arff, flowers

pytestmark = pytest.mark.filterwarnings("ignore::sweep.errors.SweepWarning")
RECORDED = Path(sklearn.datasets.__file__).parent / "tests/data/openml"  # answers of the real service


def get(name="openml:7", **keys):
    return load(lone_source({"name": name} | keys))


def spec(**keys):
    return {"datasets": [keys], "algorithms": {"learner": "knn", "k": 1}, "splits": {"repeats": 1}}


def kept_sets():
    return [path.name for path in Path("cache/openml/sets").glob("*")]


def test_every_way_to_name_a_set_gives_one_label_and_one_download(server, go_offline):
    file = server.add_set(7, "Flowers", flowers())
    names = ["openml:7", "openml:007", "openml:flowers", "openml:Flowers@1"]
    assert {get(name).name for name in names} == {"openml-Flowers-7"}
    assert server.requests.count(file) == 1
    go_offline()
    for name in names:
        assert get(name).inputs.tolist() == [[i, i % 3 + 0.5] for i in range(20)]
    assert get("mine", path="openml:7").name == "mine"


def test_a_file_of_that_name_is_written_with_its_folder(server):
    Path("openml:7").write_text(flowers(100))
    assert get("mine", path="./openml:7", format="arff").inputs[0, 0] == 100
    assert not server.requests


def test_columns_have_the_roles_that_openml_gives_them(server):
    columns = ["id numeric", "class {1,2}", "zip {10,20,NA}", "leak {a,b}", "share {'5%','a, b'}", "x real"]
    rows = ["1,2,10,a,'5%',0.30000000000000004", "2,1,NA,b,'a, b',?", "3,?,20,a,?,3", "4,1,?,b,'5%',4"]
    about = {"creator": ["A. Author", "B. Author"], "licence": "CC0"}
    server.add_set(7, "mixed", arff(columns, rows), ignored=["leak"], row_id="id", **about)
    data = get()
    assert (data.reading.inputs, data.reading.left_out) == (("zip", "share", "x"), ("id", "leak"))
    assert (data.classes, data.target.tolist(), data.source_rows.tolist()) == (("1", "2"), [1, 0, 0], [0, 1, 3])
    assert data.categories == {0: ("10", "20", "NA"), 1: ("5%", "a, b")}
    np.testing.assert_array_equal(data.inputs, [[0, 0, 0.1 + 0.2], [2, 1, np.nan], [np.nan, 0, 4]])
    assert described(data)[-1].endswith("version 1 (https://www.openml.org/d/7), by A. Author, B. Author, licence CC0")
    assert get(target="x", drop=["zip", "id"]).reading.inputs == ("class", "share")
    with pytest.raises(InputError, match="group = 'id' is a column that OpenML says to ignore"):
        get(group="id")


SAME_AS_THE_FILE = {
    "sparse": (["x numeric", "c {u,v}", "class {1,-1}"], ["{0 2.5,2 -1}", "{1 v}", "{0 ?,1 ?,2 -1}", "{0 1}", "{}"]),
    "whole numbers": (["x integer", "class integer"], ["1,1", "2,2", "3,1"]),
    "fractions among integers": (["x integer", "c {'u v',w}", "class {a,b}"], ["1.5,'u v',a", "2.25,w,b"]),
    "gap in the first row": (["x integer", "y real", "class {a,b}"], ["?,?,a", "2,2,b", "3,1,a"]),
    "gap in a later row": (["x integer", "y real", "class {a,b}"], ["1,1.5,a", "?,?,b", "3,1,a"]),
    "gaps in all later rows": (["x integer", "y real", "class {a,b}"], ["1,1.5,a", "?,?,b", "?,?,a"]),
    "spaces": (["x integer", "class {a,b}"], ["1.5 , a ", "2 , 'b'", "3,a % a comment"]),
    "gap before a space": (["x real", "class {a,b}"], ["? ,a", "2,b"]),
    "sparse, but not marked so": (["c {u,v}", "class {a,b}"], ["{0 v,1 b}", "{0 u,1 a}", "{1 b}"]),
    "codes": (["c {01,1,2}", "class {0,1}"], ["01,0", "1,'1'", "?,1"]),
    "strings": (["s string", "class {a,b}"], ["'it\\'s',a", '"so, so",b', "?,a"]),
    "dates": (["d date", "x real", "class {a,b}"], ["2020-01-01,0.1234567890123456789,a", "2020-01-02,2,b"]),
}


@pytest.mark.parametrize("case", SAME_AS_THE_FILE)
def test_a_set_equals_its_arff_file_read_as_a_path(server, case):
    Path("file.arff").write_text(text := arff(*SAME_AS_THE_FILE[case]))
    server.add_set(7, "set", text, format="Sparse_ARFF" if case == "sparse" else "ARFF")
    fetched, read = get(), get("file", path="file.arff")
    np.testing.assert_array_equal(fetched.inputs, read.inputs)
    assert fetched.fingerprint == read.fingerprint


@pytest.mark.parametrize(
    "number, keys, left_out",
    [
        (2, {"target": "thick"}, ()),
        (62, {}, ("animal",)),
        (292, {}, ()),
        (561, {}, ()),
        (1119, {}, ("ID",)),
        (40945, {"drop": ["name"]}, ("name",)),
        (40966, {"target": "DYRK1A_N"}, ("MouseID", "Genotype", "Treatment", "Behavior")),
        (42585, {}, ()),
    ],
)
def test_answers_that_scikit_learn_recorded_from_the_real_service(server, number, keys, left_out):
    folder = RECORDED / f"id_{number}"
    for short, question in (("jd", "data"), ("jdf", "data/features"), ("jdq", "data/qualities")):
        if (file := folder / f"api-v1-{short}-{number}.json.gz").exists():
            server.bodies[f"{API}/{question}/{number}"] = gzip.decompress(file.read_bytes())
    about, file = openml.description(str(number)), next(folder.glob("*.arff.gz"))
    server.bodies[about["url"].removeprefix("https://www.openml.org")] = gzip.decompress(file.read_bytes())
    fetched = get(f"openml:{number}", **keys)
    target = keys.get("target", about["default_target_attribute"])
    read = get("file", path=str(file), target=target, drop=left_out, missing_values=["?"])
    assert fetched.reading.left_out == left_out
    assert fetched.fingerprint == read.fingerprint


@pytest.mark.parametrize("listed", [["row", "col"], "row,col", '"row", "col"'])
def test_columns_that_only_the_description_ignores_are_left_out(server, listed):
    text = arff(["n real", "row real", "col real", "x real", "class {a,b}"], ["1,5,6,7,a", "2,8,9,3,b"])
    server.add_set(7, "set", text, ignored=["col"], ignore_attribute=listed, row_id_attribute="n")
    with pytest.warns(SweepWarning, match=r'says to ignore.*keep = \["row", "n"\]'):
        assert get().reading.inputs == ("x",)
    assert get(keep=["row", "n"]).reading.inputs == ("n", "row", "x")
    assert get(group="n").groups.tolist() == [0, 1]


def test_targets_that_disagree_are_a_question(server):
    server.add_set(7, "set", flowers(), default_target_attribute="width")
    with pytest.raises(InputError, match=r'(?s)different targets.*target = "width".*target = "class"'):
        get()
    assert get(target="width").task == "regression"
    server.add_set(8, "set", flowers(), targets=(), default_target_attribute="class")
    assert get("openml:8").reading.target == "class"


@pytest.mark.parametrize("status", [412, 429, 503])
def test_a_busy_server_is_asked_again(server, status):
    file = server.add_set(7, "flowers", flowers())
    server.busy = {path: [status] * 3 for path in (file, f"{API}/data/7", f"{API}/data/qualities/7")}
    assert get().n_rows == 20


def test_of_several_targets_one_is_chosen_and_the_others_are_no_inputs(server):
    text = arff(["x real", "p {0,1}", "q {0,1}"], ["1,0,1", "2,1,0"])
    file = server.add_set(7, "many", text, targets=("p", "q"))
    with pytest.raises(InputError, match=r"openml:7 has 2 targets: p, q. Choose one with `target`"):
        get()
    assert file not in server.requests
    assert get(target="q").reading.inputs == ("x",)


def test_a_set_without_a_default_target_needs_one(server):
    server.add_set(7, "none", flowers(), targets=())
    with pytest.raises(InputError, match=r"say which column to predict.*length, width, class"):
        get()


def test_a_deactivated_set_needs_its_version_and_draws_a_warning(server):
    server.add_set(7, "old", flowers(), status="deactivated")
    with pytest.raises(InputError, match=r"openml:old \(No results, code 372\).*deactivated one needs its id"):
        get("openml:old")
    for _ in ("downloaded", "cached"):
        server.requests.clear()
        with pytest.warns(SweepWarning, match="openml-old-7: OpenML marks this set as deactivated"):
            get("openml:old@1")
    assert not server.requests


@pytest.mark.slow
def test_a_name_keeps_its_version_and_another_version_is_another_dataset(server, client, monkeypatch):
    server.add_set(7, "flowers", flowers())
    server.add_set(9, "flowers", flowers(100), version="2")
    with pytest.warns(SweepWarning, match=r"several active versions.*version 1: write openml:7"):
        before = sweep.run(spec(name="openml:flowers"), "cube.zarr", client)
        sweep.run(spec(name="mine", path="openml:flowers"), "named.zarr", client)
    server.sets[7]["status"] = "deactivated"
    with pytest.warns(SweepWarning, match="several active versions"):
        assert sweep.resume("cube.zarr", client)["dataset"].values.tolist() == ["openml-flowers-7"]
    monkeypatch.setenv("SWEEP_CACHE", "elsewhere")
    after = sweep.resume("cube.zarr", client)
    assert after["dataset"].values.tolist() == ["openml-flowers-7", "openml-flowers-9"]
    assert after["accuracy"][:1].equals(before["accuracy"])
    with pytest.raises(InputError, match="its content has changed"):
        sweep.resume("named.zarr", client)


@pytest.mark.parametrize(
    "name, message",
    [
        ("openml:8", r"OpenML does not give openml:8 \(No results, code 372\)"),
        ("openml:flowers@3", "OpenML does not give openml:flowers@3"),
        ("openml:flowers@new", "after @ comes the number of a version"),
        ("openml:", "expected an id or a name"),
        ("openml:../x", "expected an id or a name"),
        ("openml:CC18", 'this is a suite. Write suite = "openml:CC18"'),
    ],
)
def test_names_that_give_no_set(server, name, message):
    server.add_set(7, "flowers", flowers())
    with pytest.raises(InputError, match=rf'datasets\[0\].name = "{re.escape(name)}": {message}'):
        load_spec(spec(name=name))


FAULTS = {
    "cut off": (lambda server, file: server.cut_off.add(file), "ended before"),
    "cut off, not compressed": (
        lambda server, file: (server.cut_off.add(file), setattr(server, "compresses", 0)),
        "cut off after",
    ),
    "other bytes": (lambda server, file: server.bodies.update({file: flowers(1).encode()}), "MD5"),
    "withheld": (lambda server, file: server.statuses.update({file: 412}), "412"),
    "description cut off": (lambda server, file: server.cut_off.add(f"{API}/data/7"), "cut off after"),
    "web page": (lambda server, file: server.bodies.update({f"{API}/data/7": b"<html>"}), "not the answer"),
}


@pytest.mark.parametrize("spoil, cause", FAULTS.values(), ids=FAULTS)
def test_a_failed_download_is_explained_and_leaves_nothing_behind(server, spoil, cause):
    spoil(server, server.add_set(7, "flowers", flowers()))
    with pytest.raises(InputError, match=f"Downloading openml:7 from http://127.* failed .*{cause}"):
        get()
    assert not kept_sets()
    server.add_set(7, "flowers", flowers())
    server.cut_off, server.statuses = set(), {}
    assert get().n_rows == 20


def test_a_set_beyond_the_limit_is_not_downloaded(server):
    file = server.add_set(7, "huge", flowers(), n_rows=10**9)
    with pytest.raises(InputError, match=r"1,000,000,000 rows .* the limit is .* not downloaded"):
        get()
    assert file not in server.requests


def test_offline_the_message_says_how_to_bring_the_set_and_that_works(server, go_offline, monkeypatch):
    server.add_set(7, "flowers", flowers())
    get()
    go_offline()
    monkeypatch.setenv("SWEEP_CACHE", "other")
    with pytest.raises(InputError, match=r"not on this machine.*refused.*cache folder openml/ to other/openml"):
        get()
    monkeypatch.setenv("SWEEP_DATA", "cache")
    assert get().n_rows == 20


@pytest.mark.parametrize("file", ["sets/7.zip", "api/data-7.json"])
def test_a_damaged_copy_is_named(server, file):
    server.add_set(7, "flowers", flowers())
    get()
    path = Path("cache/openml", file)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=f"{file} is damaged .* Delete it"):
        get()


@pytest.mark.slow
def test_two_processes_download_one_set_at_once(server):
    file, both = server.add_set(7, "flowers", flowers()), threading.Barrier(2)
    server.before_answer = lambda path: path == file and both.wait(120)
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        first, second = pool.map(load, [lone_source({"name": "openml:7"})] * 2, 1)
    assert first.fingerprint == second.fingerprint == get().fingerprint
    assert server.requests.count(file) == 2
    assert kept_sets() == ["7.zip"]


@pytest.fixture
def suite(server):
    for number, name in ((7, "flowers"), (8, "trees"), (9, "huge")):
        server.add_set(number, name, flowers(number), n_rows=10**9 if name == "huge" else None)
    tasks = {1: (7, "class", "Classification"), 2: (8, "width", "Regression"), 3: (9, "class", "Classification")}
    server.add_suite(99, tasks)
    return server


def test_a_suite_predicts_what_its_tasks_say_and_loads_from_the_cache(suite, go_offline):
    for _ in ("online", "offline"):
        table = sweep.plan(spec(suite="openml:CC18", exclude="huge"))
        assert table[["dataset", "task"]].values.tolist() == [
            ["openml-flowers-7", "classification"],
            ["openml-trees-8-width", "regression"],
        ]
        go_offline()


def test_reading_a_spec_downloads_no_data(suite):
    assert len(load_spec(spec(suite="openml:99")).sources) == 3
    assert all(path.startswith(API) for path in suite.requests)


def test_a_member_that_is_too_large_is_named_with_the_way_out(suite):
    with pytest.raises(InputError, match=r'(?s)openml-huge-9: .*the limit.*exclude = \["openml-huge-9"\]'):
        sweep.plan(spec(suite="openml:CC18"))


def test_a_member_that_openml_withholds_can_be_left_out(suite):
    del suite.bodies[f"{API}/data/9"]
    with pytest.raises(InputError, match=r'does not give openml:9.*exclude = \["openml:9"\]'):
        load_spec(spec(suite="openml:CC18"))
    assert len(load_spec(spec(suite="openml:CC18", exclude=["openml:9"])).sources) == 2


@pytest.mark.parametrize("status", [412, 503])
@pytest.mark.parametrize("path", [f"{API}/data/8", "/data/v1/download/8/trees.arff"])
def test_a_server_that_stays_busy_is_no_reason_to_exclude_a_member(suite, path, status):
    suite.busy[path] = [status] * 4
    with pytest.raises(InputError, match=r"busy or down.*Try again later") as caught:
        sweep.plan(spec(suite="openml:CC18", exclude="huge"))
    assert "exclude" not in str(caught.value)
    assert len(sweep.plan(spec(suite="openml:CC18", exclude="huge"))) == 2


def test_another_target_does_not_inherit_the_task(suite):
    override = {"flowers": {"target": "width"}}
    assert load(load_spec(spec(suite="openml:CC18", override=override)).sources[0]).task == "regression"


def test_a_suite_of_one_task_by_its_alias(suite):
    suite.add_suite("Tiny", {1: (7, "class", "Classification")})
    assert [source.name for source in load_spec(spec(suite="openml:Tiny")).sources] == ["openml-flowers-7"]


def test_init_and_hubness_take_a_name(suite):
    rows = [f"row{i},{i % 7},{'ab'[i % 2]}" for i in range(30)]
    suite.add_set(5, "people", arff(["who string", "x real", "class {a,b}"], rows))
    Path("spec.toml").write_text(text := sweep.init("openml:people"))
    assert 'name = "openml:5"' in text
    assert "# - from OpenML's people, version 1" in text
    assert sweep.plan("spec.toml")[["dataset", "inputs"]].values.tolist() == [["openml-people-5", 1]]
    Path("spec.toml").write_text(sweep.init("openml:s/99"))
    assert len(load_spec("spec.toml").sources) == 3
    assert sweep.hubness("openml:5", k=3, drop="who")["dataset"].tolist() == ["openml-people-5"]
