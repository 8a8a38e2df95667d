"""The options of the tests, and which of them go together."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from sweep.errors import InputError, choices
from sweep.stats.differences import TESTS, DifferenceTest
from sweep.stats.multiple_comparisons import CORRECTIONS
from sweep.stats.signed_rank import least_p

DEFAULT_ROPE = 0.01
POSTHOC = {"nemenyi": "Nemenyi's test", "wilcoxon": "Wilcoxon's test with Holm's correction"}


def check_posthoc(posthoc: str) -> None:
    if posthoc not in POSTHOC:
        raise InputError(f"--posthoc {posthoc}: not known. {choices(posthoc, POSTHOC)}")


def check_alpha(alpha: object) -> None:
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 0.5:
        raise InputError(f"--alpha {alpha}: should be above 0 and below 0.5, such as 0.05.")


@dataclass(frozen=True)
class Testing:
    test: str
    correction: str = "none"
    alpha: float = 0.05
    rope: float | None = None

    def __post_init__(self) -> None:
        for option, value, allowed in (("test", self.test, TESTS), ("correction", self.correction, CORRECTIONS)):
            if value not in allowed:
                raise InputError(f"--{option} {value}: not known. {choices(value, allowed)}")
        check_alpha(self.alpha)
        if self.rope is not None and not self.bayes:
            raise InputError("--rope is for --test bayes only. Add that, or leave it out.")
        if not isinstance(self.width, Real) or not 0 <= float(self.width) < np.inf:
            raise InputError(f"--rope {self.rope}: should be a number from 0, such as 0.01.")

    @property
    def method(self) -> DifferenceTest:
        return TESTS[self.test]

    @property
    def level(self) -> str:
        """Of the intervals, such as "95%"."""
        return f"{100 * (1 - self.alpha):g}%"

    @property
    def bayes(self) -> bool:
        return self.test == "bayes"

    @property
    def width(self) -> float:
        return DEFAULT_ROPE if self.rope is None else self.rope

    def can_find(self, n_pairs: int, n_tests: int = 1) -> bool:
        """Whether Wilcoxon's test of so many pairs can be significant at all, as one of so many tests."""
        return least_p(n_pairs) * (max(n_tests, 1) if self.correction == "holm" else 1) < self.alpha

    def corrected_for(self, family: str) -> str:
        return f"Holm's correction over {family}" if self.correction == "holm" else f"No correction for {family}"

    def columns(self) -> dict[str, object]:
        """Those that state the options in every row of a table."""
        if self.bayes:
            return {"test": self.test, "correction": "none", "alpha": self.alpha, "rope": self.width}
        return {"test": self.test, "correction": self.correction, "alpha": self.alpha}


def across_datasets_tests(
    reference: str | None,
    posthoc: str | None,
    pairs: bool,
    test: str | None,
    correction: str,
    alpha: float,
    rope: float | None,
) -> dict[str, Any]:
    """Those that apply: the options of `rank`, or against a reference those of a `Testing`."""
    if reference is None:
        given = {"--test": test, "--rope": rope is not None, "--correction": correction != "holm"}
        refuse(given, "is for the tests against one algorithm. Add --reference ALGORITHM, or choose a --posthoc.")
        return {"posthoc": "nemenyi" if posthoc is None else posthoc, "alpha": alpha, "pairs": pairs}
    if (test := "wilcoxon" if test is None else test) not in (allowed := ("wilcoxon", "bayes")):
        raise InputError(f"--test {test}: not a test across datasets. {choices(test, allowed)}")
    given = {"--pairs": pairs, "--posthoc": posthoc not in (None, test)}
    refuse(given, "is for the ranks of all algorithms. Leave it out, or leave out --reference.")
    return vars(Testing(test, correction, alpha, rope))


def refuse(given: Mapping[str, object], reason: str) -> None:
    """The first of these options that is set, which the table would ignore."""
    if options := [option for option, value in given.items() if value]:
        raise InputError(f"{options[0]} {reason}")
