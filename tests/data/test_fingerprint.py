import pytest

TEXT = "x,colour,y\n0,red,a\n1.5,blue,b\n2,red,a\n"


def test_only_the_values_count(read):
    keel = "@attribute u real\n@attribute v {red, blue}\n@attribute w {b, a}\n@data\n" + TEXT.split("\n", 1)[1]
    copies = [
        read(TEXT, "moved.csv", target="y"),
        read(TEXT.replace("\n", "\r\n"), target="y"),
        read(TEXT.replace("1.5", "15e-1").replace("0,", "-0.0,"), target="y"),
        read(keel, "data.dat"),
    ]
    assert {data.fingerprint for data in copies} == {read(TEXT, target="y").fingerprint}


@pytest.mark.filterwarnings("ignore::sweep.errors.SweepWarning")
@pytest.mark.parametrize(
    "old, new",
    [
        ("1.5", "1.5000000000000002"),
        ("0,", "?,"),
        ("2,red", "2,blue"),
        ("blue", "green"),
        ("2,red,a", "2,red,b"),
        (",b\n", ",c\n"),
        ("0,red,a\n1.5,blue,b", "1.5,blue,b\n0,red,a"),
        ("y\n", "y\n7,red,\n"),  # dropped, but the cube's row numbers move
    ],
)
def test_any_changed_value_counts(read, old, new):
    assert read(TEXT.replace(old, new), target="y").fingerprint != read(TEXT, target="y").fingerprint


def test_the_border_between_training_and_test_file_counts(read):
    early = read("x,y\n1,a\n", test="x,y\n2,b\n3,a\n", target="y")
    late = read("x,y\n1,a\n2,b\n", test="x,y\n3,a\n", target="y")
    assert early.fingerprint != late.fingerprint


def test_the_recipe_is_frozen_because_cubes_resume_by_it(read):
    assert read(TEXT, target="y").fingerprint == "8f9bef2a04840e2f058ca257a7533b427498f1e4335e7e5e2ede3dcecda9b0e7"
