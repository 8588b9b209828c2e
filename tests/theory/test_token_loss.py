import math

import numpy as np
import pytest
from hypothesis import given

import brute_force as brute
import rhm_theory as rhm
from rhm_theory.exact import token_means, tokens


def entropy(trees, start, stop):
    law = brute.joint(trees, lambda strings: strings[-1][start:stop], lambda _: 0)
    return -sum(float(p) * math.log(p) for p in law.values())


def enumerated_loss(grammar, trees, level, position):
    span = math.prod(x.s for x in grammar.model.levels[grammar.model.L - level :])
    start = position - position % span
    return entropy(trees, start, position + 1) - entropy(trees, start, position)


@given(brute.small_grammars(max_inputs=100))
def test_every_position_and_level_equals_enumeration(grammar):
    trees, model = brute.derivations(grammar), grammar.model
    for position in range(model.d):
        expected = [enumerated_loss(grammar, trees, k, position) for k in range(model.L + 1)]
        assert tokens.level_losses(grammar, position) == pytest.approx(expected, abs=1e-12)
    total = sum(rhm.token_loss(grammar, position=-1 - k) for k in range(model.d))
    assert total == pytest.approx(entropy(trees, 0, model.d), abs=1e-12)


def test_the_floors_of_a_published_grammar():
    model = rhm.Model(v=16, m=4, L=4)
    grammar = rhm.Grammar.from_published_seed(model, 2362346, code="random-hierarchy-model")
    expected = [1.3716, 0.4950, 0.2070, 0.1568]
    assert tokens.level_losses(grammar)[1:] == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize(
    "model",
    [
        rhm.Model(v=3, m=2, L=1, n_classes=2),
        rhm.Model(v=2, m=2, s=3, L=1),
        rhm.Model(v=2, m=[1, 2], n_classes=3),
        rhm.Model(v=[2, 3], m=[2, 1]),
        rhm.Model(v=2, m=1, L=2),
    ],
    ids=str,
)
def test_the_mean_is_the_mean_over_every_grammar_and_the_bound_is_above(model):
    means = np.mean([tokens.level_losses(x) for x in brute.every_grammar(model)], axis=0)
    assert token_means.exact_mean_loss(model, model.L) == pytest.approx(means[-1], abs=1e-12)
    for level, mean in enumerate(means):
        assert token_means.mean_loss_bound(model, level) >= mean - 1e-12
        if (exact := token_means.exact_mean_loss(model, level)) is not None:
            assert rhm.token_loss(model, level) == exact == pytest.approx(mean, abs=1e-12)


def test_elsewhere_the_mean_is_sampled():
    model = rhm.Model(v=5, m=3, L=2)
    for source, at in ((model, (1, -1)), (model, (2, 2)), (rhm.Model(5, 3, L=2, zipf=1), (2, -1))):
        assert token_means.exact_mean_loss(source, *at) is None
        each = [rhm.token_loss(rhm.Grammar.random(source, seed), *at) for seed in (4, 5, 6)]
        assert rhm.token_loss(source, *at, grammars=3, seed=4) == pytest.approx(np.mean(each))
    assert rhm.token_loss(rhm.Model(v=5, m=5, L=2), 1, 2) == math.log(5)


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        (rhm.Grammar.random(rhm.Model(32, 8, L=9)), {}, "limit of 10,000,000"),
        (rhm.Model(32, 8, L=7), {"level": 6}, "at most 35 grammars"),
        (rhm.Model(10**5, 8, L=2), {}, "v ≤ 10,000"),
        (rhm.Model(4, 2, L=2), {"level": 3}, "at most 2"),
        (rhm.Model(4, 4, L=2), {"position": 4}, "at most 3"),
        (rhm.Model(4, 2, L=2), {"position": -5}, "at least -4"),
    ],
)
def test_refusals(source, arguments, message):
    with pytest.raises(rhm.InputError, match=message):
        rhm.token_loss(source, **arguments)
