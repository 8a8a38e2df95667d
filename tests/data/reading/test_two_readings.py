"""Where a file can be read in two ways, the error has the key for each, and `init` writes one."""

import tomllib

import pytest

import sweep
from sweep.data.findings import Undecided

PRICES = "price;y\n980;5\n1.250;15\n1.075;25\n"
ROWS = [f"{i / 8},{'sm'[i % 2]},{i * 7 % 5}.5\n" for i in range(40)]


@pytest.mark.parametrize("mark", ".,")
def test_a_mark_before_three_digits(read, here, mark):
    text, keys = PRICES.replace(".", mark), {"target": "y", "task": "regression"}
    with pytest.raises(Undecided, match=f'(?s)1.075 can be read in two ways.*thousands = "{mark}".*decimal = "{mark}"'):
        read(text, **keys)
    assert read(text, thousands=mark, **keys).inputs[:, 0].tolist() == [980, 1250, 1075]
    assert read(text, decimal=mark, **keys).inputs[:, 0].tolist() == [980, 1.25, 1.075]
    assert read(text.replace("980", f"0{mark}980"), **keys).inputs[:, 0].tolist() == [0.98, 1.25, 1.075]
    (here / "data.csv").write_text(text)
    assert tomllib.loads(sweep.init("data.csv", **keys))["datasets"][0]["thousands"] == mark


@pytest.mark.parametrize(
    "strays",
    [{10: '0.1,"big,0.5\n', 35: '0.2,12",0.7\n'}, {10: '0.1,"big,0.5\n'}, {0: '0.1,"big,0.5\n', 1: '0.2,12",0.7\n'}],
)
def test_a_stray_quote(read, here, strays):
    text = "a,size,y\n" + "".join(strays.get(i, row) for i, row in enumerate(ROWS)) + '9,"s, or m",0.5\n'
    with pytest.raises(Undecided, match=rf"(?s)line {min(strays) + 2}\b.*multiline = false"):
        read(text, target="y")
    data = read(text, target="y", multiline=False)
    assert data.n_rows == 41
    assert {'"big', "s, or m"} < set(data.categories[1])
    assert tomllib.loads(sweep.init("data.csv", "y"))["datasets"][0]["multiline"] is False


def test_texts_of_several_lines_are_no_question(read):
    text = 'note,y\n"well, yes\nand no",1.5\nfine,2.5\nfine,0.5\n'
    assert read(text, target="y").categories[0] == ("fine", "well, yes\nand no")
    text = 'note,y\n"well, yes\nand no",p\nfine,q\nfine,p\n'
    assert read(text, target="y", multiline=True).n_rows == 3
