"""Inference on a tree of fixed shape: one upward pass, and what is built on its messages.

Messages have the shape (symbol, node, input). They are normalised at every node, and their norms
multiply to the likelihood.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from rhm_theory.exact.inference.evidence import Evidence
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.rules import Rules
from rhm_theory.support.inputs import Array
from rhm_theory.support.memory import require_memory

_CHUNK_ENTRIES = 2**19
_TINY = float(np.finfo(float).tiny)


class _Factor:
    """One level's rules, as the sums that messages need."""

    def __init__(self, rules: Rules) -> None:
        self.rules, self.s, self.children = rules, rules.s, rules.children.T
        self.even = not np.ptp(np.diff(rules.first))
        self.matrices = [self._summing(rules.parent, rules.parents)]
        self.matrices += [self._summing(symbols, rules.v) for symbols in self.children]

    def _summing(self, symbols: Array, count: int) -> csr_array:
        cells = (symbols, np.arange(len(symbols)))
        return csr_array((self.rules.probability, cells), shape=(count, len(symbols)))

    def summed(self, by_rule: Array, slot: int = -1) -> Array:
        """Σ probability × `by_rule`, over the rules of each parent, or of each child in `slot`."""
        flat = self.matrices[slot + 1] @ by_rule.reshape(len(by_rule), -1)
        return np.asarray(flat.reshape(-1, *by_rule.shape[1:]))

    def scale(self, by_rule: Array, by_parent: Array) -> None:
        if self.even:
            runs = by_rule.reshape(
                len(by_parent), len(by_rule) // len(by_parent), *by_rule.shape[1:]
            )
            runs *= by_parent[:, None]
        else:
            by_rule *= by_parent[self.rules.parent]

    def child(self, below: Array, slot: int) -> Array:
        """The message of each rule's child in `slot`."""
        return np.ascontiguousarray(below[self.children[slot], slot :: self.s])

    def product(self, below: Array) -> Array:
        """For each rule, the product of its children's messages."""
        product = self.child(below, 0)
        for slot in range(1, self.s):
            product *= self.child(below, slot)
        return product


def charts(grammar: AnyGrammar, evidence: Evidence) -> Iterator["Tree"]:
    """The inputs, as many at a time as stay in the cache."""
    factors, widest, nodes = [_Factor(rules) for rules in grammar._placed], 0, 1
    for x in factors:
        nodes *= x.s
        widest = max(widest, nodes * (len(x.rules) + x.rules.v))
    require_memory(64 * widest, f"Inference on {grammar.model.d:,} tokens", "Lower L, v or m.")
    rows = max(1, _CHUNK_ENTRIES // widest)
    for start in range(0, max(1, len(evidence)), rows):
        leaves = evidence.messages(slice(start, start + rows))
        yield Tree(factors, grammar.model.prior, leaves, soft=evidence.values.ndim == 3)


def _normalised(message: Array) -> Array:
    """NaN where it is all zero."""
    return np.asarray(message / message.sum(axis=0))


class Tree:
    """The upward pass over some inputs. `inside[k]` is the message of the nodes at depth k.

    `prior` has a row for each class, and may have a column for each input.
    """

    def __init__(self, factors: list[_Factor], prior: Array, leaves: Array, *, soft: bool) -> None:
        self.factors, self.prior = factors, prior.reshape(len(prior), 1, -1)
        self.log_likelihood = np.zeros(leaves.shape[2])
        self.inside = [self._rescaled(leaves) if soft else leaves]
        self.by_rule, self.by_parent = list[Array](), list[Array]()
        for factor in reversed(factors):
            product = factor.product(self.inside[0])
            self.by_rule.insert(0, product)
            self.by_parent.insert(0, factor.summed(product))
            self.inside.insert(0, self._rescaled(self.by_parent[0]))
        self.log_likelihood += np.log((self.prior * self.inside[0]).sum(axis=(0, 1)))

    def _rescaled(self, message: Array) -> Array:
        norm = message.sum(axis=0)
        self.log_likelihood += np.log(norm).sum(axis=0)
        return np.asarray(message / np.where(norm > 0, norm, 1))

    @cached_property
    def classes(self) -> Array:
        return _normalised(self.prior * self.inside[0])[:, 0].T

    @cached_property
    def _beliefs(self) -> list[Array]:
        """The downward pass. It turns `by_rule` into each rule's posterior over its probability."""
        beliefs, impossible = (
            [self.classes.T[:, None]],
            np.flatnonzero(self.log_likelihood == -np.inf),
        )
        for x, by_rule, by_parent in zip(self.factors, self.by_rule, self.by_parent, strict=True):
            x.scale(by_rule, beliefs[-1] / np.maximum(by_parent, _TINY))
            slots = np.stack([x.summed(by_rule, slot) for slot in range(x.s)], axis=2)
            slots[..., impossible] = np.nan
            beliefs.append(slots.reshape(x.rules.v, by_rule.shape[1] * x.s, -1))
        return beliefs[1:]

    def marginals(self) -> list[Array]:
        """The posterior of every node below the root, by depth, as (input, node, symbol)."""
        return [belief.T for belief in self._beliefs]

    def rule_counts(self) -> list[Array]:
        """By depth, how often the possible inputs are expected to have used each rule."""
        possible = ~np.isnan(self._beliefs[0][0, 0])
        counts = (shares[..., possible].sum(axis=(1, 2)) for shares in self.by_rule)
        return [x.rules.probability * found for x, found in zip(self.factors, counts, strict=True)]

    def valid_nodes(self) -> list[Array]:
        """By depth from the root, whether some symbol yields each node's tokens: (input, node)."""
        return [np.asarray(message.any(axis=0)).T for message in self.inside[:-1]]

    def valid_levels(self) -> list[Array]:
        return [np.asarray(valid.all(axis=1)) for valid in self.valid_nodes()]

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Tokens of shape (input, count, d). Each node draws a rule, given all beneath it."""
        inputs = np.arange(len(self.classes))[:, None, None]
        symbols = _drawn(
            np.broadcast_to(self.classes[:, None, None], (len(inputs), count, 1, len(self.prior))),
            rng,
        )
        for x, by_rule in zip(self.factors, self.by_rule, strict=True):
            first, nodes = x.rules.first, np.arange(symbols.shape[2])[:, None]
            options = first[symbols][..., None] + np.arange(np.diff(first).max())
            own = options < first[symbols + 1][..., None]
            options = np.where(own, options, 0)
            weights = (
                by_rule[options, nodes, inputs[..., None]] * x.rules.probability[options] * own
            )
            chosen = first[symbols] + _drawn(weights, rng)
            symbols = x.rules.children[chosen].reshape(len(inputs), count, symbols.shape[2] * x.s)
        return np.where(np.isfinite(self.log_likelihood)[:, None, None], symbols, -1)

    def _before(self, depth: int = 0, start: Array | None = None) -> list[Array]:
        """From `depth` down, P(a node's symbol | the tokens before it)."""
        laws = [self.prior if start is None else start]
        for x, below in zip(self.factors[depth:], self.inside[depth + 1 :], strict=True):
            shape = (len(laws[-1]), below.shape[1] // x.s, below.shape[2])
            weights = np.broadcast_to(laws[-1], shape)[x.rules.parent]
            slots = [x.summed(weights, 0)]
            for slot in range(1, x.s):
                weights *= x.child(below, slot - 1)
                slots.append(x.summed(weights, slot))
            laws.append(_normalised(np.stack(slots, axis=2).reshape(below.shape)))
        return laws

    def next_laws(self, level: int | None = None) -> Array:
        """(input, place, symbol). With a `level`, a token sees only those under that ancestor."""
        depth, marginal = 0 if level is None else len(self.factors) - level, self.prior
        for x in self.factors[:depth]:
            slots = [x.summed(marginal[x.rules.parent], slot) for slot in range(x.s)]
            marginal = np.stack(slots, axis=2).reshape(x.rules.v, -1, 1)
        return np.broadcast_to(self._before(depth, marginal)[-1], self.inside[-1].shape).T

    def beliefs(self) -> list[Array]:
        """By depth, P(token i's ancestor | the tokens up to i), as (input, place, symbol)."""
        before, so_far, found = self._before(), self.inside[-1], []
        _, d, inputs = so_far.shape
        for depth in reversed(range(len(self.factors))):
            x, nodes = self.factors[depth], self.inside[depth].shape[1]
            parts = so_far.reshape(len(so_far), nodes, x.s, d // (nodes * x.s), inputs)
            left, slots = np.ones((len(x.rules), nodes, inputs)), []
            for slot in range(x.s):
                slots.append(x.summed(left[:, :, None] * parts[x.children[slot], :, slot]))
                left = left * x.child(self.inside[depth + 1], slot)
            so_far = _normalised(np.concatenate(slots, axis=2))
            found.append(
                _normalised(so_far * before[depth][:, :, None]).reshape(len(so_far), d, inputs).T
            )
        return found[::-1]


def _drawn(weights: Array, rng: np.random.Generator) -> Array:
    """An index along the last axis, in proportion to the weights."""
    sums = weights.cumsum(axis=-1)
    return np.asarray(
        (sums > rng.random(sums.shape[:-1])[..., None] * sums[..., -1:]).argmax(axis=-1)
    )
