"""Learning without labels below the top: synonyms are the patches that keep the same company.

The learner knows the sizes of the tree, and no rule. At each level it counts the pairs of sibling
patches, groups the patches by those counts, and rewrites the inputs with the groups as symbols.
At the top, each tuple takes its most frequent label. Two symbols that have the same siblings are
never told apart, at any P. That is common where v is small and f is near 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, permutations

import numpy as np

from rhm_simulations.learners.base import Fit, Method, Problem
from rhm_simulations.learners.methods.clustering import level_by_level, require_tree, ward
from rhm_simulations.shape import Shape
from rhm_simulations.wording import Stored
from rhm_theory.feasibility import fills_tuples
from rhm_theory.sizes import Sizes, Tier
from rhm_theory.support.inputs import Array, InputError

_ROUNDS, _MOST_MOVES, _PSEUDOCOUNT = 4, 20, 0.1


@dataclass(frozen=True, kw_only=True)
class Cooccurrence(Method):
    name = "cooccurrence"

    def check_model(self, model: Sizes) -> None:
        require_tree(model, "Co-occurrence")
        if model.L > 1 and fills_tuples(model.levels[0]):
            raise InputError(
                f"In ({model}) the classes' rules use every tuple (f = 1), so siblings are "
                "independent, and co-occurrence has no signal. Lower m, or give "
                'learner="clustering" or "em".'
            )

    def first_size(self, model: Sizes, p_star: float) -> float:
        return max(x.rules**2 / x.parents for x in model.levels)

    def memory(self, shape: Shape, P: int) -> int:
        return sum(32 * pairs * _kept(x, P * shape.d) ** 2 for pairs, x in _steps(shape)) + 8 * P

    def cost(self, shape: Shape, P: int) -> float:
        grouping = sum(pairs * _kept(x, P * shape.d) ** 2.3 for pairs, x in _steps(shape))
        return (P + self.test_size) * shape.d + grouping

    @classmethod
    def describe(cls, stored: Stored, model: Sizes) -> Iterator[str]:
        yield (
            "The learner used no gradient, and labels only at the top. Level by level, it counted "
            "the pairs of sibling tuples at all positions, and grouped the tuples into as many "
            "clusters as there are symbols, by Ward's method on the leading singular vectors of "
            f"those counts. In {_ROUNDS} rounds it regrouped the tuples by the counts of their "
            "siblings' groups, and rewrote the inputs with the groups as symbols. Each tuple of "
            "the top level took its most frequent label."
        )

    def fit(self, problem: Problem) -> Fit:
        levels = problem.shape.model.levels

        def group(patches: Array, depth: int) -> Array:
            return _synonyms(patches.reshape(-1, levels[depth - 1].s), levels[depth])

        return level_by_level(problem, group)


def _steps(shape: Shape) -> list[tuple[int, Tier]]:
    """Each level that is grouped, with the number of ordered pairs of slots above it."""
    levels = shape.model.levels
    return [(x.s * (x.s - 1), below) for x, below in pairwise(levels)]


def _kept(level: Tier, seen: int) -> int:
    """Mistakes below make spurious tuples. Only the most frequent tuples are grouped."""
    return min(2 * level.rules, level.v**level.s, seen)


def _synonyms(families: Array, level: Tier) -> Array:
    """Each patch's group, from rows of sibling patches. One left out gets a symbol of its own."""
    seen = np.bincount(families.ravel())
    if len(seen) <= level.parents and level.rules == level.parents:
        return np.arange(len(seen))  # there are no synonyms to find
    n = _kept(level, len(seen))
    rank = np.argsort(np.argsort(-seen, kind="stable")).clip(max=n)
    pairs = (left * (n + 1) + right for left, right in permutations(rank[families].T, 2))
    tables = [np.bincount(x, minlength=(n + 1) ** 2).reshape(n + 1, -1)[:n, :n] for x in pairs]
    counts = np.stack(tables, axis=1).astype(float)  # (patch, pair of slots, sibling)
    groups = ward(_leading(counts.reshape(n, -1), level.parents), level.parents)
    for _ in range(_ROUNDS):
        company = _by_group(counts, _reassigned(counts, groups))
        groups = ward(_unit_rows(np.sqrt(company)), level.parents)
    return np.asarray(np.append(_reassigned(counts, groups), level.parents)[rank])


def _leading(counts: Array, k: int) -> Array:
    """Each row's direction among the k leading singular vectors of the standardised counts."""
    rows, columns = counts.sum(axis=1), counts.sum(axis=0)
    excess = counts - np.outer(rows, columns) / max(1, rows.sum())
    # The added constants keep rare patches, which are mostly noise, from leading.
    excess /= np.sqrt(np.outer(rows + 1 + rows.mean() / 5, columns + 1 + columns.mean() / 2))
    values, vectors = np.linalg.eigh(excess @ excess.T)
    return _unit_rows(vectors[:, -k:] * np.sqrt(values[-k:].clip(min=0)))


def _unit_rows(rows: Array) -> Array:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12))


def _by_group(counts: Array, groups: Array) -> Array:
    """For each patch, how often each pair of slots had a sibling of each group."""
    members = np.eye(groups.max() + 1)[groups]
    return np.asarray(counts.reshape(-1, len(groups)) @ members).reshape(len(groups), -1)


def _reassigned(counts: Array, groups: Array) -> Array:
    """Move each patch to the group whose other members make its siblings' groups likeliest."""
    for _ in range(_MOST_MOVES):
        company = _by_group(counts, groups)
        pooled = np.eye(groups.max() + 1)[groups].T @ company + _PSEUDOCOUNT
        fit = company @ _log_shares(pooled).T
        own = company * _log_shares(pooled[groups] - company)
        fit[np.arange(len(groups)), groups] = own.sum(axis=1)
        before, groups = groups, fit.argmax(axis=1)
        if (before == groups).all():
            break
    return groups


def _log_shares(counts: Array) -> Array:
    return np.asarray(np.log(counts / counts.sum(axis=1, keepdims=True)))
