"""Legends that explain every mark once, and cover no data."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex
from matplotlib.legend import Legend
from matplotlib.legend_handler import HandlerTuple
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.transforms import Bbox, ScaledTranslation

from rhm_theory.support.inputs import one_of
from rhm_validation.plots.style import legend

LegendChoice = bool | str | Mapping[str, Any]

_MOST_ENTRIES, _MOST_STROKES, _MOST_COLUMNS = 24, 4, 8
_INSIDE: Sequence[Any] = (
    "upper right",
    "lower left",
    "upper left",
    "lower right",
    "center right",
    "center left",
)
_GAP = 0.04  # inches


def add_legend(
    ax: Axes, choice: LegendChoice, *, others: Sequence[Axes] = (), own: bool = False, **given: Any
) -> Axes:
    """The legend of `ax`, and of the `others` too. Notes follow the series.

    `own` says that the figure holds nothing else, so that it may grow. `given` goes to the
    legend, and may hold handles and labels to take the place of the axes' own.
    """
    entries = given if "labels" in given else given | _entries([ax, *others])
    count = len(entries["labels"])
    if choice is False or choice is None or not count:
        return ax
    if isinstance(choice, Mapping):
        ax.legend(**{**({} if {"handles", "labels"} & {*choice} else entries), **choice})
        return ax
    place = "best" if choice is True else one_of("legend", choice, [*Legend.codes, "outside"])
    if count > _MOST_ENTRIES * (1 if choice is True and not own else 2):
        warnings.warn(
            f"A legend of {count} entries would not fit, so it is left out. Plot fewer series, or "
            "group them with hue and col.",
            stacklevel=3,
        )
    elif others and own and place in ("best", "outside"):
        _grow(ax, _widest(ax.figure, ax.figure.bbox.width, loc="outside lower center", **entries))
    elif place == "outside":
        last, columns = [ax, *others][-1], -(-count // _MOST_ENTRIES)
        last.legend(loc="upper left", bbox_to_anchor=(1, 1), ncols=columns, **entries)
    else:
        legend(ax, loc=_INSIDE[0] if place == "best" else place, **entries)
        made = ax.get_legend()
        if made and place == "best" and not _moved_clear(made, ax):
            made = _below(ax, own, entries)
        if made and made.get_window_extent().width > 1.25 * ax.bbox.width:
            made.set_in_layout(False)
            warnings.warn(
                'The legend is wider than its axes. Give shorter labels, or legend="outside".',
                stacklevel=3,
            )
    return ax


def note(ax: Axes, label: str, **style: Any) -> None:
    """A legend entry that explains a kind of mark. With no `style`, it is words alone."""
    look: dict[str, Any] = {"ls": "", "color": "none"} | style
    ax.plot([], [], **look, label=label, gid="note")


def note_of_vertical_lines(ax: Axes, label: str, colours: Sequence[Any]) -> None:
    """Its key is a short stroke in each of the first few colours."""
    for colour in list(dict.fromkeys(map(to_hex, colours)))[:_MOST_STROKES]:
        note(ax, label, marker="|", ms=7, mew=0.8, color=colour)


def _entries(axes: Sequence[Axes]) -> dict[str, Any]:
    """Each note appears once, with a key that shows all its colours side by side."""
    series, notes = [], defaultdict[str, dict[str, Any]](dict)
    for ax in axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            if isinstance(handle, Line2D) and handle.get_gid() == "note":
                notes[label][to_hex(handle.get_color())] = handle
            else:
                series.append((handle, label))
    keys = [tuple(x.values()) if len(x) > 1 else next(iter(x.values())) for x in notes.values()]
    return {
        "handles": [*(handle for handle, _ in series), *keys],
        "labels": [*(label for _, label in series), *notes],
        "handler_map": {key: HandlerTuple(None, pad=0) for key in keys if type(key) is tuple},
    }


def _moved_clear(made: Legend, ax: Axes) -> bool:
    """Move a legend to the first place in its axes where nothing is drawn, if there is one."""
    ax.get_xlim()  # which applies any pending autoscaling
    # The axes may still shrink when the figure is laid out, above all for other axes' legends.
    paths, room = list(_drawn(ax)), (1.1, 1.6 if len(ax.figure.axes) > 1 else 1.1)
    for place in _INSIDE:
        made.set_loc(place)
        box = made.get_window_extent()
        fits = ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max)
        if fits and not any(_meets(x, box.expanded(*room)) for x in paths):
            return True
    return False


def _drawn(ax: Axes) -> Iterator[tuple[Path, bool]]:
    """Each mark in display coordinates, and whether its vertices are joined."""
    for line in ax.lines:
        yield line.get_transform().transform_path(line.get_path()), line.get_linestyle() != "None"
    for bars in (x for x in ax.collections if isinstance(x, LineCollection)):
        yield from ((bars.get_transform().transform_path(x), True) for x in bars.get_paths())
    for patch in ax.patches:
        yield patch.get_transform().transform_path(patch.get_path()), True
    for text in ax.texts:
        yield Path(text.get_window_extent().corners()), True


def _meets(mark: tuple[Path, bool], box: Bbox) -> bool:
    path, joined = mark
    known = np.asarray(path.vertices)[np.isfinite(path.vertices).all(axis=1)]
    crossed = joined and len(known) > 1 and Path(known).intersects_bbox(box, filled=False)
    return bool(crossed or box.count_contains(known))


def _below(ax: Axes, own: bool, entries: dict[str, Any]) -> Legend:
    """Under the x axis, where it costs the axes height and leaves them their width."""
    inches = (ax.bbox.y0 - (ax.xaxis.get_tightbbox() or ax.bbox).y0) / ax.figure.dpi + _GAP
    drop = ScaledTranslation(0, -inches, ax.figure.dpi_scale_trans)
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 0}
    made = _widest(ax, ax.bbox.width, bbox_transform=ax.transAxes + drop, **place, **entries)
    if own:
        _grow(ax, made)
    elif ax.figure.figure.get_layout_engine() is None:
        box, key = ax.get_position(), made.get_window_extent()
        needed = max(key.height, -key.y0) + _GAP * ax.figure.dpi
        lift = min(needed / ax.figure.bbox.height, 0.6 * box.height)
        ax.set_position((box.x0, box.y0 + lift, box.width, box.height - lift))
        ax.set_in_layout(True)
    return made


def _widest(owner: Any, room: float, **options: Any) -> Legend:
    """The legend of an axes or a figure, in as many columns as there is room for."""
    made: Legend = owner.legend(**options)
    gap = made.columnspacing * made.prop.get_size_in_points() * owner.figure.dpi / 72
    columns = min(int(room // (made.get_window_extent().width + gap / 2)), _MOST_COLUMNS)
    if columns > 1:
        made.remove()
        made = owner.legend(ncols=columns, **options)
    return made


def _grow(ax: Axes, made: Legend) -> None:
    figure = ax.figure.figure
    figure.set_figheight(figure.get_figheight() + made.get_window_extent().height / figure.dpi)
