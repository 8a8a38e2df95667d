import pytest

from sweep.errors import InputError, SweepWarning

pytestmark = pytest.mark.filterwarnings("error")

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
