"""Colours, panels and predictions never merge two series, nor lose one."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import rhm_simulations as sim
import rhm_theory as rhm
import rhm_validation as validation
from rhm_validation.plots import style

MODELS = [rhm.Model(8, m, L=2) for m in (4, 5, 6)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    learners = [sim.Learner(name, max_steps=1, test_size=8) for name in ("cnn", "lcn")]
    sim.sweep({"models": MODELS, "learners": learners, "sizes": [10, 100]}, out, workers=0)
    return out


@pytest.fixture(scope="module")
def runs(folder):
    """The error at P = 10 tells the series: its first digit is m, and a 5 follows for the LCN."""
    table = sim.load_runs(folder)
    first = table["m"] / 10 + 0.05 * (table["learner"] == "lcn")
    return table.assign(status="converged", relative_error=first.where(table["P"] == 10, 0.01))


def marks(ax):
    """{first error: (colour, marker)}"""
    lines = [x.lines[0] for x in ax.containers]
    return {round(x.get_ydata()[0], 2): (to_hex(x.get_color()), x.get_marker()) for x in lines}


def keys(legend):
    return dict(zip((x.get_text() for x in legend.texts), legend.legend_handles, strict=True))


def test_two_learners_on_three_models_have_two_colours_and_three_panels(runs):
    colours = {"lcn": "#ff0000", "cnn": "#0000ff"}
    ax = validation.plot_learning_curves(runs, Figure(), hue="learner", col="model", colors=colours)
    for m, panel in zip((4, 5, 6), ax.figure.axes, strict=True):
        assert panel.get_title() == f"v=8, m={m}, L=2"
        found = {error: colour for error, (colour, _) in marks(panel).items()}
        assert found == {m / 10: "#0000ff", round(m / 10 + 0.05, 2): "#ff0000"}
    shown = keys(ax.figure.legends[0])
    assert {name: shown[name].get_color() for name in colours} == colours


def test_series_of_one_colour_have_markers_that_the_legend_explains(runs):
    ax = validation.plot_collapse(runs, Figure(), hue="learner")
    found, shown = marks(ax), keys(ax.get_legend())
    assert len(set(found.values())) == 6
    for m in (4, 5, 6):
        for name, error in (("cnn", m / 10), ("lcn", round(m / 10 + 0.05, 2))):
            assert found[error] == (to_hex(shown[name].get_color()), shown[f"m={m}"].get_marker())


def test_markers_do_not_run_out(runs):
    one = runs.query("m == 4 and learner == 'cnn'")
    many = pd.concat(one.assign(width=k, series=f"s{k}") for k in range(14))
    ax = validation.plot_learning_curves(many, Figure(), hue="learner", legend=False)
    assert len({x.lines[0].get_marker() for x in ax.containers}) == 14


@pytest.mark.parametrize(
    ("against", "predict"),
    [
        (None, rhm.p_star_asymptotic),
        ("p_star", rhm.p_star),
        ("p_star_pooled", rhm.p_star_pooled),
        ("forecast", lambda model: rhm.forecast(model).threshold),
    ],
)
def test_curves_and_thresholds_are_drawn_against_each_prediction(runs, against, predict):
    cnn, sizes = runs[runs["learner"] == "cnn"], np.array(list(map(predict, MODELS)))
    ax = validation.plot_collapse(cnn, Figure(), against=against, legend=False)
    assert [x.lines[0].get_xdata()[0] for x in ax.containers] == pytest.approx(10 / sizes)
    ax = validation.plot_thresholds(cnn, Figure(), against=against, legend=False)
    assert [x.lines[0].get_xdata()[0] for x in ax.containers] == pytest.approx(sizes)


def test_a_given_grammar_collapses_on_its_own_pooled_size():
    grammar = rhm.Grammar.random(MODELS[0], 3)
    done = sim.sweep({"models": [grammar], "learners": "clustering", "sizes": [10]}, workers=0)
    ax = validation.plot_collapse(done, Figure(), against="p_star_pooled")
    assert ax.lines[0].get_xdata()[0] == pytest.approx(10 / rhm.p_star_pooled(grammar))


def test_a_prediction_refuses_what_it_does_not_cover(runs):
    cnn, learner = runs[runs["learner"] == "cnn"], sim.Learner(max_steps=1, test_size=8)
    grid = {"models": [rhm.Model(4, 2, L=2, sparsity=1)], "learners": [learner], "sizes": [9]}
    sparse = pd.concat([cnn, sim.sweep(grid, workers=0).runs])
    cases = [(sparse, x, "sparsity=1") for x in ("p_star_asymptotic", "p_star_pooled", "forecast")]
    cases += [(runs, "forecast", "lcn"), (cnn.assign(width=7), "forecast", "has width=32")]
    for table, against, named in cases:
        with pytest.raises(rhm.InputError, match=f"{against} does not cover .*{named}"):
            validation.plot_collapse(table, Figure(), against=against)
    with pytest.raises(rhm.InputError, match=r"forecast is for level=0\.1"):
        validation.plot_thresholds(cnn, Figure(), against="forecast", level=0.3)
    with pytest.warns(UserWarning, match="no finite p_star, and are not drawn: v=8, m=5"):
        flat = cnn.assign(origin=cnn["origin"].mask(cnn["m"] == 5, "uncorrelated"))
        validation.plot_collapse(flat, Figure(), against="p_star")


def test_a_threshold_without_an_interval_has_no_bar(runs, monkeypatch):
    found = validation.threshold_table(runs)
    bare = found.assign(low=found["low"].where(found["m"] == 4))
    monkeypatch.setattr("rhm_validation.plots.runs.threshold_table", lambda *_, **__: bare)
    ax = validation.plot_thresholds(runs, Figure(), legend=False)
    bars = [len(x.lines[2][0].get_segments()[0]) == 2 for x in ax.containers]
    assert bars == list(found["m"] == 4)


def test_the_command_takes_hue_col_and_a_prediction(folder, rhm_command, monkeypatch):
    figures = {}
    monkeypatch.setattr(style, "save", lambda figure, stem: figures.update({stem.name: figure}))
    line = f"plot {folder} --out f --hue learner --col m --label A --label B --against"
    assert rhm_command(f"{line} p_star_pooled").status == 0
    assert [ax.get_title() for ax in figures["collapse"].axes] == ["m=4", "m=5", "m=6"]
    assert "pooled" in figures["thresholds"].axes[0].get_xlabel()
    assert list(keys(figures["learning_curves"].legends[0]))[:2] == ["A", "B"]
