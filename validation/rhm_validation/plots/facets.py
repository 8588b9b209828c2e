"""How the lines of a plot are shared out among colours, markers and panels.

A line's name is a list of phrases, such as "m=4, cnn, P=200". Each phrase is shown once: in the
legend's title if all lines have it, else with a panel or a colour if all of its lines have it, and
else with a marker. So whatever tells two lines apart is always in the figure.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rhm_simulations.store.labels import label, model_in
from rhm_theory.support.inputs import InputError, one_of
from rhm_validation.curves import WORKING
from rhm_validation.plots.legends import LegendChoice, add_legend
from rhm_validation.plots.looks import BySeries, Look, by_name, looks
from rhm_validation.plots.style import GREY, marker, model_text

Where = Axes | Iterable[Axes] | Figure | None
Columns = str | Sequence[str] | None

_BREAK = re.compile(r", (?![^\[(]*[\])])| (?=\(test may|\[\d+\]$)")
_INTERNAL = (*WORKING, "unit", "units")
_ORDERED = ("P", "layer")
_NAMES = ("label", "series", "series_id", "against", "units")  # the lines' names stand for these
_PANEL_WIDTH, _PANEL_HEIGHT = 0.28, 0.23  # inches for each point of the font's size
_LETTERS, _TITLE_LETTERS = 44, 34  # in a line of a legend, and of a panel's title
_MOST_IN_A_ROW = 4


class Facets:
    """The panels and looks of the lines of `table`, which its column `name` tells apart.

    Unless it is `brief`, a plot with neither `hue` nor `col` gives each line its whole name.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        ax: Where,
        hue: str | None,
        col: Columns,
        colours: BySeries,
        labels: BySeries,
        *,
        brief: bool = False,
    ) -> None:
        cols = columns_named(table, "col", col)
        hue = None if hue is None else columns_named(table, "hue", [hue])[0]
        lines = _lines(table, [*cols, *filter(None, [hue])])
        self._phrases = {name: _BREAK.split(name) if name else [] for name in lines.index}
        self._implied = {*lines["quantity"]} if len({*lines.get("quantity", ())}) == 1 else set()
        self._shared = self._common(lines.index) if hue or cols or brief else []
        panels = self._groups(lines, cols) if cols else [(None, lines.index, [])]
        across = len(_groups(lines, cols[-1:])) if len(cols) > 1 else None
        self.own, self.axes = is_new(ax), panel_axes(ax, len(panels), across)
        self._panels = [table[table["name"].isin(names)] for _, names, _ in panels]
        for each, (_, _, heading) in zip(self.axes, panels, strict=True):
            if heading:
                each.set_title(_wrapped(heading))
        hues = self._groups(lines, [hue]) if hue else []
        shown = {name: set(self._shared) for name in lines.index}
        for _, names, heading in [*panels, *hues]:
            for name in names:
                shown[name] |= {*heading}
        rest = {k: ", ".join(x for x in self._phrases[k] if x not in shown[k]) for k in shown}
        in_headings = {x for *_, heading in [*panels, *hues] for x in heading}
        self._title = [x for x in self._shared if x not in in_headings]
        if hue:
            self.looks = self._by_hue(hue, hues, rest, colours, labels)
        else:
            self.looks = self._by_name(rest if cols or brief else None, colours, labels)

    def __iter__(self) -> Iterator[tuple[pd.DataFrame, Axes]]:
        return zip(self._panels, self.axes, strict=True)

    def finish(self, legend: LegendChoice) -> Axes:
        """Label only the outer axes of a new figure, add the legend, and return the first axes."""
        first, *others = self.axes
        if self.own and others:
            _tidy(self.axes)
        title = _wrapped(self._title, _LETTERS * (2 if others and self.own else 1))
        if title and self.own and not first.get_title():
            first.set_title(title)
        elif title and self.own:
            first.figure.suptitle(title, size="medium")
        else:
            return add_legend(first, legend, others=others, own=self.own, title=title or None)
        return add_legend(first, legend, others=others, own=True)

    def _common(self, names: Iterable[str]) -> list[str]:
        first, *others = (self._phrases[name] for name in names)
        return [x for x in first if all(x in other for other in others)]

    def _groups(self, lines: pd.DataFrame, by: list[str]) -> list[tuple[Any, Any, list[str]]]:
        """Each group's first line, the names of all its lines, and the phrases of its heading."""
        found = []
        for rows in _groups(lines, by):
            first, own = rows.iloc[0], []
            for column in by:
                own += _BREAK.split(text) if (text := phrase(first, column)) else []
            common = [x for x in self._common(rows.index) if x in own or x not in self._shared]
            found.append((first, rows.index, [*(x for x in own if x not in common), *common]))
        return found

    def _by_name(
        self, rest: dict[str, str] | None, colours: BySeries, labels: BySeries
    ) -> dict[str, Look]:
        if rest is None:
            whole = {name: _wrapped(x, _LETTERS) for name, x in self._phrases.items()}
            return looks(self.axes[0], whole, colours, labels, whole)
        keys = {name: text or "others" for name, text in rest.items()}
        given = self._rekeyed(colours, keys), self._rekeyed(labels, keys)
        chosen = looks(self.axes[0], keys.values(), *given)
        for look in chosen.values() if len(chosen) > 1 or labels is not None else ():
            self._key(look)
        return {name: chosen[key]._replace(label=None) for name, key in keys.items()}

    def _rekeyed(self, given: BySeries, keys: dict[str, str]) -> BySeries:
        """A dict may also name a line by any of its phrases that tell it from the others."""
        if not isinstance(given, Mapping):
            return given
        renamed = {}
        for text, value in given.items():
            wanted = {*_BREAK.split(str(text))} - self._implied
            fits = {key for name, key in keys.items() if wanted <= {*self._phrases[name]}}
            renamed[fits.pop() if len(fits) == 1 and text not in keys.values() else text] = value
        return renamed

    def _by_hue(
        self, hue: str, hues: list[Any], rest: dict[str, str], colours: BySeries, labels: BySeries
    ) -> dict[str, Look]:
        keys = [_value(first, hue) for first, *_ in hues]
        named = by_name("labels", labels, keys)
        palette = by_name("colours", colours, keys)
        ordered = hue.partition("/")[0] in _ORDERED and len(keys) > 2
        if ordered or len(keys) > len(rcParams["axes.prop_cycle"]):
            ramp = colormaps["viridis"](np.linspace(0.88, 0, len(keys)))
            palette = dict(zip(keys, map(tuple, ramp), strict=True)) | palette
        chosen = looks(self.axes[0], keys, palette, named)
        kinds = list(dict.fromkeys(rest.values()))
        found = {}
        for key, (_, names, heading) in zip(keys, hues, strict=True):
            look = chosen[key]
            text = look.label if key in named else model_text(", ".join(heading) or f"no {hue}")
            self._key(Look(look.colour, look.marker if len(kinds) == 1 else "", text))
            for name in names:
                shape = look.marker if len(kinds) == 1 else marker(kinds.index(rest[name]))
                found[name] = Look(look.colour, shape, None)
        mixed = any(0 < rows["name"].map(rest).eq("").mean() < 1 for rows in self._panels)
        for k, text in enumerate(kinds) if len(kinds) > 1 else ():
            if text or mixed:
                self._key(Look(GREY, marker(k), model_text(text or "others")))
        return found

    def _key(self, look: Look) -> None:
        line = {"ls": ""} if look.marker else {"lw": 3 * rcParams["lines.linewidth"]}
        self.axes[0].plot([], [], label=look.label, **look.style, **line)


def columns_named(table: pd.DataFrame, option: str, given: Columns) -> list[str]:
    names = [] if given is None else given if isinstance(given, list | tuple) else [given]
    known = [str(x) for x in table if x not in _INTERNAL or x in names]
    return [x if x in known else one_of(f"column for {option}", x, known) for x in names]


def line_names(table: pd.DataFrame, columns: Sequence[str], split: Sequence[str] = ()) -> pd.Series:
    """Each row's label and `columns`, and those of `split` that vary within such a line."""
    columns = [x for x in columns if x in table]
    lines = table.groupby(["label", *columns], dropna=False)
    columns += [x for x in dict.fromkeys(split) if lines[x].nunique(dropna=False).max() > 1]
    number = table.groupby(["label", *columns], dropna=False).ngroup().to_numpy()
    _, firsts = np.unique(number, return_index=True)
    names = [
        ", ".join(filter(None, [row["label"], *(phrase(row, x) for x in columns)]))
        for row in table.iloc[firsts].to_dict("records")
    ]
    return pd.Series(np.array(names, object)[number], table.index)


def phrase(row: Any, column: str) -> str:
    """A value as it stands in a line's name, or nothing if it needs no words of its own."""
    if column in _NAMES or (column in ("layer", "level") and pd.isna(row[column])):
        return ""
    if pd.isna(row[column]):
        return f"no {column}"
    text = _value(row, column)
    if column == "level" or (column == "layer" and text[0].isdigit()):
        return f"{column} {text}"
    if column in ("model", "learner", "layer", "quantity", "origin"):
        return text
    return f"{'n_c' if column == 'n_classes' else column.removeprefix('arguments.')}={text}"


def _wrapped(phrases: Sequence[str], letters: int = _TITLE_LETTERS) -> str:
    lines: list[str] = []
    for text in phrases:
        if lines and len(lines[-1]) + len(text) + 2 <= letters:
            lines[-1] += f" {text}" if text.startswith(("(", "[")) else f", {text}"
        else:
            lines.append(text)
    return "\n".join(map(model_text, lines))


def is_new(ax: Where) -> bool:
    """Whether the plot has a whole figure to itself."""
    return ax is None or (isinstance(ax, Figure) and not ax.axes)


def panel_axes(ax: Where, count: int = 1, across: int | None = None) -> list[Axes]:
    """The user's axes, or new ones in a figure that is large enough, with `across` in a row."""
    if not is_new(ax):
        given = list(np.ravel(np.array(ax, object)))
        if not given or not all(isinstance(each, Axes) for each in given):
            raise InputError(
                f"ax is of type {type(ax).__name__}. Give matplotlib axes, such as the second "
                "value of plt.subplots(), or leave it out."
            )
        if len(given) != count:
            raise InputError(
                f"This plot has {count} panel(s), and got {len(given)} axes. Give one axes for "
                "each panel, or leave ax out."
            )
        return given
    if not isinstance(ax, Figure):
        from matplotlib import pyplot

        ax = pyplot.figure()
    if not across or not 1 < across <= _MOST_IN_A_ROW or count % across:
        across = min(count, 2 if count == 4 else 3 if count <= 9 else _MOST_IN_A_ROW)
    down, font = -(-count // across), rcParams["font.size"]
    ax.set_layout_engine("constrained")
    if count > 1:
        width = max(ax.get_figwidth(), across * _PANEL_WIDTH * font)
        ax.set_size_inches(width, (down + 0.2) * _PANEL_HEIGHT * font)
    return [ax.add_subplot(down, across, k + 1) for k in range(count)]


def _lines(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    for column in columns:
        if (table.groupby("name")[column].nunique(dropna=False) > 1).any():
            raise InputError(
                f"The column {column} varies within a series, so it cannot choose a colour or a "
                'panel. Name one such as "learner", "model", "m" or "width".'
            )
    return table.drop_duplicates("name").set_index("name", drop=False).rename_axis(None)


def _groups(lines: pd.DataFrame, by: list[str]) -> list[pd.DataFrame]:
    """Numbers are in ascending order, and other values in the order of the lines."""
    ranks = [
        lines[column].to_numpy(float, na_value=np.inf)
        if pd.api.types.is_numeric_dtype(lines[column])
        else pd.factorize(np.array([_value(x, column) for x in lines.to_dict("records")]))[0]
        for column in by
    ]
    return [rows for _, rows in lines.groupby(ranks)]


def _value(row: Any, column: str) -> str:
    """Models and users' networks go by the names that they have in a series' label."""
    value = row[column]
    if column == "model" and isinstance(row.get("model_json"), str):
        return label(model_in(row))
    if column == "learner" and value == "network" and isinstance(row.get("network"), str):
        return str(row["network"]).removeprefix("__main__:")
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _tidy(axes: Sequence[Axes]) -> None:
    """Panels of one quantity get one range, and a label only at the start of a row."""
    for name in {ax.get_ylabel() for ax in axes}:
        alike = [ax for ax in axes if ax.get_ylabel() == name]
        limits = [x for ax in alike for x in ax.get_ylim()]
        for ax in alike:
            ax.set_ylim(min(limits), max(limits))
            ax.yaxis.set_major_locator(copy(alike[0].yaxis.get_major_locator()))
            ax.yaxis.set_major_formatter(copy(alike[0].yaxis.get_major_formatter()))
    for ax, before in reversed(list(zip(axes[1:], axes, strict=False))):
        spec = ax.get_subplotspec()
        if spec and not spec.is_first_col() and ax.get_ylabel() == before.get_ylabel():
            ax.set_ylabel("")
