import numpy as np

from sweep.methods.learners import LEARNERS
from sweep.methods.learners.base import Problem
from sweep.methods.space import Space


def learn(name, train, labels, test, prototypes=None, largest_k=None, **given):
    """A learner's predictions for one set of labels, or several stacked. Flat inputs are one column."""
    learner, labels = LEARNERS[name], np.atleast_2d(labels)
    late = learner.defaults | given
    early = {param: late.pop(param) for param in learner.prepared_by}
    problem = Problem(
        Space(*(np.array(inputs, float).reshape(len(inputs), -1) for inputs in (train, test))),
        np.arange(len(train)) if prototypes is None else np.array(prototypes),
        0 if labels.dtype.kind == "f" else labels.max() + 1,
        largest_k or learner.least_prototypes(early | late),
    )
    return learner.predict(learner.prepare(problem, **early), problem, labels, **late)
