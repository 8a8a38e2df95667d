"""An enemy is a row of another class."""

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.methods.space import Space


def nearest_enemies(space: Space, y: Ints, among: Ints) -> tuple[Ints, Floats]:
    """For each of the ascending rows `among`, its nearest enemy among them, as a position, and the distance to it.

    They are −1 and infinity if there is one class.
    """
    positions, distances = np.full(len(among), -1), np.full(len(among), np.inf)
    for label in np.unique(y[among]):
        friends, enemies = np.flatnonzero(y[among] == label), np.flatnonzero(y[among] != label)
        if len(enemies):
            nearest = space.train_neighbours(among[friends], among[enemies], 1)
            positions[friends], distances[friends] = enemies[nearest.positions[:, 0]], nearest.distances[:, 0]
    return positions, distances
