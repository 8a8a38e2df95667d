import json
from pathlib import Path

import numpy as np
import pytest

from sweep.data.catalogue import CATALOGUE
from sweep.spec.load import PRESETS, load_spec

MINIMAL = '[[datasets]]\npath = "data/my houses.csv"\ntarget = "price"\n\n[[algorithms]]\nlearner = "knn"\n'


@pytest.mark.parametrize("text", [MINIMAL, "\ufeff" + MINIMAL.replace("\n", "\r\n")], ids=["unix", "windows"])
def test_a_minimal_file_gets_the_defaults_and_paths_beside_it(tmp_path, text):
    (tmp_path / "mine.toml").write_bytes(text.encode())
    spec = load_spec(tmp_path / "mine.toml")
    assert (spec.name, spec.ratios, len(spec.splits), spec.predictions) == ("mine", [1.0], 10, True)
    assert spec.splitter.definition == {"seed": 0, "kind": "holdout", "test_size": 0.1, "stratify": True}
    assert [noise.label for noise in spec.noises] == ["none"]
    (source,) = spec.sources
    assert (source.name, source.path, source.scale) == ("my_houses", tmp_path / "data/my houses.csv", None)


def test_a_dict_may_hold_arrays_ranges_and_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    algorithms = [{"learner": "knn", "k": range(1, 4, 2)}]
    spec = load_spec(
        {"ratios": np.linspace(0.2, 1, 5), "datasets": [{"path": Path("a.csv")}], "algorithms": algorithms}
    )
    assert spec.ratios == [0.2, 0.4, 0.6, 0.8, 1.0]
    assert [algorithm.label for algorithm in spec.algorithms] == ["knn-k1", "knn-k3"]
    assert spec.sources[0].path == tmp_path / "a.csv"
    assert repr(load_spec(json.loads(json.dumps(spec.content)))) == repr(spec)


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_loads_by_name(name):
    assert load_spec(name).name == name


def test_demo_has_five_axes_and_needs_no_download():
    spec = load_spec("demo")
    assert min(map(len, (spec.sources, spec.splits, spec.ratios, spec.algorithms, spec.noises))) > 1
    assert {CATALOGUE[source.name].origin for source in spec.sources} == {"scikit-learn"}


def test_rbfn_vs_knn_is_the_papers_grid():
    spec = load_spec("rbfn-vs-knn")
    assert [CATALOGUE[source.name].origin for source in spec.sources] == ["KEEL"] * 12
    assert spec.splitter.definition == {"seed": 0, "kind": "holdout", "test_size": 0.1, "stratify": False}
    assert (len(spec.splits), spec.ratios) == (10, [0.2, 0.4, 0.6, 0.8, 1.0])
    knn = [f"knn-spam-k{k}-weights_auto" for k in (1, 3, 5)]
    assert [algorithm.label for algorithm in spec.algorithms] == ["rbfn-pam", "rbfn-spam", *knn]
