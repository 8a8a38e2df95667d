"""Generated tables come back as they were written, and damaged files give a dataset or our own error."""

import csv
import io
import os
import random
import time
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import sweep
from sweep.errors import InputError

pytestmark = pytest.mark.filterwarnings("error", "ignore::sweep.errors.SweepWarning")
quick = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])

NUMBERS = st.floats(-1e150, 1e150)
WORDS = st.text("abé ,;\t|'\"\\%{}\n", min_size=1, max_size=6).map(lambda text: f"w{text}w")
ROWS = st.lists(st.tuples(NUMBERS | st.none(), WORDS, NUMBERS), min_size=2, max_size=6)


def assert_holds(data, rows):
    x, words, y = zip(*rows, strict=True)
    np.testing.assert_array_equal(data.inputs[:, 0], np.array(x, float))
    assert tuple(data.categories[1][int(code)] for code in data.inputs[:, 1]) == words
    assert tuple(data.target) == y


@quick
@given(ROWS, st.sampled_from(",;\t|"), st.sampled_from(".,"), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_what_the_csv_module_writes_is_read_back(read, rows, sep, decimal, end, titled):
    def spelled(value):
        return repr(value).replace(".", decimal) if isinstance(value, float) else value

    text = io.StringIO()
    title = [["Report of 2024"], []] * titled
    csv.writer(text, delimiter=sep, lineterminator=end).writerows([*title, "xwy", *(map(spelled, row) for row in rows)])
    assert_holds(read(text.getvalue(), target="y", keep=("w",), task="regression", decimal=decimal), rows)


@quick
@given(ROWS, st.sampled_from(["a.arff", "a.dat"]))
def test_what_another_arff_writer_writes_is_read_back(read, rows, file):
    from sklearn.externals import _arff

    declared = [("x", "REAL"), ("a word", sorted({word for _, word, _ in rows})), ("y", "REAL")]
    assert_holds(
        read(_arff.dumps({"relation": "r", "attributes": declared, "data": rows}), file, keep=("a word",)), rows
    )


HEADER = "@relation r\n@attribute 'a b' real [0, 9]\n@attribute c {u, 'v w'}\n@attribute y {p, q}\n"
SAMPLES = {
    "a.csv": ('Title\n\nid;x;"c";y\n1;1,5;"u\nv";p\n2;?;w;q\n3;-4e2;w;p\n4;7;u;q\n', {"target": "y"}),
    "b.csv": ("1,2.5,u,0.5\n3,,v,1.5\n5,6,u,2.5\n", {"target": "column4", "header": False, "group": "column3"}),
    "a.dat": (HEADER + "@inputs 'a b', c\n@outputs y\n@data\n1, u, p\n<null>, 'v w', q\n3, u, p\n", {}),
    "a.arff": (HEADER + "@data\n1,u,p % note\n{0 2, 1 'v w', 2 q}\n?,u,q\n{}\n", {}),
    "a_TRAIN.tsv": ("1\t0.5\t2\tNaN\n2\t3\t4\t5\n1\t6\n", {"distance": "dtw"}),
    "a.svm": ("0.5 1:2 3:4 # note\n1.5 qid:1 2:1\n2.5\n", {}),
    "m.csv": (",a,b,c\na,0,1,2\nb,1,0,3\nc,2,3,0\n", {"target": "y", "distance": "precomputed"}),
}
PIECES = [*",;\t \n\r\"'\\{}[]%@?:.-e_\0é\ufeff²\x1c\x85", "", "inf", "1e999", "@data\n", "y", "9" * 30, "\n\n", ",,"]
# SWEEP_FUZZ_SECONDS gives each sample that long, in place of a fixed number of rounds.
SECONDS = float(os.environ.get("SWEEP_FUZZ_SECONDS", 0))


def damaged(text, rng):
    for _ in range(rng.randint(1, 4)):
        start, other = rng.randint(0, len(text)), rng.randint(0, len(text))
        piece = rng.choice(PIECES) if rng.random() < 0.8 else text[other : other + rng.randint(1, 20)]
        text = text[:start] + piece + text[start + rng.choice([0, 0, 1, 1, 3, 20, 200]) :]
    return text


@pytest.mark.slow
@pytest.mark.parametrize("file", SAMPLES)
def test_damage_gives_a_dataset_or_our_error(read, tmp_path, file):
    (sample, options), rng, outcomes = SAMPLES[file], random.Random(file), set()
    deadline, rounds, path = time.monotonic() + (SECONDS or 10), 0, tmp_path / file
    while time.monotonic() < deadline and (SECONDS or rounds < 200):
        rounds += 1
        path.write_text(text := damaged(sample, rng))
        try:
            if file == "m.csv":
                data = read("y\np\nq\np\n", matrix=path, **options)
                assert (data.matrix == data.matrix.T).all() and data.matrix.shape == (3, 3)
            else:
                with suppress(InputError):
                    sweep.init(path)
                data = read(None, path=path, **options)
            assert len(data.inputs) == data.n_rows > 1 and len(data.classes) != 1
            assert np.isfinite(data.target).all() and not np.isinf(data.inputs).any() and data.fingerprint
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
        except Exception as error:
            pytest.fail(f"{text!r}: {error!r}")
    assert outcomes == {"read", "refused"}
