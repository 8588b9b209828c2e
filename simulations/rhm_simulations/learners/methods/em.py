"""Expectation maximisation: soft rules on the known tree, fitted to the labelled inputs.

The learner knows the sizes of the tree, and no rule. Its own rules give each parent a probability
of every tuple. A pass finds how often each was used, by exact inference, and makes those counts
the new probabilities.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rhm_simulations.learners.base import Fit, Method, Problem
from rhm_simulations.learners.methods.clustering import require_tree
from rhm_simulations.seeds import generator
from rhm_simulations.shape import Shape
from rhm_simulations.wording import Stored
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array

_PASSES_PER_LEVEL = 50
"""Levels are learnt in turn, with plateaus between them that would fool a rule for stopping."""
_SPARE_SYMBOLS, _START_CONCENTRATION, _PSEUDOCOUNT = 1.5, 2, 5


@dataclass(frozen=True, kw_only=True)
class EM(Method):
    """`width` is the number of hidden symbols of each level. Spare ones avoid poor optima."""

    name = "em"
    width: int

    @classmethod
    def defaults(cls, model: Sizes, given: Mapping[str, Any]) -> dict[str, Any]:
        hidden = max((x.v for x in model.levels[:-1]), default=1)
        return super().defaults(model, given) | {"width": math.ceil(_SPARE_SYMBOLS * hidden)}

    def check_model(self, model: Sizes) -> None:
        require_tree(model, "EM")

    def first_size(self, model: Sizes, p_star: float) -> float:
        return p_star / math.sqrt(model.n_classes * model.d / 8)

    def memory(self, shape: Shape, P: int) -> int:
        tables = self._tables(shape.model)
        return sum(math.prod(x[1:]) * (32 * x[0] + 24 * sum(x[1:]) + 16 * shape.d) for x in tables)

    def cost(self, shape: Shape, P: int) -> float:
        work, nodes = 0, 1
        for parents, *children in self._tables(shape.model):
            work, nodes = work + nodes * math.prod(children) * (parents + 24), nodes * len(children)
        return float(work * (_PASSES_PER_LEVEL * shape.model.L * P + self.test_size))

    @classmethod
    def describe(cls, stored: Stored, model: Sizes) -> Iterator[str]:
        yield (
            "The learner fitted a probabilistic grammar on the known tree to the labelled inputs, "
            "by expectation maximisation, with {width} hidden symbols per level. Each parent's "
            f"rule probabilities started as a Dirichlet draw of concentration "
            f"{_START_CONCENTRATION}, and it had {_PSEUDOCOUNT} pseudocounts, spread over all "
            f"tuples. After {_PASSES_PER_LEVEL} passes for each level of the tree, the largest "
            "posterior gave the class."
        )

    def fit(self, problem: Problem) -> Fit:
        from rhm_theory.exact.inference.tables import class_posteriors, expected_counts

        model, data, rng = problem.shape.model, problem.data, generator(problem.seed, "rules")
        tables = [_shares(rng.gamma(_START_CONCENTRATION, size=x)) for x in self._tables(model)]
        passes = _PASSES_PER_LEVEL * model.L
        for _ in range(passes):
            counts = expected_counts(tables, data.tokens, data.labels)
            tables = [_shares(x + _PSEUDOCOUNT / x[0].size) for x in counts]
        prior = _shares(np.bincount(data.labels, minlength=model.n_classes)[None] + 1)[0]
        return Fit(lambda test: class_posteriors(tables, prior, test.tokens), steps=passes)

    def _tables(self, model: Sizes) -> list[tuple[int, ...]]:
        """The shape of each level's rules, root first: the parents, and then each child."""
        symbols = [model.n_classes, *[self.width] * (model.L - 1), model.levels[-1].v]
        return [(symbols[k], *[symbols[k + 1]] * x.s) for k, x in enumerate(model.levels)]


def _shares(counts: Array) -> Array:
    totals = counts.sum(axis=tuple(range(1, counts.ndim)), keepdims=True)
    return np.asarray(counts / totals, np.float32)
