"""The user's choice of colours and labels, which every plot of their own runs takes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like
from matplotlib.mathtext import MathTextParser

from rhm_theory.support.inputs import InputError, one_of
from rhm_validation.plots.style import marker, model_text

BySeries = Sequence[Any] | Mapping[Any, Any] | None

_MOST_NAMED = 24
_Options = ParamSpec("_Options")
_Result = TypeVar("_Result")


class Look(NamedTuple):
    """A series has no `label` of its own where the legend explains colours and markers apart."""

    colour: Any
    marker: str
    label: str | None

    @property
    def style(self) -> dict[str, Any]:
        return {"color": self.colour, "marker": self.marker}


def either_spelling(plot: Callable[_Options, _Result]) -> Callable[_Options, _Result]:
    """Let `colors` stand for `colours`."""

    @wraps(plot)
    def spelt(*args: _Options.args, **options: _Options.kwargs) -> _Result:
        if "colors" in options:
            if "colours" in options:
                raise InputError("colors and colours are one option. Give only one of them.")
            options["colours"] = options.pop("colors")
        return plot(*args, **options)

    return spelt


def looks(
    ax: Axes,
    series: Iterable[str],
    colours: BySeries,
    labels: BySeries,
    usual: Mapping[str, str] | None = None,
) -> dict[str, Look]:
    """Colours not given come from the axes' own cycle. Given labels may hold mathematics.

    A series without one takes its `usual` label, or else its name.
    """
    names = list(dict.fromkeys(series))
    colour_of, label_of = by_name("colours", colours, names), by_name("labels", labels, names)
    return {
        name: Look(
            checked_colour(colour_of[name]) if name in colour_of else _next(ax),
            marker(k),
            checked_label(label_of[name])
            if name in label_of
            else (usual or {}).get(name, model_text(name)),
        )
        for k, name in enumerate(names)
    }


def checked_colour(colour: Any) -> Any:
    if not is_color_like(colour):
        raise InputError(f'{colour!r} is not a colour. Give one such as "red" or "#0072B2".')
    return colour


def checked_label(label: Any) -> str:
    """Bad mathematics is refused now, where matplotlib would fail only when it draws."""
    text = str(label)
    dollars = text.count("$") - text.count(r"\$")
    if dollars and not dollars % 2 and not rcParams["text.usetex"]:
        try:
            MathTextParser("path").parse(text)
        except ValueError:
            raise InputError(
                f"matplotlib cannot typeset the label {text!r}. Correct the mathematics between "
                "its dollar signs, or write \\$ for a plain one."
            ) from None
    return f" {text}" if text.startswith("_") else text


def _next(ax: Axes) -> Any:
    (line,) = ax.plot([], [])
    line.remove()
    return line.get_color()


def by_name(option: str, given: BySeries, names: list[str]) -> dict[str, Any]:
    """A dict may name only some of the series. A list must cover them all."""
    if given is None:
        return {}
    if isinstance(given, Mapping):
        return {k if k in names else one_of("series", k, names): x for k, x in given.items()}
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    # A palette may be longer than is needed, but a spare label means a miscount.
    if len(values) < len(names) or (option == "labels" and len(values) > len(names)):
        raise InputError(
            f"The number of {option}, {len(values)}, is not the number of series, {len(names)}. "
            f"Give one for each, in this order: {'; '.join(names[:_MOST_NAMED])}."
        )
    return dict(zip(names, values, strict=False))
