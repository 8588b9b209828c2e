"""The CNN's threshold over the exact P*, with two levels and with more."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import SIZE_AXES, legend
from rhm_validation.prose import listed, span
from rhm_validation.references import DERIVED
from rhm_validation.threshold_laws import (
    draw_thresholds,
    exponent,
    following,
    threshold_grid,
)
from rhm_validation.verdicts import Verdict, between, decisive

_SIZES = (  # v, m, s, L, n_c
    *((8, 7, 2, 2, 2), (11, 9, 2, 2, 2), (10, 8, 2, 2, 3), (12, 7, 2, 2, 4), (9, 8, 2, 2, 6)),
    *((11, 8, 2, 2, 10), (14, 7, 2, 2, 16), (15, 8, 2, 2, 28), (6, 7, 3, 2, 2), (8, 8, 3, 2, 3)),
    *((7, 6, 3, 2, 5), (9, 7, 3, 2, 8), (8, 7, 3, 2, 17), (10, 6, 3, 2, 30)),
    *((9, 5, 2, 3, 2), (7, 3, 2, 3, 3), (11, 5, 2, 3, 5), (9, 3, 2, 3, 9), (13, 4, 2, 3, 19)),
    *((15, 3, 2, 3, 30), (7, 3, 2, 4, 2), (9, 4, 2, 4, 5), (11, 3, 2, 4, 14), (9, 3, 2, 5, 3)),
    *((7, 3, 2, 5, 10), (5, 5, 3, 3, 3), (7, 4, 3, 3, 13), (5, 3, 3, 4, 6)),
)
MODELS = tuple(rhm.Model(v=v, m=m, s=s, L=L, n_classes=n_c) for v, m, s, L, n_c in _SIZES)
_EARLIER_CONSTANT = 2.58
_POOLED = "n_classes * positions"


@dataclass(frozen=True)
class Settings:
    models: Sequence[rhm.Model] = MODELS
    grammars: int = 6
    seed: int = 1000


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    models, grammars, seed = settings.models, settings.grammars, settings.seed
    found = threshold_grid(
        runner, models, [sim.Learner()], grammars=grammars, seed=seed, tolerance=1.2
    )
    return found.assign(positions=[x.levels[-1].nodes for x in settings.models])


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    two, deep = data.query("L == 2"), data.query("L > 2")
    name = "L = 2: exponent of threshold / P* in n_c"
    yield decisive(exponent(two, "n_classes", over="p_star").within(name, 0, 0.15))
    yield between("models without a threshold", data["threshold"].isna().sum(), 0, 0, prediction=0)
    logs = np.log(two["threshold"] / two["p_star"])
    low, high = _EARLIER_CONSTANT / 1.15, _EARLIER_CONSTANT * 1.15
    yield between("L = 2: threshold / P*", math.exp(logs.mean()), low, high)
    yield between("L = 2: scatter of ln(threshold / P*)", logs.std(), high=0.12)
    name = "L ≥ 3: exponent of threshold / P* in n_c × positions"
    yield exponent(deep, _POOLED, over="p_star").within(name, -0.5, 0.15)


def _deep(data: pd.DataFrame, ax: Axes) -> None:
    rows, labels = data.query("L > 2"), ("$n_c$ × positions", "threshold / $P^*$")
    draw_thresholds(rows, ax, _POOLED, labels, over="p_star", by="L", name="$L$ = {}", slope=-0.5)


def _two(data: pd.DataFrame, ax: Axes) -> None:
    rows, labels = data.query("L == 2"), (SIZE_AXES["n_classes"], "threshold / $P^*$")
    name = "$L$ = 2, $s$ = {}"
    draw_thresholds(rows, ax, "n_classes", labels, over="p_star", by="s", name=name, slope=0)
    ax.set_ylim(ax.get_ylim()[0] / 1.3, None)  # room for the legend
    legend(ax, loc="lower left")


def findings(data: pd.DataFrame) -> str:
    two, deep = data.query("L == 2"), data.query("L > 2")
    logs = np.log(two["threshold"] / two["p_star"])
    by_s = (f"{exponent(x, 'n_classes', over='p_star')} at s = {s}" for s, x in two.groupby("s"))
    return f"""\
The {len(two)} models with L = 2 have thresholds of {math.exp(logs.mean()):.2f} P*, with a scatter
of {logs.std():.2f} in the logarithm. The ratio's exponent in n_c is
{exponent(two, "n_classes", over="p_star")} over them all: {listed(by_s)}. That is far
from −1/2, but a constant ratio does not fit either, with
{exponent(two, "n_classes", over="p_star", slope=0).misfit}

The {len(deep)} deeper models have thresholds from {span(deep["threshold"] / deep["p_star"])} P*.
The ratio falls with n_c × positions, with the exponent {exponent(deep, _POOLED, over="p_star")}.
That is a trend and no law: the line of slope −1/2 has
{exponent(deep, _POOLED, over="p_star", slope=-0.5).misfit}"""


CLAIM = Claim(
    name="prefactor",
    statement="With two levels, a CNN's threshold grows with n_c about as the exact P* does.",
    method=(
        "If the CNN pooled classes, threshold / P* would fall as the root of n_c. At L = 2 its "
        "exponent in n_c must be within 0.15 of 0, on models that played no part in choosing that "
        "criterion, or the constant 2.58 that the ratio is compared with. Deeper models are "
        "compared with (n_c × positions)^(−1/2), which is how P_pooled / P* falls."
    ),
    settings=Settings(),
    tiny=Settings(
        models=[rhm.Model(v=6, m=m, L=L, n_classes=2) for m, L in ((5, 2), (2, 3))], grammars=2
    ),
    measure=measure,
    judge=judge,
    rivals={
        "the CNN pools classes at L = 2 too": following(f"10 * p_star / ({_POOLED})**0.5"),
        "every threshold is 10 P*": following("10 * p_star"),
    },
    draw=lambda _: Drawing({"deep": _deep, "two levels": _two}, columns=2, height=2.3),
    findings=findings,
    references=(DERIVED,),
    protocol="quick",
)
