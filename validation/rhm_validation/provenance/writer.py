"""Fills in `methods.jinja`, as plain text or as LaTeX."""

import re
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from jinja2 import Environment, Template
from markupsafe import Markup

_TEMPLATE = Path(__file__).with_name("methods.jinja")
_COMMANDS = {
    "α": r"\alpha ",
    "η": r"\eta ",
    "λ": r"\lambda ",
    "ℓ": r"\ell ",
    "−": "-",
    "√v": r"\sqrt{v}",
    "√fan-in": r"\sqrt{\mbox{fan-in}}",
    "≥": r"\geq",
    "≤": r"\leq",
    "∝": r"\propto ",
    "95%": r"95\%",
    "–": "--",
    "P*": "P^*",
    "P_pooled": r"P_\mathrm{pooled}",
    "P_spectral": r"P_\mathrm{spectral}",
    "k^(-1-a)": "k^{-1-a}",
}
_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "−": "$-$"}
)


class Writer:
    """The template's macros as `say`, and the keys that they have `cited` so far.

    Every value that a macro prints goes through `value`, so that users' text stays text. Finished
    text is `Markup`, which is never escaped again.
    """

    def __init__(self, latex: bool) -> None:
        self.latex = latex
        self.cited: list[str] = []

    @cached_property
    def say(self) -> Any:
        return _template(self.latex).make_module({"cite": self.cite, "typeset": self.typeset})

    def typeset(self, text: str) -> Markup:
        """Our own text, whose mathematics is between dollar signs."""
        if not self.latex:
            return Markup(text.replace("$", ""))
        for plain, command in _COMMANDS.items():
            text = text.replace(plain, command)
        return Markup(text)

    def value(self, value: Any) -> Markup:
        """A number, or anyone's text."""
        if isinstance(value, Markup):
            return value
        if isinstance(value, float):
            value = int(value) if value.is_integer() else f"{value:.6g}"
        text = f"{value:,}" if type(value) is int else re.sub(r"\s", " ", str(value))
        return Markup(text.translate(_ESCAPES) if self.latex else text)

    def listed(self, items: Iterable[Any], before_last: str = " and ") -> Markup:
        """Such as "1, 2 and 3"."""
        *first, last = map(self.value, items)
        return Markup(f"{', '.join(first)}{before_last}{last}") if first else last

    def cite(self, key: str) -> Markup:
        if key not in self.cited:
            self.cited.append(key)
        return Markup(rf"\cite{{{key}}}" if self.latex else f"[{self.cited.index(key) + 1}]")


@cache
def _template(latex: bool) -> Template:
    """Compiling it takes longer than writing a paragraph."""
    writer = Writer(latex)
    jinja = Environment(autoescape=True, finalize=writer.value)
    jinja.filters["listed"] = writer.listed
    return jinja.from_string(writer.typeset(_TEMPLATE.read_text("utf-8")))
