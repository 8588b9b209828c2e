"""Signal against noise in the spectrum, and its simulator."""

import math

import numpy as np
import pytest

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.measure.spectral import counted_gram
from rhm_theory.exact.spectral import matrix_shape, signal_spectrum

MODELS = [
    rhm.Model(v=12, m=6, L=3, n_classes=7),
    rhm.Model(v=[6, 10, 14], m=[4, 5, 7], s=[2, 3, 2]),
    rhm.Model(v=8, m=5, L=2, sparsity=1),
]


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_the_spectrum_is_that_of_the_correlations_side_by_side(model):
    grammar = rhm.Grammar.random(model, 1)
    positions = range(model.d // model.levels[-1].places)
    matrix = np.hstack([rhm.correlation(grammar, position=j) for j in positions])
    entry_noise = np.mean([rhm.joint(grammar, position=j) for j in positions])
    expected = np.linalg.svd(matrix, compute_uv=False) ** 2 / entry_noise
    found = signal_spectrum(grammar)
    np.testing.assert_allclose(found[:5], expected[:5], rtol=1e-9)

    # If they were equal, v − 1 singular values would reach the edge at P_spectral.
    rows, columns = matrix_shape(grammar)
    shared_equally = rhm.p_star_spectral(grammar) * found.sum() / (len(found) - 1)
    assert shared_equally == pytest.approx(math.sqrt(rows * columns))


@pytest.mark.parametrize(
    ("model", "limit"), [*zip(MODELS, (0.05, 0.05, 0.1), strict=True)], ids=str
)
def test_the_overlap_is_measured_and_that_of_twice_the_size_is_not(model, limit):
    """The small sparse model is known to fall about 0.07 short of the limit of large matrices."""
    grammar = rhm.Grammar.random(model, 1)
    P = round(1.5 * rhm.p_star_spectral(grammar))
    found = sim.measure_spectral_overlap(grammar, P, trials=40)
    assert found.value == pytest.approx(found.predicted, abs=limit)
    assert found.value != pytest.approx(rhm.spectral_overlap(grammar, 2 * P), abs=limit)


def test_with_no_signal_the_counts_end_at_the_edge_of_the_noise():
    grammar = rhm.Grammar.uncorrelated(rhm.Model(v=8, m=8, L=4))
    edge = sum(map(math.sqrt, matrix_shape(grammar))) ** 2
    largest = [np.linalg.eigvalsh(counted_gram(grammar, 20_000, seed))[-1] for seed in range(5)]
    assert np.mean(largest) == pytest.approx(edge, rel=0.15)
    assert rhm.p_star_spectral(grammar) == math.inf
    assert rhm.spectral_overlap(grammar, 10**9) == 0


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_it_is_derived(model):
    derived = float(rhm.derive(model)["p_star_spectral_value"])
    assert derived == pytest.approx(rhm.p_star_spectral(model), rel=1e-5)


def test_it_tends_to_its_law():
    model = rhm.Model(v=10**6, m=7, s=3, L=4, n_classes=10**5)
    assert rhm.p_star_spectral(model) == pytest.approx(1e11**0.5 * 7**3.5 / 3**1.5, rel=1e-4)


@pytest.mark.parametrize(
    "source", [rhm.Model(v=6, m=3, L=2, zipf=1), rhm.Family("unequal", v=6, m=3, L=2)], ids=str
)
def test_unequal_rules_are_refused(source):
    grammar = rhm.Grammar.random(source)
    with pytest.raises(rhm.InputError, match="equally likely"):
        rhm.p_star_spectral(source)
    for function in (rhm.spectral_overlap, sim.measure_spectral_overlap):
        with pytest.raises(rhm.InputError, match="equally likely"):
            function(grammar, 100)
