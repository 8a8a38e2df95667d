from sweep import kernels
from sweep.arrays import Ints
from sweep.methods.selectors.base import Request, Selector
from sweep.methods.selectors.sample import select_random


def select(request: Request) -> Ints:
    return kernels.pam_swap(request.space.train, select_random(request))


PAM = Selector(description="Medoids of least summed distance (FasterPAM)", revision=1, select=select)
