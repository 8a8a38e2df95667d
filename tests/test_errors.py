import pytest

import sweep


def test_a_warning_names_the_line_that_called_sweep(reference):
    with pytest.warns(sweep.SweepWarning) as warned:
        sweep.compare(reference, sweep.open(reference)["algorithm"].item(0), test="wilcoxon")
    assert {warning.filename for warning in warned} == {__file__}
