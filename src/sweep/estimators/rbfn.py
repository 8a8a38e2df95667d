"""The radial basis function network (Maia et al.)."""

from dataclasses import KW_ONLY

from numpy.typing import ArrayLike

from sweep.arrays import Floats
from sweep.estimators.base import with_fields
from sweep.estimators.learner import Classifier, Learning, Regressor


@with_fields
class _RBFN(Learning):
    _learner = "rbfn"
    kernel: str = "multiquadric"
    c: float = 0.0
    bias: bool = False
    _: KW_ONLY
    ridge: float = 0.0


class RBFNClassifier(Classifier, _RBFN):
    """A network with the prototypes as centres, and an output for each class.

    Parameters
    ----------
    kernel : {"multiquadric", "gaussian"}, default="multiquadric"
        φ(d) = sqrt(d² + c²), or exp(−d² / 2c²).
    c : float, default=0.0
        For "gaussian", 0 means twice the mean distance from a training row to the nearest other centre.
    bias : bool, default=False
        Fit a constant for each output. With every row a centre and no ridge, it is the mean target.
    ridge : float, default=0.0
        Penalise the centres' squared weights by λ = ridge · trace(ΦᵀΦ)/K. The bias goes free.
    $selector
    $metric

    Notes
    -----
    Fitting solves W = Φ⁺Y on all n rows, in O(n K²) time, and holds an n × n matrix. Predicting m rows
    takes m · K distances. Coinciding centres share their weight. Outputs within 1e-7 are tied, and the class
    that appears first in y wins. They can leave [0, 1], so there is no `predict_proba`.
    """

    def decision_function(self, X: ArrayLike) -> Floats:
        """The outputs, of shape (m, C). For two classes the second minus the first, of shape (m,)."""
        outputs = self._scores(X)
        return outputs[:, 1] - outputs[:, 0] if outputs.shape[1] == 2 else outputs


class RBFNRegressor(Regressor, _RBFN):
    """A network with the prototypes as centres.

    Parameters
    ----------
    kernel : {"multiquadric", "gaussian"}, default="multiquadric"
        φ(d) = sqrt(d² + c²), or exp(−d² / 2c²).
    c : float, default=0.0
        For "gaussian", 0 means twice the mean distance from a training row to the nearest other centre.
    bias : bool, default=False
        Fit a constant for each output. With every row a centre and no ridge, it is the mean target.
    ridge : float, default=0.0
        Penalise the centres' squared weights by λ = ridge · trace(ΦᵀΦ)/K. The bias goes free.
    $selector
    $metric

    Notes
    -----
    Fitting solves W = Φ⁺Y on all n rows, in O(n K²) time, and holds an n × n matrix. Predicting m rows
    takes m · K distances. Coinciding centres share their weight.
    """
