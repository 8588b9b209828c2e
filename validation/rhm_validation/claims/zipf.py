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
from rhm_validation.prose import markdown_table, span
from rhm_validation.references import ZIPF
from rhm_validation.verdicts import Verdict, between

SIZES = tuple(2**k for k in range(5, 16))
_CNN = sim.Learner(replace=True, test_size=20_000)
_UNIFORM: float = -1
"""Stands in the column of exponents for equal probabilities."""


@dataclass(frozen=True)
class Settings:
    v: int = 8
    L: int = 3
    exponents: Sequence[float] = (0.5, 1, 2)
    sizes: Sequence[int] = SIZES
    grammars: int = 3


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
        for seed in range(settings.grammars)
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
    curves = learning_curves(runner, sources, [_CNN], sizes, settings.grammars)
    exponents = curves["model"].map({label(model): float(a) for a, model in models.items()})
    curves = curves.assign(a=exponents, model=label(uniform))
    return curves.join(_on_commonest_rules(runner, settings, models), on=["a", "P"])


def _shifts(data: pd.DataFrame) -> pd.DataFrame:
    """For each exponent, P* and the onset over their values for equal probabilities."""
    sizes = {
        a: {"p_star": rows["p_star"].mean(), "onset": size_at(rows["P"], rows["error"], 0.5)}
        for a, rows in data.groupby("a")
    }
    table = pd.DataFrame.from_dict(sizes, orient="index")
    return table / table.loc[_UNIFORM]


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    for a, shift, onset in _shifts(data).drop(_UNIFORM).itertuples():
        name = f"a = {a:g}: onset, over that for equal probabilities,"
        yield between(f"{name} follows P*", onset, shift / 2, shift * 2, prediction=shift)
        yield between(f"{name} is earlier", onset, high=0.9, prediction=shift)
    if "commonest_error" in data:
        for a, shift, onset in _shifts(_commonest(data)).drop(_UNIFORM).itertuples():
            name = f"a = {a:g}: onset on inputs of the commonest rules follows P*"
            yield between(name, onset, shift / 2, shift * 2, prediction=shift)


def _commonest(data: pd.DataFrame) -> pd.DataFrame:
    """The table, with the Zipf models tested on inputs of their commonest rules alone."""
    uniform = data["a"] == _UNIFORM
    return data.assign(
        **{x: data[x].where(uniform, data[f"commonest_{x}"]) for x in ("error", "stderr")}
    )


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
    errors, sizes = data.pivot(index="a", columns="P", values="error"), data["P"].max() // [4, 1]
    table = _shifts(data).assign(commonest=_shifts(_commonest(data))["onset"])
    ratios = table.drop(_UNIFORM).div(table["p_star"], axis=0).dropna()
    rows = [
        [
            "equal" if a == _UNIFORM else f"{a:g}",
            *(f"{x:.2f}" for x in shifts),
            *(f"{x:.3f}" for x in errors.loc[a, sizes]),
        ]
        for a, *shifts in table.itertuples()
    ]
    headings = [
        "a",
        "P*, over that for equal probabilities",
        "Onset, likewise",
        "On the commonest rules",
    ]
    return f"""\
{markdown_table([*headings, *(f"Relative error at P = {P:,}" for P in sizes)], rows)}

Learning starts earlier as P* falls, but the onset is {span(ratios["onset"])} times later than
the shift of P* predicts. The rarer rules account for part of that: on inputs of the commonest
rules alone, the factor is {span(ratios["commonest"])}. All the curves get below 0.1 at about the
same P, and after that the rare rules make the Zipf models worse. With so few rules their tail is
too short to show a power law, which [`zipf_tail`](#zipf_tail) tests."""


CLAIM = Claim(
    name="zipf",
    statement="With Zipf's law on the bottom rules, the CNN starts to learn earlier, as P* does.",
    method=(
        "At fixed v, m and L, unequal probabilities lower P* and leave the grammar's size alone. "
        "The onset, where the error is half of chance, should move with P* to within a factor 2. "
        "It should at least come earlier than with equal probabilities. The signal weighs each "
        "rule by its squared probability, so P* mostly describes the commonest rules. The onset "
        "is therefore also found on test inputs made of those rules alone, with the same "
        "criterion. Training and test inputs are drawn independently, with replacement."
    ),
    settings=Settings(),
    tiny=Settings(v=3, L=2, exponents=(1,), sizes=(8, 32, 128), grammars=2),
    measure=measure,
    judge=judge,
    rivals={
        "the commonest rules are learnt no earlier than the rest": lambda data: data.assign(
            commonest_error=data["error"]
        ),
        "the curve depends on the size of the grammar alone": lambda data: data.assign(
            error=data.groupby("P")["error"].transform("mean")
        ),
    },
    draw=draw,
    references=(ZIPF,),
    findings=findings,
    protocol="quick",
)
