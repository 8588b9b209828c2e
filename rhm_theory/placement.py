"""Where a node of the sparse model puts its children."""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from rhm_theory.support.inputs import Array

PLACEMENTS = ("blocks", "any")


@dataclass(frozen=True)
class Placement:
    """s children go, in order, into s r places, and every allowed layout is equally likely.

    "blocks" puts one child in each block of r places, and "any" allows every subset.
    """

    s: int
    r: int
    kind: str

    @property
    def count(self) -> int:
        """K, the number of layouts."""
        return int(self.r**self.s) if self.kind == "blocks" else math.comb(self.s * self.r, self.s)

    def layouts(self) -> Array:
        """The place of each child in each layout, of shape (K, s)."""
        if self.kind == "any":
            return np.array(list(itertools.combinations(range(self.s * self.r), self.s)))
        offsets = np.array(list(itertools.product(range(self.r), repeat=self.s)))
        return np.asarray(offsets + self.r * np.arange(self.s))

    def drawn(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Random layouts, of shape (*shape, s)."""
        if self.kind == "blocks":
            return rng.integers(self.r, size=(*shape, self.s)) + self.r * np.arange(self.s)
        return np.sort(rng.random((*shape, self.s * self.r)).argsort()[..., : self.s])

    def weights(self, place: int) -> list[Fraction]:
        """w_i, the probability that `place` holds child i."""
        if self.kind == "blocks":
            return [Fraction(place // self.r == i, self.r) for i in range(self.s)]
        after = self.s * self.r - 1 - place
        ways = (math.comb(place, i) * math.comb(after, self.s - 1 - i) for i in range(self.s))
        return [Fraction(count, self.count) for count in ways]
