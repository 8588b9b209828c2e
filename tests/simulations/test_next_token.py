"""Causal models against the exact law of each next token."""

import itertools
import pickle

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader

import rhm_simulations as sim
import rhm_theory as rhm
import rhm_validation as validation

GRAMMAR = rhm.Grammar.random(rhm.Model(v=6, m=2, L=2))
VARYING = rhm.LayeredGrammar.random(rhm.Family("varying", v=4, m2=1, m3=1, L=2, n_classes=2))
SPARSE = rhm.Grammar.random(rhm.Model(v=3, m=1, L=2, sparsity=1))
TASK = {"task": "next_token", "test_size": 200}


class Bigram(nn.Module):
    def __init__(self, shape, wrap=lambda x: x):
        super().__init__()
        self.table, self.wrap = nn.Embedding(shape.v, shape.n_outputs), wrap

    def forward(self, tokens):
        return self.wrap(self.table(tokens))


class LastUnlessTargets(Bigram):
    """In the style of nanoGPT."""

    def forward(self, tokens, targets=None):
        logits = self.table(tokens)
        if targets is None:
            return logits[:, [-1]], None
        return logits, nn.functional.cross_entropy(logits.flatten(0, 1), targets.view(-1))


def gpt2(shape):
    from transformers import GPT2Config, GPT2LMHeadModel

    sizes = {"n_embd": 8, "n_layer": 1, "n_head": 2, "bos_token_id": None, "eos_token_id": None}
    return GPT2LMHeadModel(GPT2Config(vocab_size=shape.v, n_positions=shape.d, **sizes))


@pytest.mark.parametrize("grammar", [GRAMMAR, VARYING, SPARSE], ids=repr)
def test_the_exact_law_scores_its_floor_and_any_other_its_cross_entropy(grammar):
    model, tokens = grammar.model, sim.sample(grammar, 20_000).tokens
    laws = rhm.next_token(grammar, tokens)[:, 1:]
    best = sim.score_logits(grammar, tokens, np.log(laws + 1e-300))
    assert best.test_loss == pytest.approx(best.best_loss)
    np.testing.assert_allclose(best.losses["loss"], best.losses["floor"], atol=1e-9)
    logits = (
        np.random.default_rng(0).normal(size=(model.d, model.n_symbols)) + 0 * tokens[..., None]
    )
    found = sim.score_logits(grammar, tokens, torch.tensor(logits))
    logs = torch.tensor(logits[:, :-1]).log_softmax(-1).numpy()
    losses = -np.take_along_axis(logs, tokens[:, 1:, None], axis=2)[..., 0]
    counted = (tokens[:, :-1] < model.n_symbols - 1) | (not model.varying)
    assert found.test_loss == pytest.approx(losses[counted].mean(), abs=0.02)
    assert found.losses["loss"][1] == pytest.approx(losses[counted[:, 1], 1].mean(), abs=0.03)


@pytest.mark.parametrize(
    ("grammar", "name"), [(GRAMMAR, "gpt"), (VARYING, "gpt"), (GRAMMAR, "transformer")]
)
def test_a_causal_transformer_nears_the_floor_and_writes_valid_strings(grammar, name):
    watched = {"record": ["validity", "test_loss"], "record_steps": [0], "batch_size": 32}
    run = sim.train(grammar, 12_000, learner=name, online=True, **watched, **TASK)
    assert 0 < run.test_loss - run.best_loss < 0.06
    valid = run.history.query("quantity == 'validity' and level == 2")["value"]
    assert valid.iloc[0] < 0.1 and valid.iloc[1] > 0.85
    assert run.score_samples(200).valid[2] > 0.85 and run.generate(3).shape == (3, grammar.model.d)
    if not grammar.model.varying:
        assert run.losses["level"].tolist() == [1, 2, 1]
        assert run.losses["loss"].mean() == pytest.approx(run.test_loss)
        assert run.losses.filter(like="floor_").mean().tolist() == pytest.approx(run.level_losses)


def test_copies_are_counted_against_the_runs_own_training_set():
    grammar = rhm.Grammar.random(rhm.Model(v=6, m=3, L=3))
    options = {"depth": 1, "learner": "gpt", "max_steps": 60, **TASK}
    scores = sim.train(grammar, 300, **options).score_samples(50)
    assert scores.copies_by_chance == pytest.approx(300 / grammar.model.p_max, rel=0.05)


def test_padding_after_the_end_counts_in_no_loss():
    run = sim.train(
        VARYING, 50, network=Bigram, layout="tokens", max_steps=1, learning_rate=1e-12, **TASK
    )
    train, _ = run.data()
    assert ((train.labels >= 0).sum(axis=1) == train.lengths.clip(max=VARYING.model.d - 1)).all()
    logs = run.network()(train.tokens).log_softmax(-1).detach().numpy()
    losses = [-logs[k, i, y] for (k, i), y in np.ndenumerate(train.labels) if y >= 0]
    assert run.train_loss == pytest.approx(np.mean(losses), rel=1e-5)


@pytest.mark.parametrize(
    "build",
    [
        lambda shape: Bigram(shape, lambda x: (x, None)),
        lambda shape: Bigram(shape, lambda x: {"loss": x.sum(), "logits": x}),
        LastUnlessTargets,
        gpt2,
    ],
)
def test_modules_of_any_style_train_and_are_measured(build, tmp_path):
    learner = {"network": build, "layout": "tokens", "online": True, "learning_rate": 0.05, **TASK}
    learner |= {"record": ["sensitivity", "dimension", "validity"], "record_steps": [0]}
    spec = {"models": GRAMMAR, "sizes": 5000, "learners": learner}
    (row,) = sim.sweep(spec, tmp_path, workers=0, keep_networks=True).runs.to_dict("records")
    assert row["best_loss"] < row["test_loss"] < row["floor_0"]
    network = sim.load_network(tmp_path, row["key"], network=build)
    assert len(sim.probe_layers(network, GRAMMAR, [""], position=1)) == 2
    assert sim.generate(network, GRAMMAR, 5).shape == (5, 4)
    assert sim.load_losses(tmp_path)["loss"].mean() == pytest.approx(row["test_loss"])
    loss, floor = validation.plot_losses(tmp_path).lines[:2]
    assert np.mean(loss.get_ydata()) == pytest.approx(row["test_loss"])
    assert np.mean(floor.get_ydata()) == pytest.approx(row["best_loss"])


class Leaking(Bigram):
    def __init__(self, shape, how):
        super().__init__(shape)
        self.how, self.gate, self.norm = how, nn.Parameter(torch.zeros(())), nn.BatchNorm1d(shape.v)

    def forward(self, tokens):
        x = self.table(tokens)
        if self.how == "norm":
            return self.norm(x.transpose(1, 2)).transpose(1, 2)
        return x + (self.gate if self.how == "later" else 1e-2) * x.roll(-1, dims=1)


@pytest.mark.parametrize("how", ["norm", "later", "faint"])
def test_a_module_that_looks_ahead_is_refused(how):
    with pytest.raises(rhm.InputError, match="looks ahead"):
        sim.train(GRAMMAR, 10, network=Leaking, how=how, layout="tokens", **TASK)
    with pytest.raises(rhm.InputError, match="gpt"):
        sim.train(GRAMMAR, 10, **TASK)


def test_a_function_keeps_its_own_parameter_layout():
    def build(shape, layout):
        assert layout == "mine"
        return nn.Sequential(nn.Flatten(), nn.LazyLinear(shape.n_outputs))

    assert sim.train(GRAMMAR, 10, network=build, layout="mine", max_steps=1).steps == 1


def test_one_position_of_an_embedding_knows_only_its_token():
    grammar, embedding = rhm.Grammar.random(rhm.Model(v=8, m=2, L=3)), nn.Embedding(8, 16)
    options = {"layout": "tokens", "levels": [3]}
    whole = sim.probe_layers(embedding, grammar, [""], **options).iloc[0]
    one = sim.probe_layers(embedding, grammar, [""], position=5, **options).iloc[0]
    allowed = rhm.joint(grammar, unit="token", position=5).max(axis=1).sum()
    assert abs(one["accuracy"] - allowed) < 4 * one["stderr"] and whole["accuracy"] > allowed + 0.3
    found = sim.layer_sensitivity(embedding, grammar, [""], position=5, layout="tokens")
    assert (found["sensitivity"] > 0.3).all()


def test_a_stream_repeats_nothing_across_workers_and_ranks(monkeypatch):
    stream = sim.stream(rhm.Grammar.random(rhm.Model(v=8, m=4, L=4)), batch_size=4)

    def first(source):
        return [tuple(x.ravel().tolist()) for x, _ in itertools.islice(source, 4)]

    tokens, labels = next(iter(stream))
    assert tokens.dtype == labels.dtype == torch.int64
    assert (rhm.parse(stream.grammar, tokens).labels == labels.numpy()).all()
    batches = first(DataLoader(stream, batch_size=None, num_workers=2))
    assert batches[::2] == first(stream)[:2]
    monkeypatch.setenv("RANK", "1")
    assert len({*batches, *first(pickle.loads(pickle.dumps(stream)))}) == 8
