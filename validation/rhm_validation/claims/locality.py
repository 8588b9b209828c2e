"""Learning curves of local and fully connected Laplace kernels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy
from matplotlib.axes import Axes

from rhm_simulations.measure.locality import local_kernel, local_regression
from rhm_simulations.measure.means import Measured, mean_of
from rhm_simulations.seeds import generator
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import measured
from rhm_validation.fits import power_law
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import GREY, P_AXIS, colour, legend, log_axes, points
from rhm_validation.prose import markdown_table, plus_minus, span
from rhm_validation.references import LOCALITY
from rhm_validation.verdicts import Verdict, between, decisive, every, interval, skipped

SIZES = (64, 128, 256, 512, 1024, 2048, 4096)
_BY_TRIAL = "error_of_trial_"
_LARGEST_FROM_SPECTRUM = 1024

LOCAL_REGRESSION = Measurement(
    "rhm_simulations.measure.locality.local_regression", local_regression
)


@dataclass(frozen=True)
class Settings:
    dimensions: Sequence[int] = (4, 8)
    teacher: int = 2
    students: Sequence[int] = (2, 3)
    sizes: Sequence[int] = SIZES
    trials: int = 3


def _from_spectrum(d: int, teacher: int, sizes: Sequence[int]) -> dict[int, float]:
    """The fully connected kernel's error from its spectrum, with no regression and nothing fitted.

    A mode of eigenvalue λ is learnt to the share l = λ / (λ + κ), where Σ l = P. With w the
    target's power in each mode, the error is Σ (1 − l)² w / (1 − Σ l² / P). That is approximate,
    and so are the modes: they are those of N fresh points, of which 1 − P/N are not trained on.
    """
    sizes = [P for P in sizes if P <= _LARGEST_FROM_SPECTRUM]
    N = 2 * max(sizes, default=1)
    inputs = generator(0, "locality spectrum", d).random((N, d))
    values, modes = np.linalg.eigh(local_kernel(inputs, d))
    power = (modes * (local_kernel(inputs, teacher) @ modes)).sum(axis=0) / N

    def error(P: int) -> float:
        kappa = scipy.optimize.brentq(
            lambda x: (values / (values + x)).sum() - P, 0, values.sum() / P
        )
        learnt = values / (values + kappa)
        return float((1 - learnt) ** 2 @ power / (1 - learnt @ learnt / P) / (1 - P / N))

    return {P: error(P) for P in sizes}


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
        (call["d"], s, P, call["seed"], error)
        for call, found in zip(
            calls, measured(runner, LOCAL_REGRESSION, calls, "Locality"), strict=True
        )
        for s, errors in zip(call["students"], found["errors"], strict=True)
        for P, error in zip(settings.sizes, errors, strict=True)
    ]
    runs = pd.DataFrame(rows, columns=["d", "s", "P", "trial", "error"])
    errors = runs.pivot_table("error", ["d", "s", "P"], "trial").add_prefix(_BY_TRIAL)
    predicted = {
        (d, d, P): error
        for d in settings.dimensions
        for P, error in _from_spectrum(d, settings.teacher, settings.sizes).items()
    }
    table = pd.DataFrame({"error": errors.mean(axis=1), "stderr": errors.sem(axis=1)})
    table = table.assign(t=settings.teacher, from_spectrum=pd.Series(predicted))
    return table.join(errors).reset_index()


def _exponent(rows: pd.DataFrame, *, upper: bool = True) -> Measured:
    """Over the upper half of the sizes, or the lower. Its error is that between trials."""
    middle = rows["P"].median()
    half = rows[rows["P"] >= middle if upper else rows["P"] <= middle]
    return mean_of([power_law(half["P"], x).slope for _, x in half.filter(like=_BY_TRIAL).items()])


def _spectrum_gap(data: pd.DataFrame) -> float:
    return float((data["error"] / data["from_spectrum"] - 1).abs().max())


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    quantity, trials = "local kernels whose exponent is not −1/s", data.filter(like=_BY_TRIAL)
    last = data[data["P"] == data["P"].max()].groupby("d")["error"]
    ratio = (last.last() / last.first()).min()
    yield between("at the largest P: fully connected error over the most local", ratio, low=1)
    if "from_spectrum" in data:
        name = "fully connected: largest relative gap from the spectrum's curve"
        yield between(name, _spectrum_gap(data), high=0.1)
    if trials.empty:
        yield decisive(skipped(quantity, "the table does not have each trial's errors"))
        return
    rows = {
        (d, s): interval(
            f"d = {d}, s = {s}: exponent",
            *_exponent(own),
            -1.2 / s,
            -0.8 / s,
            prediction=-1 / s,
            freedom=trials.shape[1] - 1,
        )
        for (d, s), own in data.groupby(["d", "s"])
    }
    yield from every(quantity, [row for (d, s), row in rows.items() if s < d])
    yield from (row for (d, s), row in rows.items() if s == d)


def _with_exponent(data: pd.DataFrame, size: str) -> pd.DataFrame:
    errors = data["P"] ** (-1 / data[size])
    return data.assign(**dict.fromkeys(data.filter(like=_BY_TRIAL), errors))


def _curves(data: pd.DataFrame, ax: Axes) -> None:
    for k, ((d, s), rows) in enumerate(data.groupby(["d", "s"])):
        name = f"$d$ = {d}, " + ("fully connected" if s == d else f"$s$ = {s}")
        points(ax, rows["P"], rows["error"], rows["stderr"], k, name, mfc="none", ms=5)
        if s < d:
            upper, last = rows["P"][rows["P"] >= rows["P"].median()], rows.iloc[-1]
            ax.plot(upper, last["error"] * (upper / last["P"]) ** (-1 / s), color=colour(k), lw=0.8)
        elif "from_spectrum" in rows:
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
            *(plus_minus(*_exponent(own, upper=upper), ".3f") for upper in (False, True)),
        ]
        for (d, s), own in groups
    ]
    sizes = data["P"]
    halves = (sizes[sizes <= sizes.median()], sizes[sizes >= sizes.median()])
    measured_at = [f"Measured, P = {span(half, ',d')}" for half in halves]
    return (
        f"{markdown_table(['d', 'Student', '−1/s', *measured_at], rows)}\n\nThe fully connected "
        "kernel does not decide the claim, since its exponent nears −1/d only slowly. Up to "
        f"P = {_LARGEST_FROM_SPECTRUM:,}, its own spectrum gives its curves to within "
        f"{_spectrum_gap(data):.0%}."
    )


CLAIM = Claim(
    name="locality",
    statement="The error of a kernel on patches of size s falls as P^(−1/s), and not P^(−1/d).",
    method=(
        "The target is a sum of random functions of t neighbouring inputs. Students use Laplace "
        "kernels on patches of size s ≥ t; s = d is fully connected. The exponent is fitted over "
        "the upper half of the sizes. For each local student, its 95% interval over trials must "
        "be within a fifth of −1/s. The fully connected kernel is also compared with the "
        "approximate curve that its own spectrum gives, with nothing fitted."
    ),
    settings=Settings(),
    tiny=Settings(dimensions=(4,), sizes=(16, 32, 64), trials=2),
    measure=measure,
    judge=judge,
    rivals={
        "every kernel adapts to the target, with the exponent −1/t": lambda x: _with_exponent(
            x, "t"
        ),
        "every kernel is cursed, with the exponent −1/d": lambda x: _with_exponent(x, "d"),
    },
    draw=one_panel(_curves, height=3.3),
    references=(LOCALITY,),
    findings=findings,
)
