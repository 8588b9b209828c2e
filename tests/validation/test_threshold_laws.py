"""Power laws through thresholds, as the claims fit and draw them."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import linregress

from paper_figures.gallery import committed_table
from rhm_validation import Check
from rhm_validation.threshold_laws import alone, draw_thresholds, exponent, following, overall

SIZES = np.array([2.0, 4, 8, 16])


def table(logs):
    """From ln threshold, with a row for each size and a column for each grammar."""
    threshold, grammars = np.exp(logs.mean(axis=1)), logs.shape[1]
    stderr = threshold * logs.std(axis=1, ddof=1) / grammars**0.5
    columns = {"threshold": threshold, "stderr": stderr, "at_least": np.nan, "grammars": grammars}
    return pd.DataFrame({"n": SIZES, "learner": "cnn", **columns})


def test_the_interval_of_an_exponent_covers_the_true_one():
    noise = np.random.default_rng(0).normal(0, 0.1, (200, 4, 5))
    fits = [exponent(table(0.5 * np.log(SIZES)[:, None] + x), "n") for x in noise]
    missed = [fit.within("", 0.5, 0).verdict == "fail" for fit in fits]
    assert 2 <= sum(missed) <= 20
    assert np.mean([fit.within("", 0.75, 0).verdict == "fail" for fit in fits]) > 0.9


def test_a_line_that_misses_its_points_says_so_and_takes_its_error_from_the_scatter():
    bent = np.array([0, 1, 1.5, 1.7])
    rows = table(bent[:, None] + [-0.01, 0.01])
    fit, known = exponent(rows, "n"), linregress(np.log(SIZES), bent)
    assert fit[:3] == pytest.approx((known.slope, known.stderr, 2))
    left = bent - known.intercept - known.slope * np.log(SIZES)
    assert fit.chi_squared == pytest.approx((left**2).sum() / 0.01**2)
    draw_thresholds(rows, ax := Figure().subplots(), "n", ("n", "threshold"), fit=True)
    assert any(fit.misfit in text.get_text() for text in ax.get_legend().get_texts())


def test_a_missing_threshold_leaves_an_exponent_undecided():
    rows = following("3 * n**2")(table(np.tile([-0.01, 0.01], (4, 1))))
    assert exponent(rows, "n", over="n").within("", 1, 0.1).verdict == "pass"
    rows.loc[3, "threshold"] = np.nan
    assert exponent(rows, "n", over="n").within("", 1, 0.1).verdict == "undecided"


def test_chi_squared_does_not_blame_a_precise_point_for_a_rough_one():
    rows = table(np.array([[0.3], [0], [0], [0]]) + np.outer([0.3, 0.01, 0.01, 0.01], [-1, 1]))
    assert exponent(rows, "n").chi_squared == pytest.approx(1, abs=0.01)
    assert exponent(rows, "n", slope=0).chi_squared == pytest.approx(1, abs=0.01)


def test_a_series_in_one_size_is_found_among_others_and_measured_from_end_to_end():
    rows = table(np.log([[1], [4], [5], [8]]) + np.array([-0.01, 0.01]))
    rows = rows.assign(v=8, m=4, s=2, L=3, n_classes=SIZES)
    mixed = pd.concat([rows.head(2).assign(m=5, threshold=99.0), rows[::-1]])
    fit = overall(alone(mixed, "n_classes"), "n_classes")
    assert fit[:2] == pytest.approx((1, 0.01 * 2**0.5 / np.log(8)))


def test_the_law_was_predicted_before_it_was_measured_and_each_law_rejects_the_other():
    measured, before = committed_table("law"), committed_table("law_predictions")
    assert len(measured.merge(before, on=["series", "model", "protocol", "width"])) == len(measured)
    both = measured.merge(before, on=["series", "model"], suffixes=("", "_before"))
    for name in ("by_published", "by_pooled", "forecast"):
        np.testing.assert_allclose(both[name], both[f"{name}_before"])
    assert {*committed_table("calibration"), "protocol", "width"} <= {*measured}
    for name, verdicts in (("by_published", {"fail"}), ("by_pooled", {"pass"})):
        exact = following(name)(measured).groupby("series").filter(lambda rows: len(rows) > 2)
        assert {*Check.from_data("law", exact).table["verdict"]} == verdicts
