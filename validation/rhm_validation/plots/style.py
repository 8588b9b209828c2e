"""One style for every figure: theory is a line, and a measurement is a point with its error bar."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from rhm_theory.support.inputs import real_number
from rhm_theory.support.storage import atomic_write

# Okabe and Ito's palette for colour-blind readers, less its yellow, then wine, olive and brown.
# Markers repeat the code. None but the first is round, since small polygons look like circles.
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#8C510A"),
)
_MARKERS = "os^Dv<>PX*d"
GREY = "#666666"
COLUMN = 3.4
"""Inches: one column of a journal."""
DPI = 200
_SMALLEST_TEXT = 5.5  # points

LAW = r"$n_c\,m^L$"
P_AXIS = "training-set size $P$"
RELATIVE_ERROR = r"$\epsilon/\epsilon_\mathrm{chance}$"
ERROR_AXIS = f"relative test error {RELATIVE_ERROR}"

SIZE_AXES = {
    "L": "levels $L$",
    "m": "synonyms $m$",
    "v": "symbols $v$",
    "s": "tuple size $s$",
    "n_classes": "classes $n_c$",
}

_SETTINGS: dict[Any, Any] = {
    "axes.titlesize": "medium",
    "legend.frameon": False,
    "legend.handlelength": 1.6,
    "legend.columnspacing": 1.0,
    "legend.labelspacing": 0.3,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
    # Room for the labels in a figure that has no layout engine.
    "figure.subplot.left": 0.17,
    "figure.subplot.right": 0.96,
    "figure.subplot.bottom": 0.16,
    "figure.subplot.top": 0.94,
    "figure.subplot.hspace": 0.35,
    "figure.subplot.wspace": 0.35,
}


def paper_style(
    *, width: float = COLUMN, height: float = 2.6, font_size: float = 8
) -> AbstractContextManager[None]:
    """A context with the fonts and sizes of a one-column figure. It changes nothing outside.

    Its colours are safe for colour-blind readers. If you have set a colour cycle, that is kept.

    Parameters
    ----------
    width, height
        The size of a new figure, in inches.
    font_size
        The size of the axes' text, in points. Legends are a little smaller.
    """
    size = real_number("width", width, 0.5, 50), real_number("height", height, 0.5, 50)
    text = real_number("font_size", font_size, 1, 100)
    chosen: dict[Any, Any] = {"figure.figsize": size, "font.size": text}
    chosen |= dict.fromkeys(("legend.fontsize", "legend.title_fontsize"), text * 6.5 / 8)
    cycle: dict[Any, Any] = {"axes.prop_cycle": cycler(color=_COLOURS)}
    return mpl.rc_context(_SETTINGS | chosen | (cycle if _is_default("axes.prop_cycle") else {}))


def _is_default(setting: Any) -> bool:
    return bool(mpl.rcParams[setting] == mpl.rcParamsDefault[setting])


def colour(series: int) -> str:
    """From the current cycle: the user's own or, within `paper_style`, ours."""
    return to_hex(f"C{series}")


def marker(series: int) -> str:
    """Once the shapes run out, a marker is the series' number, so that none is used twice."""
    return _MARKERS[series] if series < len(_MARKERS) else f"${series + 1}$"


def thin_line() -> float:
    """The width of error bars and of guides to the eye, which follows the user's line width."""
    return float(mpl.rcParams["lines.linewidth"]) * 0.8 / 1.1


def points(
    ax: Axes,
    x: ArrayLike,
    y: ArrayLike,
    error: Any,
    series: int,
    label: str | None = None,
    **style: Any,
) -> None:
    """Measurements. Pass ``ls=":"`` to guide the eye between them."""
    look = {
        "color": colour(series),
        "marker": _MARKERS[series % len(_MARKERS)],
        "ls": "",
        "lw": thin_line(),
        "capsize": 1.5,
        **style,
    }
    bars = None if error is None else np.asarray(error, float)
    ax.errorbar(np.asarray(x, float), np.asarray(y, float), bars, label=label, **look)


def band(ax: Axes, x: Any, y: Any, error: Any, shade: str, **style: Any) -> None:
    """Measurements as a dotted line with a band of error, where markers would hide one another."""
    ax.plot(x, y, **{"color": shade, "ls": ":", "lw": 2 * thin_line(), **style})
    ax.fill_between(x, y - error, y + error, color=shade, alpha=0.25, lw=0)


def log_axes(ax: Axes, x_label: str, y_label: str, *, log_y: bool = True) -> None:
    """Label both axes and make them logarithmic. Call it after drawing."""
    ax.set(xlabel=x_label, ylabel=y_label)
    scaled = [(ax.xaxis, ax.set_xscale), (ax.yaxis, ax.set_yscale)][: 1 + log_y]
    for axis, set_scale in scaled:
        if not axis.get_data_interval()[1] > 0:
            continue  # nothing was drawn
        set_scale("log")
        axis.set_minor_formatter(NullFormatter())
        low, high = axis.get_view_interval()
        powers_of_ten = np.floor(np.log10(high)) - np.ceil(np.log10(low)) + 1
        if high < (30 if axis is ax.xaxis else 60) * low or powers_of_ten < 2:
            steps = (1, 3) if axis is ax.xaxis and high > 30 * low else (1, 2, 5)
            axis.set_major_locator(LogLocator(subs=steps) if high > 4 * low else MaxNLocator(4))
            axis.set_major_formatter("{x:g}")


def legend(ax: Axes, *, below: bool = False, columns: int = 1, **options: Any) -> None:
    """A legend that fits its axes, and so never squeezes them.

    Its text shrinks only if the user has not chosen a size for it.
    """
    if not ax.get_legend_handles_labels()[0]:
        return
    if below:
        options |= {"loc": "upper center", "bbox_to_anchor": (0.45, -0.24)}
    inside = "bbox_to_anchor" not in options
    made = ax.legend(ncols=columns, **options)
    if _is_default("legend.fontsize"):
        wide, tall = _shares(made, ax)
        if (excess := max(wide / 0.6, tall / 0.5) if inside else wide) > 1:
            size = max(_SMALLEST_TEXT, made.prop.get_size_in_points() / excess)
            options |= {"fontsize": size, "title_fontsize": size}
            made = ax.legend(ncols=columns, **options)
    wide, tall = _shares(made, ax)
    if inside and tall > 0.7 and wide < 0.5:
        made = ax.legend(ncols=2 * columns, **options)
    elif not inside and wide > 1.25:
        made = ax.legend(ncols=1, **options)
    made.set_in_layout(not inside)


def _shares(made: Legend, ax: Axes) -> tuple[float, float]:
    box = made.get_window_extent()
    return box.width / ax.bbox.width, box.height / ax.bbox.height


def literal(text: object) -> str:
    """Users' text, safe from matplotlib's reading of $ as mathematics and _ as "no legend"."""
    shown = "".join(x if x.isprintable() else " " for x in str(text)).replace("$", r"\$")
    return f" {shown}" if shown.startswith("_") else shown


def model_text(label: str) -> str:
    return literal(label).replace("n_c=", "$n_c$=")


def save(
    figure: Figure, stem: Path, formats: Sequence[str] = ("png", "pdf"), dpi: int = DPI
) -> None:
    """Write each format from one layout. `savefig` alone would make it anew, and draw twice."""
    figure.set_dpi(dpi)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    with mpl.rc_context({"figure.autolayout": False, "figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)
        box = figure.get_tightbbox().padded(0.04)
        for suffix in formats:
            with atomic_write(stem.with_name(f"{stem.name}.{suffix}")) as stream:
                figure.savefig(stream, format=suffix, dpi=dpi, bbox_inches=box)


def save_plot(draw: Callable[[Figure], Axes], stem: Path, **style: float) -> list[Path]:
    """Draw a plot in `paper_style(**style)`, and write it as PNG and PDF."""
    with paper_style(**style):
        ax = draw(figure := Figure())
        if (key := ax.get_legend()) and key.get_window_extent().x0 > ax.bbox.x1:
            # The panel keeps its size, and the file grows to hold the legend beside it.
            key.set_in_layout(False)
            figure.draw_without_rendering()
            figure.set_layout_engine("none")
            key.set_in_layout(True)
        save(figure, stem)
    return [stem.with_suffix(".png"), stem.with_suffix(".pdf")]
