import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import rhm_simulations as sim
import rhm_theory as rhm
import rhm_validation as validation
from paper_figures.__main__ import HERE, NAMES, make
from rhm_simulations.runs.runner import Runner

MODEL = rhm.Model(v=4, m=3, L=2)


@pytest.fixture
def runner():
    with Runner(workers=0) as each:
        yield each


@pytest.mark.parametrize(
    ("name", "settings", "formula"),
    [
        ("enumeration", {"models": [MODEL, rhm.Model(v=4, m=3, L=5, zipf={5: 1})]}, "correlation"),
        ("scaling", {"model": MODEL, "trials": 100}, "signal"),
        ("crossing", {"models": [MODEL], "trials": 100}, "noise"),
        ("crossing", {"models": [MODEL], "trials": 100}, "p_star"),
        ("one_step", {"models": [MODEL], "trials": 60}, "one_step_sensitivity"),
    ],
)
def test_a_check_passes_and_would_fail_on_a_wrong_formula(monkeypatch, name, settings, formula):
    assert validation.check(name, workers=0, **settings).verdict == "pass"
    right = getattr(rhm, formula)
    monkeypatch.setattr(rhm, formula, lambda *a, **k: right(*a, **k) * 3 / 2)
    assert validation.check(name, workers=0, **settings).verdict == "fail"


def test_thresholds_that_do_not_follow_the_law_fail():
    data = pd.read_csv(HERE / "tables" / "learning_curves.csv")
    assert validation.Check.from_data("learning_curves", data).passed
    for wrong in (np.sqrt(data["threshold"]) * 40, np.nan):
        assert not validation.Check.from_data(
            "learning_curves", data.assign(threshold=wrong)
        ).passed


@pytest.mark.parametrize("name", NAMES)
def test_each_recipe_runs_at_a_tiny_size(runner, tmp_path, name):
    found = make(name, tmp_path, runner, tiny=True)
    table = pd.read_csv(tmp_path / "tables" / f"{name}.csv")
    assert len(table) and list(table) == list(pd.read_csv(HERE / "tables" / f"{name}.csv"))
    assert (tmp_path / "pictures" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert found is None or set(found.table["verdict"]) <= {"pass", "fail", "skipped"}


def test_the_gallery_states_the_verdicts_of_the_committed_tables():
    sections = (HERE.parent / "docs" / "figures.md").read_text().split("\n## ")
    for name in set(NAMES) & set(validation.CHECKS):
        (section,) = (text for text in sections if f"pictures/{name}.png" in text)
        passed = validation.Check.from_data(
            name, pd.read_csv(HERE / "tables" / f"{name}.csv")
        ).passed
        assert ("**Holds.**" in section) == passed, name


def test_a_given_grammar_is_held_against_its_own_p_star(tmp_path):
    model = rhm.Model(v=4, m=4, L=3)
    own, flat = rhm.Grammar.random(model, 3), rhm.Grammar.uncorrelated(model)
    files = [str(tmp_path / name) for name in ("own.json", "flat.json")]
    for grammar, file in zip((own, flat), files, strict=True):
        grammar.save(file)
    spec = {"models": [{"grammar": files}, model.to_dict()], "learners": "clustering"}
    runs = sim.sweep({**spec, "sizes": [50]}, workers=0).runs
    expected = sorted([rhm.p_star(model), rhm.p_star(own), np.inf])
    assert sorted(validation.threshold_table(runs)["p_star"]) == pytest.approx(expected)
    assert runs["grammar_p_star"].iloc[-1] == pytest.approx(rhm.p_star(rhm.Grammar.random(model)))
    relative = sim.sweep({**spec, "sizes": {"times_p_star": 1}}, workers=0)
    assert sorted(relative.runs["P"]) == [round(x) for x in expected[:2]]
    assert "P* is infinite" in relative.skipped[0]


def test_plots_take_axes_and_keep_users_text_plain(tmp_path):
    rows = [
        f"4,2,3,{P},{error},{name}"
        for name in ("$\\bad{$", "_b")
        for P, error in ((10, 0.6), (40, 0.03))
    ]
    (tmp_path / "t.csv").write_text("\n".join(["v,m,L,P,error,learner", *rows]))
    runs = sim.import_runs(Path(tmp_path / "t.csv"), tmp_path).runs
    for plot in (
        validation.plot_learning_curves,
        validation.plot_collapse,
        validation.plot_thresholds,
    ):
        figure = Figure()
        ax = figure.subplots()
        assert plot(runs, ax) is ax
        figure.savefig(io.BytesIO())
        texts = [text.get_text() for text in ax.get_legend().get_texts()]
        assert sum("may overlap" in text for text in texts) == 2
    found = validation.threshold_table(runs)["threshold"]
    np.testing.assert_allclose(found, 10 * 4 ** (np.log(8) / np.log(20)))
