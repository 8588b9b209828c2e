"""A grammar's strings, for the means that have no shortcut: all of them, or a sample."""

from typing import NamedTuple

import numpy as np

from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.rules import Rules
from rhm_theory.support.inputs import Array
from rhm_theory.support.memory import require_memory
from rhm_theory.support.sampled import Sampled
from rhm_theory.tuples import runs_of

MAX_LISTED = 50_000
"""The most derivations that are listed. Means over more are sampled."""
_SAMPLES, _FEWEST_SAMPLES, _SAMPLED_TOKENS = 8192, 256, 2**19


class Strings(NamedTuple):
    """Padded strings with their probabilities, which are None for a sample."""

    tokens: Array
    probability: Array | None

    def mean(self, values: Array) -> float:
        """Of one value for each string: exact, or `Sampled`."""
        return (
            Sampled.mean(values) if self.probability is None else float(self.probability @ values)
        )


def strings_for_means(grammar: AnyGrammar, seed: int = 0) -> Strings:
    if derivations(grammar) <= MAX_LISTED:
        return _all_strings(grammar)
    count = max(_FEWEST_SAMPLES, min(_SAMPLES, _SAMPLED_TOKENS // grammar.model.d))
    require_memory(64 * count * grammar.model.d, f"A mean over {count} strings", "Lower L.")
    rng = np.random.default_rng(seed)
    symbols = rng.choice(grammar.model.n_classes, count, p=grammar.model.prior)
    owners = np.arange(count)
    for rules in grammar._placed:
        children = rules.children[chosen_rules(rules, symbols, rng)]
        symbols, owners = children[children >= 0], owners[np.nonzero(children >= 0)[0]]
    return Strings(
        padded(symbols, owners, count, grammar.model.d, grammar.model.levels[-1].v), None
    )


def derivations(grammar: AnyGrammar) -> float:
    """The number of parse trees. Unless the grammar is ambiguous, that of its strings."""
    counts = np.ones(grammar.model.levels[-1].v)
    with np.errstate(over="ignore"):
        for rules, tier in zip(grammar._layers[::-1], grammar.model.levels[::-1], strict=True):
            by_rule = np.append(counts, 1)[rules.children].prod(axis=1) * float(tier.layouts)
            counts = np.add.reduceat(by_rule, rules.first[:-1])
        return float(counts.sum())


def chosen_rules(rules: Rules, parents: Array, rng: np.random.Generator) -> Array:
    return rules_at(rules, parents, rng.random(parents.shape))


def rules_at(rules: Rules, parents: Array, uniform: Array) -> Array:
    """The rule that a number from 0 to 1 picks. Those of parent a add up from a to a + 1."""
    found = np.searchsorted(rules.probability.cumsum(), parents + uniform, "right")
    return np.asarray(found.clip(rules.first[parents], rules.first[parents + 1] - 1))


def padded(symbols: Array, owners: Array, rows: int, width: int, padding: int) -> Array:
    """A row for each owner, from symbols that are sorted by their owner."""
    table = np.full((rows, width), padding)
    table[owners, np.arange(len(owners)) - np.searchsorted(owners, owners)] = symbols
    return table


def _all_strings(grammar: AnyGrammar) -> Strings:
    """Rewrite one node at a time, in every way. Rows are padded with −1 until the end."""
    model = grammar.model
    require_memory(int(64 * derivations(grammar)) * model.d, "Listing every string", "Lower L.")
    rows, probability = np.arange(model.n_classes)[:, None], model.prior
    for rules in grammar._placed:
        first, counts = np.append(rules.first[:-1], len(rules)), np.append(np.diff(rules.first), 1)
        children = np.vstack([rules.children, np.full(rules.s, -1)])
        weights, below = np.append(rules.probability, 1), rows[:, :0]
        while rows.shape[1]:
            old, rule = runs_of(first[rows[:, 0]], counts[rows[:, 0]])
            rows, below = rows[old, 1:], np.hstack([below[old], children[rule]])
            probability = probability[old] * weights[rule]
        owners, width = np.nonzero(below >= 0)[0], (below >= 0).sum(axis=1).max()
        rows = padded(below[below >= 0], owners, len(below), width, -1)
    rows = np.pad(rows, ((0, 0), (0, model.d - rows.shape[1])), constant_values=-1)
    rows, probability = rows[probability > 0], probability[probability > 0]
    tokens, same = np.unique(
        np.where(rows < 0, model.levels[-1].v, rows), axis=0, return_inverse=True
    )
    return Strings(tokens, np.bincount(same.ravel(), probability))
