"""What counts as a change of the user's own code, in a file and in a notebook alike."""

import linecache
import shutil
import subprocess
import sys
import textwrap
from itertools import count
from pathlib import Path

import pytest

import sweep
from sweep.plugins import definitions, revisions
from sweep.spec.load import load_spec
from tests.store.harness import TINY, Sweep

pytestmark = pytest.mark.usefixtures("project")

SOURCE = '''
"""Two methods."""
import dataclasses, enum, functools, typing
import numpy as np
import helpers
from helpers import halved

SHARE = 0.5
OTHER_SHARE = 0.7
LIMITS = {"most": 30}
LIMITS["least"] = 2
STEPS = {}

class Side(enum.Enum):
    LEFT = 1

class Pair(typing.NamedTuple):
    first: int = 0

@dataclasses.dataclass
class Settings:
    """Of the method."""
    start: int = 0

    @property
    def doubled(self):
        "Twice."
        return 2 * self.start

def step(function):
    STEPS[function.__name__] = function
    return function

@step
def stride():
    return 1

@functools.cache
def count(n):
    return min(int(n * SHARE), LIMITS["most"])

def mine(y):
    """The first rows."""
    other = [row for row in range(Settings().doubled + Pair().first, count(len(y)), STEPS["stride"]())]
    assert Side.LEFT, f"{len(y):>{helpers.WIDTH}} rows"
    return np.array(other[: halved(len(other))])

def other(y):
    return np.arange(int(len(y) * OTHER_SHARE) + helpers.unused())

other.tasks = ["classification"]
'''
HELPERS = "WIDTH = 4\ndef halved(n): return n // 2\ndef unused(): return 0\n"
_cells = count()


def in_notebook(source):
    """As IPython runs a cell, whose source it keeps."""
    name, variables = f"<cell {next(_cells)}>", {"__name__": "__main__"}
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    sys.modules.pop("helpers", None)
    sys.path.insert(0, str(Path.cwd()))
    try:
        exec(compile(source, name, "exec", dont_inherit=True), variables)
    finally:
        del sys.path[0]
    return variables["mine"]


def in_file(source):
    Path("methods.py").write_text(source)
    return "methods:mine"


def study(selector, repeats=1):
    algorithms = {"learner": "knn", "k": 1, "selector": selector}
    return {
        "datasets": {"path": "kinds.csv", "target": "kind"},
        "splits": {"repeats": repeats},
        "algorithms": algorithms,
    }


def meaning(place, source, helpers=HELPERS):
    Path("helpers.py").write_text(helpers)
    algorithm = load_spec(study(place(source))).algorithms[0]
    return algorithm.definition, algorithm.revisions


@pytest.fixture(autouse=True)
def no_stale_modules(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in ("helpers", "lablib"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("place", [in_file, in_notebook])
@pytest.mark.parametrize(
    ("old", "new", "is_change"),
    [
        ("SHARE = 0.5", "SHARE = 0.6", True),
        ('"most": 30', '"most": 31', True),
        ('["least"] = 2', '["least"] = 3', True),
        ("LEFT = 1", "LEFT = 2", True),
        ("first: int = 0", "first: int = 1", True),
        ("start: int = 0", "start: int = 1", True),
        ("2 * self", "3 * self", True),
        ("    return 1", "    return 2", True),
        ("min(int", "max(int", True),
        ("[: halved", "[1: halved", True),
        ("import numpy as np", "import numpy.ma as np", True),
        ("WIDTH = 4", "WIDTH = 5", True),
        ("n // 2", "n // 3", True),
        ("SHARE = 0.5", "# half\n\nSHARE = (\n    0.50\n)", False),
        ('"""Two methods."""', "", False),
        ('"""The first rows."""', "# The first rows.", False),
        ('"""Of the method."""', '"Its settings."', False),
        ('"Twice."', "", False),
        ('LIMITS["most"])', "LIMITS['most'],)", False),
        ("OTHER_SHARE = 0.7", "OTHER_SHARE = 0.8", False),
        ("np.arange(int(", "np.ones(int(", False),
        ('["classification"]', '["regression"]', False),
        ("import halved", "import unused, halved\nimport scipy", False),
        ("unused(): return 0", "unused(): return 1", False),
        ("WIDTH = 4", "def new(): ...\nWIDTH = 4  # columns", False),
    ],
)
def test_only_an_edit_of_what_a_method_uses_is_a_change(place, old, new, is_change):
    assert (SOURCE + HELPERS).count(old) == 1
    edited = meaning(place, SOURCE.replace(old, new), HELPERS.replace(old, new))
    assert (edited != meaning(place, SOURCE)) == is_change


def test_a_fingerprint_is_the_same_in_every_version_of_python_and_of_sweep():
    """These are the values of 3.11, 3.12 and 3.13. Other values would outdate every cube with the user's own code."""
    assert meaning(in_file, SOURCE)[1]["methods:mine"] == "1195238cb0c64a03"
    assert meaning(in_notebook, SOURCE)[0]["selector"] == "python:mine#e3fc9f64ab461476"


def test_an_object_from_an_older_cube_is_not_said_to_be_edited():
    spec = study(in_notebook("N = 9\ndef mine(y): return range(N)"))
    released = Sweep(algorithms=spec["algorithms"])
    (label,) = released.grid.labels["algorithm"]
    del label["revisions"]["fingerprints for all tasks"]
    label["definition"]["selector"], label["revisions"]["`N` in mine"] = f"python:mine#{'0' * 16}", "0" * 16
    store, spec = released.run("old.zarr"), TINY | {"algorithms": spec["algorithms"]}
    with pytest.raises(sweep.InputError, match=r"(?s)cannot tell whether.*--recompute.*--keep-results") as refusal:
        sweep.run(spec, store)
    assert "has changed" not in str(refusal.value)
    assert (sweep.run(spec, store, keep_results=True)["run"] == 0).all()


def text_of(files, name):
    for file, source in files.items():
        Path(file).parent.mkdir(exist_ok=True)
        Path(file).write_text(textwrap.dedent(source))
    return definitions.Definitions([tuple(name.split("."))], Path.cwd()).text


@pytest.mark.parametrize(
    ("files", "is_change"),
    [
        ({"m.py": "N = 0\ndef setup():\n global N\n N = 1\ndone = setup()\ndef f(): return N"}, True),
        ({"m.py": "import os\nos.environ['N'] = '1'\ndef f(): ..."}, True),
        ({"m.py": "import numpy\nnumpy.random.seed(1)\ndef f(): ..."}, True),
        ({"m.py": "T = {}\nt = T\nt['n'] = 1\ndef f(): return T"}, True),
        ({"m.py": "T = {}\ndef fill(t): t['n'] = 1\ndone = fill(T)\ndef f(): return T"}, True),
        ({"m.py": "T = {}\ndef read(t): return t, 1\nother = read(T)\ndef f(): return T"}, False),
        ({"m.py": "T = []\nt = T\nt += [1]\ndef f(): return T"}, True),
        ({"m.py": "class B: ...\nclass C(B): n = 1\ndef f(): return B.__subclasses__()"}, True),
        ({"m.py": "print('version 1')\ndef f(): ..."}, False),
        ({"m.py": "def f(): ...\nfor g in [f]: g.n = 1"}, True),
        ({"m.py": "def g(): return 1\ndef f(): return globals()['g']()"}, True),
        ({"m.py": "import h\ndef f(): return getattr(h, 'g')", "h.py": "g = 1"}, True),
        ({"m.py": "from h import *\ndef f(): return g", "h.py": "g = 1"}, True),
        ({"m.py": "import h, patch\ndef f(): return h.g", "h.py": "g = 0", "patch.py": "import h\nh.g = 1"}, True),
        ({"m.py": "from h import f", "h.py": "from math import log1p as f"}, True),
        ({"m/__init__.py": "from .f import f", "m/f.py": "def f(): return 1"}, True),
        ({"m/__init__.py": "from .f import f", "m/f.py": "def f(): ...\ndef g(): return 1"}, False),
        ({"m/__init__.py": "from ._compiled import *\nfrom .a import *", "m/a.py": "f = 1"}, True),
        ({"m/__init__.py": "from .a import f", "m/a.py": "from . import b\nf = b.n", "m/b.py": "n = 1"}, True),
        ({"m.py": "def f(): ...\nif __name__ == '__main__': print(1)"}, False),
        ({"m.py": "with open('a') as h: A = h.read()\nwith open('b1') as h: B = h.read()\nf = A"}, False),
        ({"m.py": "N = 2\ndef make(n): return n * N\nf = make(3)\ng = make(1)"}, False),
    ],
)  # fmt: skip
def test_what_runs_on_import_counts_if_it_can_reach_the_method(files, is_change):
    edited = {file: source.replace("log1p", "log").replace("1", "4") for file, source in files.items()}
    assert (text_of(files, "m.f") != text_of(edited, "m.f")) == is_change


def test_lambdas_on_one_line_and_a_source_that_was_edited_after_it_ran():
    source = "pair = lambda y: y == 0, lambda y: (lambda: y == 1)()\nmine = pair[{}]"
    assert meaning(in_notebook, source.format(0))[0] != meaning(in_notebook, source.format(1))[0]
    assert meaning(in_notebook, source.format(0)) == meaning(in_notebook, "mine = lambda y: y==0")
    assert meaning(in_notebook, source.format(1)) == meaning(in_notebook, "mine = lambda y: (lambda: y==1)()")

    def edited_later(source):
        function = in_notebook(source)
        linecache.cache[function.__code__.co_filename][2][:] = ["def mine(y): return y == 1"]
        return function

    assert meaning(edited_later, "def mine(y): return y == 0") != meaning(in_notebook, "def mine(y): return y == 1")


def test_the_state_of_a_generator_is_no_change_unless_it_is_an_estimators_seed():
    source = "import numpy, random\nA, B = numpy.random.default_rng(), random.Random()\n"
    source += "def mine(y): return A.random(len(y)) < B.random()"
    assert meaning(in_notebook, source) == meaning(in_notebook, source)
    source = "from numpy.random import RandomState\nfrom imblearn.under_sampling import RandomUnderSampler\n"
    source += "mine = RandomUnderSampler(random_state=RandomState({}))"
    first, again, second = (meaning(in_notebook, source.format(seed)) for seed in (1, 1, 2))
    assert first == again != second


def printed_by(python, script):
    Path("script.py").write_text(script)
    return subprocess.run([python, "script.py"], capture_output=True, text=True, check=True).stdout


@pytest.mark.slow
def test_a_tensor_and_a_network_have_one_fingerprint_in_every_process():
    pytest.importorskip("torch")
    script = f"""if True:
        import torch
        from sweep.spec.load import load_spec
        torch.manual_seed(0)
        W, NET = torch.arange(6.0, dtype=torch.bfloat16).reshape(2, 3).T, torch.nn.Linear(3, 2)
        def mine(y): return W, NET
        for change in (lambda: None, lambda: NET(torch.ones(3)), lambda: W.add_(1), lambda: NET.bias.data.zero_()):
            change()
            spec = load_spec({study(None)} | dict(algorithms=dict(learner="knn", selector=mine)))
            print(spec.algorithms[0].definition)
    """
    lines = printed_by(sys.executable, script).splitlines()
    assert lines == printed_by(sys.executable, script).splitlines()
    assert lines[0] == lines[1] and len(set(lines)) == 3


def install(version):
    shutil.rmtree("site-packages", ignore_errors=True)
    (about := Path(f"site-packages/lablib-{version}.dist-info")).mkdir(parents=True)
    (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: lablib\nVersion: {version}\n")
    (about / "top_level.txt").write_text("lablib\n")
    Path("site-packages/lablib.py").write_text("N = 9\n")
    revisions._distributions.cache_clear()


@pytest.mark.parametrize("place", [in_file, in_notebook])
@pytest.mark.parametrize("source", ["import lablib\ndef mine(y): lablib.N", "def mine(y):\n from lablib import N\n N"])
def test_the_version_of_a_library_counts_for_the_methods_that_use_it(place, source, monkeypatch):
    for version in ("1.0", "2.0"):
        install(version)
        monkeypatch.syspath_prepend("site-packages")
        assert meaning(place, source)[1]["lablib"] == version
    assert "lablib" not in meaning(place, source.replace("mine", "other") + "\ndef mine(y): ...")[1]


READERS = """
import functools, json, os, pathlib

with open("early.json") as file:
    EARLY = json.load(file)

@functools.cache
def late():
    return json.loads(pathlib.Path(__file__).with_name("late.json").read_text())

def early(y): return range(EARLY)
def first(y): return range(late())
def second(y): return range(late() + 1)

def writing(y):
    if not os.path.exists("cache.json"):
        pathlib.Path("cache.tmp").write_text("7")
        os.replace("cache.tmp", "cache.json")
    os.makedirs("logs", exist_ok=True)
    for i in range(50):
        pathlib.Path(f"logs/{os.getpid()}-{i}.txt").write_text("called")
    with open("log.txt", "a") as log:
        log.write(str(len(open("log.txt").read())))
    return range(json.load(open("cache.json")))

def reading_the_cache(y): return range(len(open("cache.json").read()) + 5)
"""


@pytest.mark.slow
def test_the_files_that_a_method_reads_count_and_those_that_it_writes_do_not():
    Path("methods.py").write_text(READERS)
    for name in ("early", "late", "sent", "cache"):
        Path(f"{name}.json").write_text("8")
    sent = in_notebook("def mine(y): return range(int(open('sent.json').read()))")
    names = ["early", "first", "second", "reading_the_cache", "writing"]

    def run(repeats, **options):
        return sweep.run(
            study([*(f"methods:{name}" for name in names), sent], repeats), "cube.zarr", workers=1, **options
        )

    def outdated():
        with pytest.raises(sweep.InputError) as refusal:
            run(2)
        return [line for line in str(refusal.value).splitlines() if line.startswith("  - ")]

    Path("cache.json").unlink()
    names.reverse()
    assert (run(1)["status"] == 1).all()
    Path("cache.json").write_text("12")
    labels = {label["label"]: label for label in run(2).attrs["labels"]["algorithm"]}
    assert len(labels["knn-methods.writing-k1"]["revisions"]) < 30
    Path("cache.json").unlink()
    for file, users in {
        "early": "methods.early",
        "late": "methods.second-k1, knn-methods.first",
        "sent": "mine",
    }.items():
        Path(f"{file}.json").write_text("9")
        (line,) = outdated()
        assert line.startswith(f"  - algorithm knn-{users}-k1: the file {file}.json has changed")
        Path(f"{file}.json").write_text("8")

    Path("late.json").write_text("10")
    Path("sent.json").rename("gone.json")
    assert "the file sent.json is missing" in outdated()[1]
    Path("gone.json").rename("sent.json")
    cube = run(2, recompute=True)
    assert cube["n_prototypes"].isel(split=0).values.ravel().tolist()[2:] == [11, 10, 8, 8]
    Path("early.json").write_text("8 ")
    assert run(2, keep_results=True)["run"].equals(cube["run"])
    sweep.copy("cube.zarr", "copy.zarr")  # which checks every digest


@pytest.mark.slow
def test_a_file_that_is_edited_during_a_run_is_not_passed_over():
    Path("n.txt").write_text("8")
    source = "import os\ndef mine(y):\n n = int(open('n.txt').read())\n os.system('echo 9 > n.txt')\n return range(n)"
    spec = study(in_file(source), 2)
    with pytest.raises(sweep.RunError, match=r"the file n\.txt changed during the run"):
        sweep.run(spec, "cube.zarr", workers=1)
    with pytest.raises(sweep.InputError, match=r"the file n\.txt changed during an earlier run"):
        sweep.run(spec, "cube.zarr", workers=1)


def test_a_cube_that_knows_a_module_by_all_its_files_goes_on_while_they_are_the_same():
    source = "def mine(y): return range(9)\n"
    keys = {"algorithms": study(in_file(source))["algorithms"]}
    released = Sweep(**keys)
    released.grid.labels["algorithm"][0]["revisions"]["methods:mine"] = revisions.digest(
        {"methods.py": source.encode()}
    )
    shutil.copytree(released.run("old.zarr"), "other.zarr")
    Sweep(**keys).run("old.zarr")
    in_file(source + "# a comment")
    assert (sweep.open(Sweep(**keys).run("old.zarr"))["run"] == 0).all()
    with pytest.warns(sweep.SweepWarning, match="(?s)the code of methods:mine has changed.*--keep-results"):
        sweep.plan(released.grid.spec.content, "other.zarr")
