"""What every method declares: its parameters, its needs and its cost."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sweep.arrays import TASKS, Task
from sweep.errors import choices

Params = Mapping[str, Any]
Record = Mapping[str, float]  # numbers that a user's method reports of one call
NO_RECORD: Record = {}
ALL_TASKS = "all tasks"


@dataclass(frozen=True)
class Parameter:
    """A value of the default's type. Labels leave defaults out, so a default never changes."""

    default: Any  # a bool, a number or one of the options; other types are for subclasses
    options: tuple[str, ...] = ()
    least: float = 0
    most: float = 1e15

    def spread(self, given: object) -> list[Any]:
        """The values that a spec means by this: a list is an axis."""
        return given if isinstance(given, list) else [given]

    def checked(self, value: object) -> Any:
        """The value in its canonical type; a ValueError says what is allowed."""
        if isinstance(self.default, str):
            if isinstance(value, str) and value in self.options:
                return value
            raise ValueError(choices(value, self.options))
        if isinstance(self.default, bool):
            if isinstance(value, bool):
                return value
            raise ValueError("Allowed: true or false.")
        whole = isinstance(self.default, int)
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        number = value if is_number and isinstance(value, int | float) else math.nan
        if not self.least <= number <= self.most or (whole and number != int(number)):
            limits = f"from {self.least:g} to {self.most:g}".replace("e+", "e")
            raise ValueError(f"Allowed: a {'whole ' if whole else ''}number {limits}.")
        return int(number) if whole else float(number) + 0.0

    def spelled(self, value: Any) -> str | None:
        """How a label spells a checked value, if not in the usual way. Two values must never get one spelling."""
        return None


class Unsuited(Exception):
    """A method cannot work on what the chain gives it. Its cells are skipped, with the message as the reason."""


class TooFewRows(Unsuited):
    """A filter or a selector has left too few."""


class Correction(NamedTuple):
    """A revision with its reason. A stored label that lacks it has revision 1, and so is outdated by it."""

    task: Task | None  # whose results it changes; None for all
    revision: int
    reason: str  # told to the user whose cells it outdates
    name: str = ""  # by default that of its method, which needs one for each further correction of a task
    applies: Callable[[Params], bool] | None = None  # if it changes a method's results only with some parameters

    def key(self, method: str = "") -> str:
        """Its name among a label's revisions."""
        return f"{self.name or method} for {self.task or ALL_TASKS}"


TIES = Correction(None, 2, "ties between equally near rows now go by the seed, not by the order of the file", "ties")


class Needs(NamedTuple):
    """What a method works on. The chain provides it, and shares it among all methods that need the same."""

    labels: bool = False  # for a selector; without them, its result serves every noise setting
    clean_labels: bool = False  # for a selector, those before the noise
    corrupted: bool = False  # for a selector, which rows the noise changed
    inputs: bool = False  # the input columns, which a dataset of texts or of distances lacks
    takes_sparse: bool = False  # those inputs as a SciPy matrix, if they are too large to be dense
    raw_inputs: bool = False  # for a learner or a transform, those columns as they were read
    matrix: bool = False  # all distances to the training rows
    matrix_up_to: int = 0  # for a learner, the training rows up to which it wants those among them; past them, none
    graph: int = 0  # how many nearest others of each row; for a learner, of each prototype
    neighbours: int = 0  # for a learner, how many nearest prototypes of each test row

    @property
    def least_rows(self) -> int:
        return max(self.graph + 1, self.neighbours)


class Size(NamedTuple):
    """What a cost depends on. Where a filter or a selector decides a number, it is the largest possible."""

    n_train: int
    n_test: int
    n_prototypes: int
    width: int  # input columns, after encoding
    distance: str
    n_classes: int = 0

    def with_prototypes(self, n_prototypes: int | None) -> "Size":
        return self._replace(n_prototypes=n_prototypes or self.n_train)


class Cost(NamedTuple):
    """Rough: it orders and cuts the work, and gives the time left and the memory in `sweep plan`."""

    seconds: float
    floats: float = 0  # the most that it holds at once


FREE = Cost(0.0)


def joined_records(*records: Record) -> Record:
    names = [name.lower() for record in records for name in record]  # some file systems ignore the case
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"{twice[0]!r} is recorded twice in one cell. Give each number a name of its own")
    return {name: value for record in records for name, value in record.items()}


def always(params: Params, task: Task) -> bool:
    return True


@dataclass(frozen=True, kw_only=True)
class Method:
    description: str
    # Raised only when results change: cubes that hold the older results then refuse to resume.
    revision: int | str
    corrections: tuple[Correction, ...] = ()
    packages: tuple[str, ...] = ()  # whose versions count as part of the revision
    tasks: tuple[Task, ...] = TASKS
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    check: Callable[[Params], None] = lambda params: None  # a ValueError refuses a combination of them
    needs: Needs | Callable[[Params], Needs] = field(default_factory=Needs)
    # Whether it sums distances, divides by them or puts them in a kernel, for which they must not be negative.
    weighs_distances: Callable[[Params, Task], bool] = lambda params, task: False
    cost: Callable[[Size, Params], Cost] = lambda size, params: FREE  # beyond that of its needs
    load: Callable[[], object] | None = None  # slow imports, kept out of its time
    warm_up: Callable[[], object] = lambda: None  # calls its kernels on tiny arrays, to have them compiled

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in self.parameters.items()}

    def tasks_with(self, params: Params) -> tuple[Task, ...]:
        return self.tasks
