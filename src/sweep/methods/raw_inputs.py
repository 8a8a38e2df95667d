"""A split's inputs as they were read, for outside code that picks, encodes and scales its columns itself."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd


class RawInputs(NamedTuple):
    train: Floats  # NaN where missing, a code in a categorical column
    test: Floats
    names: tuple[str, ...]
    categories: Mapping[int, tuple[str, ...]]  # by column, the names of its codes
    nominal: tuple[str, ...]  # the columns whose source declares them as categories

    def inner_split(self, train: Ints, test: Ints) -> "RawInputs":
        return self._replace(train=self.train[train], test=self.train[test])

    def table(self, rows: Floats) -> "pd.DataFrame":
        """Some rows of `train` or `test`, with the types that pandas would read, but all numbers as floats."""
        import pandas as pd

        columns: dict[str, Any] = {}
        for i, (name, values) in enumerate(zip(self.names, rows.T, strict=True)):
            columns[name] = values
            if i in self.categories:
                levels = pd.Index(_typed(self.categories[i]))
                column = pd.Series(pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(np.int64), levels))
                has_gaps = np.isnan(self.train[:, i]).any() or np.isnan(self.test[:, i]).any()
                dtype = np.float64 if has_gaps and levels.dtype.kind in "bi" else levels.dtype
                columns[name] = column if name in self.nominal else column.astype(dtype)
        return pd.DataFrame(columns)


def _typed(categories: tuple[str, ...]) -> list[Any]:
    folded = [name.lower() for name in categories]
    if set(folded) <= {"false", "true"} and len(set(folded)) == len(folded):
        return [name == "true" for name in folded]
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", name) for name in categories):
        return [int(name) for name in categories]
    return list(categories)
