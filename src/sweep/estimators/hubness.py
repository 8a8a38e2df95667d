"""The hubness-aware learners. R(x) holds the other prototypes that have x among their k nearest."""

from sweep.estimators.base import with_fields
from sweep.estimators.learner import Learning, Regressor, VotingClassifier


@with_fields
class _HubnessAware(Learning):
    k: int = 5


class ECKNNRegressor(Regressor, _HubnessAware):
    """kNN regression with error correction (Buza et al.).

    Each neighbour's label is replaced by the mean label of the prototypes that have it among their k nearest.

    Parameters
    ----------
    $hubness_aware
    """

    _learner = "ecknn"


class EWKNNRegressor(Regressor, _HubnessAware):
    """kNN regression with error weights (Buza et al.).

    A neighbour weighs exp(−h), where h standardises its mean absolute difference from the labels of the
    prototypes that have it among their k nearest. Prototypes that are nobody's neighbour are left out.

    Parameters
    ----------
    $hubness_aware
    """

    _learner = "ewknn"


class EWCKNNRegressor(Regressor, _HubnessAware):
    """kNN regression with the weights of `EWKNNRegressor` and the labels of `ECKNNRegressor` (Buza et al.).

    Parameters
    ----------
    $hubness_aware
    """

    _learner = "ewcknn"


class HWKNNClassifier(VotingClassifier, _HubnessAware):
    """Hubness-weighted kNN.

    A vote weighs exp(−z), where z standardises how often the neighbour is a neighbour of another class.

    Parameters
    ----------
    $hubness_aware
    A tie goes to the tied class with the nearest neighbour.
    """

    _learner = "hwknn"


class HFNNClassifier(VotingClassifier, _HubnessAware):
    """Hubness-based fuzzy kNN.

    A neighbour splits its vote by the classes of itself and the prototypes that have it among their k nearest.

    Parameters
    ----------
    $hubness_aware
    A tie goes to the tied class with the nearest neighbour.
    """

    _learner = "hfnn"


class NHBNNClassifier(VotingClassifier, _HubnessAware):
    """Naive hubness-Bayesian kNN.

    Naive Bayes, in which each neighbour is a feature whose likelihood is how often it occurs in the class.

    Parameters
    ----------
    $hubness_aware
    A tie goes to the tied class with the nearest neighbour.
    """

    _learner = "nhbnn"


class HIKNNClassifier(VotingClassifier, _HubnessAware):
    """Hubness-information kNN.

    A rare neighbour weighs more and votes for its own class; a frequent one votes as in `HFNNClassifier`.
    Votes are divided by d², and exact matches alone count if there are any.

    Parameters
    ----------
    $hubness_aware
    A tie goes to the tied class with the nearest neighbour.
    """

    _learner = "hiknn"
