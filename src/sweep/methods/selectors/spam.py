from sweep import kernels
from sweep.arrays import Ints
from sweep.methods.parameters import Parameter
from sweep.methods.selectors.base import Request, Selector


def select(request: Request, start: str) -> Ints:
    distances, y = request.space.train, request.y
    medoids = kernels.spam_build(distances, y, request.n_prototypes) if start == "build" else request.start
    assert medoids is not None
    return kernels.spam_swap(distances, y, medoids)


SPAM = Selector(
    description="Medoids of least label impurity (supervised PAM)",
    revision=1,
    parameters={"start": Parameter("pam", options=("pam", "build"))},
    select=select,
    reads_labels=True,
    starts_from=lambda params: "pam" if params["start"] == "pam" else None,
)
