from functools import partial

import pytest

import rhm_theory as rhm
from paper_figures import pairs
from rivals import verdicts_of

verdicts = partial(verdicts_of, pairs)


def test_the_committed_tables_bear_out_the_claim():
    assert verdicts() == ["holds", "holds"]


@pytest.mark.parametrize(
    "total",
    [
        pytest.param(lambda x: 1 / x["p_star_asymptotic"] + x["noise"], id="leading order"),
        pytest.param(lambda x: x["total"].where(x["level"] == 1, x["noise"]), id="only siblings"),
        pytest.param(lambda x: x["signal"], id="no noise"),
    ],
)
def test_a_rival_for_one_grammar_fails(total):
    assert verdicts("pairs", total=total)[0] == "not supported"


def test_the_leading_order_is_not_the_mean_signal():
    def leading_order(table):
        steps = rhm.level_thresholds(pairs.MODELS[0])  # the table begins with its tokens
        signals = table["signal"].copy()
        signals[: len(steps)] = [1 / step.p_star_asymptotic for step in steps]
        return signals

    assert verdicts("pair_signal", signal=leading_order)[1] == "not supported"


def test_a_tiny_run_agrees_with_the_theory(tiny):
    model = rhm.Model(v=6, m=2, L=2)
    tables = tiny(pairs, MODEL=model, SIZES=[100], TRAINING_SETS=20, MODELS=[model], GRAMMARS=20)
    assert [x.verdict for x in pairs.compare(**tables)] == ["holds", "holds"]
