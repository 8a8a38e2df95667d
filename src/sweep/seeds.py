"""Random numbers that depend on names alone, never on a position in the grid.

Built-in methods draw only with `Generator.random`: NumPy may change the streams of its other methods.
"""

import hashlib
import json
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sweep.arrays import Floats, Ints


@dataclass(frozen=True)
class Seed:
    parts: tuple[int | str, ...]

    def child(self, *parts: int | str) -> "Seed":
        return Seed((*self.parts, *parts))

    def rng(self) -> np.random.Generator:
        digest = hashlib.sha256(json.dumps(self.parts).encode()).digest()
        return np.random.Generator(np.random.PCG64(int.from_bytes(digest[:16])))


NO_SEED = Seed(())


def shuffled(n: int, rng: np.random.Generator) -> Ints:
    draws = rng.random(n)
    order = np.argsort(draws)  # several times as fast as a stable sort, which only equal draws need
    return order if np.diff(draws[order]).all() else np.argsort(draws, kind="stable")


@lru_cache(16)
def tie_places(n: int, seed: Seed | None) -> Ints:
    """For each of n rows its place in the order that decides ties. Without a seed, that is the rows' own."""
    places = np.arange(n) if seed is None else shuffled(n, seed.child("ties").rng())
    places.flags.writeable = False
    return places


def exponential(n: int, rng: np.random.Generator) -> Floats:
    return -np.log1p(-rng.random(n))


def normal(n: int, rng: np.random.Generator) -> Floats:
    """Standard normal draws, by the Box-Muller transform."""
    return np.sqrt(2 * exponential(n, rng)) * np.cos(2 * np.pi * rng.random(n))
