"""The patch signal as each size is varied alone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_theory as rhm
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.claims.crossing import SIGNAL_AND_NOISE
from rhm_validation.experiments import label, measured
from rhm_validation.fits import line
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import GREY, SIZE_AXES, legend, log_axes, model_text, points
from rhm_validation.verdicts import Verdict, every, within_error

MODEL = rhm.Model(v=12, m=4, L=3, n_classes=8)
_FACTORS = (1 / 4, 1 / 2, 3 / 4, 1, 3 / 2, 2)


@dataclass(frozen=True)
class Settings:
    model: rhm.Model = MODEL
    trials: int = 400
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    calls = []
    for size in ("L", "m", "v", "n_classes"):
        for value, varied in _variations(settings.model, size):
            P = min(10**15, math.ceil(100 * rhm.p_star(varied)) + 100)
            calls.append(
                {
                    "source": varied,
                    "P": P,
                    "trials": settings.trials,
                    "seed": settings.seed + settings.trials * len(rows),
                }
            )
            rows.append({"varied": size, "value": value, "predicted": rhm.signal(varied)})
    found = pd.DataFrame(measured(runner, SIGNAL_AND_NOISE, calls, "Signal scaling"))
    return pd.DataFrame(rows).assign(
        model=label(settings.model), signal=found["signal"], stderr=found["signal_stderr"]
    )


def judge(data: pd.DataFrame) -> list[Verdict]:
    return every("signals and slopes that miss their exact values", [*_comparisons(data)])


def _comparisons(data: pd.DataFrame) -> Iterator[Verdict]:
    for size, rows in data.groupby("varied", sort=False):
        for row in rows.itertuples():
            yield within_error(
                f"signal at {size} = {row.value}", row.predicted, row.signal, row.stderr
            )
        if len(rows) > 1:
            x = rows["value"] if size == "L" else np.log(rows["value"])
            errors = rows["stderr"] / rows["signal"]
            exact, fit = (line(x, np.log(rows[y]), errors) for y in ("predicted", "signal"))
            name = "slope of ln S in L" if size == "L" else f"exponent of {size}"
            yield within_error(name, exact.slope, fit.slope, fit.slope_error)


def _variations(model: rhm.Model, size: str) -> Iterator[tuple[int, rhm.Model]]:
    """Nearby values of one size that make a model. A size that differs by level is not varied."""
    if not isinstance(base := getattr(model, size), int):
        return
    values = range(base - 2, base + 3) if size == "L" else [round(base * x) for x in _FACTORS]
    for value in dict.fromkeys(values):
        try:
            yield value, rhm.Model(**{**model.to_dict(), size: value})
        except rhm.InputError:
            continue


def _signal(data: pd.DataFrame, ax: Axes, *, size: str) -> None:
    rows = data[data["varied"] == size]
    ax.plot(rows["value"], rows["predicted"], color=GREY, label="exact mean")
    points(ax, rows["value"], rows["signal"], rows["stderr"], 0, "measured")
    log_axes(ax, SIZE_AXES[size], "patch signal $S$")
    if size == "L":
        ax.set_xscale("linear")
    ax.set_xticks(rows["value"], map(str, rows["value"]))
    legend(ax, title=f"varied from {model_text(rows['model'].iloc[0])}")


def draw(data: pd.DataFrame) -> Drawing:
    panels = {size: partial(_signal, size=size) for size in data["varied"].unique()}
    return Drawing(panels, columns=2, height=2.1, legend_columns=2)


def _leading_order(data: pd.DataFrame) -> pd.DataFrame:
    models = (rhm.Model(**{**MODEL.to_dict(), x.varied: x.value}) for x in data.itertuples())
    return data.assign(signal=[(1 - 1 / x.n_classes) / rhm.p_star_asymptotic(x) for x in models])


def findings(data: pd.DataFrame) -> str:
    furthest = ((data["signal"] - data["predicted"]) / data["stderr"]).abs().max()
    return f"All {len(data)} points are within {furthest:.1f} standard errors of the exact mean."


CLAIM = Claim(
    name="scaling",
    statement="The signal depends on L, m, v and n_c as predicted.",
    method=(
        "Starting from one model, each size is varied alone. The patch signal is measured on "
        "counts drawn from fresh grammars, and its fitted slope is compared with the same fit to "
        "the exact values."
    ),
    settings=Settings(),
    tiny=Settings(model=rhm.Model(v=4, m=2, L=2), trials=10),
    measure=measure,
    judge=judge,
    rivals={
        "the signal is the one that makes P* exactly n_c m^L": _leading_order,
        "the signal is 10% off": lambda data: data.assign(signal=1.1 * data["signal"]),
        "the signal depends on no size": lambda data: data.assign(signal=data["signal"].mean()),
    },
    draw=draw,
    findings=findings,
)
