"""The rules of one level. All the theory of a single grammar is written on these."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from rhm_theory.model import Level
from rhm_theory.placement import Placement
from rhm_theory.probabilities import nearest_fraction
from rhm_theory.support.inputs import Array, InputError
from rhm_theory.support.memory import require_memory
from rhm_theory.tuples import tuple_keys


@dataclass(frozen=True, eq=False)
class Rules:
    """Rule k rewrites `parent[k]` as `children[k]`, with `probability[k]`.

    Attributes
    ----------
    parent
        In increasing order. Each of the `parents` symbols has a rule, and none has one twice.
    children
        Of shape (rules, s), out of `v` symbols. A shorter rule ends in −1.
    placement
        In the sparse model, where the children go. `placed` makes that part of the rules.
    level
        The level of the RHM that the rules come from, which knows their exact probabilities.
    """

    parent: Array
    children: Array
    probability: Array
    parents: int
    v: int
    placement: Placement | None = None
    level: Level | None = None

    @classmethod
    def of_table(cls, table: Array, level: Level) -> "Rules":
        """From an RHM's table of shape (parents, m, s)."""
        parent, probability = level.by_rule
        arrays = parent, table.reshape(-1, level.s), probability
        return cls(*arrays, level.parents, level.v, level.placement, level)

    def __len__(self) -> int:
        return len(self.parent)

    @property
    def s(self) -> int:
        """The length of the longest rule."""
        return int(self.children.shape[1])

    @cached_property
    def lengths(self) -> Array:
        return np.asarray((self.children >= 0).sum(axis=1))

    @cached_property
    def first(self) -> Array:
        """The rules of parent a are first[a] to first[a + 1] − 1."""
        return np.searchsorted(self.parent, np.arange(self.parents + 1))

    @cached_property
    def patch(self) -> Array:
        """Each rule's row in `patches`."""
        if self.level:
            return np.arange(len(self))
        keys = tuple_keys(self.children + 1, self.v + 1)
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return np.asarray(np.argsort(np.argsort(first))[inverse])

    @cached_property
    def patches(self) -> Array:
        """The different tuples, in the order in which the rules first use them."""
        if not self.shared:
            return self.children
        return np.asarray(self.children[np.unique(self.patch, return_index=True)[1]])

    @cached_property
    def shared(self) -> bool:
        """Whether some tuple has two parents."""
        return not self.level and bool(self.patch.max() + 1 < len(self))

    def synonyms(self) -> list[Array]:
        """The rows in `patches` of each parent that has several."""
        groups = [x for x in np.split(self.patch, self.first[1:-1]) if len(x) > 1]
        if not groups:
            raise InputError("No symbol of this level has two rules, so it has no synonyms.")
        return groups

    def weights(self, exact: bool = False) -> Array:
        """The probabilities, as floats or as the simplest fractions that those stand for."""
        return self._fractions if exact else self.probability

    @cached_property
    def _fractions(self) -> Array:
        if self.level:
            return np.tile(self.level.weights(exact=True), self.parents)
        values = np.array([nearest_fraction(x) for x in self.probability])
        return np.asarray(values / np.add.reduceat(values, self.first[:-1])[self.parent])

    def placed(self, *, root: bool, exact: bool = False) -> "Rules":
        """The sparse model as plain rules, one for each tuple and layout. v is an empty place.

        Below the root, the last rule gives an empty parent only empty children.
        """
        if self.placement is None:
            return self
        K, places = self.placement.count, self.s * self.placement.r
        require_memory(
            len(self) * K * (24 * places + 200),
            f"Listing {len(self):,} rules in each of their {K:,} layouts",
            "Lower the sparsity, s or m. Signal, noise, P* and sampling need no such list.",
        )
        children = np.full((len(self), K, places), self.v)
        children[:, np.arange(K)[:, None], self.placement.layouts()] = self.children[:, None]
        arrays = [
            self.parent.repeat(K),
            children.reshape(-1, places),
            self.probability.repeat(K) / K,
        ]
        if not root:
            empty: tuple[Any, ...] = ([self.parents], [[self.v] * places], [1.0])
            arrays = [np.concatenate(pair) for pair in zip(arrays, empty, strict=True)]
        made = Rules(arrays[0], arrays[1], arrays[2], self.parents + (not root), self.v + 1)
        if exact:
            vars(made)["_fractions"] = np.append(
                self.weights(True).repeat(K) / K, [_ONE] * (not root)
            )
        return made

    def mirrored(self) -> "Rules":
        """With every rule read from the right."""
        slots = self.lengths[:, None] - 1 - np.arange(self.s)
        children = np.where(slots >= 0, np.take_along_axis(self.children, slots, axis=1), -1)
        return replace(self, children=children)


_ONE = Fraction(1)
