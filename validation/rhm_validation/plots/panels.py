"""The panels that show the main checks' data. The report and the paper figures share them."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rhm_validation.plots.style import (
    ERROR_AXIS,
    GREY,
    LAW,
    P_AXIS,
    colour,
    legend,
    log_axes,
    model_text,
    points,
)

SIZE_AXES = {
    "L": "levels $L$",
    "m": "synonyms $m$",
    "v": "symbols $v$",
    "s": "tuple size $s$",
    "n_classes": "classes $n_c$",
}


def enumeration(data: pd.DataFrame, ax: Axes) -> None:
    seen = data[data["predicted"] > 0]
    for k, (unit, rows) in enumerate(seen.groupby("unit")):
        points(
            ax, rows["predicted"], rows["enumerated"], None, k, f"one {unit} position", mfc="none"
        )
    ends = [seen["predicted"].min(), seen["predicted"].max()]
    ax.plot(ends, ends, color=GREY, label="equality", zorder=1)
    log_axes(ax, "signal $S$ from matrix products", "signal $S$ by enumeration")
    legend(ax)


def scaling(rows: pd.DataFrame, size: str, ax: Axes) -> None:
    ax.plot(rows["value"], rows["predicted"], color=GREY, label="exact mean")
    points(ax, rows["value"], rows["signal"], rows["stderr"], 0, "measured")
    log_axes(ax, SIZE_AXES[size], "patch signal $S$")
    if size == "L":
        ax.set_xscale("linear")
    ax.set_xticks(rows["value"], map(str, rows["value"]))
    legend(ax)


def crossing(data: pd.DataFrame, ax: Axes) -> None:
    for k, (model, rows) in enumerate(data.groupby("model", sort=False)):
        ax.plot(rows["P"], rows["predicted_signal"], color=colour(k))
        ax.plot(rows["P"], rows["predicted_noise"], color=colour(k), ls="--", lw=0.8)
        points(ax, rows["P"], rows["signal"], rows["signal_stderr"], k, model_text(model))
        points(ax, rows["P"], rows["noise"], rows["noise_stderr"], k, mfc="white")
        ax.plot(rows["p_star"].iloc[0], rows["predicted_signal"].iloc[0], "ko", mfc="none", ms=9)
    ax.plot([], [], color=GREY, label="signal (filled)")
    ax.plot([], [], color=GREY, ls="--", label="noise (open)")
    ax.plot([], [], "ko", mfc="none", ms=7, label="exact $P^*$")
    log_axes(ax, P_AXIS, "patch signal and noise")
    ax.set_ylim(bottom=data["predicted_noise"].min() / 3)
    legend(ax, below=True, columns=2)


def one_step(data: pd.DataFrame, ax: Axes) -> None:
    finite = data[data["p_star"] < np.inf]
    for k, (model, rows) in enumerate(finite.groupby("model", sort=False)):
        ratios = rows["P"] / rows["p_star"]
        ax.plot(ratios, rows["predicted"], color=colour(k), lw=0.6)
        points(ax, ratios, rows["sensitivity"], rows["stderr"], k, model_text(model), mfc="none")
    x = np.geomspace(0.08, 12, 100)
    ax.plot(x, 1 / (1 + x), color="black", label="$1/(1+P/P^*)$", zorder=1)
    ax.plot([], [], color=GREY, lw=0.6, label="each model's exact curve")
    log_axes(ax, "$P/P^*$", "synonymic sensitivity after one step", log_y=False)
    ax.set_ylim(0, 1.02)
    legend(ax, loc="lower left")


def curves(data: pd.DataFrame, ax: Axes, *, collapse: bool, by: str = "model") -> None:
    """Learning curves from the columns of `experiments.learning_curves`."""
    for k, (name, rows) in enumerate(data.groupby(by, sort=False)):
        x = rows["P"] / (rows["p_star_asymptotic"] if collapse else 1)
        points(ax, x, rows["error"], rows["stderr"], k, model_text(name), ls=":", **_fill(rows))
        ax.plot(x, rows["unconverged_error"], "x", color=colour(k))
    if data["unconverged_error"].notna().any():
        ax.plot([], [], "x", color=GREY, label="not converged")
    ax.axhline(0.1, color=GREY, lw=0.5, zorder=0)
    log_axes(ax, f"$P\\,/$ {LAW}" if collapse else P_AXIS, ERROR_AXIS, log_y=False)
    ax.set_ylim(-0.03, max(1.05, ax.get_ylim()[1]))


def thresholds(found: pd.DataFrame, ax: Axes, against: str, *, by: str = "model") -> None:
    """Thresholds against the column `against`; an arrow is a lower bound."""
    for k, (name, rows) in enumerate(found.groupby(by, sort=False)):
        points(
            ax, rows[against], rows["threshold"], rows["stderr"], k, model_text(name), **_fill(rows)
        )
        bounded = rows[rows["threshold"].isna()]
        ax.plot(
            bounded[against],
            bounded["at_least"],
            ls="",
            marker=r"$\uparrow$",
            ms=7,
            color=colour(k),
        )
    if (found["threshold"].isna() & found["at_least"].notna()).any():
        ax.plot([], [], ls="", marker=r"$\uparrow$", ms=7, color=GREY, label="lower bound")
    name = {"p_star": "exact $P^*$", "p_star_asymptotic": LAW, "p_max": r"$P_\mathrm{max}$"}[
        against
    ]
    finite = found[against][found[against] < np.inf]
    ends = np.array([finite.min() / 1.5, finite.max() * 1.5])
    ax.plot(ends, ends, color="black", label=f"threshold = {name}")
    log_axes(ax, name, "measured threshold")


def common_ratio(found: pd.DataFrame, ax: Axes, against: str) -> None:
    """The line of slope 1 through the thresholds."""
    ratio = np.exp(np.log(found["threshold"] / found[against]).mean())
    if np.isfinite(ratio):
        ends = np.array([found[against].min() / 1.5, found[against].max() * 1.5])
        ax.plot(
            ends, ratio * ends, color=GREY, ls="--", lw=0.8, label=f"fit: {ratio:.2f} times that"
        )
        ax.autoscale()


def _fill(rows: pd.DataFrame) -> dict[str, Any]:
    """Hollow points where test inputs may be training inputs."""
    return {"mfc": "white"} if "may_overlap" in rows and rows["may_overlap"].any() else {}
