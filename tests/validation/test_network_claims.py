"""What the claims on trained networks must refuse to decide, or to pass."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rhm_theory as rhm
from paper_figures.gallery import committed_table
from rhm_validation import Check
from rhm_validation.claims import CLAIMS, staircase
from rhm_validation.verdicts import NOT_SUPPORTED, UNDECIDED

RELEASED = Path(__file__).parents[1] / "samples" / "release-2f9fdaa" / "gallery"


@pytest.mark.parametrize("exponent", [0.2, 0.35, 0.5, 1])
@pytest.mark.parametrize("knee", [10, 100, 1000])
def test_a_stepless_curve_cannot_pass_for_the_staircase(exponent, knee):
    data = committed_table("staircase")
    left = (1 + data["P"] / knee) ** -exponent
    smooth = data["floor_3"] + (data["floor_0"] - data["floor_3"]) * left
    assert Check.from_data("staircase", data.assign(test_loss=smooth)).outcome == NOT_SUPPORTED


def test_a_truncated_network_stays_above_a_loss_that_the_whole_context_beats():
    grammar = rhm.Grammar.random(rhm.Model(v=6, m=2, L=2), 0)
    near, whole = (staircase.truncated(grammar, "cnn", k, 1000, 0)["test_loss"] for k in (1, 2))
    optimum = rhm.token_loss(grammar, level=1)
    assert whole < optimum - 0.05 and np.isclose(near, optimum, atol=0.03)


@pytest.mark.parametrize("change", [{"v": 16}, {"L": 3}, {"m": [2, 4, 5] * 8}])
def test_step_sizes_is_undecided_below_any_size_that_it_needs(change):
    found = Check.from_data("step_sizes", CLAIMS["step_sizes"].ideal(None).assign(**change))
    assert found.outcome == UNDECIDED and "L ≥ 4, v ≥ 32" in found.table["criterion"][0]


def test_one_unfinished_lazy_run_leaves_the_regimes_undecided():
    data = committed_table("regimes")
    data.loc[data.index[-1], "converged"] -= 1
    assert Check.from_data("regimes", data).outcome == UNDECIDED


@pytest.mark.parametrize("name", ["staircase", "invariance", "dynamics", "regimes", "shallow"])
def test_a_released_table_that_lacks_the_decisive_measurement_decides_nothing(name):
    assert Check.from_data(name, pd.read_csv(RELEASED / f"{name}.csv")).outcome == UNDECIDED
