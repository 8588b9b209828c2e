"""The CNN's threshold against the number of classes, under both protocols."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import SIZE_AXES
from rhm_validation.prose import listed
from rhm_validation.references import DERIVED, RHM
from rhm_validation.threshold_laws import (
    draw_law,
    draw_thresholds,
    following,
    overall,
    threshold_grid,
)
from rhm_validation.verdicts import Verdict

MODELS = tuple(rhm.Model(v=8, m=4, L=3, n_classes=n_c) for n_c in (2, 4, 8, 16))


@dataclass(frozen=True)
class Settings:
    series: Sequence[rhm.Model] = MODELS
    protocols: Sequence[str] = ("quick", "paper")
    grammars: int = 100
    seed: int = 4000
    control_grammars: int = 4
    control_seed: int = 1000


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    first, *controls = (sim.Learner(protocol=name) for name in settings.protocols)
    grid = partial(threshold_grid, runner, settings.series, options=["protocol"], tolerance=1.5)
    own = grid([first], grammars=settings.grammars, seed=settings.seed)
    others = (
        grid([x], grammars=settings.control_grammars, seed=settings.control_seed) for x in controls
    )
    return pd.concat([own, *others], ignore_index=True)


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    for k, (protocol, rows) in enumerate(data.groupby("protocol", sort=False)):
        fit, name = overall(rows, "n_classes"), f"{protocol} protocol: exponent in n_c"
        yield fit.within(name, 0.5, 0.1)._replace(decisive=k == 0)
        yield fit.between(f"{name} is below 1", -math.inf, 1)


def _panel(data: pd.DataFrame, ax: Axes) -> None:
    first = data[data["protocol"] == data["protocol"].iloc[0]]
    draw_law(first, ax, "n_classes", slope=0.5, color="C0")
    draw_law(first, ax, "n_classes", slope=1, color="C0", ls="-.")
    labels = SIZE_AXES["n_classes"], "measured threshold"
    draw_thresholds(data, ax, "n_classes", labels, by="protocol", name="{} protocol")


def findings(data: pd.DataFrame) -> str:
    sentences = []
    for name, rows in data.groupby("protocol", sort=False):
        steps = (overall(rows.iloc[k : k + 2], "n_classes") for k in range(len(rows) - 1))
        sentences.append(
            f"With the {name} protocol the exponent is {overall(rows, 'n_classes')}, and from each "
            f"n_c to the next it is {listed(map(str, steps))}."
        )
    first = overall(data[data["protocol"] == data["protocol"].iloc[0]], "n_classes")
    return (
        f"{' '.join(sentences)} The law n_c m^L would give 1. The deciding exponent is "
        f"{(first.value - 0.5) / first.stderr:.0f} standard errors above 1/2, so the growth is not "
        "exactly the root. Only whether it is within 0.1 of that is open."
    )


CLAIM = Claim(
    name="classes",
    statement="From 2 to 16 classes, a deep CNN's threshold grows as the root of n_c.",
    method=(
        "Pooling over classes turns the factor n_c of P* into about its square root. The exponent "
        "between the ends of the series must be within 0.1 of 1/2 with the first protocol. The "
        "paper protocol is a control, on fewer grammars because its runs are far longer."
    ),
    settings=Settings(),
    tiny=Settings([rhm.Model(v=6, m=2, L=3, n_classes=n) for n in (2, 4)], ("quick",), 2),
    measure=measure,
    judge=judge,
    ideal=following("500 * n_classes**0.5"),
    rivals={"the threshold is proportional to n_c, as n_c m^L is": following("3 * p_star")},
    draw=one_panel(_panel),
    findings=findings,
    references=(DERIVED, RHM),
    protocol="quick and paper",
)
