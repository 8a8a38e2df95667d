"""The selectors as samplers, for imbalanced-learn's pipelines. docs/methods.md defines each."""

from dataclasses import KW_ONLY

from sweep.estimators.base import with_fields
from sweep.estimators.resampling import Sampler


class _OfItsOwnSize(Sampler):
    ratio = 1.0


@with_fields
class _OfItsOwnSizeForClasses(_OfItsOwnSize):
    _: KW_ONLY
    bins: int = 0


@with_fields
class _WithRatio(Sampler):
    ratio: float = 0.2


@with_fields
class _WithBudgets(_WithRatio):
    _: KW_ONLY
    per_class: str = "none"


@with_fields
class _WithRatioForBothTasks(_WithRatio):
    _: KW_ONLY
    task: str | None = None


@with_fields
class ENNSampler(_OfItsOwnSizeForClasses):
    """Wilson's editing: removes the rows that their k nearest outvote.

    Parameters
    ----------
    k : int, default=3
        The number of neighbours.
    $bins
    $metric
    """

    _selector = "enn"
    k: int = 3


@with_fields
class RENNSampler(_OfItsOwnSizeForClasses):
    """Wilson's editing, repeated until it removes no row.

    Parameters
    ----------
    k : int, default=3
        The number of neighbours.
    $bins
    $metric
    """

    _selector = "renn"
    k: int = 3


@with_fields
class AllKNNSampler(_OfItsOwnSizeForClasses):
    """Keeps the rows that the votes of their 1, 2, …, k nearest all get right.

    Parameters
    ----------
    k : int, default=3
        The number of neighbours.
    $bins
    $metric
    """

    _selector = "allknn"
    k: int = 3


class TomekSampler(_OfItsOwnSizeForClasses):
    """Removes both rows of each pair of different classes that are each other's nearest.

    Parameters
    ----------
    $bins
    $metric
    """

    _selector = "tomek"


@with_fields
class LSSmSampler(_OfItsOwnSizeForClasses):
    """Keeps the rows that are in at least as many local sets as they bound.

    Parameters
    ----------
    count_self : bool, default=False
        Count each row as a member of its own local set.
    $bins
    $metric
    """

    _selector = "lssm"
    count_self: bool = False


class CNNSampler(_OfItsOwnSizeForClasses):
    """Hart's condensing: adds each row that the nearest of those kept so far gets wrong.

    Parameters
    ----------
    $bins
    $metric
    """

    _selector = "cnn"


class FCNNSampler(_OfItsOwnSizeForClasses):
    """Angiulli's fast condensing, which depends on no order of the rows.

    Parameters
    ----------
    $bins
    $metric
    """

    _selector = "fcnn"


@with_fields
class DROP3Sampler(_OfItsOwnSizeForClasses):
    """After editing, removes each row without which its associates do no worse.

    Parameters
    ----------
    k : int, default=3
        The number of neighbours.
    judges : {"all", "kept"}, default="all"
        Whether the rows that the editing removed are associates too.
    $bins
    $metric
    """

    _selector = "drop3"
    k: int = 3
    judges: str = "all"


@with_fields
class ICFSampler(_OfItsOwnSizeForClasses):
    """After editing, removes the rows whose local set is larger than the number that hold them.

    Parameters
    ----------
    k : int, default=3
        The number of neighbours.
    $bins
    $metric
    """

    _selector = "icf"
    k: int = 3


class LSBoSampler(_OfItsOwnSizeForClasses):
    """After LSSm, keeps the rows at the borders: those whose local set holds no kept row.

    Parameters
    ----------
    $bins
    $metric
    """

    _selector = "lsbo"


class RSP3Sampler(_OfItsOwnSizeForClasses):
    """Generates the means of groups, split between their farthest rows until each has one class.

    Parameters
    ----------
    $bins
    $metric
    """

    _selector = "rsp3"


@with_fields
class RegENNSampler(_OfItsOwnSize):
    """Editing for numbers: removes the rows that the mean of their k nearest misses.

    Parameters
    ----------
    k : int, default=9
        The number of neighbours.
    alpha : float, default=5.0
        An error counts if it exceeds alpha × the sd of y among the row's k nearest.
    $metric
    """

    _selector = "regenn"
    k: int = 9
    alpha: float = 5.0


@with_fields
class RegCNNSampler(_OfItsOwnSize):
    """Condensing for numbers: adds each row that the nearest of those kept so far misses.

    Parameters
    ----------
    k : int, default=9
        The number of neighbours.
    alpha : float, default=0.25
        An error counts if it exceeds alpha × the sd of y among the row's k nearest.
    $metric
    """

    _selector = "regcnn"
    k: int = 9
    alpha: float = 0.25


@with_fields
class DROP3RESampler(_OfItsOwnSize):
    """DROP3 for numbers: removes each row without which its associates' error is no greater.

    Parameters
    ----------
    k : int, default=9
        The number of neighbours.
    alpha : float, default=5.0
        An error counts if it exceeds alpha × the sd of y among the row's k nearest.
    judges : {"all", "kept"}, default="all"
        Whether the rows that the editing removed are associates too.
    $metric
    """

    _selector = "drop3re"
    k: int = 9
    alpha: float = 5.0
    judges: str = "all"


@with_fields
class StratifiedSampler(_OfItsOwnSize):
    """A stratified share of the rows. With one `random_state`, each lies inside the larger ones.

    Parameters
    ----------
    share : float, default=1.0
        Of the rows.
    $task
    $metric
    """

    _selector = "sample"
    share: float = 1.0
    _: KW_ONLY
    task: str | None = None


class RandomSampler(_WithBudgets):
    """A uniform sample of the rows, as a control.

    Parameters
    ----------
    $ratio
    $per_class
    $metric
    """

    _selector = "random"


class PAMSampler(_WithBudgets):
    """The medoids of `PAMSelector`.

    Parameters
    ----------
    $ratio
    $per_class
    $metric
    """

    _selector = "pam"


class KCenterSampler(_WithBudgets):
    """From a random row on, the row farthest from its nearest chosen one (greedy k-center).

    Parameters
    ----------
    $ratio
    $per_class
    $metric
    """

    _selector = "kcenter"


class HerdingSampler(_WithBudgets):
    """In turn, the row that brings the mean of those chosen nearest to the mean of all.

    Parameters
    ----------
    $ratio
    $per_class
    $metric
    """

    _selector = "herding"


@with_fields
class SPAMSampler(_WithRatioForBothTasks):
    """The medoids of `SPAMSelector`.

    Parameters
    ----------
    $ratio
    start : {"pam", "build"}, default="pam"
        Start from PAM's medoids, or from a greedy build.
    $task
    $metric
    """

    _selector = "spam"
    start: str = "pam"


@with_fields
class InsightSampler(_WithRatio):
    """The rows that are most often among the k nearest of their own class.

    Parameters
    ----------
    $ratio
    k : int, default=1
        The number of neighbours.
    merit : {"good", "relative", "xi"}, default="good"
        G, G/(G + B + 1) or G − 2B, from the good and bad occurrences. Ties go by a seeded order.
    $bins
    $metric
    """

    _selector = "insight"
    k: int = 1
    merit: str = "good"
    _: KW_ONLY
    bins: int = 0


@with_fields
class OLSSampler(_WithRatioForBothTasks):
    """The centres that a radial basis network gains most from, picked in turn in O(K n²).

    Parameters
    ----------
    $ratio
    kernel : {"multiquadric", "gaussian"}, default="multiquadric"
        As for the network.
    c : float, default=0.0
        As for the network, but above 0 for "gaussian".
    $task
    $metric
    """

    _selector = "ols"
    kernel: str = "multiquadric"
    c: float = 0.0


class KMeansSampler(_WithRatioForBothTasks):
    """Generates the centres of k-means: within each class, or with their clusters' mean labels.

    Parameters
    ----------
    $ratio
    $task
    $metric
    """

    _selector = "kmeans"


@with_fields
class LVQSampler(_WithRatio):
    """Generates k-means centres, moved toward rows of their class and away from others (LVQ1).

    Parameters
    ----------
    $ratio
    passes : int, default=30
        Over all rows, each in a seeded order.
    learning_rate : float, default=0.03
        Of the first step. It falls evenly to 0.
    $bins
    $metric
    """

    _selector = "lvq"
    passes: int = 30
    learning_rate: float = 0.03
    _: KW_ONLY
    bins: int = 0
