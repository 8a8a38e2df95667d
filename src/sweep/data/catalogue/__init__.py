"""Datasets known by name."""

from dataclasses import dataclass

from sweep.arrays import Task


@dataclass(frozen=True)
class Uci:
    archive: str  # its address, after the publisher's base
    files: str  # a pattern, below uci/
    target: str
    credit: str
    unused: tuple[str, ...] = ()
    header: bool = True


@dataclass(frozen=True)
class Entry:
    """A set is KEEL's, unless it has a loader or is UCI's."""

    task: Task
    n_rows: int
    n_inputs: int
    loader: str | None = None  # in sklearn.datasets
    uci: Uci | None = None

    @property
    def origin(self) -> str:
        return "scikit-learn" if self.loader else f"UCI ({self.uci.credit})" if self.uci else "KEEL"


def _wine(colour: str) -> Uci:
    return Uci("186/wine+quality.zip", f"winequality-{colour}.csv", "quality", "Cortez et al. 2009")


_PARKINSONS = Uci(
    "189/parkinsons+telemonitoring.zip",
    "parkinsons_updrs.data",
    "total_UPDRS",
    "Tsanas and Little 2009",
    unused=("subject#", "age", "sex", "test_time", "motor_UPDRS"),
)
_FIRES = Uci("162/forest+fires.zip", "forestfires.csv", "area", "Cortez and Morais 2007")
_BLOGS = Uci("304/blogfeedback.zip", "BlogFeedback/blogData_test-*.csv", "column281", "Buza 2014", header=False)

CATALOGUE = {
    "dermatology": Entry("classification", 358, 34),
    "glass": Entry("classification", 214, 9),
    "heart": Entry("classification", 270, 13),
    "wdbc": Entry("classification", 569, 30),
    "wine": Entry("classification", 178, 13),
    "yeast": Entry("classification", 1484, 8),
    "autoMPG8": Entry("regression", 392, 7),
    "baseball": Entry("regression", 337, 16),
    "forestFires": Entry("regression", 517, 12),
    "machineCPU": Entry("regression", 209, 6),
    "stock": Entry("regression", 950, 9),
    "treasury": Entry("regression", 1049, 15),
    "winequality-red": Entry("regression", 1599, 11, uci=_wine("red")),
    "winequality-white": Entry("regression", 4898, 11, uci=_wine("white")),
    "parkinsons": Entry("regression", 5875, 16, uci=_PARKINSONS),
    "uci-forestfires": Entry("regression", 517, 12, uci=_FIRES),
    "blogfeedback": Entry("regression", 7624, 280, uci=_BLOGS),
    # These copies differ from KEEL's in their values, hence their own names.
    "sklearn-wine": Entry("classification", 178, 13, "load_wine"),
    "sklearn-breast-cancer": Entry("classification", 569, 30, "load_breast_cancer"),
    "sklearn-diabetes": Entry("regression", 442, 10, "load_diabetes"),
}
