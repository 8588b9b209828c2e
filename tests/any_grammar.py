"""Layered grammars by plain enumeration, sharing no code with the library, and random ones."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

import rhm_theory as rhm

AMBIGUOUS_TEXT = """
S -> Yes [0.3] | No [0.7]
Yes -> A B [0.6] | C C [0.4]
No -> B A [0.5] | A C [0.3] | C C [0.2]
A -> 'x' 'y' [0.8] | 'z' 'z' [0.2]
B -> 'y' 'x' | 'x' 'z' | 'z' 'z'
C -> 'y' 'y' [0.5] | 'z' 'x' [0.5]
"""


@dataclass(frozen=True)
class Case:
    """`rules[level][parent]` lists (children, probability). None is an empty place."""

    grammar: object
    rules: list
    prior: list
    v: int

    @cached_property
    def trees(self):
        """Every (strings from the class down to the tokens, the rules used, probability)."""
        trees = [([(label,)], [], p) for label, p in enumerate(self.prior)]
        for level in self.rules:
            empty = [((None,) * len(level[0][0][0]), 1)]
            trees = [
                (
                    [*strings, tuple(x for children, _ in chosen for x in children)],
                    [*used, [(a, rule[0]) for a, rule in zip(strings[-1], chosen, strict=True)]],
                    weight * math.prod(p for _, p in chosen),
                )
                for strings, used, weight in trees
                for chosen in itertools.product(
                    *(empty if a is None else level[a] for a in strings[-1])
                )
            ]
        return trees

    def padded(self, string):
        tokens = [self.v if x is None else x for x in string]
        return tokens + [self.v] * (self.grammar.model.d - len(tokens))

    @cached_property
    def arrays(self):
        """The padded tokens, the class and the probability of every tree."""
        rows = [(self.padded(x[-1]), x[0][0], float(p)) for x, _, p in self.trees]
        return tuple(map(np.array, zip(*rows, strict=True)))

    def moments(self, units):
        """S and A, where `units` lists what a tree's strings add to the counts."""
        C, A = Counter(), 0
        for strings, _, weight in self.trees:
            counts = Counter(x for x in units(strings) if set(x) - {None})
            for (unit, n), (label, p) in itertools.product(counts.items(), enumerate(self.prior)):
                term = n * ((label == strings[0][0]) - p)
                C[unit, label] += weight * term
                A += weight * term**2
        return sum(x * x for x in C.values()), A


def _law(draw, count):
    weights = draw(st.lists(st.integers(1, 4), min_size=count, max_size=count))
    return [Fraction(w, sum(weights)) for w in weights]


@st.composite
def layered(draw, varying=False, classes=(2, 3), most=600):
    """Ragged, with a prior, and usually ambiguous. A parent may list one tuple twice."""
    L = draw(st.integers(1 + (not varying), 3))
    counts = [draw(st.integers(*classes)), *(draw(st.integers(2, 3)) for _ in range(L))]
    rules, trees = [], [1] * counts[-1]
    for parents, v in list(itertools.pairwise(counts))[::-1]:
        s, level = draw(st.sampled_from([2, 2, 1, 3] if L < 3 else [2, 1])), []
        for _ in range(parents):
            rule = st.lists(
                st.integers(0, v - 1), min_size=1 if varying else s, max_size=s + varying
            )
            own = draw(st.lists(rule.map(tuple), min_size=1, max_size=3))
            level.append(list(zip(own, _law(draw, len(own)), strict=True)))
        trees = [sum(math.prod(trees[x] for x in rule) for rule, _ in own) for own in level]
        assume(sum(trees) <= most)
        rules.insert(0, level)
    case = from_rules(rules, _law(draw, counts[0]), counts[-1])
    assume(case.grammar.model.varying == varying and case.grammar.model.d > 1)
    return case


def from_rules(rules, prior, v):
    tables, laws = ([[[x[k] for x in own] for own in level] for level in rules] for k in (0, 1))
    return Case(rhm.LayeredGrammar.from_tables(tables, laws, prior, v=v), rules, prior, v)


def of_rhm(grammar):
    """Dense or sparse."""
    model, rules = grammar.model, []
    for table, level in zip(grammar.rules, model.levels, strict=True):
        r, f = model.sparsity + 1, level.probabilities or [Fraction(1, level.m)] * level.m
        layouts = [
            places
            for places in itertools.combinations(range(level.s * r), level.s)
            if model.placement == "any" or [x // r for x in places] == list(range(level.s))
        ]
        rules.append(
            [
                [
                    (
                        tuple(map(dict(zip(x, rule, strict=True)).get, range(level.s * r))),
                        p / len(layouts),
                    )
                    for rule, p in zip(own, f, strict=True)
                    for x in layouts
                ]
                for own in table.tolist()
            ]
        )
    return Case(
        grammar, rules, [Fraction(1, model.n_classes)] * model.n_classes, model.levels[-1].v
    )


@st.composite
def sparse(draw):
    placement, zipf = draw(st.sampled_from(["blocks", "any"])), draw(st.sampled_from([None, 1]))
    model = rhm.Model(3, [1, 2], n_classes=2, sparsity=1, placement=placement, zipf=zipf)
    return of_rhm(rhm.Grammar.random(model, draw(st.integers(0, 99))))


fixed_trees = st.one_of(layered(), layered(), layered(), sparse())
all_trees = st.one_of(layered(classes=(1, 3)), layered(True, (1, 3)), layered(True), sparse())
