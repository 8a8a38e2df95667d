"""Which datasets are held sparse, and what can be done with them without making them dense."""

from collections.abc import Sequence

import numpy as np

from sweep.arrays import SparseRows, is_only_sparse
from sweep.chain.settings import UNSCALED_WITH_EMPTY_COLUMNS, Configured, SpaceSetting
from sweep.data.dataset import Dataset
from sweep.methods.distances import SPARSE_DISTANCE_ADVICE, SPARSE_DISTANCES, needs_dense
from sweep.methods.noise.base import NoiseModel
from sweep.methods.space import FEWER_COLUMNS_ADVICE


def scale_keeps_zeros(data: Dataset, scale: str) -> bool:
    assert isinstance(data.inputs, SparseRows)
    return scale != "zscore" and not (scale == "minmax" and (data.inputs.matrix.data < 0).any())


def why_space_is_dense(data: Dataset, scale: str, distance: str | None) -> str | None:
    """Why a dataset that is too large to be dense cannot have this scale and this built-in distance."""
    if not is_only_sparse(data.inputs):
        return None
    if not scale_keeps_zeros(data, scale):
        what = 'scale = "minmax" of negative values' if scale == "minmax" else f'scale = "{scale}"'
        return needs_dense(what, 'Set scale = "none"')
    if distance and distance not in SPARSE_DISTANCES:
        return needs_dense(f'distance = "{distance}"', SPARSE_DISTANCE_ADVICE)
    return None


def why_method_is_dense(method: Configured, data: Dataset, is_transformed: bool = False) -> str | None:
    """Why it cannot have the inputs of such a dataset. Whether a transform's are dense shows only when it runs."""
    if not is_only_sparse(data.inputs) or not _takes_inputs(method):
        return None
    if method.needs.raw_inputs:
        return needs_dense(f"{method.name}, which gets a DataFrame,", 'Set inputs = "prepared", and name no columns')
    if method.needs.takes_sparse or (is_transformed and method.role != "transform"):
        return None
    if isinstance(method.method, NoiseModel):
        return needs_dense(method.name, "Choose a `model` that needs only labels and distances")
    return needs_dense(method.name, FEWER_COLUMNS_ADVICE)


def _takes_inputs(method: Configured) -> bool:
    return method.needs.inputs and (method.role != "distance" or method.code is not None)


def made_dense_by(data: Dataset, space: SpaceSetting, methods: Sequence[Configured]) -> str | None:
    """The setting or the method for which a sparse dataset is made dense, if there is one."""
    if not isinstance(data.inputs, SparseRows) or data.inputs.only_sparse:
        return None
    scales = [data.scale, space.scale or data.scale]
    distances = [data.distance, space.distance.name if space.distance else data.distance]
    causes = [f'scale = "{scale}"' for scale in scales if not scale_keeps_zeros(data, scale)]
    causes += [f'distance = "{distance}"' for distance in distances if distance not in SPARSE_DISTANCES]
    causes += [method.name for method in (*space.methods.values(), *methods) if _takes_inputs(method)]
    return causes[0] if causes else None


def working_width(data: Dataset, space: SpaceSetting, methods: Sequence[Configured]) -> int:
    """The number of dense columns that cost as much as the inputs do, in this space and for these methods."""
    inputs = data.inputs
    if not isinstance(inputs, SparseRows):
        return data.encoded_width
    if not made_dense_by(data, space, methods):
        return 1 + 2 * int(inputs.matrix.nnz) // data.n_rows  # a value has an index; a pair has both rows' values
    takes_raw = any(method.needs.raw_inputs or (method.role == "noise" and method.needs.inputs) for method in methods)
    if takes_raw or space.scale == UNSCALED_WITH_EMPTY_COLUMNS:
        return data.encoded_width
    return max(1, data.encoded_width - int((np.diff(inputs.by_column.indptr) == 0).sum()))
