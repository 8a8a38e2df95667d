import numpy as np


class Lowest:
    def fit(self, inputs, y):
        self.label = y.min()

    def predict(self, inputs):
        return np.full(len(inputs), self.label)


def high(distances, y):
    return y > y.min()


def flatten(distances, y, rate, rng):
    return np.where(rng.random(len(y)) < rate, y.min(), y)
