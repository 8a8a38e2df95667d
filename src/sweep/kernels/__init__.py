"""Arrays in, arrays out. Kernels load on first use, so a process that only plans never imports Numba."""

from collections.abc import Collection
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sweep.kernels.distances import euclidean as euclidean
    from sweep.kernels.least_squares import factorise as factorise
    from sweep.kernels.neighbours import nearest as nearest
    from sweep.kernels.pam import pam_swap as pam_swap
    from sweep.kernels.search import euclidean_nearest as euclidean_nearest
    from sweep.kernels.spam import spam_swap as spam_swap
    from sweep.kernels.spam_start import spam_build as spam_build

_HOMES = {
    "euclidean": "distances",
    "euclidean_nearest": "search",
    "factorise": "least_squares",
    "nearest": "neighbours",
    "pam_swap": "pam",
    "spam_swap": "spam",
    "spam_build": "spam_start",
}


def warm_up(selectors: Collection[str] = ()) -> None:
    """Load or compile what learners and these selectors call, ahead of a timeout or for all workers at once."""
    import numpy as np

    distances = __getattr__("euclidean")(np.eye(2), np.eye(2))
    __getattr__("nearest")(distances, np.arange(2), 1, np.arange(2))
    __getattr__("euclidean_nearest")(distances, None, 1)
    __getattr__("factorise")(distances)
    if "pam" in selectors or "spam" in selectors:
        __getattr__("pam_swap")(distances, np.arange(2))
    if "spam" in selectors:
        __getattr__("spam_swap")(distances, np.arange(2), np.arange(2))


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
