"""The picture of the ladder. Each line is named at its end, and the legend explains the styles."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from rhm_validation.plots.style import GREY, SIZE_AXES, colour, literal, model_text, points

_NAMES = {
    "cnn": ("CNN", "forecast"),
    "clustering": ("clustering", ""),
    "em": ("EM", r"$P_\mathrm{pooled}$"),
    "cooccurrence": ("co-occurrence", "its own $P^*$"),
    "ntk": ("lazy kernel", "lazy theory"),
}
_BAND: dict[str, Any] = {"lw": 4, "alpha": 0.22, "solid_capstyle": "butt", "zorder": 1}
_ARROW: dict[str, Any] = {"ls": "", "marker": r"$\uparrow$", "ms": 8, "mew": 0.4}
_APART, _LINE_HEIGHT = 0.055, 0.055  # in levels, and as a share of the axes


class _Name(NamedTuple):
    size: float
    text: str
    colour: str


def draw_ladder(data: pd.DataFrame, ax: Axes) -> None:
    """Draw the table of `ladder_table`."""
    theory, left_out = data.drop_duplicates("L"), []
    names, learners = _theory(theory, ax), data.groupby("learner", sort=False)
    for k, (learner, rows) in enumerate(learners):
        name, predicted = _NAMES.get(str(learner), (literal(learner), ""))
        sizes, x = rows["threshold"], rows["L"] + _APART * (k - (len(learners) - 1) / 2)
        bound = rows["at_least"].where(sizes.isna())
        if (shown := sizes.fillna(bound).dropna()).empty:
            left_out.append(name)
            continue
        points(ax, x, sizes, rows["stderr"], k, ls=":", ms=4.5, zorder=3)
        ax.plot(x, bound, color=colour(k), **_ARROW)
        if (last := rows["L"][shown.index[-1]]) < theory["L"].max():
            name += f", at $L$ = {last}"
        if np.isfinite(rows["prediction"]).any():
            ax.plot(*_steps(rows, "prediction"), color=colour(k), **_BAND)
            name += f" (band: {predicted})"
        names.append(_Name(shown.iloc[-1], name, colour(k)))

    model = ", ".join(x for x in data["model"].iloc[0].split(", ") if not x.startswith("L="))
    ax.set_title(f"Who needs how much data, at {model_text(model)}")
    ax.set(xlabel=SIZE_AXES["L"], ylabel="examples for a test error of 0.1 of chance", yscale="log")
    ax.set(xticks=theory["L"], xlim=(theory["L"].min() - 0.2, theory["L"].max() + 0.2))
    ax.set_ylim(ax.dataLim.y0 / 1.6, ax.dataLim.y1 * 1.8)
    ax.fill_between(*_steps(theory, "lower"), ax.get_ylim()[0], color=GREY, alpha=0.15, lw=0)
    _name_the_ends(names, ax)
    key = {
        "measured, ± 1 standard error": Line2D([], [], marker="o", color=GREY),
        "predicted": Line2D([], [], color=GREY, **_BAND),
    }
    if (data["threshold"].isna() & data["at_least"].notna()).any():
        key["needs more than this"] = Line2D([], [], color=GREY, **_ARROW)
    if not np.isfinite(theory["upper"]).any():
        key["no upper bound: too few inputs"] = Line2D([], [], ls="")
    if left_out:
        key[f"no threshold: {', '.join(left_out)}"] = Line2D([], [], ls="")
    ax.legend(key.values(), key.keys(), loc="upper left")


def _theory(rows: pd.DataFrame, ax: Axes) -> list[_Name]:
    lines = {
        "lower": ("lower bound: no learner needs less", GREY, "-"),
        "upper": ("upper bound: enough for some learner", GREY, "--"),
        "p_star": ("$P^*$: correlations with the class show", "black", "-"),
    }
    names = []
    for column, (text, shade, dashes) in lines.items():
        if len(finite := rows[np.isfinite(rows[column])]):
            ax.plot(*_steps(rows, column), color=shade, ls=dashes)
            names.append(_Name(finite[column].iloc[-1], text, shade))
    return names


def _steps(rows: pd.DataFrame, column: str) -> tuple[list[float], list[float]]:
    """A line through the finite values, a little longer at each end so that a lone one shows."""
    known = rows[np.isfinite(rows[column])]
    x, y = known["L"].tolist(), np.log(known[column].tolist())
    if not x:
        return [], []
    rise = 0.2 * np.diff(y)[[0, -1]] if len(x) > 1 else (0, 0)
    return [x[0] - 0.2, *x, x[-1] + 0.2], np.exp([y[0] - rise[0], *y, y[-1] + rise[1]]).tolist()


def _name_the_ends(names: list[_Name], ax: Axes) -> None:
    """Write each name to the right of the axes, as near to its line as the others allow."""
    from scipy.optimize import isotonic_regression

    names, (low, high) = sorted(names), np.log(ax.get_ylim())
    wanted = (np.log([x.size for x in names]) - low) / (high - low)
    room = _LINE_HEIGHT * np.arange(len(names))
    for name, y in zip(names, isotonic_regression(wanted - room).x + room, strict=True):
        ax.text(1.01, y, name.text, color=name.colour, va="center", transform=ax.transAxes)
