"""A history plot shows every series under its own name, or says which it cannot."""

import pytest
from matplotlib.figure import Figure
from torch import nn

import rhm_simulations as sim
import rhm_theory as rhm
import rhm_validation as validation

GRID = {"models": [rhm.Model(v=4, m=2, L=2)], "sizes": [10]}


def build(shape, widths):
    return nn.Sequential(nn.Flatten(), nn.LazyLinear(shape.n_outputs))


def legend(ax):
    return sorted(text.get_text() for text in ax.get_legend().get_texts())


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    """Only the second series recorded its output."""
    out, base = tmp_path_factory.mktemp("layers"), {"record": ["dimension"], "max_steps": 2}
    learners = [base | {"record_layers": ["layers.0"]}, base | {"name": "lcn"}]
    sim.sweep(GRID | {"learners": learners}, out, workers=0)
    return out


def test_the_command_draws_a_series_that_did_not_record_its_output(
    layers, rhm_command, monkeypatch
):
    drawn = {}

    def keep(draw, path, **_):
        if path.name == "history_dimension":
            drawn["ax"] = draw(ax=Figure().subplots())
        return []

    monkeypatch.setattr("rhm_validation.plots.style.save_plot", keep)
    assert rhm_command("plot --out figures", layers).status == 0
    assert legend(drawn["ax"]) == ["cnn, layers.0", "lcn, output"]


def test_a_run_that_has_nothing_to_draw_is_named(layers):
    with pytest.warns(UserWarning, match="layer 'output', and are not drawn: cnn"):
        validation.plot_history(layers, Figure().subplots(), layer="output")
    history = sim.load_history(layers)
    with pytest.warns(UserWarning, match="step 0, and are not drawn: lcn"):
        validation.plot_history(history.query("step == 0 or learner == 'cnn'"), Figure().subplots())


def test_a_setting_with_spaces_stays_whole_in_the_legend(tmp_path):
    lists = [32, 64, 16], [64, 32, 16]
    options = {"network": build, "record": ["error"], "max_steps": 2}
    learners = [sim.Learner(arguments={"widths": x}, **options) for x in lists]
    sim.sweep(GRID | {"learners": learners}, tmp_path, workers=0)
    ax = validation.plot_history(tmp_path, Figure().subplots())
    assert legend(ax) == [f"widths={x}" for x in lists]
