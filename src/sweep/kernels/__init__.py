"""Arrays in, arrays out. Kernels load on first use, so a process that only plans never imports Numba."""

import re
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sweep.kernels.banded_least_squares import factorise_in_bands as factorise_in_bands
    from sweep.kernels.candidates import measure_strays as measure_strays
    from sweep.kernels.candidates import nearest_candidates as nearest_candidates
    from sweep.kernels.distances import pairwise as pairwise
    from sweep.kernels.divergence import jensen_shannon as jensen_shannon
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

# The module of each, from the lines above.
_HOMES = {name: home for home, name in re.findall(r"from (\S+) import \w+ as (\w+)", Path(__file__).read_text("utf-8"))}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
