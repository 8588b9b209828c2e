"""The tail of the learning curve under Zipf's law, as the number of rules grows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import learning_curves
from rhm_validation.fits import Line, power_law
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import ERROR_AXIS, GREY, P_AXIS, legend, log_axes, points
from rhm_validation.prose import markdown_table, plus_minus
from rhm_validation.references import ZIPF
from rhm_validation.threshold_laws import exponent
from rhm_validation.verdicts import Verdict, between, every, positive

_WINDOW = (0.01, 0.2)


@dataclass(frozen=True)
class Settings:
    synonyms: Sequence[int] = (8, 32, 256)
    v: int = 32
    exponents: Sequence[float] = (1, 2)
    sizes: Sequence[int] = tuple(2**k for k in range(6, 17))
    width: int = 128
    grammars: int = 3


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    cnn = sim.Learner(width=settings.width, stop_loss=1e-3, replace=True, test_size=20_000)
    tables = []
    for a in settings.exponents:
        for m in settings.synonyms:
            model = rhm.Model(v=[4, settings.v], m=[4, m], n_classes=4, zipf=a)
            curve = learning_curves(
                runner, [model], [cnn], {"P": settings.sizes}, settings.grammars
            )
            tables.append(curve.assign(a=a, m=m))
    return pd.concat(tables, ignore_index=True)


def _tail_fit(curve: pd.DataFrame) -> Line:
    """The power law through the points whose error is from 0.01 to 0.2 of chance."""
    tail = curve[curve["error"].between(*_WINDOW)]
    return power_law(tail["P"], tail["error"])


def _comparisons(data: pd.DataFrame) -> Iterator[Verdict]:
    fits = {key: _tail_fit(rows) for key, rows in data.groupby(["a", "m"])}
    (few, many), (flat, steep) = (data[x].agg(["min", "max"]) for x in ("m", "a"))
    for a in data["a"].unique():
        fit, law = fits[a, many], -a / (1 + a)
        name = f"a = {a:g}, m = {many}: exponent of the tail"
        yield between(
            name, fit.slope, 1.25 * law, 0.75 * law, prediction=law, stderr=fit.slope_error
        )
        if few < many:
            name = f"a = {a:g}: exponent at m = {many}, less that at m = {few}"
            yield between(name, fit.slope - fits[a, few].slope, low=0)
    if flat < steep:
        one, other = fits[flat, many], fits[steep, many]
        yield positive(
            f"m = {many}: exponent at a = {flat:g}, less that at a = {steep:g}",
            one.slope - other.slope,
            np.hypot(one.slope_error, other.slope_error),
        )


def _curves(data: pd.DataFrame, ax: Axes, *, a: float) -> None:
    seen, law = data[(data["a"] == a) & (data["error"] > 0)], -a / (1 + a)
    for k, (m, rows) in enumerate(seen.groupby("m")):
        points(ax, rows["P"], rows["error"], rows["stderr"], k, f"$m$ = {m}", ls=":", mfc="none")
    tail = seen[(seen["m"] == seen["m"].max()) & seen["error"].between(*_WINDOW)]
    ends = seen["P"].agg(["min", "max"])
    fit = exponent(tail.assign(threshold=tail["error"]), "P", slope=law)
    ax.plot(ends, fit.factor * ends**law, color="black", label="$P^{-a/(1+a)}$, height fitted")
    ax.axhspan(*_WINDOW, color=GREY, alpha=0.12, lw=0, label="range of the fit")
    log_axes(ax, P_AXIS, ERROR_AXIS)
    ax.set(ylim=(1e-3, 1.2), title=f"$a$ = {a:g}. At $m$ = {seen['m'].max()}, {fit.misfit}")
    legend(ax)


def draw(data: pd.DataFrame) -> Drawing:
    panels = {f"a={a:g}": partial(_curves, a=a) for a in data["a"].unique()}
    return Drawing(panels, height=2.3, legend_columns=3)


def findings(data: pd.DataFrame) -> str:
    sizes, rows = sorted(data["m"].unique()), []
    for a, own in data.groupby("a"):
        fits = (_tail_fit(own[own["m"] == m]) for m in sizes)
        rows.append(
            [f"{a:g}", f"{-a / (1 + a):.2f}", *(plus_minus(x.slope, x.slope_error) for x in fits)]
        )
    return (
        markdown_table(["a", "−a/(1+a)", *(f"Exponent at m = {m}" for m in sizes)], rows)
        + "\n\nThe errors come from the scatter about each fit. Every tail is steeper than the "
        "law, as it should be when the rare rules run out. Even at the largest m, the difference "
        "for a = 1 is many standard errors. So the exponents are not shown to reach the law. "
        "The lines are fitted to the largest m alone, and errors below 0.001 are not drawn."
    )


CLAIM = Claim(
    name="zipf_tail",
    statement="With many rules under Zipf's law, the tail's exponent is within 25% of −a/(1+a).",
    method=(
        "The law counts the rules that are too rare to have been learnt, so it needs many of them. "
        "The models have two levels. The top one is small (4 classes, 4 symbols and 4 rules "
        "each), so that the bottom one can have hundreds of rules for each symbol. The exponent "
        "is fitted where the error is from 0.01 to 0.2 of chance. At the largest m it should be "
        "within a quarter of the law and steeper for a larger a, and at the smallest m it should "
        "be steeper still. Training and test inputs are drawn independently, with replacement, "
        "and training goes on to a loss of 0.001."
    ),
    settings=Settings(),
    tiny=Settings(synonyms=(2, 4), v=4, exponents=(1,), sizes=(8, 32), width=16, grammars=2),
    measure=measure,
    judge=lambda data: every("criteria that the tails' exponents miss", [*_comparisons(data)]),
    rivals={
        "the tail is 1/P whatever a, as for any fixed set of rules": lambda data: data.assign(
            error=100 / data["P"]
        ),
    },
    draw=draw,
    findings=findings,
    protocol="quick",
    references=(ZIPF,),
)
