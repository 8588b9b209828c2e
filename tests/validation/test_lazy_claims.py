from pathlib import Path

import pandas as pd
import pytest

import rhm_theory as rhm
from paper_figures.gallery import committed_table
from rhm_cli.predictions.lazy import lazy_thresholds
from rhm_validation import Check, check, validate
from rhm_validation.claims import lazy

RELEASED = Path(__file__).parents[1] / "samples" / "release-713c82c" / "gallery"


@pytest.mark.parametrize("name", ["lazy", "shallow"])
def test_the_first_released_tables_have_no_curve_to_decide_on(name):
    found = Check.from_data(name, pd.read_csv(RELEASED / f"{name}.csv"))
    assert found.table["verdict"].tolist() == ["skipped", "pass", "pass"]


def test_a_model_that_is_not_full_is_measured_without_a_theory():
    found = check("lazy", models=[rhm.Model(v=4, m=3, L=2)], sizes=(16, 96), grammars=1, workers=0)
    assert found.data["predicted"].isna().all() and found.verdict == "skipped"


def test_the_report_has_the_lazy_curves_where_there_are_any(tmp_path, monkeypatch):
    monkeypatch.setattr("rhm_validation.report._MAIN", ())
    (found,) = validate(tmp_path, rhm.Grammar.random(rhm.Model(v=4, m=4, L=3)), workers=0)
    assert (found.name, found.count("pass")) == ("lazy", 3) and (tmp_path / "lazy.png").exists()
    assert set(found.data["runs"]) == {5}
    assert lazy.brief_settings(rhm.Model(v=4, m=3, L=3), 0) is None


def test_users_are_told_the_measured_miss_at_low_errors():
    low = committed_table("lazy").query(f"learner == '{lazy.AT_THRESHOLD}'")
    row = low.set_index(["model", "predicted"]).loc["v=3, m=3, L=3", 0.1]
    miss = f"{row['error']:.2f} on average, and up to {row['most_error']:.2f}"
    assert miss in " ".join(rhm.lazy_threshold.__doc__.split())
    assert miss in str(lazy_thresholds(rhm.Model(v=3, m=3, L=4), False))
    assert miss not in str(lazy_thresholds(rhm.Model(v=8, m=8, L=2), False))
