from functools import partial

import pytest

import rhm_theory as rhm
from paper_figures import invariance
from rivals import verdicts_of

verdicts = partial(verdicts_of, invariance)


def hidden_layers_stay_at(end):
    """The test error is as measured."""

    def values(table):
        series = table.groupby(["model", "seed", "quantity", "layer", "level"])
        return series["value"].transform(end).where(table["layer"] > 0, table["value"])

    return values


def test_the_committed_tables_give_the_reported_verdicts():
    assert verdicts() == ["holds", "undecided"] + ["holds"] * 4


def test_a_clearer_fall_would_hold():
    def clearer(table):
        return table["value"].mask(table["size"] == invariance.AFTER, 0.8 * table["value"])

    assert verdicts("invariance", value=clearer) == ["holds"] * 6


@pytest.mark.parametrize("end", ["first", "last"], ids=["learn nothing", "always invariant"])
def test_hidden_layers_that_do_not_change_with_the_data_fail(end):
    rival = verdicts("invariance", value=hidden_layers_stay_at(end))
    assert rival[: invariance.DECISIVE] == ["not supported", "not supported", "holds"]


@pytest.mark.parametrize("rows", ["level == 2", "model.str.contains('s=3') and level > 0"])
def test_every_level_of_every_model_must_be_learnt(rows):
    rival = verdicts("invariance", value=lambda x: x["value"].mask(x.eval(rows), 0.85))
    assert rival[0] == "not supported"


def test_a_dimension_that_keeps_rising_fails():
    def rising(table):
        return table["value"].mask(table["quantity"] == "dimension", table["size"] ** 0.4)

    assert verdicts("invariance", value=rising)[1] == "not supported"


def test_invariance_without_generalisation_fails():
    rival = verdicts("invariance", value=lambda x: x["value"].mask(x["layer"] == 0, 0.9))
    assert rival[2] == "not supported"


def test_levels_that_come_all_at_once_fail():
    def together(table):
        return table.groupby(["P", "seed", "step", "layer"])["value"].transform("first")

    assert verdicts("dynamics", value=together)[3] == "not supported"


def test_probes_that_gain_at_every_size_or_at_none_fail():
    always = verdicts(
        "probes", gain=lambda x: x.groupby(["layer", "level"])["gain"].transform("last")
    )
    assert always[4:] == ["not supported", "holds"]
    assert verdicts("probes", gain=0.0)[4:] == ["holds", "not supported"]


def test_an_unfinished_run_is_not_measured():
    with pytest.raises(rhm.InputError, match="out_of_steps"):
        invariance.trained(rhm.Grammar.random(rhm.Model(v=4, m=3, L=2)), 50, 0, max_steps=1)


def test_a_tiny_run_learns_to_ignore_synonyms(tiny):
    model = rhm.Model(v=6, m=4, L=2)
    settings = {"MODELS": [model], "SIZES": (0.1, 1), "BEFORE": 0.1, "AFTER": 1, "SEEDS": [0]}
    for name, value in {"MODEL": model, "SIZES": (0.2, 2.5), "SEEDS": [0]}.items():
        settings |= {f"DYNAMICS_{name}": value, f"PROBE_{name}": value}
    tables = tiny(invariance, STEPS=100, WIDTH=32, **settings)
    few, many = tables["invariance"].query(invariance.SENSITIVITIES)["value"]
    assert many < 0.7 * few
    assert set(tables["dynamics"]["layer"].dropna()) == {"output", "softmax"}
