"""Folders and suites as many datasets."""

import re
import tomllib
import unicodedata
from pathlib import Path

import pytest

import sweep
from sweep.data.catalogue import CATALOGUE, SUITES
from sweep.data.load import load_all
from sweep.errors import InputError, SweepWarning
from sweep.spec.load import load_spec
from tests.data.splits.test_ready_made import write as write_fold

pytestmark = [pytest.mark.filterwarnings("error::sweep.errors.SweepWarning"), pytest.mark.usefixtures("here")]
GIVEN = {"kind": "given"}


def write(*names, target="y", start=0):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        rows = "".join(f"{(i * 7 + start) % 23}.5,{'ab'[i % 2]}\n" for i in range(20))
        Path(name).write_text(f"x,{target}\n{rows}")


def spec(*tables, splits=None, **keys):
    tables = [*tables, *([keys] if keys else [])]
    return {"datasets": tables, "algorithms": {"learner": "knn", "k": 1}, "splits": splits or {"repeats": 1}}


def sources(*tables, **keys):
    return {source.name: source for source in load_spec(spec(*tables, **keys)).sources}


@pytest.mark.parametrize(
    "each, files, names",
    [
        ("d", ["d/set10.csv", "d/set2.csv.gz", "d/a b[1].arff"], ["a_b_1", "set2", "set10"]),
        ("d/set*.csv", ["d/set1.csv", "d/other.csv"], ["set1"]),
        ("d/*/data.csv", ["d/a/data.csv", "d/b/data.csv"], ["a-data", "b-data"]),
        ("d/**", ["d/a/a.csv", "d/b/a.csv", "d/c.csv", "d/__MACOSX/c.csv", "d/s.zarr/0"], ["a", "b-a", "c"]),
        ("d[1]", [unicodedata.normalize("NFD", "d[1]/Zürich.csv")], ["Zürich"]),
        ("d", ["d/a.csv", "d/.a.csv", "d/~$a.xlsx", "d/.~lock.a.csv#", "d/a.csv~", "d/Thumbs.db"], ["a"]),
        ("d/*_train.csv", ["d/a_train.csv", "d/a_test.csv"], ["a_train"]),
        ("d", ["d/test.csv", "d/constrain.csv"], ["constrain", "test"]),
    ],
)
def test_names_come_from_each_file_alone(each, files, names):
    write(*files)
    assert list(sources(each=each)) == names


def test_a_pattern_as_path_still_joins_its_files():
    write("d/a.csv")
    write("d/b.csv", start=7)
    assert [data.n_rows for data in load_all(sources(path="d/*.csv", target="y").values())] == [40]
    with pytest.raises(InputError, match="write `each` in place of `path`"):
        sweep.plan(spec(path="d", target="y"))


@pytest.mark.slow
def test_a_folder_grows_and_equals_its_files_listed_by_hand(client):
    write("d/m.csv")
    sweep.run(spec(each="d", target="y"), "folder.zarr", client)
    write("d/a.csv", start=5)
    assert sweep.plan(spec(each="d", target="y"), "folder.zarr")["to_do"].tolist() == [1, 0]
    grown = sweep.resume("folder.zarr", client)
    listed = sweep.run(spec(*({"path": f"d/{name}.csv", "target": "y"} for name in "ma")), "listed.zarr", client)
    assert grown["accuracy"].equals(listed["accuracy"])


def test_what_is_left_out_is_said_until_it_is_excluded():
    others = ["README.txt", "a.names", "b.xyz", "p_test.csv", "p_train.csv", "sub/c.csv"]
    write("d/a.csv", *(f"d/{name}" for name in others))
    write_fold(1, "d/k-2-")
    with pytest.warns(SweepWarning) as caught:
        assert list(sources(each="d")) == ["a"]
    assert re.findall(r'"([\w./-]+)"[, ]', str(caught[0].message).partition("leaves out")[2]) == [
        *("README.txt", "a.names", "b.xyz", "k-2-1tra.dat", "k-2-1tst.dat", "p_test.csv", "p_train.csv", "sub/")
    ]
    exclude = ["README.txt", "*.names", "k-*", "p_*", "sub"]
    assert list(sources(each="d", exclude=exclude, format="csv")) == ["a", "b"]


def test_under_given_splits_pairs_and_folds_are_the_datasets():
    write("d/p_train.csv", "d/p_test.csv", "d/q/train.csv", "d/q/test.csv", "d/whole.csv", "d/lone_test.csv")
    for fold in (1, 2):
        write_fold(fold, "d/k-2-")
        write_fold(fold, "d/k-2x5-")
    with pytest.warns(SweepWarning, match=r'"lone_test.csv", "whole.csv" \(not a pair'):
        found = sources(each="d/**", splits=GIVEN)
    assert {
        name: (source.test_path and source.test_path.name, len(source.fold_files)) for name, source in found.items()
    } == {
        "k-2": (None, 2),
        "k-2x5": (None, 2),
        "p": ("p_test.csv", 0),
        "q": ("test.csv", 0),
    }
    assert list(sources(each="d/*_train.csv", splits=GIVEN)) == ["p"]


def test_keys_apply_to_each_and_overrides_to_those_that_they_fit():
    write("d/a.csv", "d/b1.csv", "d/b2.csv", "d/c.csv")
    override = {"b*": {"scale": "none"}, "b2.csv": {"name": "last", "scale": "minmax"}}
    found = sources(each="d", target="y", distance="cosine", override=override, exclude="c", prefix="my-")
    assert {name: source.scale for name, source in found.items()} == {
        "my-a": None,
        "my-b1": "none",
        "last": "minmax",
    }
    assert {(source.target, source.distance) for source in found.values()} == {("y", "cosine")}


def test_a_member_that_cannot_be_split_is_named_with_the_way_out():
    write("d/a.csv")
    Path("d/few.csv").write_text("x,y\n1,a\n2,b\n")
    with pytest.raises(InputError, match=r'(?s)^few: .*exclude = \["few"\]'):
        sweep.plan(spec(each="d", target="y", splits={"kind": "kfold"}))


def test_a_file_that_is_excluded_takes_no_other_with_it():
    write("d/a1.csv", "d/a[1].csv", "d/b", "d/b.csv", "d/c/x.csv", "d/c.csv")
    assert list(sources(each="d", exclude=["a[1].csv", "b", "c/"])) == ["a1", "b", "c"]


def test_a_broken_link_does_not_vanish():
    write("d/a.csv")
    Path("d/b.csv").symlink_to("not-fetched")
    with pytest.raises(InputError, match=r"^b: .*no readable file"):
        load_all(sources(each="d", target="y").values())


def test_the_examples_of_the_manual():
    write("data/a.csv")
    page = (Path(__file__).parents[2] / "docs/data.md").read_text().partition("## Many datasets at once")[2]
    folder, suites = (tomllib.loads(text)["datasets"] for text in re.findall(r"```toml\n(.*?)```", page, re.DOTALL))
    assert list(sources(*folder)) == ["a"]
    found = sources(*suites)
    assert (len(found), found["tae"].group, found["cosine-tae"].group) == (32 + 34, "Instructor", None)


def test_init_corrects_a_name():
    with pytest.raises(InputError, match="Did you mean 'keel-regression'"):
        sweep.init("keel-regresion")


def test_namesakes_are_refused_and_both_ways_out_work():
    write("d/a.csv", "d/a.tsv")
    with pytest.raises(InputError, match=r'"a.csv" and "a.tsv" would both be called "a". Set exclude = \["a.tsv"\]'):
        sources(each="d")
    assert list(sources(each="d", exclude=["a.tsv"])) == ["a"]
    assert list(sources(each="d", override={"a.tsv": {"name": "b"}})) == ["a", "b"]


def test_all_unusable_members_are_named_at_once_and_the_advice_works():
    write("d/a.csv")
    write("d/b.csv", target="other")
    Path("d/c.csv").write_text("x,y\n1,a\n2,a\n")
    with pytest.raises(InputError, match=r'(?s)^b: .*\nc: .*only one class.*exclude = \["b", "c"\].*override."b".KEY'):
        sweep.plan(spec(each="d", target="y"))
    table = sweep.plan(spec(each="d", target="y", exclude=["c"], override={"b": {"target": "other"}}))
    assert table["dataset"].tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"each": "nowhere"}, "is no folder, and fits no file"),
        ({"each": "d", "name": "x"}, "does not go with `each`.*Use `prefix`"),
        ({"each": "d", "suite": "sklearn"}, "does not go with `each`"),
        ({"each": "d", "exclude": "*"}, "no dataset is left"),
        ({"each": "d", "prefix": "a b"}, "a name holds up to 100"),
        ({"each": "d", "override": {"aa": {}}}, "override.\"aa\": no member has this name. Did you mean 'a'"),
        ({"each": "d", "override": {"a": {"scal": "none"}}}, "override.\"a\".scal = .*Did you mean 'scale'"),
        ({"each": "d", "override": {"a": {"path": "x"}}}, "cannot be set for one member"),
        ({"each": "d", "window": 3}, r'datasets\[0\]\["a"\].window = 3: applies only with'),
        ({"path": "d/a.csv", "exclude": "a"}, "applies only with `each` or `suite`"),
        ({"suite": "keel-regresion"}, "Did you mean 'keel-regression'"),
        ({"suite": "iris"}, 'write name = "iris"'),
        ({"name": "sklearn"}, 'Write suite = "sklearn"'),
        ({"suite": "sklearn", "exclude": "sklearn-win"}, "fits no member. Did you mean 'sklearn-wine'"),
        ({"suite": "sklearn", "splits": GIVEN}, "a suite has no ready-made splits"),
        ({"path": "catalogue:irs"}, "Did you mean 'iris'"),
    ],
)
def test_mistakes_are_explained(keys, message):
    write("d/a.csv")
    with pytest.raises(InputError, match=message):
        sources(**keys)


def test_the_members_of_released_suites_stay():
    sizes = {"keel-classification": 34, "keel-regression": 13, "uci-regression": 5, "sklearn": 3}
    assert {name: len(sources(suite=name)) for name in sizes} == sizes
    assert not SUITES.keys() & CATALOGUE.keys()
    assert set(SUITES) < set(sweep.list("suites")["name"])


def test_a_suite_twice_needs_a_prefix():
    with pytest.raises(InputError, match=r"another dataset has this name.*override.*`prefix`"):
        sources({"suite": "sklearn"}, {"name": "sklearn-wine", "scale": "none"})
    wine = {"suite": "sklearn", "exclude": ["*cancer", "*diabetes"]}
    found = sources(wine, wine | {"prefix": "again-"}, {"name": "mine", "path": "catalogue:sklearn-wine"})
    assert list(found) == ["sklearn-wine", "again-sklearn-wine", "mine"]
    assert len({data.fingerprint for data in load_all(found.values())}) == 1
    assert sources(name="mine", path="catalogue:dexter")["mine"].distance == "cosine"


def test_init_on_a_folder_writes_a_spec_that_plans_without_a_warning():
    write("d/a.csv", "d/a.tsv", "d/README.md")
    write("d/b.v2.csv", target="class")
    Path("d/broken.csv").write_text("x,y\n1,a\nabout 2,b\n")
    with pytest.warns(SweepWarning) as caught:
        Path("spec.toml").write_text(sweep.init("d"))
    assert [str(warning.message)[:24] for warning in caught] == ["broken.csv cannot be rea", "Check the keys that are "]
    assert sweep.plan("spec.toml")["dataset"].tolist() == ["a", "b.v2"]
    assert "override" not in sweep.init("d/a*.csv", target="y", each=True)


def test_init_on_a_folder_of_pairs_and_on_a_suite():
    write("d/p_train.csv")
    write("d/p_test.csv", start=7)
    Path("spec.toml").write_text(sweep.init("d", target="y"))
    assert sweep.plan("spec.toml")[["dataset", "rows"]].values.tolist() == [["p", 40]]
    Path("spec.toml").write_text(sweep.init("sklearn"))
    loaded = load_spec("spec.toml")
    assert tuple(source.name for source in loaded.sources) == SUITES["sklearn"]
    assert {"hwknn-k1", "ecknn-k1"} < {algorithm.label for algorithm in loaded.algorithms}


@pytest.mark.parametrize("name", ["sklearn", "."])
def test_hubness_describes_one_dataset(name):
    with pytest.raises(InputError, match="stands for many datasets"):
        sweep.hubness(name)
