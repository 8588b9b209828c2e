"""Numbers and settings as text, for the report and for the findings of the gallery."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import rhm_theory as rhm
from rhm_validation.experiments import label


def number(value: float) -> str:
    """A table cell: four significant digits, or a dash for no value."""
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def listed(values: Iterable[Any], style: str = "") -> str:
    """Such as "1, 2 and 3"."""
    *first, last = (format(value, style) for value in values)
    return f"{', '.join(first)} and {last}" if first else last


def span(values: Iterable[float], style: str = ".1f") -> str:
    """Such as "1.9 to 3.8"."""
    ordered = sorted(values)
    return f"{ordered[0]:{style}} to {ordered[-1]:{style}}"


def plus_minus(value: float, stderr: float, style: str = ".2f") -> str:
    error = "(no error estimate)" if math.isnan(stderr) else f"± {stderr:{style}}"
    return f"{value:{style}} {error}"


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(x.replace('|', '&#124;') for x in row)} |" for row in lines)


def settings_text(settings: Any) -> dict[str, str]:
    """{name: value} for the settings of a claim."""
    return {each.name: _text(getattr(settings, each.name)) for each in fields(settings)}


def _text(value: Any) -> str:
    if isinstance(value, rhm.Model | rhm.Family):
        return f"({label(value)})"
    if isinstance(value, rhm.Grammar | rhm.LayeredGrammar):
        return f"grammar {value.digest[:8]} of ({label(value)})"
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_text(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    return f"{value:g}" if isinstance(value, float) else str(value)
