"""Causal models against the exact law of each next token."""

import numpy as np
import pytest
import torch
from torch import nn

import rhm_simulations as sim
import rhm_theory as rhm
import rhm_validation as validation
from rhm_simulations.feeding import once_for_copies

GRAMMAR = rhm.Grammar.random(rhm.Model(v=6, m=2, L=2))
VARYING = rhm.Grammar.random(rhm.Family("varying", v=4, m2=1, m3=1, L=2, n_classes=2))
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
    found = sim.score_logits(grammar, tokens, torch.tensor(logits), first_predicted=1)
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
    chance = 300 / grammar.model.p_max
    assert 0 < scores.copies_by_chance == pytest.approx(chance * scores.valid[3], rel=0.05)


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
    loss, floor = (x for x in validation.plot_losses(tmp_path).lines if len(x.get_ydata()))
    assert np.mean(loss.get_ydata()) == pytest.approx(row["test_loss"])
    assert np.mean(floor.get_ydata()) == pytest.approx(row["best_loss"])


def test_the_caller_says_which_token_d_rows_of_logits_begin_with():
    tokens = sim.sample(GRAMMAR, 50).tokens
    after_a_start_token = np.log(rhm.next_token(GRAMMAR, tokens) + 1e-300)
    with pytest.raises(rhm.InputError, match="first_predicted"):
        sim.score_logits(GRAMMAR, tokens, after_a_start_token)
    with pytest.raises(rhm.InputError, match="from 1 on"):
        sim.score_logits(GRAMMAR, tokens, after_a_start_token[:, :-1], first_predicted=0)
    right, wrong = (
        sim.score_logits(GRAMMAR, tokens, after_a_start_token, first_predicted=x) for x in (0, 1)
    )
    assert right.test_loss == pytest.approx(right.best_loss) and wrong.test_loss > 10


class Leaking(Bigram):
    """Each way adds the next token's row, or another statistic of later tokens."""

    def __init__(self, shape, how):
        super().__init__(shape)
        self.how = how
        self.gate = nn.Parameter(torch.tensor(1e-7 if how == "small" else 0.0))
        self.norm = nn.BatchNorm1d(shape.v)
        self.calls = 0

    def forward(self, tokens):
        x = self.table(tokens)
        self.calls += torch.is_grad_enabled()
        if self.how == "norm":
            return self.norm(x.transpose(1, 2)).transpose(1, 2)
        if self.how == "one place":
            return x + (torch.arange(x.shape[1]) == 40)[:, None] * x.roll(-1, dims=1)
        gates = {"faint": 1e-2, "warmed up": float(self.calls > 1)}
        return x + gates.get(self.how, self.gate) * x.roll(-1, dims=1)


@pytest.mark.parametrize("how", ["norm", "zero", "small", "faint", "one place"])
def test_a_module_that_looks_ahead_is_refused_before_it_trains(how, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "backward", None)
    grammar = rhm.Grammar.random(rhm.Model(v=2, m=1, L=6)) if how == "one place" else GRAMMAR
    with pytest.raises(rhm.InputError, match="looks ahead"):
        sim.train(grammar, 10, network=Leaking, how=how, layout="tokens", **TASK)


def test_a_module_that_looks_ahead_only_once_trained_is_refused():
    options = {"network": Leaking, "how": "warmed up", "layout": "tokens", "online": True, **TASK}
    assert sim.train(GRAMMAR, 128, **options).steps == 1
    with pytest.raises(rhm.InputError, match="looks ahead"):
        sim.train(GRAMMAR, 256, **options)
    with pytest.raises(rhm.InputError, match="cannot predict each next token"):
        sim.train(GRAMMAR, 10, **TASK)


def padded_vocabulary(shape):
    return nn.Embedding(shape.v + 3, 3000)


@pytest.mark.parametrize(("P", "rate"), [(128, 1e-3), (8000, 0.3)])
def test_spare_logits_train_and_count_in_the_loss(P, rate):
    options = {"network": padded_vocabulary, "layout": "tokens", "online": True, **TASK}
    run = sim.train(GRAMMAR, P, learning_rate=rate, **options)
    tokens = sim.sample(GRAMMAR, 300, seed=1).tokens
    direct = sim.score_logits(GRAMMAR, tokens, run.network()(tokens[:, :-1]))
    assert run.status == "converged" and (run.test_loss < run.level_losses[0]) == (P > 128)
    assert abs(run.test_loss - direct.test_loss) < 6 * run.test_loss_stderr
    assert run.generate(50).max() < 6


def test_a_classifier_has_one_logit_for_each_class():
    with pytest.raises(rhm.InputError, match=r"shape \(2, 6\)"):
        sim.train(GRAMMAR, 9, network=lambda _: nn.Sequential(nn.Flatten(), nn.LazyLinear(7)))


def hugging_face(shape, kind):
    import transformers

    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 8, "ffn_dim": 8, "vocab_size": 16}
    config = transformers.AutoConfig.for_model(kind, **sizes)
    return transformers.AutoModelForCausalLM.from_config(config)


@pytest.mark.parametrize(
    ("kind", "blocks"),
    [
        ("llama", "model.layers"),
        ("opt", "model.decoder.layers"),
        ("gpt_neox", "gpt_neox.layers"),
        ("mamba", "backbone.layers"),
    ],
)
def test_the_blocks_of_a_language_model_are_recorded_by_default(kind, blocks):
    options = {"network": hugging_face, "kind": kind, "layout": "tokens", "online": True, **TASK}
    run = sim.train(GRAMMAR, 8, record="dimension", record_steps=[1], **options)
    assert {f"{blocks}.0", f"{blocks}.1", "output"} <= set(run.history["layer"])


def test_strings_are_generated_on_a_device_with_no_float64():
    class Single(torch.Tensor):
        def double(self):
            raise TypeError("This device has no float64")

        def cpu(self):
            return self.as_subclass(torch.Tensor)

    module = Bigram(sim.Shape(3, 6, 6, GRAMMAR.model), lambda x: x.as_subclass(Single))
    assert sim.generate(module, GRAMMAR, 2).shape == (2, 4)


@pytest.mark.parametrize(("layout", "blamed"), [("channels_last", True), ("tokens", False)])
def test_another_layout_is_suggested_only_if_the_module_accepts_it(layout, blamed):
    def build(shape):
        return Bigram(shape, lambda x: x if blamed else int("no padding token"))

    with pytest.raises((RuntimeError, ValueError)) as raised:
        sim.train(GRAMMAR, 9, network=build, layout=layout, **TASK)
    assert ("give layout=" in " ".join(raised.value.__notes__)) == blamed


def test_an_argument_named_as_an_option_goes_in_arguments():
    def build(shape, layout, sizes):
        assert (layout, sizes, type(sizes[0])) == ("mine", (2, 0.5), int)
        return nn.Sequential(nn.Flatten(), nn.LazyLinear(shape.n_outputs))

    own = {"arguments": {"layout": "mine"}, "sizes": (np.int64(2), np.float64(0.5))}
    assert sim.train(GRAMMAR, 10, network=build, max_steps=1, **own).steps == 1


def test_one_position_of_an_embedding_knows_only_its_token():
    grammar, embedding = rhm.Grammar.random(rhm.Model(v=8, m=2, L=3)), nn.Embedding(8, 16)
    options = {"layout": "tokens", "levels": [3]}
    whole = sim.probe_layers(embedding, grammar, [""], **options).iloc[0]
    one = sim.probe_layers(embedding, grammar, [""], position=5, **options).iloc[0]
    allowed = rhm.joint(grammar, unit="token", position=5).max(axis=1).sum()
    assert abs(one["accuracy"] - allowed) < 4 * one["stderr"] and whole["accuracy"] > allowed + 0.3
    found = sim.layer_sensitivity(embedding, grammar, [""], position=5, layout="tokens")
    assert (found["sensitivity"] > 0.3).all()


@pytest.mark.parametrize("learner", ["transformer", "gpt"])
def test_a_transformer_that_skips_unread_positions_has_the_same_gradients(learner):
    grammar = rhm.Grammar.random(rhm.Model(v=4, m=2, L=2))
    network = sim.train(grammar, 8, learner=learner, max_steps=1).network()
    tokens = sim.sample(grammar, 5).tokens
    inputs = tokens if learner == "gpt" else sim.one_hot(tokens, 4)
    trained, whole = (
        torch.autograd.grad(network.train(mode)(inputs).square().sum(), [*network.parameters()])
        for mode in (True, False)
    )
    torch.testing.assert_close(trained, whole)


def test_copies_in_a_batch_are_computed_once_and_keep_their_weight_in_the_gradient():
    network = sim.train(GRAMMAR, 8, learner="gpt", max_steps=1).network()
    batch_sizes = []
    network.register_forward_hook(lambda module, inputs, output: batch_sizes.append(len(output)))
    tokens = torch.tensor([[0, 1, 2, 3], [0, 1, 2, 4], [5, 1, 2, 3]])[[2, 0, 2, 1, 2, 0]]
    labels = torch.arange(6)
    losses = [
        nn.functional.cross_entropy(forward(tokens), labels)
        for forward in (once_for_copies(network), network)
    ]
    merged, whole = (torch.autograd.grad(loss, [*network.parameters()]) for loss in losses)
    assert batch_sizes == [3, 6]
    torch.testing.assert_close(merged, whole)
