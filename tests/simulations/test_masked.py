"""The task masked: its floor by enumeration, its training, its strings and its reports."""

from itertools import product
from math import comb
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import entr
from scipy.stats import chisquare

import rhm_simulations as sim
import rhm_theory as rhm
import rhm_validation as validation
from rhm_simulations.learners.base import Observer, Problem
from rhm_simulations.learners.training.loop import Loop
from rhm_simulations.learners.training.scores import cross_entropies
from rhm_simulations.tasks.registry import TASKS
from rhm_theory.grammars.strings import strings_for_means

TASK = TASKS["masked"]
MODEL = rhm.Model(v=4, m=2, L=2)
GRAMMAR = rhm.Grammar.random(MODEL)
SMALL = sim.Learner("transformer", task="masked", depth=1, width=16, test_size=64)
GRAMMARS = {
    "plain": GRAMMAR,
    "ambiguous": rhm.Grammar.random(rhm.Family("ambiguous", v=3, m=2, L=2, rho=0.5)),
    "tensor": rhm.Grammar.random(rhm.Family("tensor", v=2, L=2, sigma=1)),
    "sparse": rhm.Grammar.random(rhm.Model(v=3, m=2, L=1, sparsity=1)),
    "varying": rhm.LayeredGrammar.from_text("S -> '2' S | '1' | '1' '2'", max_depth=3),
}
each_grammar = pytest.mark.parametrize("grammar", GRAMMARS.values(), ids=GRAMMARS)


def enumerated_loss(grammar, block=None):
    """The least loss over every subset, from the table of all strings and with no inference."""
    tokens, probability = strings_for_means(grammar)
    places = np.arange(grammar.model.d)

    def entropy(seen):
        _, same = np.unique(np.where(seen, tokens, 0), axis=0, return_inverse=True)
        return entr(np.bincount(same.ravel(), probability)).sum()

    d = len(places)
    total = 0
    for hidden in map(np.array, product([False, True], repeat=d)):
        k = hidden.sum()
        for i in places[hidden]:
            seen = ~hidden & (places // (block or d) == i // (block or d))
            total += (entropy(seen | (places == i)) - entropy(seen)) / (d * comb(d, k) * k)
    return total


def exact_logits(grammar):
    def logits(tokens):
        shown = np.where(tokens == grammar.model.n_symbols, -1, tokens)
        return np.log(rhm.posterior(grammar, grammar._vocabulary.marked(shown)).tokens + 1e-300)

    return logits


@each_grammar
def test_the_floor_equals_enumeration(grammar):
    assert TASK.floors(grammar)[-1] == pytest.approx(enumerated_loss(grammar), rel=1e-10)


def test_each_level_has_the_optimum_of_its_blocks():
    grammar = GRAMMARS["ambiguous"]
    assert grammar.model.ambiguous
    assert TASK.floors(grammar) == pytest.approx([enumerated_loss(grammar, x) for x in (1, 2, 4)])


@each_grammar
def test_the_exact_posterior_meets_the_floor_on_drawn_examples(grammar):
    test = TASK.examples(grammar.model, sim.sample(grammar, 4000), seed=1)
    logits = exact_logits(grammar)(test.tokens)
    floor = TASK.floors(grammar)[-1]
    losses = cross_entropies(logits, test)
    assert losses.mean() == pytest.approx(floor, abs=4 * losses.std() / 4000**0.5)
    assert TASK.scorer(grammar, test)(logits)["test_loss"] == pytest.approx(floor)
    if grammar is GRAMMAR:  # a mean over all hidden tokens favours the strings with many
        assert cross_entropies(logits, sim.Sample(test.tokens, test.labels)).mean() > floor + 0.05


@each_grammar
def test_revealing_from_the_exact_posterior_gives_the_grammars_law(grammar):
    tokens, probability = strings_for_means(grammar)
    strings = TASK.generate(grammar, exact_logits(grammar), 4000, seed=0)
    counts = (strings[:, None] == tokens).all(axis=2).sum(axis=0)
    assert counts.sum() == 4000
    assert chisquare(counts, 4000 * probability).pvalue > 1e-3


def test_a_step_descends_the_mean_over_strings():
    run = sim.train(GRAMMAR, 50, learner=SMALL, train_steps=1, record=["loss"])
    assert run.train_loss == pytest.approx(run.history["value"][0], rel=1e-5)


@each_grammar
def test_every_kind_of_grammar_trains_and_generates(grammar):
    run = sim.train(grammar, 20, learner=SMALL, train_steps=20, record="copies", record_steps=[0])
    assert run.best_loss < run.test_loss < np.log(grammar.model.n_symbols)
    assert 0 < run.score_samples(100).valid[1] <= 1


def test_a_run_past_its_best_loss_memorises_under_every_mask():
    grammar = rhm.Grammar.random(rhm.Model(v=8, m=2, L=2))
    watch = {"record": ["test_loss", "copies"], "record_steps": [5], "learning_rate": 0.01}
    run = sim.train(grammar, 4, learner=SMALL, train_steps=400, **watch)
    last = run.history.groupby("quantity")["value"].last()
    assert (run.status, run.steps) == ("converged", 400)
    assert run.test_loss == last["test_loss"] > run.history["value"][0] + 0.5
    assert last["copies"] > 0.7 and last["copies_by_chance"] <= 4 / 64

    start = np.array([[3, -1, -1, 5]] * 3)
    assert run.fill(start)[:, [0, 3]].tolist() == [[3, 5]] * 3
    assert run.fill(start).min() >= 0 and start.min() == -1
    assert (sim.generate(run.network(), grammar, 9) == run.generate(9)).all()


@pytest.mark.parametrize(("redraws", "outlasts"), [(True, True), (False, False)])
def test_new_masks_make_a_run_wait_as_long_again_as_it_has_run(redraws, outlasts):
    class Plateau:
        """Its loss falls until step 2000, and once more at step 3800."""

        step = 0
        load = snapshot = restore = lambda *_: None

        def steps(self, order, edges, rate):
            self.step += len(edges) - 1
            return 0

        def logits(self, data):
            return np.array([[min(self.step, 2000) / 2000 + (self.step >= 3800), 0]])

    data = sim.Sample(np.zeros((1, 2), int), np.zeros(1, int))
    problem = Problem(10, data, 0, Observer(), redraw=(lambda step: data) if redraws else None)
    loop = Loop(Plateau(), problem, batch_size=1, max_steps=10**5, rate=1, chance=np.log(2))
    assert loop.train_until_stalled(data) == "converged"
    assert (loop.step > 3800) == outlasts


class Table(torch.nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.embedding = torch.nn.Embedding(shape.v, 8)
        self.mix = torch.nn.Linear(8 * shape.d, shape.d * shape.v)

    def forward(self, tokens):
        return self.mix(self.embedding(tokens).flatten(1)).unflatten(1, (tokens.shape[1], -1))


def test_a_sweep_keeps_plots_and_describes_an_own_network(rhm_command):
    options = {"layout": "tokens", "lr": 0.02, "test_size": 64, "record_steps": [10]}
    record = ["validity", "copies"]
    mine = sim.Learner(network=Table, task="masked", train_steps=60, record=record, **options)
    spec = {"models": MODEL, "sizes": [2, 64], "grammars": 2, "learners": mine}
    runs = sim.sweep(spec, "out", keep_networks=True, workers=0).runs
    key = runs["key"][0]
    again = sim.rerun("out", key, network=Table)
    kept = sim.load_network("out", key, network=Table)
    assert (sim.generate(kept, again.grammar, 20) == again.generate(20)).all()
    assert (sim.load_data("out", key)[1].labels == again.data()[1].labels).all()

    ax = validation.plot_history("out", against="P", quantity="copies")
    ends = sim.load_history("out").query("quantity == 'copies' and step == 60")
    (line,) = [x for x in ax.lines if len(x.get_xdata()) == 2 and x.get_linestyle() == ":"]
    assert list(line.get_xdata()) == [2, 64]
    assert line.get_ydata() == pytest.approx(ends.groupby("P")["value"].mean().to_numpy())
    assert len(validation.plot_history("out", against="P").figure.axes) == 3

    text = validation.methods(runs)
    assert "uniform subset" in text and "took 60 steps" in text
    assert not any(x in text for x in ("validation inputs", "earlier", "before it", "causal"))
    files = rhm_command("plot out --json").json["files"]
    assert {"out/history_copies.pdf", "out/masked_scaling.pdf"} <= set(files)
    (fit,) = validation.scaling_table(runs, between=(2, 64)).itertuples()
    assert fit.exponent > 0 and np.isnan(fit.predicted)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": "gpt"}, "no later token"),
        ({"learner": "cnn"}, "transformer"),
        ({"online": True, "record": "copies"}, "no training set"),
        ({"online": True, "train_steps": 5}, "ends at P"),
        ({"max_steps": 9, "train_steps": 5}, "ends at train_steps"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(rhm.InputError, match=message):
        sim.train(GRAMMAR, 10, task="masked", **{"learner": "transformer", **options})


def test_long_strings_of_varying_length_are_refused():
    grammar = rhm.Grammar.random(rhm.Family("varying", v=3, m2=1, m3=2, L=4))
    with pytest.raises(rhm.InputError, match="past 32 tokens"):
        sim.train(grammar, 10, learner=SMALL)


def test_train_steps_serves_any_task_and_only_a_masked_model_fills():
    run = sim.train(GRAMMAR, 10, train_steps=7)
    assert (run.status, run.steps) == ("converged", 7)
    with pytest.raises(rhm.InputError, match="Only a masked model"):
        run.fill([0, -1, 0, 0])


def test_only_the_tasks_name_it():
    root = Path(__file__).parents[2]
    for folder in ("rhm_theory", "rhm_cli", "simulations", "validation"):
        for path in [*(root / folder).rglob("*.py"), *(root / folder).rglob("*.jinja")]:
            # The published code calls its last-token mode so.
            if path.parent.name != "tasks" and path.name not in ("foreign.py", "published.py"):
                assert '"masked"' not in path.read_text("utf-8"), path
