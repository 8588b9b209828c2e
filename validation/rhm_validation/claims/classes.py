"""The CNN's threshold against the number of classes, under both protocols."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.search.thresholds import Search
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import thresholds
from rhm_validation.fits import Line, power_law
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import GREY, SIZE_AXES, legend, log_axes, points
from rhm_validation.prose import listed, plus_minus
from rhm_validation.references import DERIVED, RHM
from rhm_validation.verdicts import Verdict, between

MODELS = tuple(rhm.Model(v=8, m=4, L=3, n_classes=n_c) for n_c in (2, 4, 8, 16))


@dataclass(frozen=True)
class Settings:
    series: Sequence[rhm.Model] = MODELS
    protocols: Sequence[str] = ("quick", "paper")
    grammars: int = 4
    seed: int = 1000


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    cases = list(product(settings.protocols, settings.series))
    searches = [
        Search(x, sim.Learner(protocol=name), settings.grammars, settings.seed, tolerance=1.5)
        for name, x in cases
    ]
    return thresholds(runner, searches).assign(protocol=[name for name, _ in cases])


def _exponents(data: pd.DataFrame) -> dict[str, Line]:
    return {
        name: power_law(rows["n_classes"], rows["threshold"], rows["stderr"])
        for name, rows in data.groupby("protocol", sort=False)
    }


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    for protocol, fit in _exponents(data).items():
        name = f"{protocol} protocol: exponent of the threshold in n_c"
        yield between(name, fit.slope, 0.3, 0.7, prediction=0.5, stderr=fit.slope_error)


def _panel(data: pd.DataFrame, ax: Axes) -> None:
    for k, (name, rows) in enumerate(data.groupby("protocol", sort=False)):
        points(ax, rows["n_classes"], rows["threshold"], rows["stderr"], k, f"{name} protocol")
    ax.plot(rows["n_classes"], rows["p_star"], color="black", label="exact $P^*$: slope 1")
    root = np.sqrt(rows["n_classes"])
    factor = np.exp(np.log(rows["threshold"] / root).mean())
    ax.plot(rows["n_classes"], factor * root, color=GREY, ls="--", label="slope 1/2, height fitted")
    log_axes(ax, SIZE_AXES["n_classes"], "measured threshold")
    legend(ax)


def _local_slopes(rows: pd.DataFrame) -> list[float]:
    return list(np.diff(np.log(rows["threshold"])) / np.diff(np.log(rows["n_classes"])))


def findings(data: pd.DataFrame) -> str:
    fits = (
        f"{plus_minus(fit.slope, fit.slope_error)} with the {name} protocol"
        for name, fit in _exponents(data).items()
    )
    local = [
        f"{listed(f'{x:.2f}' for x in _local_slopes(rows))} with the {name} protocol"
        for name, rows in data.groupby("protocol", sort=False)
    ]
    return (
        f"The exponent in n_c is {listed(fits)}. The law n_c m^L would give 1. Those fits weight "
        "each threshold by its precision, and the series need not be one power law: from each n_c "
        f"to the next, the slopes are {'; and '.join(local)}."
    )


CLAIM = Claim(
    name="classes",
    statement="A deep CNN's threshold grows roughly as the root of n_c, with either protocol.",
    method=(
        "Pooling over classes turns the factor n_c of P* into its square root. The quick protocol "
        "tends to lower exponents, so the series in n_c is run with the paper protocol too. Each "
        "exponent must be within 0.2 of 1/2."
    ),
    settings=Settings(),
    tiny=Settings([rhm.Model(v=6, m=2, L=3, n_classes=n) for n in (2, 4)], ("quick",), 2),
    measure=measure,
    judge=judge,
    rivals={
        "the threshold is proportional to n_c": lambda data: data.assign(
            threshold=3 * data["p_star"]
        ),
        "the threshold does not depend on n_c": lambda data: data.assign(threshold=1000.0),
    },
    draw=one_panel(_panel),
    findings=findings,
    references=(DERIVED, RHM),
    protocol="quick and paper",
)
