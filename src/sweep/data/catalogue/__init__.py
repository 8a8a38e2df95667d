"""Datasets known by name."""

from dataclasses import dataclass, field, replace
from typing import Any

from sweep.arrays import Task


@dataclass(frozen=True)
class Uci:
    archive: str  # its address, after the publisher's base
    files: str  # a pattern, below uci/
    target: str
    credit: str
    unused: tuple[str, ...] = ()
    header: bool = True
    sparse: bool = False  # two files: rows of index:count pairs, and their labels


@dataclass(frozen=True)
class Entry:
    """A set is KEEL's, unless it has a loader or is UCI's."""

    task: Task
    n_rows: int
    n_inputs: int
    loader: str | None = None  # in sklearn.datasets
    uci: Uci | None = None
    settings: dict[str, str] = field(default_factory=dict)  # keys of a dataset, unless the spec sets them
    group: str | None = None  # likewise
    no_inputs: tuple[str, ...] = ()  # columns that are dropped, unless the spec says to `keep` them
    remark: str = ""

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
_DEXTER = Uci("168/dexter.zip", "DEXTER/dexter_train.*", "label", "Guyon et al. 2004", sparse=True)

# KEEL's sets, with their numbers of rows and inputs.
_KEEL_CLASSIFICATION = {
    "appendicitis": (106, 7), "balance": (625, 4), "bupa": (345, 6), "contraceptive": (1473, 9),
    "crx": (653, 15), "dermatology": (358, 34), "ecoli": (336, 7), "glass": (214, 9),
    "haberman": (306, 3), "hayes-roth": (160, 4), "heart": (270, 13), "ionosphere": (351, 33),
    "iris": (150, 4), "led7digit": (500, 7), "lymphography": (148, 18), "mammographic": (830, 5),
    "monk-2": (432, 6), "movement_libras": (360, 90), "newthyroid": (215, 5), "page-blocks": (5472, 10),
    "pima": (768, 8), "saheart": (462, 9), "segment": (2310, 19), "spectfheart": (267, 44),
    "splice": (3190, 60), "tae": (151, 5), "titanic": (2201, 3), "vehicle": (846, 18),
    "vowel": (990, 13), "wdbc": (569, 30), "wine": (178, 13), "wisconsin": (683, 9),
    "yeast": (1484, 8), "zoo": (101, 16),
}  # fmt: skip
_KEEL_REGRESSION = {
    "abalone": (4177, 8), "autoMPG6": (392, 5), "autoMPG8": (392, 7), "baseball": (337, 16),
    "california": (20640, 8), "forestFires": (517, 12), "friedman": (1200, 5), "house": (22784, 16),
    "machineCPU": (209, 6), "mortgage": (1049, 15), "stock": (950, 9), "treasury": (1049, 15),
    "wizmir": (1461, 9),
}  # fmt: skip

CATALOGUE = {
    **{name: Entry("classification", *shape) for name, shape in _KEEL_CLASSIFICATION.items()},
    **{name: Entry("regression", *shape) for name, shape in _KEEL_REGRESSION.items()},
    "winequality-red": Entry("regression", 1599, 11, uci=_wine("red")),
    "winequality-white": Entry("regression", 4898, 11, uci=_wine("white")),
    "parkinsons": Entry("regression", 5875, 16, uci=_PARKINSONS, group="subject#", no_inputs=("total_UPDRS",)),
    "uci-forestfires": Entry("regression", 517, 12, uci=_FIRES),
    "blogfeedback": Entry("regression", 7624, 280, uci=_BLOGS),
    "dexter": Entry("classification", 300, 20_000, uci=_DEXTER, settings={"scale": "none", "distance": "cosine"}),
    # These copies differ from KEEL's in rounding and in the classes' names, hence their own names.
    "sklearn-wine": Entry("classification", 178, 13, "load_wine"),
    "sklearn-breast-cancer": Entry("classification", 569, 30, "load_breast_cancer"),
    "sklearn-diabetes": Entry("regression", 442, 10, "load_diabetes"),
}
_SHUFFLED = "its rows are a time series, shuffled, so every split trains on near copies of its test rows"
_PECULIARITIES: dict[str, dict[str, Any]] = {
    "vowel": {"group": "SpeakerNumber", "no_inputs": ("TT", "SpeakerNumber", "Sex")},
    "bupa": {"remark": "its target 'Selector' marks its donors' training and test rows, and is no diagnosis"},
    "pima": {"remark": "0 stands for a gap in 'Plas', 'Pres', 'Skin', 'Insu' and 'Mass', and is read as a value"},
    "stock": {"remark": "its rows are a time series, so random splits train on near copies of their test rows"},
    "mortgage": {"remark": _SHUFFLED},
    "treasury": {"remark": _SHUFFLED},
}
CATALOGUE |= {name: replace(CATALOGUE[name], **fields) for name, fields in _PECULIARITIES.items()}

# Released specs keep their meaning, so a set that joins the catalogue joins none of these.
SUITES = {
    "keel-classification": tuple(_KEEL_CLASSIFICATION),
    "keel-regression": tuple(_KEEL_REGRESSION),
    "uci-regression": ("winequality-red", "winequality-white", "parkinsons", "uci-forestfires", "blogfeedback"),
    "sklearn": ("sklearn-wine", "sklearn-breast-cancer", "sklearn-diabetes"),
}
