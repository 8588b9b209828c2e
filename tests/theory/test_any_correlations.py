"""Correlations of layered, sparse and varying grammars, against enumeration."""

import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import any_grammar as cases
import brute_force as brute
import rhm_theory as rhm
from rhm_theory.exact.ends import varying_law


def windows(case, unit, level=0):
    size = case.grammar.model.levels[-1 - level].places if unit == "patch" else 1
    return lambda strings: [
        strings[-1 - level][k : k + size] for k in range(0, len(strings[-1 - level]), size)
    ]


def agrees(grammar, S, A, **place):
    assert rhm.signal(grammar, exact=True, **place) == S
    assert rhm.noise(grammar, 7, exact=True, **place) == (A - S) / 7
    assert rhm.p_star(grammar, **place) == pytest.approx((A - S) / S if S else math.inf, rel=1e-9)


@given(cases.fixed_trees, st.sampled_from(["token", "patch"]), st.integers(0, 1))
def test_signal_and_noise_at_each_position_on_average_and_summed(case, unit, level):
    units, place = windows(case, unit, level), {"unit": unit, "level": level}
    count = len(units(case.trees[0][0]))
    each = [case.moments(lambda x, k=k: units(x)[k : k + 1]) for k in range(count)]
    for position in {0, count // 2, count - 1}:
        agrees(case.grammar, *each[position], position=position, **place)
    agrees(case.grammar, *(sum(x) / Fraction(count) for x in zip(*each, strict=True)), **place)
    agrees(case.grammar, *case.moments(units), position="summed", **place)
    assert list(rhm.signal_by_position(case.grammar, exact=True, **place)) == [x for x, _ in each]


@given(cases.fixed_trees)
def test_joint_has_the_rows_of_the_patches(case):
    tokens, labels, weights = case.arrays
    patches = case.grammar.patches()
    last = tokens[:, None, -patches.shape[1] :]
    expected = (last == patches).all(axis=2).T @ (
        weights[:, None] * np.eye(len(case.prior))[labels]
    )
    position = tokens.shape[1] // patches.shape[1] - 1
    np.testing.assert_allclose(rhm.joint(case.grammar, position=position), expected, atol=1e-12)


@given(cases.layered(varying=True), st.integers(1, 3), st.integers(0, 1))
def test_varying_trees_at_any_token_and_at_both_ends(case, k, level):
    grammar, level = case.grammar, min(level, case.grammar.model.L - 1)
    lengths = Counter()
    for strings, _, weight in case.trees:
        lengths[len(strings[-1])] += weight
    assert list(rhm.length_law(grammar, exact=True)) == [
        lengths[n] for n in range(max(lengths) + 1)
    ]

    def at(position, size):
        def read(strings):
            string = strings[-1 - level][:: 1 if position >= 0 else -1]
            unit = string[max(position, -1 - position) :][:size]
            return [unit] * (len(unit) == size)

        return case.moments(read)

    for position in (0, 1, grammar.model.d - 1, -1, -2):
        agrees(grammar, *at(position, 1), unit="token", position=position, level=level)
    both = at(0, k), at(-1, k)
    for position, found in zip((0, -1), both, strict=True):
        agrees(grammar, *found, position=position, window=k, level=level)
    agrees(grammar, *(sum(x) / Fraction(2) for x in zip(*both, strict=True)), window=k, level=level)
    if level == 0:
        each = [at(position, 1) for position in range(grammar.model.d)]
        agrees(
            grammar, *(sum(x) / Fraction(len(each)) for x in zip(*each, strict=True)), unit="token"
        )
        table = np.zeros((case.v**k, len(case.prior)))
        for strings, _, weight in (x for x in case.trees if len(x[0][-1]) >= k):
            table[int("".join(map(str, strings[-1][-k:])), case.v), strings[0][0]] += weight
        np.testing.assert_allclose(rhm.joint(grammar, position=-1, window=k), table, atol=1e-12)


@given(cases.fixed_trees, st.data())
def test_pair_correlations(case, data):
    tokens, _, weights = case.arrays
    first, second = data.draw(st.permutations(range(tokens.shape[1])))[:2]
    one_hot = np.eye(case.grammar.model.n_symbols)
    table = (one_hot[tokens[:, first]].T * weights) @ one_hot[tokens[:, second]]
    for exact in (False, True):
        found = rhm.pair_correlation(case.grammar, first, second, exact=exact)
        np.testing.assert_allclose(found.joint.astype(float), table, atol=1e-12)
    patches = case.grammar.patches()
    has = (tokens[:, None, : patches.shape[1]] == patches).all(axis=2)
    found = rhm.pair_correlation(case.grammar, 0, second, unit="patch").joint[: len(patches)]
    np.testing.assert_allclose(found, (has.T * weights) @ one_hot[tokens[:, second]], atol=1e-12)


@given(cases.fixed_trees)
def test_one_step_sensitivity_over_every_training_set_of_two(case):
    own = [list(dict.fromkeys(rule for rule, _ in rules)) for rules in case.rules[-1]]
    if max(map(len, own)) == 1:
        return
    patches = list(dict.fromkeys(itertools.chain(*own)))
    law = brute.joint(
        [(x, p) for x, _, p in case.trees], lambda x: x[-1][: len(patches[0])], brute.label_of
    )
    near = far = 0
    for both in itertools.product(law, repeat=2):
        estimate = {patch: np.zeros(len(case.prior)) for patch in patches}
        for patch, (label,) in (x for x in both if x[0] in estimate):
            estimate[patch] += np.eye(len(case.prior))[label] - np.array(case.prior, float)

        def change(group, estimate=estimate):
            rows = np.array([estimate[x] for x in group])
            return ((rows[:, None] - rows) ** 2).sum() / (len(rows) * (len(rows) - 1))

        weight = float(law[both[0]] * law[both[1]])
        near += weight * np.mean([change(group) for group in own if len(group) > 1])
        far += weight * change(patches)
    assert rhm.one_step_sensitivity(case.grammar, 2) == pytest.approx(near / far)


@pytest.mark.parametrize(
    "model",
    [
        rhm.Model(2, [1, 2], sparsity=2),
        rhm.Model(2, [1, 2], sparsity=1, placement="any"),
        rhm.Model(2, [2, 2, 2]),
    ],
)
def test_sparse_and_summed_means_are_those_of_every_grammar(model):
    grammars = brute.every_grammar(model)
    for unit, position in itertools.product(("token", "patch"), (None, 1, "summed")):
        place = {"unit": unit, "position": position}
        for function, more in ((rhm.signal, ()), (rhm.noise, (1,))):
            mean = np.mean([function(x, *more, **place) for x in grammars])
            assert function(model, *more, **place) == pytest.approx(mean, rel=1e-9)


def test_blocks_multiply_p_star_by_a_power_of_r_for_every_grammar():
    dense, sparse = (rhm.Grammar.random(rhm.Model(5, 3, 3, 3, sparsity=x), 4) for x in (0, 2))
    assert all((a == b).all() for a, b in zip(dense.rules, sparse.rules, strict=True))
    for unit, power in (("token", 3), ("patch", 5)):
        sizes = [rhm.p_star(x, unit=unit, exact=True) + 1 for x in (dense, sparse)]
        assert sizes[1] == 3**power * sizes[0]


def test_a_family_gives_a_sampled_mean_with_an_honest_error():
    """With no rule overwritten, the family is the RHM, whose mean is known."""
    family, model = rhm.Family("ambiguous", v=4, m=2, L=3, rho=0), rhm.Model(4, 2, L=3)
    for function in (
        rhm.signal,
        rhm.p_star,
        rhm.token_loss,
        lambda x: rhm.noise(x, 10),
        lambda x: rhm.one_step_sensitivity(x, 50),
        lambda x: rhm.pair_signal(x, 5, 7),
    ):
        found = function(family)
        assert abs(found - function(model)) < 4 * found.stderr < 0.5 * found


def test_the_varying_law_follows_p_star_in_the_classes_and_not_in_v():
    sizes = [(16, 4), (16, 16), (32, 16)]
    families = [rhm.Family("varying", v=v, m2=2, m3=16, L=2, n_classes=n) for v, n in sizes]
    factors = [rhm.p_star(family, position=0) / varying_law(family) for family in families]
    assert max(factors) < 1.1 * min(factors)
