"""The three kinds of finding, whoever emits them."""

import pytest

from sweep.data.dataset import Source
from sweep.data.findings import Reading, Undecided, ask, collected, remark, taken
from sweep.errors import InputError, SweepWarning

SOURCE = Source(name="d", drop=("a",))


def test_a_reading_that_was_taken_names_the_key_that_undoes_it():
    with pytest.warns(SweepWarning) as said, collected(SOURCE) as found:
        taken("b is an input", undo={"drop": ["b"]})
        remark("b is odd")
    assert [str(one.message) for one in said] == ['b is an input. To undo that, set drop = ["a", "b"].', "d: b is odd."]
    assert found.remarks == ["b is odd."]


def test_one_error_lists_every_question_and_then_the_error_that_ended_the_reading():
    def read():
        for name in "bcb":
            ask(f"{name} is odd", Reading("If it is no input", {"drop": [name]}), Reading("Otherwise mend it"))
        raise InputError("Too few rows.")

    with pytest.raises(Undecided) as error, collected(SOURCE):
        read()
    assert str(error.value).splitlines() == [
        "b is odd.",
        '  If it is no input, set drop = ["a", "b"].',
        "  Otherwise mend it.",
        "c is odd.",
        '  If it is no input, set drop = ["a", "c"].',
        "  Otherwise mend it.",
        "Too few rows.",
    ]
