"""Reading an input back to its hidden symbols and its class."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rhm_theory.exact.inference import spans
from rhm_theory.exact.inference.evidence import Evidence, checked_tokens
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.strings import padded
from rhm_theory.support.inputs import Array, InputError
from rhm_theory.support.reprs import short_repr
from rhm_theory.tuples import find_keys, tuple_keys
from rhm_theory.units import span


@dataclass(frozen=True, eq=False)
class Parse:
    """The outcome of `parse`. Each array has the leading shape of the tokens.

    Attributes
    ----------
    labels
        The class, or −1 for an input that the grammar cannot produce.
    hidden
        ``{level: symbols}`` for levels 1 to L − 1, with −1 at and above an invalid node. If the
        grammar is ambiguous, all the symbols of an invalid input are −1. An empty place, or
        padding, is the number after the level's last symbol.
    invalid_level, invalid_position
        The lowest, then leftmost, node whose children are no rule's tuple; −1 if there is none.
        Where rules differ in length, they are the lowest level whose symbols cannot yield the
        string, and the number of tokens from the left that they can yield.
    """

    labels: Array
    hidden: dict[int, Array]
    invalid_level: Array
    invalid_position: Array
    _rules: list[Array] = field(default_factory=list, kw_only=True, repr=False)

    __repr__ = short_repr

    @property
    def valid(self) -> Array:
        return np.asarray(self.labels >= 0)


def parse(grammar: AnyGrammar, tokens: ArrayLike) -> Parse:
    """Parse one input of shape (d,), or many of shape (..., d).

    An RHM's parse is unique. An ambiguous grammar gives the likeliest one.
    """
    known, model = Evidence.of_tokens(grammar, tokens, lowest=0), grammar.model
    with np.errstate(divide="ignore", invalid="ignore"):
        rules, *invalid = (_likeliest if model.ambiguous else _unique)(grammar, known)
    symbols = []
    for used, x in zip(rules, grammar._placed, strict=True):
        symbols.append(known.shaped(np.append(x.parent, [x.parents, -1])[used]))
    hidden = dict(enumerate(symbols[:0:-1], 1))
    return Parse(symbols[0][..., 0], hidden, *map(known.shaped, invalid), _rules=rules)


def parse_tree(grammar: AnyGrammar, tokens: ArrayLike) -> Any:
    """One input's likeliest parse, as an ``nltk.Tree``. Its ``pretty_print()`` draws it."""
    from nltk import Tree

    array = checked_tokens(grammar, tokens, lowest=0)
    if array.ndim > 1 or not (found := parse(grammar, array)).valid:
        raise InputError("Only one input that the grammar can produce has a tree. See parse().")
    nodes: list[Any] = [(*grammar.tokens, "·")[x] for x in array]
    for depth in reversed(range(grammar.model.L)):
        rules, names, below = grammar._placed[depth], (*grammar._names[depth], "·"), iter(nodes)
        used = [rule for rule in found._rules[depth][0] if rule < len(rules)]
        nodes = [
            Tree(names[rules.parent[k]], [next(below) for _ in range(rules.lengths[k])])
            for k in used
        ]
    return nodes[0]


def _unique(grammar: AnyGrammar, known: Evidence) -> tuple[list[Array], Array, Array]:
    """By depth, each node's rule or −1; and where each input is first invalid."""
    symbols, found = known.values, list[Array]()
    invalid_level, invalid_position = np.full(len(known), -1), np.full(len(known), -1)
    for height, rules in enumerate(reversed(grammar._placed), 1):
        children = symbols.reshape(len(known), symbols.shape[1] // rules.s, rules.s)
        keys = tuple_keys(rules.children, rules.v), tuple_keys(children.clip(min=0), rules.v)
        found.insert(0, np.where((children < 0).any(axis=-1), -1, find_keys(*keys)))
        bad = found[0] < 0
        symbols, first = (
            np.where(bad, -1, rules.parent[found[0]]),
            bad.any(axis=-1) & (invalid_level < 0),
        )
        invalid_level = np.where(first, height, invalid_level)
        invalid_position = np.where(first, bad.argmax(axis=-1), invalid_position)
    return found, invalid_level, invalid_position


def _likeliest(grammar: AnyGrammar, known: Evidence) -> tuple[list[Array], Array, Array]:
    """As `_unique`. The number of a level's rules pads its nodes."""
    model, parts = grammar.model, []
    for chart in spans.charts(grammar, known):
        level, position = np.full((2, chart.inputs), -1)
        valid, rules = np.isfinite(chart.log_likelihood), []
        for depth, (used, owner) in zip(range(model.L), chart.derivations(1, None), strict=False):
            width = min(span(model.levels[:depth]), known.width)
            table = padded(used, owner, chart.inputs, width, len(grammar._placed[depth]))
            rules.append(np.where(valid[:, None], table, -1))
        for depth, good in enumerate(() if valid.all() else chart.valid_levels()):
            reached = (chart.reach(depth) * np.arange(chart.stride)).max(axis=1)
            level[~good] = model.L - depth
            position[~good] = reached[~good] // (1 if model.varying else span(model.levels[depth:]))
        parts.append((*rules, level, position))
    *found, level, position = map(np.concatenate, zip(*parts, strict=True))
    return found, level, position
