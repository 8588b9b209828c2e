"""The start of the learning curve for several Zipf exponents, beside the exact P*."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.seeds import derive_seed
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, learning_curves, measured, size_at
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import (
    ERROR_AXIS,
    GREY,
    P_AXIS,
    colour,
    legend,
    log_axes,
    model_text,
    points,
)
from rhm_validation.prose import markdown_table, plus_minus
from rhm_validation.references import ZIPF
from rhm_validation.verdicts import Verdict, between, every, interval

SIZES = tuple(2**k for k in range(8, 15))
_CNN = sim.Learner(replace=True, test_size=20_000)
_UNIFORM: float = -1
"""Stands in the column of exponents for equal probabilities."""


@dataclass(frozen=True)
class Settings:
    v: int = 8
    L: int = 3
    exponents: Sequence[float] = (0.5, 1, 2)
    sizes: Sequence[int] = SIZES
    grammars: int = 6
    seed: int = 3000


def commonest_error(model: rhm.Model, P: int, seed: int, options: dict[str, Any]) -> dict[str, Any]:
    """A trained CNN's relative error on inputs whose patches all use the commonest rule."""
    import torch

    grammar, bottom = rhm.Grammar.random(model, seed), model.levels[-1]
    run = sim.train(grammar, P, seed, **options)
    if run.status != "converged":
        return {"error": None}
    test = sim.sample(grammar, 4000, derive_seed(seed, "commonest"), hidden=True)
    tokens = grammar.rules[-1][test.symbols(1), bottom.weights().argmax()].reshape(-1, model.d)
    guesses = run.network()(torch.from_numpy(sim.one_hot(tokens, bottom.v))).argmax(dim=1).numpy()
    return {"error": float((guesses != test.labels).mean()) / (1 - 1 / model.n_classes)}


COMMONEST_ERROR = Measurement("rhm_validation.claims.zipf.commonest_error", commonest_error)


def _on_commonest_rules(
    runner: Runner, settings: Settings, models: dict[float, rhm.Model]
) -> pd.DataFrame:
    """The mean of `commonest_error` for each Zipf exponent, at the sizes from P*/2 to 4 P*."""
    cases = [
        (a, P, seed)
        for a in settings.exponents
        for P in settings.sizes
        if 0.5 <= P / rhm.p_star(models[a]) <= 4
        for seed in range(settings.seed, settings.seed + settings.grammars)
    ]
    options = {a: _CNN.resolved(model).options() for a, model in models.items()}
    calls = [{"model": models[a], "P": P, "seed": k, "options": options[a]} for a, P, k in cases]
    errors = [x["error"] for x in measured(runner, COMMONEST_ERROR, calls, "Commonest rules")]
    runs = pd.DataFrame(cases, columns=["a", "P", "seed"]).assign(error=np.array(errors, float))
    return runs.groupby(["a", "P"])["error"].agg(commonest_error="mean", commonest_stderr="sem")


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    uniform = rhm.Model(v=settings.v, m=settings.v, L=settings.L)
    models = {_UNIFORM: uniform} | {
        a: rhm.Model(v=settings.v, m=settings.v, L=settings.L, zipf=a) for a in settings.exponents
    }
    sources, sizes = list(models.values()), {"P": settings.sizes}
    curves = learning_curves(runner, sources, [_CNN], sizes, settings.grammars, settings.seed)
    exponents = curves["model"].map({label(model): float(a) for a, model in models.items()})
    curves = curves.assign(a=exponents, model=label(uniform))
    return curves.join(_on_commonest_rules(runner, settings, models), on=["a", "P"])


def _delays(data: pd.DataFrame, tested: str) -> pd.DataFrame:
    """For each exponent, ln(onset / P*) less its value for equal probabilities, and its error.

    `tested` is the prefix of the columns that hold the Zipf models' errors. An onset's error is
    half the distance between those of the curves a standard error above and below.
    """
    rows = {}
    for a, own in data.groupby("a"):
        prefix = "" if a == _UNIFORM else tested
        error, bar = (own.get(prefix + x, own[x] * np.nan) for x in ("error", "stderr"))
        low, onset, high = (size_at(own["P"], error + k * bar, 0.5) for k in (-1, 0, 1))
        rows[a] = (
            np.log(onset / own["p_star"].iloc[0]),
            np.log(high / low) / 2,
            own["runs"].min() - 1,
        )
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["delay", "stderr", "freedom"])
    delay, error, _ = table.loc[_UNIFORM]
    table = table.drop(_UNIFORM)
    return table.assign(delay=table["delay"] - delay, stderr=np.hypot(table["stderr"], error))


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    def compared(tested: str, inputs: str) -> list[Verdict]:
        name, limits = f"{inputs}: ln of the onset's shift over that of P*", np.log([0.5, 2])
        return [
            interval(f"a = {a:g}, {name}", delay, error, *limits, prediction=0, freedom=freedom)
            for a, delay, error, freedom in _delays(data, tested).itertuples()
        ]

    name = "exponents whose commonest rules do not follow P*"
    yield from every(name, compared("commonest_", "commonest rules"))
    yield from compared("", "all inputs")
    errors = data.groupby("a")["error"].min()
    yield between("highest error that a curve ends at", errors.max(), high=0.1)


def _curves(data: pd.DataFrame, ax: Axes, *, collapse: bool) -> None:
    for k, (a, rows) in enumerate(data.groupby("a")):
        name = "equal probabilities" if a == _UNIFORM else f"$a$ = {a:g}"
        unit = rows["p_star"].iloc[0] if collapse else 1
        points(ax, rows["P"] / unit, rows["error"], rows["stderr"], k, name, ls=":")
        if not collapse:
            ax.axvline(rows["p_star"].iloc[0], color=colour(k), lw=0.6, ls="--", zorder=0)
        elif "commonest_error" in rows:
            common = rows["commonest_error"], rows["commonest_stderr"]
            points(ax, rows["P"] / unit, *common, k, mfc="white")
    if not collapse:
        ax.plot([], [], color=GREY, ls="--", lw=0.6, label="exact $P^*$")
    elif "commonest_error" in data:
        ax.set_title("open points: tested on the commonest rules alone")
    log_axes(ax, "$P/P^*$" if collapse else P_AXIS, ERROR_AXIS, log_y=False)
    legend(ax, title=model_text(data["model"].iloc[0]))


def draw(data: pd.DataFrame) -> Drawing:
    panels = {
        "curves": partial(_curves, collapse=False),
        "collapse": partial(_curves, collapse=True),
    }
    return Drawing(panels, height=2.4, legend_columns=3)


def findings(data: pd.DataFrame) -> str:
    parts = [_delays(data, tested) for tested in ("commonest_", "")]
    p_star = data.groupby("a")["p_star"].first()
    rows = [
        [f"{a:g}", f"{p_star[a] / p_star[_UNIFORM]:.2f}"]
        + [plus_minus(*np.exp(x["delay"][a]) * np.array([1, x["stderr"][a]])) for x in parts]
        for a in parts[0].index
    ]
    headings = ["a", "Shift of P*", "The onset's shift over that: commonest rules", "All inputs"]
    return f"""\
{markdown_table(headings, rows)}

The onset always moves less than P* does, and less still on all inputs, which also hold the rarer
rules. With so few rules the tail of the curve is too short to show a power law, which
[`zipf_tail`](#zipf_tail) tests."""


CLAIM = Claim(
    name="zipf",
    statement="Under Zipf's law, the onset on the commonest rules follows P* within a factor 2.",
    method=(
        "At fixed v, m and L, unequal probabilities of the bottom rules lower P* and leave the "
        "grammar's size alone. The signal weighs each rule by its squared probability, so P* "
        "describes the commonest rules. The onset, where the error is half of chance, is therefore "
        "found on test inputs made of those rules alone. Its shift from equal probabilities must "
        "be within a factor 2 of the shift of P*, for every exponent. Training and test inputs are "
        "drawn independently, with replacement."
    ),
    settings=Settings(),
    tiny=Settings(v=3, L=2, exponents=(1,), sizes=(8, 32, 128), grammars=2),
    measure=measure,
    judge=judge,
    rivals={
        "the onset depends on the size of the grammar alone": lambda data: data.assign(
            commonest_error=data["P"].map(data[data["a"] == _UNIFORM].set_index("P")["error"]),
            commonest_stderr=data["stderr"],
        ),
    },
    draw=draw,
    references=(ZIPF,),
    findings=findings,
    protocol="quick",
)
