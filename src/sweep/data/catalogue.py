"""Datasets known by name."""

from dataclasses import dataclass

from sweep.arrays import Task


@dataclass(frozen=True)
class Entry:
    task: Task
    n_rows: int
    n_inputs: int
    # A loader in sklearn.datasets; without one, the set is KEEL's.
    loader: str | None = None

    @property
    def origin(self) -> str:
        return "scikit-learn" if self.loader else "KEEL"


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
    # These copies differ from KEEL's in their values, hence their own names.
    "sklearn-wine": Entry("classification", 178, 13, "load_wine"),
    "sklearn-breast-cancer": Entry("classification", 569, 30, "load_breast_cancer"),
    "sklearn-diabetes": Entry("regression", 442, 10, "load_diabetes"),
}
