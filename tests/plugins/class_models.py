"""Estimators that care which class is which. Each function takes the class to favour, spelled as in the file."""

import numpy as np
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier


def logistic(label):
    return LogisticRegression(class_weight={label: 10})


def piped(label):
    return make_pipeline(MinMaxScaler(), SVC(class_weight={label: 5}))


def ridge(label):
    return RidgeClassifier(class_weight={label: 4})


def descent(label):
    return SGDClassifier(class_weight={label: 6}, random_state=0)


def tree(label):
    return DecisionTreeClassifier(max_depth=2, class_weight={label: 8}, random_state=0)


def forest(label):
    return RandomForestClassifier(4, max_depth=2, class_weight={label: 8}, random_state=0)


def constant(label):
    return DummyClassifier(strategy="constant", constant=label)


def outliers(label):
    return RadiusNeighborsClassifier(0.3, outlier_label=label)


def lightgbm(label):
    return LGBMClassifier(n_estimators=4, min_child_samples=3, class_weight={label: 8}, random_state=0, verbose=-1)


def sampled(label):
    return make_sampling_pipeline(RandomUnderSampler(sampling_strategy={label: 3}, random_state=0), GaussianNB())


def searched(label):
    return GridSearchCV(LogisticRegression(), {"class_weight": [{label: 6}, {label: 12}]}, cv=2)


class Always(ClassifierMixin, BaseEstimator):
    def __init__(self, pos_label=None):
        self.pos_label, self.answer = pos_label, pos_label

    def fit(self, inputs, y):
        return self

    def predict(self, inputs):
        return np.full(len(inputs), self.answer)


def always(label):
    return Always(label)


# For two classes only.


def threshold(label):
    return FixedThresholdClassifier(GaussianNB(), threshold=0.15, pos_label=label)


def by_recall(label):
    weights = [{label: 0.05}, {label: 20}]
    return GridSearchCV(LogisticRegression(), {"class_weight": weights}, scoring="recall", cv=2)


# These go by the sorted order of the classes.


def xgboost(label):
    return XGBClassifier(n_estimators=4, max_depth=2, scale_pos_weight=8, random_state=0)


def lightgbm_positive(label):
    return LGBMClassifier(n_estimators=4, min_child_samples=3, scale_pos_weight=8, random_state=0, verbose=-1)


def priors(label):
    return GaussianNB(priors=[0.1, 0.9])
