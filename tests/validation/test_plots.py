"""Users' plots fit a journal's column, take their options, and refuse what they cannot draw."""

import contextlib
from functools import partial
from itertools import pairwise
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.image import imread
from matplotlib.lines import Line2D
from matplotlib.text import Text

import rhm_simulations as sim
import rhm_theory as rhm
import rhm_validation as validation
from paper_figures.gallery import committed_table
from rhm_validation.plots import style

MODELS = [rhm.Model(4, 4, L=2), rhm.Model(6, 3, L=2)]
SHIFT = "shift_sensitivity"
STYLES = pytest.mark.parametrize("context", [contextlib.nullcontext, validation.paper_style])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two series that classify, and one that predicts tokens online and has histories."""
    out = tmp_path_factory.mktemp("results")
    grid = {"models": MODELS, "grammars": 2, "sizes": {"P": [10, 40, 140]}}
    sim.sweep(grid | {"learners": [sim.Learner("clustering")]}, out, workers=0)
    online = sim.Learner(task="token", online=True, record="test_loss,sensitivity", test_size=64)
    grid |= {"models": MODELS[1:], "grammars": 1, "sizes": {"P": [200, 20_000]}}
    sim.sweep(grid | {"learners": [online]}, out, workers=0)
    return out


@pytest.fixture(scope="module")
def plots(folder):
    """{name: a function of the axes and the options}, each with two series."""
    runs, data = sim.load_runs(folder), sim.sample(rhm.Grammar.random(MODELS[0], 0), 2000)
    classes, found = runs[runs["task"] == "class"], sim.estimate(data.tokens, data.labels)
    tokens = runs[runs["task"] == "token"]
    tokens = pd.concat([tokens, tokens.assign(learner="lcn")])
    return {
        "curves": partial(validation.plot_learning_curves, classes),
        "collapse": partial(validation.plot_collapse, classes),
        "thresholds": partial(validation.plot_thresholds, classes),
        "token curves": partial(validation.plot_learning_curves, tokens),
        "token thresholds": partial(validation.plot_thresholds, tokens),
        "history": partial(validation.plot_history, folder, quantity="test_loss"),
        "positions": partial(validation.plot_signal_by_position, found),
        "noise": partial(validation.plot_signal_against_noise, found),
    }


def new_axes():
    return Figure().subplots()


def entries(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def colours_of(ax):
    return {to_hex(line.get_color()) for line in ax.lines if len(line.get_xdata())}


def covered(ax):
    """Whether the legend lies on the x axis' label, or on a point of a line."""
    key = ax.get_legend().get_window_extent()
    for line in ax.lines:
        xy = line.get_transform().transform(line.get_xydata())
        joined = np.linspace(xy[:-1], xy[1:], 50).reshape(-1, 2)
        if key.count_contains(xy if line.get_ls() == "None" else joined):
            return True
    return key.overlaps(ax.xaxis.label.get_window_extent())


def stacked(first, second):
    figure = Figure(figsize=(3.4, 4.6), layout="constrained")
    for draw, ax in zip((first, second), figure.subplots(2), strict=True):
        draw(ax)
    figure.draw_without_rendering()
    return figure.axes[:2]


@STYLES
def test_two_stacked_plots_keep_most_of_a_column(plots, context):
    draws = list(plots.values())
    for pair in zip(draws[::2], draws[1::2], strict=True):
        with context():
            for ax in stacked(*pair):
                key = ax.get_legend().get_window_extent()
                assert ax.get_position().width >= 0.7
                assert ax.figure.bbox.contains(*key.min) and ax.figure.bbox.contains(*key.max)
                assert not covered(ax)


@pytest.mark.parametrize("name", validation.CHECKS)
def test_two_stacked_panels_of_a_claim_keep_most_of_a_column(name):
    """In matplotlib's own style, whose larger text makes it the harder case."""
    check = validation.Check.from_data(name, committed_table(name))
    names = [*check.panels, check.panels[0]]
    for pair in zip(names[::2], names[1::2], strict=False):
        panels = stacked(*(partial(check.plot, panel=panel) for panel in pair))
        assert min(ax.get_position().width for ax in panels) >= 0.7, pair
        assert all(ax.has_data() or ax.texts for ax in panels), pair
        assert not [x for x in panels[0].figure.findobj(Text) if r"\$" in x.get_text()], pair


def test_every_plot_takes_colours_labels_and_a_legend(plots):
    for name, draw in plots.items():
        ax = draw(new_axes(), colours=["#123456", "#654321"], labels=["$H_1$", "_second"])
        assert {"#123456", "#654321"} <= colours_of(ax), name
        assert [text.strip() for text in entries(ax)[:2]] == ["$H_1$", "_second"], name
        assert "#123456" in colours_of(draw(new_axes(), colors=["#123456"] * 2, legend=False))
        assert draw(new_axes(), legend=False).get_legend() is None
        assert draw(new_axes(), legend={"title": "t"}).get_legend().get_title().get_text() == "t"


def test_plots_follow_the_users_cycle_and_sizes(plots):
    own = {"axes.prop_cycle": mpl.cycler(color=["#111111", "#ff00ff"]), "legend.fontsize": 13}
    for name, draw in plots.items():
        with mpl.rc_context(own | {"lines.markersize": 11}):
            ax = draw(new_axes())
        assert {"#111111", "#ff00ff"} <= colours_of(ax), name
        assert ax.get_legend().get_texts()[0].get_fontsize() == 13
        assert 11 in {line.get_markersize() for line in ax.lines}
    with mpl.rc_context(own), validation.paper_style(width=7, font_size=10):
        assert style.colour(1) == "#ff00ff" and Figure().get_figwidth() == 7
        assert new_axes().xaxis.label.get_fontsize() == 10


def test_a_second_call_takes_new_colours_and_repeats_no_note(plots):
    ax = plots["collapse"](plots["collapse"](new_axes()), labels=["a", "b"])
    assert entries(ax)[2:] == ["a", "b", r"$P$ = $n_c\,m^L$"]
    assert {style.colour(k) for k in range(4)} <= colours_of(ax)


def test_the_key_of_a_p_star_line_has_its_colour(folder):
    runs = sim.load_runs(folder).query("v == 4")
    ax = validation.plot_learning_curves(runs, new_axes(), colours="#123456")
    assert entries(ax)[-1] == "exact $P^*$"
    assert ax.get_legend().legend_handles[-1].get_color() == "#123456"
    ax = validation.plot_learning_curves(sim.load_runs(folder).query("task == 'class'"), new_axes())
    strokes = [x for x in ax.get_legend().findobj(Line2D) if x.get_marker() == "|"]
    assert {x.get_color() for x in strokes} == {style.colour(0), style.colour(1)}


def test_a_claim_takes_the_options_too():
    check = validation.Check.from_data("pairs", committed_table("pairs"))
    first, *others = entries(check.plot(new_axes()))
    ax = check.plot(new_axes(), colours=["#123456"], labels={first: "mine"}, legend="upper left")
    assert entries(ax) == ["mine", *others] and "#123456" in colours_of(ax)
    assert ax.bbox.contains(*ax.get_legend().get_window_extent().min)
    assert {"o", "s", "^"} <= {line.get_marker() for line in ax.get_legend().findobj(Line2D)}
    assert check.plot(new_axes(), legend=False).get_legend() is None


def test_an_online_run_is_drawn_over_its_own_optima():
    grammar = rhm.Grammar.random(MODELS[1], 0)
    run = sim.train(grammar, 500, task="token", online=True, record="test_loss", test_size=64)
    ax = validation.plot_history(run, new_axes(), against="inputs")
    dashed = [x.get_ydata()[0] for x in ax.lines if x.get_ls() == "--" and len(x.get_ydata())]
    assert dashed == pytest.approx([rhm.token_loss(grammar, level) for level in range(3)])
    assert ax.lines[0].get_xdata()[-1] == 500
    assert {x.get_text(): x.xy[1] for x in ax.texts} == {
        f"$L_{{{k}}}$": dashed[k] for k in range(3)
    }


def test_a_search_beside_a_sweep_draws_the_line_of_every_grammar(tmp_path):
    grid = {"models": MODELS[1:], "learners": "clustering", "grammars": 3, "sizes": [10, 40]}
    sim.sweep(grid, tmp_path, workers=0)
    sim.threshold(MODELS[1], learner="clustering", grammars=1, out=tmp_path, workers=0)
    ax = validation.plot_learning_curves(tmp_path, new_axes())
    assert sum(line.get_alpha() == 0.7 and line.get_marker() == "o" for line in ax.lines) == 3


def test_a_legend_leaves_the_axes_rather_than_cover_data(plots):
    for layout in (None, "constrained"):
        for legend, covers in ((True, False), ("upper right", True)):
            ax = Figure(figsize=(3.4, 2.6), layout=layout).subplots()
            plots["curves"](ax, legend=legend).figure.draw_without_rendering()
            assert covered(ax) == covers and ax.get_legend().get_window_extent().y0 >= 0


def test_a_legend_that_cannot_fit_brings_a_warning(plots):
    with validation.paper_style(), pytest.warns(UserWarning, match="wider than its axes"):
        plots["curves"](new_axes(), labels=["a long name " * 8, "b"])


def test_token_thresholds_are_filled_and_name_their_steps(plots):
    ax = plots["token thresholds"](new_axes())
    assert {text.get_text() for text in ax.texts} == {r"$\ell$=1", r"$\ell$=2"}
    assert "white" not in {line.get_markerfacecolor() for line in ax.lines}


def test_a_folder_a_sweep_and_a_csv_file_give_the_same_plot(tmp_path):
    grid = {"models": MODELS, "sizes": {"P": [20, 80]}, "learners": [{"name": "clustering"}]}
    done = sim.sweep(grid | {"grammars": 2}, tmp_path, workers=0)
    sim.write_csv(done.runs, tmp_path / "runs.csv")
    sources = done.runs, done, tmp_path, str(tmp_path), pd.read_csv(tmp_path / "runs.csv")
    drawn = [validation.plot_learning_curves(x, new_axes()).lines[0].get_xydata() for x in sources]
    assert drawn[0].shape == (2, 2)
    for before, after in pairwise(drawn):
        assert after == pytest.approx(before)


def test_wrong_arguments_are_refused_clearly(plots, folder):
    runs, history, curves = sim.load_runs(folder), sim.load_history(folder), plots["curves"]
    tokens, ax = runs[runs["task"] == "token"], new_axes()
    refusals = {
        "list is not a table of runs": lambda: validation.plot_collapse([1], ax),
        "no column status": lambda: validation.plot_thresholds(runs.drop(columns="status"), ax),
        "no column test_loss": lambda: validation.plot_thresholds(tokens.drop(columns="test_loss")),
        "no training runs": lambda: validation.plot_collapse(runs[:0], ax),
        "several tasks": lambda: validation.plot_learning_curves(runs, ax),
        "Draw them with": lambda: validation.plot_collapse(tokens, ax),
        "Leave against out": lambda: plots["token thresholds"](ax, against="p_star_asymptotic"),
        "ax is of type Figure": lambda: curves(ax.figure),
        "1 panel.s., and got 2 axes": lambda: curves(Figure().subplots(2)),
        "2 panel.s., and got 1 axes": lambda: curves(ax, col="model"),
        "Did you mean 'learner'": lambda: curves(ax, hue="lerner"),
        "seed varies within a series": lambda: curves(ax, hue="seed"),
        "are one option": lambda: curves(ax, colors="red", colours="red"),
        "Unknown level '5'": lambda: validation.plot_history(history, ax, level=5),
        "did not record shift": lambda: validation.plot_invariance(history, quantity=SHIFT),
        "'rde' is not a colour": lambda: curves(ax, colours=["red", "rde"]),
        "number of colours, 1,": lambda: curves(ax, colours=5),
        "number of labels, 3,": lambda: curves(ax, labels=list("abc")),
        "Unknown series 'cnn'": lambda: curves(ax, labels={"cnn": "a"}),
        "cannot typeset": lambda: curves(ax, labels=["a", r"$\nothing$"]),
        "Did you mean 'upper right'": lambda: curves(ax, legend="uper right"),
        "so it is not a history": lambda: validation.plot_history(runs, ax),
        "Nothing was recorded after": lambda: validation.plot_history(history.query("step == 0")),
        "not recorded by layer": lambda: plots["history"](ax, layer="output"),
        "DataFrame is not an estimate": lambda: validation.plot_signal_by_position(runs, ax),
    }
    for message, call in refusals.items():
        with pytest.raises(rhm.InputError, match=message):
            call()


def test_the_command_gives_each_series_its_look_in_every_figure(folder, rhm_command, monkeypatch):
    figures, save = {}, style.save

    def keep(figure, stem):
        figures[stem.name] = figure.axes[0]
        save(figure, stem, ["png"] if stem.name == "collapse" else [])

    monkeypatch.setattr(style, "save", keep)
    looks = " ".join(f"--label {x} --colour #{x * 6}" for x in "abc")
    printed = rhm_command(f"plot {folder} --out f --json --legend best --width 5 {looks}").json
    order = list(dict.fromkeys(row["series"] for row in printed["thresholds"]))
    token = "abc"[order.index("v=6, m=3, L=2, cnn, task=token, online=True")]
    assert entries(figures["token_curves"])[0] == entries(figures["token_thresholds"])[0] == token
    assert entries(figures["collapse"])[:2] == [x for x in "abc" if x != token]
    assert f"#{token * 6}" in colours_of(figures["token_curves"])
    assert figures["history_test_loss"].get_xlabel() == "inputs seen"
    assert imread(Path("f/collapse.png")).shape[1] / style.DPI == pytest.approx(5, abs=0.1)
    assert "number of labels, 1," in rhm_command(f"plot {folder} --out f --label a").err


def test_a_pdf_has_the_truetype_fonts_that_journals_ask_for(tmp_path, monkeypatch):
    monkeypatch.undo()  # of `quick_fonts`
    with validation.paper_style():
        (figure := Figure()).text(0, 0, "P")
        figure.savefig(tmp_path / "a.pdf")
    assert b"/CIDFontType2" in (tmp_path / "a.pdf").read_bytes()
