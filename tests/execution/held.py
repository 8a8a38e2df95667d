"""A learner that notes each fit, and waits in it while the test holds its number."""

import os
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin


class Held(RegressorMixin, BaseEstimator):
    def __init__(self, folder="", number=0, seconds=0.0, unused=0):
        self.folder, self.number, self.seconds, self.unused = folder, number, seconds, unused

    def fit(self, X, y):
        with Path(self.folder, "fits").open("a") as file:
            print(self.number, os.getppid(), file=file)
        time.sleep(self.seconds)
        while Path(self.folder, f"hold-{self.number}").exists():
            time.sleep(0.02)
        self.mean_ = np.mean(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)
