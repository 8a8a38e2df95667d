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


def how_columns_are_picked(estimator: Any) -> str:
    """By "name" or by "position" if a ColumnTransformer is the first to get the inputs, and else ""."""
    if any(base.__name__ == "ColumnTransformer" for base in type(estimator).__mro__):
        return "name" if any(_are_names(columns) for _, _, columns in estimator.transformers) else "position"
    if not hasattr(estimator, "get_params"):
        return ""
    params = estimator.get_params(deep=False)
    # A sampler passes its columns on as they are.
    steps = [step for _, step in _named(params.get("steps")) if hasattr(step, "fit")]
    first = [step for step in steps if not hasattr(step, "fit_resample")][:1]
    side_by_side = [part for key in ("estimators", "transformer_list") for _, part in _named(params.get(key))]
    wrapped = [params[key] for key in ("estimator", "regressor") if key in params]
    parts = [part for part in (*first, *side_by_side, *wrapped) if not isinstance(part, type)]
    return min(filter(None, map(how_columns_are_picked, parts)), default="")


def _named(parts: Any) -> list[tuple[str, Any]]:
    return [part for part in parts if isinstance(part, tuple) and len(part) == 2] if isinstance(parts, list) else []


def _are_names(columns: Any) -> bool:
    """Whether they can only be found in a DataFrame."""
    if callable(columns):
        return type(columns).__name__ == "make_column_selector"
    parts = [columns.start, columns.stop] if isinstance(columns, slice) else np.atleast_1d(columns).tolist()
    return any(isinstance(part, str) for part in parts)
