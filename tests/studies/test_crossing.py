from functools import partial

import pytest

import rhm_theory as rhm
from paper_figures import crossing
from rivals import verdicts_of

verdicts = partial(verdicts_of, crossing)


def test_the_committed_tables_bear_out_the_claim():
    assert verdicts() == ["holds"] * 6


@pytest.mark.parametrize(
    "columns",
    [
        pytest.param({"signal": lambda x: 1.1 * x["signal"]}, id="P* is a tenth off"),
        pytest.param({"noise": lambda x: x["noise"] * (x["P"] / x["p_star"]) ** 0.5}, id="1/√P"),
    ],
)
def test_another_crossing_or_another_noise_fails(columns):
    assert "not supported" in verdicts(**columns)[: crossing.DECISIVE]


def test_the_published_laws_are_not_the_crossings():
    assert verdicts("real_data", crossing=lambda x: 10 * x["m"] ** 3)[4] == "not supported"
    at_the_law = verdicts("varying", signal=lambda x: x["signal"] * x["p_star"] / x["law"])
    assert at_the_law[5] == "not supported"


def test_a_tiny_run_crosses_at_p_star(tiny, small_check):
    small_check(models=[rhm.Model(v=6, m=2, L=2)], ratios=[0.5, 1, 20], trials=40)
    trees = [(4, 1, 2, 1)]
    tables = tiny(crossing, SYNONYMS=[2], SAMPLED=trees, EXACT_ONLY=trees, TRIALS=20)
    assert {x.verdict for x in crossing.compare(**tables)} == {"holds"}
