"""The options of `rank` and `robustness`, which each make several kinds of table, and which of them go together."""

from collections.abc import Mapping
from dataclasses import dataclass

from sweep.analysis.contrasts import Testing
from sweep.errors import InputError, choices

_TESTS = ("wilcoxon", "bayes")


@dataclass(frozen=True)
class AcrossDatasets:
    """As the user gave them."""

    reference: str | None
    posthoc: str | None
    pairs: bool
    across_ratios: bool
    test: str | None
    correction: str
    alpha: float
    rope: float | None
    against: str | None = None  # for `robustness`

    def checked(self) -> "AcrossDatasets":
        """An option that the table would ignore is refused."""
        if self.reference is None:
            given = {"--test": self.test, "--rope": self.rope is not None, "--correction": self.correction != "holm"}
            _refuse(given, "is for the tests against one algorithm. Add --reference ALGORITHM, or choose a --posthoc.")
        else:
            given = {"--pairs": self.pairs, "--posthoc": self.posthoc not in (None, self.testing().test)}
            _refuse(given, "is for the ranks of all algorithms. Leave it out, or leave out --reference.")
        return self

    def testing(self) -> Testing:
        """Against a reference."""
        if self.test is not None and self.test not in _TESTS:
            raise InputError(f"--test {self.test}: not a test across datasets. {choices(self.test, _TESTS)}")
        return Testing(self.test or "wilcoxon", self.correction, self.alpha, self.rope)


def robustness_options(given: AcrossDatasets, across_datasets: bool) -> AcrossDatasets | Testing:
    """The second for the table that tests on each dataset."""
    if across_datasets or given.reference is not None:
        return given.checked()
    unused = {"--posthoc": given.posthoc, "--pairs": given.pairs, "--across-ratios": given.across_ratios}
    _refuse(unused, "is for the test across datasets. Add --across-datasets, or leave it out.")
    return Testing("corrected" if given.test is None else given.test, given.correction, given.alpha, given.rope)


def _refuse(given: Mapping[str, object], reason: str) -> None:
    if options := [option for option, value in given.items() if value]:
        raise InputError(f"{options[0]} {reason}")
