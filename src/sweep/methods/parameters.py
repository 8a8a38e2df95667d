"""What a method's parameter may hold."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sweep.arrays import TASKS, Task
from sweep.errors import choices

Params = Mapping[str, Any]


@dataclass(frozen=True)
class Parameter:
    """A value of the default's type. Labels leave defaults out, so a default never changes."""

    default: bool | int | float | str
    options: tuple[str, ...] = ()
    least: float = 0

    def checked(self, value: object) -> bool | int | float | str:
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
        if not self.least <= number <= 1e15 or (whole and number != int(number)):
            raise ValueError(f"Allowed: a {'whole ' if whole else ''}number from {self.least:g} to 1e15.")
        return int(number) if whole else float(number) + 0.0


class Correction(NamedTuple):
    """A revision that changes a method's results for one task only. A cube without it has revision 1."""

    task: Task
    revision: int
    reason: str  # told to the user whose cells it outdates


@dataclass(frozen=True, kw_only=True)
class Method:
    description: str
    # Raised only when results change: cubes that hold the older results then refuse to resume.
    revision: int | str
    corrections: tuple[Correction, ...] = ()
    packages: tuple[str, ...] = ()  # whose versions count as part of the revision
    tasks: tuple[Task, ...] = TASKS
    load: Callable[[], object] | None = None  # slow imports, kept out of its time
    parameters: Mapping[str, Parameter] = field(default_factory=dict)

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in self.parameters.items()}
