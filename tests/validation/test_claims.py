"""What every registered claim owes: a tiny run, a committed table, and rivals that fail."""

import io
import pkgutil
from pathlib import Path

import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import rhm_theory as rhm
from paper_figures import gallery
from paper_figures.__main__ import FIGURES, make
from paper_figures.gallery import committed_table
from rhm_simulations.search.thresholds import Reason
from rhm_simulations.workers.runner import Runner
from rhm_validation import Check, claims, verdicts
from rhm_validation.claims import CLAIMS, law
from rhm_validation.prose import span
from tiny_corpus import write_corpus

RELEASED = Path(__file__).parents[1] / "samples" / "release-713c82c" / "gallery"


def committed(name):
    return Check.from_data(name, committed_table(name))


def failures(check):
    return set(check.table.loc[check.table["verdict"] == "fail", "quantity"])


def test_every_module_is_registered():
    modules = {module.name for module in pkgutil.iter_modules(claims.__path__)}
    assert modules == {*CLAIMS}


@pytest.mark.parametrize("name", FIGURES)
def test_a_tiny_run_has_the_columns_of_the_committed_table(tmp_path, monkeypatch, name):
    monkeypatch.setenv("NLTK_DATA", str(write_corpus(tmp_path / "nltk_data")))
    with Runner(workers=0) as runner:
        found = make(name, tmp_path, runner, tiny=True)
    tiny = pd.read_csv(tmp_path / "tables" / f"{name}.csv")
    # A table may have a column for each grammar, numbered by its seed.
    ours, theirs = ({x.rstrip("0123456789") for x in y} for y in (tiny, committed_table(name)))
    assert len(tiny) and ours == theirs
    assert (tmp_path / "pictures" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert (gallery.HERE / "pictures" / f"{name}.png").exists()
    assert name not in CLAIMS or len(found.table)


@pytest.mark.parametrize("name", CLAIMS)
def test_one_comparison_decides_and_it_tells_the_claim_from_its_rival(name):
    claim, table = CLAIMS[name], committed_table(name)
    assert committed(name).table["decisive"].sum() == 1
    true = claim.ideal(table) if claim.ideal else table
    assert (upheld := Check.from_data(name, true)).outcome == "holds"
    likeliest, *others = (Check.from_data(name, x(true.copy())) for x in claim.rivals.values())
    # In these two, a rival's table keeps so much scatter between grammars that it decides nothing.
    noisy = name in ("ladder", "staircase")
    assert likeliest.outcome == (verdicts.UNDECIDED if noisy else verdicts.NOT_SUPPORTED)
    assert all(failures(doctored) - failures(upheld) for doctored in others)


def test_the_gallery_is_current():
    assert gallery.PAGE.read_text("utf-8") == gallery.page(), "run: python -m paper_figures NAME"


@pytest.mark.parametrize("name", [x for x in CLAIMS if (RELEASED / f"{x}.csv").exists()])
def test_a_released_table_draws_each_panel_on_the_users_axes(name):
    check = Check.from_data(name, pd.read_csv(RELEASED / f"{name}.csv"))
    axes = Figure().subplots(len(check.panels), squeeze=False)
    assert check.plot(axes) is axes[0, 0]
    assert all(ax.has_data() or ax.texts for ax in axes.flat)
    assert not pyplot.get_fignums()


def test_panels_are_chosen_by_name_and_wrong_arguments_are_explained():
    check, figure = committed("learning_curves"), Figure()
    first, second, third = figure.subplots(3)
    assert check.plot(first).get_xlabel().startswith("$P$ / (")
    check.plot([second, third], panel=["exact", "curves"])
    assert (second.get_xlabel(), third.get_xlabel()) == ("exact $P^*$", "training-set size $P$")
    figure.savefig(io.BytesIO())
    assert len(check.plot().figure.axes) == 4
    assert len(check.plot(panel="law").figure.axes) == 1
    pyplot.close("all")
    for wrong, message in (
        ({"ax": figure}, "Give matplotlib axes"),
        ({"ax": [first] * 5}, "one axes for each panel"),
        ({"ax": first, "panel": ["law", "exact"]}, "one axes for each panel"),
        ({"panel": "other"}, "collapse"),
    ):
        with pytest.raises(rhm.InputError, match=message):
            check.plot(**wrong)
    with pytest.raises(rhm.InputError, match="lacks a column"):
        Check.from_data("lazy", committed_table("pairs"))


def test_a_check_with_nothing_compared_does_not_pass():
    empty = Check.from_data("pairs", committed_table("pairs").iloc[:0])
    assert (empty.verdict, empty.passed) == ("skipped", False)
    assert empty.outcome == "undecided at these sizes"


@pytest.mark.parametrize(
    ("value", "stderr", "freedom", "outcome"),
    [
        (1.1, 0.05, 30, "holds"),
        (1.1, 0.05, 1, "undecided at these sizes"),
        (1.25, 0.05, 30, "undecided at these sizes"),
        (1.0, float("nan"), 30, "undecided at these sizes"),
        (1.45, 0.05, 30, "not supported"),
        (0.55, 0.05, 30, "not supported"),
    ],
)
def test_the_decisive_interval_alone_decides(value, stderr, freedom, outcome):
    row = verdicts.decisive(verdicts.interval("x", value, stderr, 0.7, 1.3, freedom=freedom))
    others = [verdicts.between("passes", 1, 0, 2), verdicts.between("fails", 3, 0, 2)]
    check = Check("name", "", "", verdicts.table_of([*others, row]), pd.DataFrame())
    assert (check.outcome, check.passed) == (outcome, outcome == "holds")


@pytest.mark.parametrize(
    ("reason", "verdict"), [(Reason.TOO_FEW_INPUTS, "skipped"), (Reason.NOT_CONVERGED, "fail")]
)
def test_a_missing_threshold_is_judged_by_its_reason_and_not_its_note(reason, verdict):
    last = committed_table("learning_curves").tail(1)
    data = last.assign(threshold=float("nan"), note="P_max", reason=reason.value)
    assert Check.from_data("learning_curves", data).verdict == verdict


def test_a_growing_reach_is_not_demanded_where_every_distance_is_already_seen():
    check = Check.from_data("pairs", committed_table("pairs").query("distance <= 2"))
    assert check.passed and check.count("skipped") == 1


def test_predict_and_the_readme_quote_the_measured_law(rhm_command):
    rows = committed_table("law").query(f"series == '{law.FAMILY}'")
    pooled, published = (rows["threshold"] / rows[x] for x in ("p_pooled", "p_star_asymptotic"))
    quoted = (
        f"from v = {span(rows['v'], 'g')}",
        f"about {span(pooled, '.0f')} P_pooled",
        f"from {published.iloc[0]:.1f} to {published.iloc[-1]:.1f} times n_c m^L",
    )
    readme = (gallery.HERE.parent / "README.md").read_text("utf-8")
    for text in (readme, rhm_command("predict -v 8 -m 8 -L 3").out):
        assert all(x in text for x in quoted), quoted
