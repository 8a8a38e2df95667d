"""Arrays in, arrays out. Kernels load on first use, so a process that only plans never imports Numba."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sweep.kernels.banded_least_squares import factorise_in_bands as factorise_in_bands
    from sweep.kernels.candidates import measure_strays as measure_strays
    from sweep.kernels.candidates import nearest_candidates as nearest_candidates
    from sweep.kernels.distances import pairwise as pairwise
    from sweep.kernels.drop3 import drop_rows as drop_rows
    from sweep.kernels.editing import absorb as absorb
    from sweep.kernels.editing import edit_numbers as edit_numbers
    from sweep.kernels.editing import strike_out_all as strike_out_all
    from sweep.kernels.editing import thresholds as thresholds
    from sweep.kernels.editing import votes as votes
    from sweep.kernels.least_squares import factorise as factorise
    from sweep.kernels.least_squares import factorise_ridge as factorise_ridge
    from sweep.kernels.lvq import lvq_pass as lvq_pass
    from sweep.kernels.mixed import mixed_pairwise as mixed_pairwise
    from sweep.kernels.neighbours import nearest as nearest
    from sweep.kernels.neighbours import snapped as snapped
    from sweep.kernels.ols import forward_selection as forward_selection
    from sweep.kernels.pam import pam_swap as pam_swap
    from sweep.kernels.poles import split_until_pure as split_until_pure
    from sweep.kernels.reach import ListedDistances as ListedDistances
    from sweep.kernels.reductions import counts_not_beyond as counts_not_beyond
    from sweep.kernels.reductions import distance_ranks as distance_ranks
    from sweep.kernels.reductions import divide_by_scales as divide_by_scales
    from sweep.kernels.reductions import means_and_sds as means_and_sds
    from sweep.kernels.reductions import subtract_offsets as subtract_offsets
    from sweep.kernels.reductions import summed_log_tails as summed_log_tails
    from sweep.kernels.search import Index as Index
    from sweep.kernels.search import nearest_in_tiles as nearest_in_tiles
    from sweep.kernels.spam import spam_swap as spam_swap
    from sweep.kernels.spam_start import spam_build as spam_build
    from sweep.kernels.sparse import sparse_nearest as sparse_nearest
    from sweep.kernels.sparse import sparse_pairwise as sparse_pairwise
    from sweep.kernels.warping import warping_distances as warping_distances

_HOMES = {
    "Index": "search",
    "ListedDistances": "reach",
    "absorb": "editing",
    "counts_not_beyond": "reductions",
    "distance_ranks": "reductions",
    "divide_by_scales": "reductions",
    "drop_rows": "drop3",
    "edit_numbers": "editing",
    "factorise": "least_squares",
    "factorise_in_bands": "banded_least_squares",
    "factorise_ridge": "least_squares",
    "forward_selection": "ols",
    "lvq_pass": "lvq",
    "means_and_sds": "reductions",
    "measure_strays": "candidates",
    "mixed_pairwise": "mixed",
    "nearest": "neighbours",
    "nearest_candidates": "candidates",
    "nearest_in_tiles": "search",
    "pairwise": "distances",
    "pam_swap": "pam",
    "snapped": "neighbours",
    "spam_build": "spam_start",
    "spam_swap": "spam",
    "sparse_nearest": "sparse",
    "sparse_pairwise": "sparse",
    "split_until_pure": "poles",
    "strike_out_all": "editing",
    "subtract_offsets": "reductions",
    "summed_log_tails": "reductions",
    "thresholds": "editing",
    "votes": "editing",
    "warping_distances": "warping",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
