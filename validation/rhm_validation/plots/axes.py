"""The axes of a plot: the user's or new ones, their scales, and text that is safe to show."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import pyplot, rcParams, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rhm_theory.support.inputs import InputError

Where = Axes | Iterable[Axes] | Figure | None

GREY = "#666666"
P_AXIS = "training-set size $P$"
ERROR_AXIS = "test error / chance"
EXCESS_AXIS = "test error (0: best, 1: chance)"
LOSS_AXIS = "test loss (nats)"
_PANEL_WIDTH = 0.28  # inches for each point of the font's size
_PANEL_HEIGHT = 0.23


def is_new(ax: Where) -> bool:
    """Whether the plot has a whole figure to itself."""
    return ax is None or (isinstance(ax, Figure) and not ax.axes)


def panel_axes(ax: Where, count: int = 1, across: int = 1, sharey: bool = False) -> list[Axes]:
    """The user's axes, or new ones in a figure that is large enough, with `across` in a row."""
    if not is_new(ax):
        given = list(np.ravel(np.array(ax, object)))
        if len(given) != count or not all(isinstance(each, Axes) for each in given):
            raise InputError(
                f"This plot has {count} panel(s), and ax holds {len(given)} value(s), of type "
                f"{type(ax).__name__}. Give matplotlib axes, one for each panel, or leave ax out."
            )
        return given
    figure = ax if isinstance(ax, Figure) else pyplot.figure()
    figure.set_layout_engine("constrained")
    down = math.ceil(count / across)
    if count > 1:
        width = max(figure.get_figwidth(), across * _PANEL_WIDTH * rcParams["font.size"])
        figure.set_size_inches(width, (down + 0.2) * _PANEL_HEIGHT * rcParams["font.size"])
    grid = figure.subplots(down, across, sharey=sharey, squeeze=False)
    for inner in grid[:, 1:].flat:
        inner.yaxis.label.set_visible(not sharey)
    for spare in grid.flat[count:]:
        spare.remove()
    return figure.axes


def log_axes(ax: Axes, x_label: str, y_label: str, logarithmic: str = "xy") -> None:
    """Label both axes after drawing. A logarithmic one gets plain ticks if its range is short."""
    ax.set(xlabel=x_label, ylabel=y_label)
    for name in logarithmic:
        axis = getattr(ax, f"{name}axis")
        if axis.get_data_interval()[1] > 0:  # or nothing was drawn
            ax.set(**{f"{name}scale": "log"})
            axis.set_minor_formatter(ticker.NullFormatter())
            low, high = axis.get_view_interval()
            if high < 100 * low:
                ticks = ticker.LogLocator(subs=(1, 3) if high > 20 * low else (1, 2, 5))
                axis.set_major_locator(ticks if high > 4 * low else ticker.MaxNLocator(4))
                axis.set_major_formatter("{x:g}")


def show_heights(ax: Axes, *heights: float) -> None:
    """Widen the y axis to take these values in, without fixing its limits."""
    ax.update_datalim([(1, y) for y in heights], updatex=False)
    ax.autoscale_view()


def literal(text: str, width: int = 34) -> str:
    """Users' text in lines, safe from matplotlib's reading of $ as mathematics."""
    lines = textwrap.fill(text, width, break_long_words=False)
    return lines.replace("$", r"\$").replace("n_c=", "$n_c$=")


def legend_entry(ax: Axes, label: str, **style: Any) -> None:
    """Explain a kind of mark, by default in grey. matplotlib hides labels that start with _."""
    style = {"color": GREY, "ls": "", **style}
    ax.plot([], [], label=f" {label}" if label.startswith("_") else label, **style)
