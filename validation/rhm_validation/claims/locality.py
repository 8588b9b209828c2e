"""Learning curves of local and fully connected Laplace kernels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy
from matplotlib.axes import Axes

from rhm_simulations.measure.locality import local_kernel, local_regression
from rhm_simulations.seeds import generator
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.workers.runner import Runner
from rhm_theory.support.memory import require_memory
from rhm_validation.claim import Claim
from rhm_validation.experiments import measured
from rhm_validation.fits import Line, power_law
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import GREY, P_AXIS, colour, legend, log_axes, points
from rhm_validation.prose import markdown_table, span
from rhm_validation.references import LOCALITY
from rhm_validation.verdicts import Verdict, between

SIZES = (32, 64, 128, 256, 512, 1024, 2048)


LOCAL_REGRESSION = Measurement(
    "rhm_simulations.measure.locality.local_regression", local_regression
)


@dataclass(frozen=True)
class Settings:
    dimensions: Sequence[int] = (5, 9)
    teacher: int = 2
    students: Sequence[int] = (2, 3)
    sizes: Sequence[int] = SIZES
    trials: int = 4


def _from_spectrum(d: int, teacher: int, sizes: Sequence[int]) -> list[float]:
    """The fully connected kernel's error from its spectrum, with no regression and nothing fitted.

    A mode of eigenvalue λ is learnt to the share l = λ / (λ + κ), where Σ l = P. With w the
    target's power in each mode, the error is Σ (1 − l)² w / (1 − Σ l² / P). That is approximate,
    and so are the modes: they are those of N fresh points, of which 1 − P/N are not trained on.
    """
    N = 2 * max(sizes)
    require_memory(40 * N**2, f"The spectrum of a kernel on {N:,} points", "Lower the largest P.")
    inputs = generator(0, "locality spectrum", d).random((N, d))
    values, modes = np.linalg.eigh(local_kernel(inputs, d))
    power = (modes * (local_kernel(inputs, teacher) @ modes)).sum(axis=0) / N

    def error(P: int) -> float:
        kappa = scipy.optimize.brentq(
            lambda x: (values / (values + x)).sum() - P, 0, values.sum() / P
        )
        learnt = values / (values + kappa)
        return float((1 - learnt) ** 2 @ power / (1 - learnt @ learnt / P) / (1 - P / N))

    return [error(P) for P in sizes]


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    calls: list[dict[str, Any]] = [
        {
            "d": d,
            "teacher": settings.teacher,
            "students": [*settings.students, d],
            "sizes": settings.sizes,
            "seed": seed,
        }
        for d in settings.dimensions
        for seed in range(settings.trials)
    ]
    rows = [
        (call["d"], s, P, error)
        for call, found in zip(
            calls, measured(runner, LOCAL_REGRESSION, calls, "Locality"), strict=True
        )
        for s, errors in zip(call["students"], found["errors"], strict=True)
        for P, error in zip(settings.sizes, errors, strict=True)
    ]
    errors = pd.DataFrame(rows, columns=["d", "s", "P", "error"]).groupby(["d", "s", "P"])["error"]
    predicted = {
        (d, d, P): error
        for d in settings.dimensions
        for P, error in zip(
            settings.sizes, _from_spectrum(d, settings.teacher, settings.sizes), strict=True
        )
    }
    table = errors.agg(error="mean", stderr="sem")
    return table.assign(t=settings.teacher, from_spectrum=pd.Series(predicted)).reset_index()


def _exponent(rows: pd.DataFrame, column: str = "error", *, upper: bool = True) -> Line:
    """The power law over the upper half of the sizes, or over the lower half."""
    middle = rows["P"].median()
    half = rows[rows["P"] >= middle if upper else rows["P"] <= middle]
    return power_law(half["P"], half[column])


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    for (d, s), rows in data.groupby(["d", "s"]):
        fit, name = _exponent(rows), f"d = {d}, s = {s}"
        exponent = partial(between, measurement=fit.slope, stderr=fit.slope_error)
        yield exponent(f"{name}: exponent", low=-1.25 / s, high=-0.75 / s, prediction=-1 / s)
        if s == d and "from_spectrum" in rows:
            slope = _exponent(rows, "from_spectrum").slope
            low, high = slope - 0.02, slope + 0.02
            yield exponent(
                f"{name}: exponent, against the spectrum's", low=low, high=high, prediction=slope
            )
            gap = (rows["error"] / rows["from_spectrum"] - 1).abs().max()
            yield between(f"{name}: largest relative gap from the spectrum's curve", gap, high=0.1)


def _curves(data: pd.DataFrame, ax: Axes) -> None:
    for k, ((d, s), rows) in enumerate(data.groupby(["d", "s"])):
        name = f"$d$ = {d}, " + ("fully connected" if s == d else f"$s$ = {s}")
        points(ax, rows["P"], rows["error"], rows["stderr"], k, name)
        last = rows.iloc[-1]
        law = last["error"] * (rows["P"] / last["P"]) ** (-1 / s)
        ax.plot(rows["P"], law, color=colour(k), lw=0.8)
        if s == d and "from_spectrum" in rows:
            ax.plot(rows["P"], rows["from_spectrum"], color=colour(k), ls="--", lw=0.8)
    if "from_spectrum" in data:
        ax.plot([], [], color=GREY, ls="--", lw=0.8, label="from the spectrum")
    log_axes(ax, P_AXIS, "mean squared test error")
    title = f"$t$ = {data['t'].iloc[0]}; solid lines: $P^{{-1/s}}$ through the last point"
    legend(ax, below=True, columns=2, title=title)


def findings(data: pd.DataFrame) -> str:
    groups = data.groupby(["d", "s"])
    rows = [
        [
            str(d),
            "fully connected" if s == d else f"s = {s}",
            f"{-1 / s:.3f}",
            *(f"{_exponent(own, upper=upper).slope:.3f}" for upper in (False, True)),
            f"{_exponent(own, 'from_spectrum').slope:.3f}" if s == d else "–",
        ]
        for (d, s), own in groups
    ]
    sizes, gap = data["P"], (data["error"] / data["from_spectrum"] - 1).abs().max()
    halves = (sizes[sizes <= sizes.median()], sizes[sizes >= sizes.median()])
    measured_at = [f"Measured, P = {span(half, 'd')}" for half in halves]
    return f"""\
{markdown_table(["d", "Student", "−1/s", *measured_at, "From the spectrum, upper half"], rows)}

Local kernels follow −1/s whatever d. The fully connected one is slower, and slows with d. At
d = {data["d"].max()} it misses −1/d because these sizes are not yet asymptotic: its exponent is
still moving towards that value, and its own spectrum gives the measured curves to within
{gap:.0%}."""


CLAIM = Claim(
    name="locality",
    statement=(
        "Lazy CNNs adapt to locality: the error falls as P^(−1/s) for patches of size s, whatever "
        "d."
    ),
    method=(
        "The target is a sum of random functions of t neighbouring inputs. Students use Laplace "
        "kernels on patches of size s ≥ t; s = d is fully connected. The exponent is fitted over "
        "the upper half of the sizes, and should be within a quarter of its prediction. That "
        "prediction is for large P. So the fully connected kernel is also compared with the "
        "approximate curve that its own spectrum gives at these sizes, with nothing fitted: "
        "the curves should agree to 10%, and their exponents to 0.02."
    ),
    settings=Settings(),
    tiny=Settings(dimensions=(4,), sizes=(16, 32, 64), trials=2),
    measure=measure,
    judge=judge,
    rivals={
        "the fully connected kernel's spectrum already gives −1/d": lambda data: data.assign(
            from_spectrum=0.4 * data["P"] ** (-1 / data["d"])
        ),
        "every kernel is cursed, with the exponent −1/d": lambda data: data.assign(
            error=data["P"] ** (-1 / data["d"])
        ),
        "every kernel adapts to the target, with the exponent −1/t": lambda data: data.assign(
            error=data["P"] ** (-1 / data["t"])
        ),
    },
    draw=one_panel(_curves, height=3.3),
    references=(LOCALITY,),
    findings=findings,
)
