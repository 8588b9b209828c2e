"""A history plot shows every series under its own name, or says which it cannot."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from torch import nn

import rhm_simulations as sim
import rhm_theory as rhm
import rhm_validation as validation
from drawn import all_text, bars, curves, keys, look, marked

GRID = {"models": [rhm.Model(v=4, m=2, L=2)], "sizes": [10], "grammars": 1}


def build(shape, widths):
    return nn.Sequential(nn.Flatten(), nn.LazyLinear(shape.n_outputs))


def legend(ax):
    return sorted(" ".join(text.split()) for text in keys(ax))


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

    def keep(figure, stem):
        drawn[stem.name] = figure.axes[0]

    monkeypatch.setattr("rhm_validation.plots.folder.save_figure", keep)
    assert rhm_command("plot --out figures", layers).status == 0
    assert [text.split(", ", 3)[-1] for text in legend(drawn["history_dimension"])] == [
        "cnn, layers.0",
        "lcn, output",
    ]


def test_a_run_that_has_nothing_to_draw_is_named(layers):
    with pytest.warns(UserWarning, match="step 0, and are not drawn: .*, cnn"):
        validation.plot_history(layers, Figure().subplots(), layer="output")
    history = sim.load_history(layers)
    with pytest.warns(UserWarning, match="step 0, and are not drawn: .*, lcn"):
        validation.plot_history(history.query("step == 0 or learner == 'cnn'"), Figure().subplots())


def test_a_users_network_is_named_as_one_with_its_settings_whole_and_no_hash(tmp_path):
    lists = [32, 64, 16], [64, 32, 16]
    options = {"network": build, "record": ["error"], "max_steps": 2}
    learners = [sim.Learner(arguments={"widths": x}, **options) for x in lists]
    sim.sweep(GRID | {"learners": learners}, tmp_path, workers=0)
    ax = validation.plot_history(tmp_path, Figure().subplots())
    assert legend(ax) == [f"v=4, m=2, L=2, own network, widths={x}" for x in lists]
    figure = validation.plot_history(tmp_path, Figure(), hue="learner").figure
    assert "own network" in all_text(figure) and not re.search("[0-9a-f]{8}", all_text(figure))


def recorded(label, P, seed, values, layer="output", level=1, status="converged"):
    """The history of one run, from {step: value}."""
    run = {"key": f"{label}{P}/{seed}", "label": label, "P": P, "seed": seed, "status": status}
    what = {"quantity": "sensitivity", "layer": layer, "level": level}
    return pd.DataFrame({"step": list(values), "value": list(values.values()), **run, **what})


def test_a_line_averages_the_same_seeds_at_every_step_and_nothing_else():
    runs = [
        recorded("a", 10, 0, {0: 9, 1: 1.0, 2: 0.8, 3: 0.6}),
        recorded("a", 10, 1, {0: 9, 1: 0.8, 2: 0.4, 4: 0.2, 5: 0.0}),
        recorded("a", 10, 0, {1: 7, 3: 7}, level=2),
        recorded("b", 10, 0, {1: 5}),
        recorded("a", 20, 0, {1: 3}),
    ]
    ax = validation.plot_history(pd.concat(runs), Figure().subplots(), level=1)
    assert curves(ax) == [{1: 0.9, 2: 0.6, 4: 0.4, 5: 0.3}, {1: 5}, {1: 3}]
    assert bars(ax)[1] == pytest.approx([2, 0.4, 0.8])
    assert len(set(map(look, marked(ax)))) == 3 and legend(ax) == ["P=10", "P=20", "a", "b"]
    each = validation.plot_history(pd.concat(runs[:2]), Figure(), hue="seed")
    assert legend(each) == ["seed=0", "seed=1"] and curves(each)[0] == {1: 1, 2: 0.8, 3: 0.6}


def test_crowded_histories_get_a_panel_for_each_series():
    runs = [recorded(x, P, 0, {1: 1, 2: P}) for x in "ab" for P in range(1, 7)]
    figure = validation.plot_history(pd.concat(runs), Figure()).figure
    assert [(ax.get_title(), len(marked(ax))) for ax in figure.axes] == [("a", 6), ("b", 6)]
    assert [x.get_text() for x in figure.legends[0].texts] == [f"P={P}" for P in range(1, 7)]


def test_invariance_is_the_converged_runs_last_value_against_p_and_the_largest_p_by_step():
    runs = [
        recorded("a", P, seed, {1: 1, 8: (k + seed) / P}, layer)
        for P in (5, 10, 20)
        for seed in (0, 1)
        for k, layer in ((4, "0"), (2, "1"), (2, "output"))
    ]
    runs += [recorded("a", 10, 2, {1: 1, 8: 50}, x, status="diverged") for x in ("1", "output")]
    figure = validation.plot_invariance(pd.concat(runs), Figure()).figure
    by_size, by_step = map(curves, figure.axes)
    assert by_size == [{5: 0.9, 10: 0.45, 20: 0.225}, {5: 0.5, 10: 0.25, 20: 0.125}, {10: 50}]
    assert by_step == [{1: 1, 8: 0.225}, {1: 1, 8: 0.125}]
    assert list(keys(figure.axes[0])) == ["layer 0", "layer 1 = output", "not converged"]


def test_invariance_of_a_users_network_is_that_of_the_trained_module(tmp_path):
    options = {"network": build, "record": ["sensitivity", "error"], "record_steps": [1]}
    options |= {"learning_rate": 0.1, "stop_loss": 1.0, "max_steps": 50}
    learner = sim.Learner(**options, arguments={"widths": 1})
    grid = GRID | {"sizes": [4, 8], "learners": [learner]}
    runs = sim.sweep(grid, tmp_path, workers=0, keep_networks=True).runs
    ax = validation.plot_invariance(tmp_path, Figure(), against="P", layer="output", level=2)
    grammar = rhm.Grammar.random(GRID["models"][0], 0)
    networks = [sim.load_network(tmp_path, key, network=build) for key in runs["key"]]
    how = {"levels": [2], "layout": "channels_last"}
    direct = [sim.layer_sensitivity(x, grammar, [""], **how)["sensitivity"] for x in networks]
    sensitivity, error = (list(line.values()) for line in curves(ax))
    assert sensitivity == pytest.approx(np.ravel(direct), abs=1e-5)
    assert error == pytest.approx(list(runs["test_error"]), abs=1e-5)


def test_quantities_get_panels_or_else_colours():
    run = sim.train(rhm.Grammar.random(rhm.Model(v=4, m=2, L=2)), 20, record=["error", "loss"])
    figure = validation.plot_history(run, Figure()).figure
    assert {ax.get_ylabel() for ax in figure.axes} == {"test error", "training loss (nats)"}
    ax = validation.plot_history(run, Figure().subplots(), colors={"error": "red"})
    (red,) = [line for line in marked(ax) if look(line)[0] == "#ff0000"]
    assert legend(ax) == ["error", "loss"] and red.get_ydata()[-1] == run.last_test_error


def test_losses_are_means_over_seeds_above_each_series_own_floor():
    def losses(label, seed, loss, floor):
        run = {"label": label, "key": f"{label}{seed}", "P": 9}
        return pd.DataFrame({"position": [1, 2], "loss": loss, "floor": floor, **run})

    runs = [losses("a", 0, [3, 2], [2, 1]), losses("a", 1, [5, 2], [1, 1]), losses("b", 0, 7, 6)]
    ax = validation.plot_losses(pd.concat(runs), Figure())
    assert curves(ax) == [{1: 4, 2: 2}, {1: 7, 2: 7}] and list(bars(ax)[0]) == [1, 3, 5]
    floors = {look(x)[0]: list(x.get_ydata()) for x in ax.lines if "steps" in x.get_drawstyle()}
    assert [floors[look(line)[0]] for line in marked(ax)] == [[1.5, 1], [6, 6]]


def test_an_ambiguous_grammars_two_tasks_share_no_axis_and_are_described_as_given(tmp_path):
    rules = "S -> A | B\nA -> 'a' 'b' [0.4] | 'c' 'c' [0.3] | 'a' 'a' [0.2] | 'b' 'b' [0.1]\n"
    grammar = rhm.Grammar.from_text(rules + "B -> 'a' 'b' | 'b' 'c'")
    brief = {"name": "transformer", "record": ["test_loss"], "train_steps": 2, "test_size": 20}
    learners = [brief, brief | {"task": "token"}]
    sim.sweep(GRID | {"models": [grammar], "learners": learners}, tmp_path, workers=0)
    panels = validation.plot_history(tmp_path).figure.axes
    optima = [sum(line.get_linestyle() == "--" for line in ax.lines) for ax in panels]
    assert len(optima) == 2
    assert min(optima) == 0 < max(optima)

    classifiers = sim.load_runs(tmp_path).query("task == 'class'")
    assert "0: best" in validation.plot_learning_curves(classifiers).get_ylabel()
    text = validation.methods(classifiers)
    assert "[0.4] |" in text
    assert "repeat 0" in text
