from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sweep.arrays import SparseRows
from sweep.data.catalogue import CATALOGUE
from sweep.data.content import content_of
from sweep.data.dataset import Source
from sweep.data.load import load

pytestmark = pytest.mark.filterwarnings("ignore:.*imputing", "ignore:.*(same inputs|time series|one side of)")
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "size": np.where(RNG.random(40) < 0.1, np.nan, RNG.normal(size=40).round(3)),
        "count": RNG.integers(3, size=40),
        "colour": RNG.choice(["red", "green", "blue"], 40),
        "kind": RNG.choice(["ash", "elm", "oak"], 40),
    }
)


@pytest.fixture
def content(read):
    return lambda table, **keys: content_of(read(table.to_csv(index=False), **{"target": "kind"} | keys))


def test_copies_have_one_content(content):
    assert {
        content(TABLE.sample(frac=1, random_state=1)),
        content(TABLE.iloc[:, ::-1].add_suffix("s"), target="kinds"),
        content(TABLE.assign(kind=TABLE["kind"].map({"ash": 9, "elm": 11, "oak": 2})), task="classification"),
        content(TABLE.assign(size=TABLE["size"].astype("float32").astype(float))),
        content(TABLE, categorical=("count",), scale="none", distance="manhattan"),
        content(TABLE[10:], test=TABLE[:10].to_csv(index=False)),
    } == {content(TABLE)}


def test_other_data_have_another(content):
    others = [TABLE, TABLE[1:], TABLE.drop(columns="count"), pd.concat([TABLE, TABLE[:1]])]
    others += [TABLE.assign(**{name: np.roll(TABLE[name], 1)}) for name in TABLE]
    assert len(set(map(content, others))) == len(others)
    assert content(TABLE, target="count", task="regression") != content(TABLE, target="count", task="classification")


def test_rules_on_one_grid_of_inputs_differ(dataset):
    x = np.array(list(product([0, 1], repeat=5)))
    a, b, c, d, _ = x.T
    rules = [a, a ^ b, a ^ b ^ c, a ^ b ^ c ^ d, a & b, a & b | c & d, a & b | b & c, a & b | a & c | b & c]
    assert len({content_of(dataset(rule.astype(str), x)) for rule in rules}) == len(rules)


def test_sparse_inputs_have_the_content_of_dense_ones(dataset):
    x = RNG.integers(3, size=(3000, 40)) * (RNG.random((3000, 40)) < 0.1)
    dense = dataset(RNG.normal(size=3000), x, categories={1: ("a", "b", "c")})
    sparse = type(dense)(**vars(dense) | {"inputs": SparseRows.of(x)})
    assert content_of(sparse) == content_of(dense) and (sparse.inputs.matrix.toarray() == x).all()


def test_texts_and_distances_count_in_any_order(dataset):
    points, order, labels = RNG.random(6), RNG.permutation(6), np.array(list("aabbab"))
    words = np.array(["ash", "elm", "oak", "yew", "fir", "box"])

    def contents(rows, classes):
        matrix, empty = np.abs(points[rows, None] - points[rows]), np.empty((6, 0))
        by_matrix = dataset(classes, empty, matrix=matrix, distance="precomputed")
        return content_of(by_matrix), content_of(dataset(classes, empty, texts=tuple(words[rows])))

    assert contents(order, labels[order]) == contents(np.arange(6), labels)
    assert set(contents(order, labels)).isdisjoint(contents(np.arange(6), labels))


def test_the_partitions_of_one_set_have_one_content(here, grid):
    header = "@relation t\n@attribute count integer [0, 2]\n@attribute kind {ash, elm, oak}\n@data\n"
    lines = TABLE[["count", "kind"]].to_csv(index=False, header=False).splitlines(keepends=True)
    Path("t.dat").write_text(header + "".join(lines))
    (whole,) = grid(path="t.dat").labels["dataset"]
    for folds in (2, 3):
        for fold, part in product(range(folds), ("tra", "tst")):
            rows = (line for i, line in enumerate(lines) if (i % folds == fold) == (part == "tst"))
            Path(f"t-{folds}-{fold + 1}{part}.dat").write_text(header + "".join(rows))
        (label,) = grid({"kind": "given"}, path=f"t-{folds}-*tra.dat").labels["dataset"]
        assert label["content"] == whole["content"] and len(label["definition"]["given_folds"]) == folds


def test_the_catalogues_editions_of_one_set_have_one_content(public_data):
    """The contents are stored in cubes, so this also holds them fixed."""
    by_content = {}
    for name, entry in CATALOGUE.items():
        if entry.n_rows in (178, 392, 517, 569, 1049):
            by_content.setdefault(content_of(load(Source(name=name))), []).append(name)
    assert sorted(map(sorted, by_content.values())) == [
        ["autoMPG6", "autoMPG8"],
        ["forestFires", "uci-forestfires"],
        ["mortgage"],
        ["sklearn-breast-cancer", "wdbc"],
        ["sklearn-wine", "wine"],
        ["treasury"],
    ]
