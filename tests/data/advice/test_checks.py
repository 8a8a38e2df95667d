import numpy as np
import pandas as pd
import pytest

from sweep.errors import InputError, SweepWarning

pytestmark = pytest.mark.filterwarnings("error")

RNG, N = np.random.default_rng(0), 40
BASE = pd.DataFrame({"x": RNG.normal(size=N), "y": RNG.uniform(1, 100, N).round(2)})
CLASSES = np.array(list("abc"))[np.arange(N) % 3]
SUSPECTS = {
    "row": (RNG.permutation(N), "an identifier"),
    "serial": (np.arange(500, 500 + N), "an identifier"),
    "PassengerId": (np.arange(N) * 7, "an identifier"),
    "code": ([f"A-{i}" for i in range(N)], "an identifier"),
    "patient_id": (np.arange(N) // 2, r'an identifier that rows share \(group = "patient_id"'),
    "remark": ([f"seen on day {i} again" for i in range(N)], "free text"),
    "sold": ([f"2024-01-{i % 5 + 1:02}" for i in range(N)], "dates"),
    "weight": ([f"{i % 15} kg" for i in range(N)], "numbers with a unit"),
    "same": (BASE["y"], "a copy of the target"),
    "dollars": ((BASE["y"] * 1.1).round(1), "a copy of the target"),
    "minus log": (-np.log(BASE["y"]), "a copy of the target"),
}


@pytest.mark.parametrize("name", SUSPECTS)
def test_a_suspect_column_draws_a_warning_that_drop_ends(read, name):
    values, finding = SUSPECTS[name]
    text = BASE.assign(**{name: values}).to_csv(index=False)
    with pytest.warns(SweepWarning, match=rf"'{name}' .*looks like {finding}.*drop = \[\"{name}\"\]") as caught:
        read(text, target="y")
    assert len(caught) == 1
    read(text, target="y", drop=(name,))


@pytest.mark.parametrize("copy", [np.arange(N) % 3 * -5, np.strings.upper(CLASSES)])
def test_classes_under_other_names_are_a_copy(read, copy):
    with pytest.warns(SweepWarning, match="'copy' looks like a copy"):
        read(BASE.assign(y=CLASSES, copy=copy).to_csv(index=False), target="y")


@pytest.mark.parametrize("y", [BASE["y"], CLASSES])
def test_honest_columns_draw_none(read, y):
    honest = {"humid": np.arange(N) * 3, "close": BASE["y"] + RNG.normal(size=N), "big": BASE["y"] > 50, "one": 1}
    read(BASE.assign(y=y, store_id=np.arange(N) % 4, **honest).to_csv(index=False), target="y")


def test_warnings_do_not_flood(read):
    with pytest.warns(SweepWarning) as caught:
        read(BASE.assign(**{f"c{i}": BASE["y"] for i in range(25)}).to_csv(index=False), target="y")
    assert len(caught) == 11 and "15 more" in str(caught[-1].message)


TABLE = "name,x,y\na,1,0.5\nb,2,1.5\na,3,1\nb,4,2\n"


@pytest.mark.parametrize("last", ["Total,,9", "AVERAGE:,2.5,1.25", "all,10,5", ",,5"])
@pytest.mark.parametrize("drop", [(), ("name",)])
def test_a_row_of_totals(read, last, drop):
    with pytest.warns(SweepWarning) as caught:
        read(TABLE + last, target="y", drop=drop)
    assert any("line 6 looks like a total" in str(warning.message) for warning in caught)


def test_a_category_called_total_is_none(read):
    read(TABLE.replace("b,", "total,"), target="y")


@pytest.mark.parametrize("last, advice", [("a,Total,5", "sums up the others"), ("name,x,y", "header is repeated")])
def test_words_below_numbers(read, last, advice):
    with pytest.raises(InputError, match=f"line 6: .*{advice}"):
        read(TABLE + last, target="y")


def test_points_that_may_stand_between_thousands(read):
    with pytest.warns(SweepWarning, match=r"such as 1\.250 is read as a decimal mark"):
        read("x;y\n1.250;a\n980;b\n", target="y")
    read("x;y\n1.250;a\n980;b\n", target="y", decimal=".")
    read("x;y\n1.250;a\n0.980;b\n", target="y")
