"""The ladder of a user's own model and learner."""

import pytest
import torch
from matplotlib.figure import Figure

import rhm_theory as rhm
import rhm_validation as validation

MODEL = rhm.Model(v=6, m=2, L=3)
QUICK = {"grammars": 2, "workers": 0}


def build(shape):
    return torch.nn.Sequential(
        torch.nn.Flatten(), torch.nn.Linear(shape.d * shape.v, shape.n_outputs)
    )


def texts(ax):
    return " ".join(x.get_text() for x in (*ax.texts, *ax.get_legend().get_texts()))


def test_a_users_learner_is_drawn_between_the_bounds():
    def mine(grammar, P, seed):
        return min(1, 10 * grammar.model.L / P) * 5 / 6

    ax = Figure().subplots()
    validation.plot_ladder(MODEL, ax, learner=mine, name="$mine$", rungs="clustering", **QUICK)
    assert ax.containers[-1].lines[0].get_ydata()[1] == pytest.approx(300)
    assert all(x in texts(ax) for x in (r"\$mine\$", "clustering", "lower bound", "$P^*$"))
    lower = rhm.data_bounds(MODEL, replace=False).lower
    assert ax.lines[0].get_ydata()[-2] == pytest.approx(lower)


def test_a_learner_that_cannot_take_the_model_is_named():
    own = {"network": build, "learning_rate": 0.1, "max_steps": 20, "stop_loss": 9}
    ax, full = Figure().subplots(), rhm.Model(v=3, m=3, L=2)
    validation.plot_ladder(full, ax, rungs=["cooccurrence"], **own, **QUICK)
    assert "no threshold: co-occurrence" in texts(ax) and "your learner" in texts(ax)
    found = validation.check("ladder", model=full, rungs=["cooccurrence", "clustering"], **QUICK)
    assert "no signal" in found.data["note"][0] and found.outcome == "undecided at these sizes"


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (rhm.Grammar.random(MODEL), {}, "depth of a Model"),
        (rhm.Model(v=[4, 6], m=2), {}, "one v, m and s"),
        (MODEL, {"rungs": ["gpt"]}, "cooccurrence"),
        (MODEL, {"rungs": []}, "Give a rung"),
        (MODEL, {"learner": "mlp", "name": "cnn"}, "name is none of"),
    ],
)
def test_bad_input_is_explained(model, options, message):
    with pytest.raises(rhm.InputError, match=message):
        validation.plot_ladder(model, Figure().subplots(), **options, **QUICK)
