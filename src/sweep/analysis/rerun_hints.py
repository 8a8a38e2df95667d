"""The command or call that computes one cell again. A run prints these, so this module imports no table library."""

import json
import os
import shlex
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

CellLabels = Mapping[str, Any]  # by axis
# How a run got its spec. The cube can give back a file's or a dict's, but no object or dataset in memory.
SpecForm = Literal["file", "dict", "objects"]
SPEC_FORM = "spec_form"  # its key in the run's entry
IN_MEMORY = "STORE"  # what `store_name` gives for a Dataset


def spec_form(spec: object) -> SpecForm:
    if not isinstance(spec, Mapping):
        return "file"
    try:
        json.dumps(spec, default=os.fspath)
    except (TypeError, ValueError):
        return "objects"
    return "dict"


def shell_command(*words: str) -> str:
    return shlex.join([os.environ.get("SWEEP_COMMAND", "sweep"), *words])


def is_call(command: str) -> bool:
    """Whether it is for Python, and so takes no flags at its end."""
    return command.startswith("sweep.") and command.endswith(")")


def label_text(label: Any) -> str:
    return f"{label:.12g}" if isinstance(label, float) else str(label)


class RerunHint(NamedTuple):
    """Spells the command, or the call in Python, that computes one cell."""

    source: str | None  # a store or a spec file; None for a cube in memory
    form: SpecForm

    def of(self, cell: CellLabels) -> str:
        if self.source is not None and self.form == "file":
            conditions = (word for axis, label in cell.items() for word in ("--where", f"{axis}={label_text(label)}"))
            return shell_command(
                "cell", f"./{self.source}" if self.source.startswith("-") else self.source, *conditions
            )
        source = "spec" if self.form == "objects" else "cube" if self.source is None else repr(self.source)
        return f"sweep.cell({source}, {json.dumps(dict(cell), ensure_ascii=False)})"
