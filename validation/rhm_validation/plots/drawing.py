"""A figure as named panels, each of which can also be drawn alone on the user's axes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import zip_longest
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.rcsetup import cycler

from rhm_theory.support.inputs import InputError, one_of
from rhm_validation.plots.legends import LegendChoice, add_legend
from rhm_validation.plots.looks import by_name, checked_colour, checked_label
from rhm_validation.plots.style import COLUMN

Panel = Callable[[pd.DataFrame, Axes], None]
"""Draws a table on one axes, with its own labels and legend."""


@dataclass(frozen=True)
class Drawing:
    """The panels of a figure by name, the main one first, and how a whole figure arranges them.

    Attributes
    ----------
    columns
        The figure's width in journal columns. The panels fill that many columns, row by row.
    height
        Inches for each row.
    mosaic
        Rows of panel names, as for `Figure.subplot_mosaic`, where a plain grid will not do.
    legend_columns
        If set, the main panel's legend goes above the figure in this many columns, and stands for
        the legends of the other panels that add no entry to it.
    """

    panels: Mapping[str, Panel]
    _: KW_ONLY
    columns: int = 1
    height: float = 2.6
    mosaic: Sequence[Sequence[str]] | None = None
    legend_columns: int | None = None

    def figure(self, data: pd.DataFrame, new: Callable[..., Figure] = Figure) -> Figure:
        """The whole figure, lettered in reading order, and by default outside pyplot's state."""
        rows: Any = self.mosaic or list(
            zip_longest(*[iter(self.panels)] * self.columns, fillvalue=".")
        )
        figure = new(figsize=(COLUMN * self.columns, self.height * len(rows)), layout="constrained")
        axes = figure.subplot_mosaic([list(row) for row in rows])
        for name, panel in self.panels.items():
            panel(data, axes[name])
        for letter, ax in (
            zip(ascii_lowercase, axes.values(), strict=False) if len(axes) > 1 else ()
        ):
            clear_of_the_title = -0.12 if len(ax.get_title()) > 30 else 0
            ax.set_title(letter, loc="left", x=clear_of_the_title, fontweight="bold")
        if self.legend_columns:
            _share_legend(figure, [axes[name] for name in self.panels], self.legend_columns)
        return figure

    def on(
        self,
        data: pd.DataFrame,
        ax: Axes | Iterable[Axes] | None,
        panel: str | Iterable[str] | None,
        colours: Sequence[Any] | None = None,
        labels: Mapping[str, str] | None = None,
        legend: LegendChoice = True,
    ) -> Axes:
        """See `Check.plot`."""
        if isinstance(colours, Mapping) or not isinstance(labels, Mapping | None):
            raise InputError(
                "For a check, give colours as a list, and labels as a dict from the text of a "
                "legend's entry to the text that replaces it."
            )
        palette = [colours] if isinstance(colours, str) else [] if colours is None else colours
        cycle: Any = {"axes.prop_cycle": cycler(color=list(map(checked_colour, palette)))}
        with rc_context(cycle if len(palette) else {}):
            axes = self._drawn(data, ax, panel)
        whole = axes[0].figure.legends if ax is None else []
        keys = [key for key in (*whole, *(each.get_legend() for each in axes)) if key]
        texts = [text for key in keys for text in key.get_texts()]
        handles = [_handles(key, key.axes or axes[0]) for key in keys]
        renamed = by_name("labels", labels, [text.get_text() for text in texts])
        for text in (x for x in texts if x.get_text() in renamed):
            text.set_text(checked_label(renamed[text.get_text()]))
        for key, own in zip(keys, handles, strict=True) if legend is not True else ():
            owner, shown = key.axes or axes[0], [text.get_text() for text in key.get_texts()]
            key.remove()
            add_legend(owner, legend, handles=own, labels=shown, title=key.get_title().get_text())
        return axes[0]

    def _drawn(
        self,
        data: pd.DataFrame,
        ax: Axes | Iterable[Axes] | None,
        panel: str | Iterable[str] | None,
    ) -> list[Axes]:
        asked = [panel] if isinstance(panel, str) else panel
        names = [one_of("panel", name, self.panels) for name in asked or self.panels]
        if ax is None:
            from matplotlib import pyplot

            part = Drawing({name: self.panels[name] for name in names})
            return (part if asked else self).figure(data, pyplot.figure).axes
        axes = list(np.ravel(np.array(ax, object)))
        if not axes or not all(isinstance(each, Axes) for each in axes):
            raise InputError(f"Got a {type(ax).__name__}. Give matplotlib axes, or a list of them.")
        if len(axes) > len(names) or (asked and len(axes) < len(names)):
            raise InputError(
                f"The number of axes, {len(axes)}, does not match the panels: {', '.join(names)}. "
                "Give one axes for each panel."
            )
        for name, each in zip(names, axes, strict=False):
            self.panels[name](data, each)
        return axes


def one_panel(panel: Panel, *, height: float = 2.6) -> Callable[[pd.DataFrame], Drawing]:
    """The `draw` of a claim whose figure is a single panel."""
    return lambda _: Drawing({"main": panel}, height=height)


def _handles(key: Legend, ax: Axes) -> list[Any]:
    """What a legend was made from. Its own handles lack the markers of points with error bars."""
    handles, labels = ax.get_legend_handles_labels()
    if len(handles) == len(key.get_texts()):
        return handles
    known = dict(zip(labels, handles, strict=True))
    shown = zip(key.get_texts(), key.legend_handles, strict=True)
    return [known.get(text.get_text(), handle) for text, handle in shown]


def _share_legend(figure: Figure, axes: Sequence[Axes], columns: int) -> None:
    if (main := axes[0].get_legend()) is None:
        return
    handles, labels = axes[0].get_legend_handles_labels()
    title = main.get_title().get_text()
    figure.legend(handles, labels, loc="outside upper center", ncols=columns, title=title)
    for ax in axes:
        if (own := ax.get_legend()) and {text.get_text() for text in own.get_texts()} <= {*labels}:
            own.remove()
