"""Predicting the last token: the scaling law of the loss, and the steps that it is made of."""

from itertools import product
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure

import rhm_simulations as sim
import rhm_theory as rhm
import rhm_validation as validation
from rhm_validation import Comparison

SOURCE = "later"
DECISIVE = 4

LAW_MODELS = [rhm.Model(v=v, m=m, L=4) for v, m in ((6, 3), (8, 3), (6, 2), (8, 2))]
"""Their exponents α = γ / 2β are 0.32, 0.45, 0.79 and 1."""
ONLINE: Any = {"task": "token", "online": True, "record": ["test_loss"], "test_size": 512}
LEARNERS = {  # and their inputs, in units of m^3
    sim.Learner("gpt", batch_size=32, **ONLINE): 4096,
    sim.Learner("cnn", **ONLINE): 24_576,
}
LAW_GRAMMARS = 3

MODEL = rhm.Model(v=12, m=3, L=3)
WIDTH = 48  # the default for that model
SIZES = (8, 32, 128, 512, 2048, 8192, 32_768)
SEEDS = range(100, 105)

STEP_MODELS = [rhm.Model(v=16, m=m, L=3) for m in (2, 3, 4, 5)]
GRAMMARS = 5


def measure_slopes(**run: Any) -> pd.DataFrame:
    """The slope of each learner's loss on each model, from one recorded run on each grammar."""
    tables = []
    for model, (learner, inputs) in product(LAW_MODELS, LEARNERS.items()):
        spec = {"models": model, "learners": learner, "sizes": [inputs * model.levels[0].m ** 3]}
        done = sim.sweep(spec | {"grammars": LAW_GRAMMARS, "seed": 200}, **run)
        tables.append(validation.scaling_table(done))
    columns = "model learner alpha exponent stderr grammars first_P last_P note"
    return pd.concat(tables)[columns.split()]


def truncated(model: rhm.Model, context: int, P: int, seed: int) -> list[dict[str, float]]:
    """The loss of a CNN that sees only the tokens under the last one's ancestor of that level.

    It is the plain cross-entropy, since a run's own score is built on the optimum that it tests.
    """
    grammar = rhm.Grammar.random(model, seed)
    last_level = model.levels[-1]
    v = last_level.v
    hidden = model.d - last_level.s**context

    def mask(network: torch.nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        # The last place already holds the extra symbol that stands for a hidden token.
        masked = inputs[0].clone()
        masked[:, :hidden] = masked[:, -1:]
        return masked

    def build(shape: sim.Shape) -> torch.nn.Module:
        sizes = rhm.Model(v=shape.v, m=1, s=last_level.s, L=model.L, n_classes=v)
        first = sim.derive_seed(seed, "network")
        network = sim.MatchedCNN(sizes, WIDTH, seed=first, input_scale=v**0.5)
        network.register_forward_pre_hook(mask)
        return network

    # These are the settings with which the built-in CNN trains.
    run = sim.train(
        grammar,
        P,
        seed,
        network=build,
        task="token",
        optimiser="sgd",
        learning_rate=0.1 * WIDTH,
        test_size=2048,
    )
    tokens = sim.sample(grammar, P + 2**15, sim.derive_seed(seed, "data")).tokens[P:]
    targets = torch.tensor(tokens[:, -1]).long()
    tokens[:, -1] = v
    logits = run.network()(torch.as_tensor(sim.one_hot(tokens, v + 1)))
    loss = torch.nn.functional.cross_entropy(logits, targets).item()
    test_loss = loss if run.status == "converged" else np.nan
    return [{"test_loss": test_loss, "optimum": rhm.token_loss(grammar, context)}]


def measure_contexts(**run: Any) -> pd.DataFrame:
    calls = [
        {"model": MODEL, "context": level + 1, "P": P, "seed": seed}
        for level, P, seed in product(range(MODEL.L), SIZES, SEEDS)
    ]
    return validation.measure_each(truncated, calls, **run)


def measure_steps(**run: Any) -> pd.DataFrame:
    """The size at which the loss is halfway down each step, beside the published law."""
    tables = []
    for name, step in product(("cnn", "lcn"), range(1, STEP_MODELS[0].L + 1)):
        learner = sim.Learner(name, task="token", test_size=2048)
        table = validation.measure_thresholds(
            STEP_MODELS, [learner], grammars=GRAMMARS, tolerance=1.5, step=step, **run
        )
        power = step + 1 if name == "cnn" and step > 1 else 2 * step - 1
        tables.append(table.assign(step=step, law=table.eval(f"v * m**{power} / (1 - m / v)")))
    return pd.concat(tables).drop(columns=["p_star", "p_star_asymptotic"])


TABLES = {"slopes": measure_slopes, "staircase": measure_contexts, "step_sizes": measure_steps}


def exponent_less_law(rows: pd.DataFrame) -> tuple[float, float]:
    """The weighted exponent in m of threshold / law, and its standard error."""
    logs = rows.eval("log(threshold / law)")
    weights = rows.eval("threshold / stderr")
    line, covariance = np.polyfit(np.log(rows["m"]), logs, 1, w=weights, cov="unscaled")
    return line[0], np.sqrt(covariance[0, 0])


def compare_slopes(slopes: pd.DataFrame, learner: str, factor: int) -> list[Comparison]:
    """Whether a learner's exponents are `factor` times α, and whether they grow as α does."""
    rows = slopes[slopes["learner"] == learner]
    ratios = rows["exponent"] / (factor * rows["alpha"])
    name = f"{learner}: exponent over the predicted one, mean over models"
    mean = ratios.mean(skipna=False)
    size = Comparison.worst(name, mean, ratios.sem(), len(rows) - 1, at_least=0.8, at_most=1.25)
    fit = validation.fit_power_law(
        rows["alpha"], rows["exponent"], rows["stderr"], samples=rows["grammars"]
    )
    name = f"{learner}: power of α that the exponent follows"
    return [size, Comparison(name, fit.exponent, interval=fit.interval, at_least=0.7, at_most=1.3)]


def compare(
    slopes: pd.DataFrame, staircase: pd.DataFrame, step_sizes: pd.DataFrame
) -> list[Comparison]:
    laws = compare_slopes(slopes, "gpt", 1) + compare_slopes(slopes, "cnn", 2)

    last = staircase.query("P == P.max()").eval("excess = test_loss - optimum")
    excess = last.pivot(index="seed", columns="context", values="excess")
    optima = Comparison.worst(
        "Loss less its context's optimum, in nats",
        excess.mean(skipna=False),
        excess.sem(),
        len(excess) - 1,
        at_least=-0.03,
        at_most=0.03,
    )

    # The two laws differ from the third step on. A grammar with no such step has no threshold.
    series = step_sizes.query("step >= 3 and threshold > 0").groupby(["learner", "step"])
    fits = pd.DataFrame([exponent_less_law(rows) for _, rows in series], columns=["gap", "stderr"])
    name = "Steps from the third on: exponent in m less the published one"
    limits: Any = {"at_least": -0.5, "at_most": 0.5}
    exponents = Comparison.worst(name, fits["gap"], fits["stderr"], **limits)
    # The laws are asymptotic, so only large models can decide them.
    if step_sizes.eval("L >= 4 and v >= 32 and m >= 8").any():
        return [*laws, optima, exponents]
    name = "The same with L ≥ 4, v ≥ 32 and m up to 8, which decides the laws"
    return [*laws, optima, exponents, Comparison(name, np.nan, **limits)]


def draw(slopes: pd.DataFrame, **others: pd.DataFrame) -> Figure:
    figure, ax = plt.subplots(layout="constrained")
    ends = np.array([0, 1.1 * slopes["alpha"].max()])
    for learner, factor, law in (("gpt", 1, "α"), ("cnn", 2, "2α")):
        (line,) = ax.plot(ends, factor * ends)
        rows = slopes[slopes["learner"] == learner]
        style: Any = {"color": line.get_color(), "label": f"{learner}; the line is {law}"}
        ax.errorbar("alpha", "exponent", "stderr", data=rows, fmt="o", **style)
    ax.set(xlabel="α = γ / 2β", ylabel="measured exponent of the loss", xlim=0, ylim=0)
    ax.legend(loc="upper left")
    return figure
