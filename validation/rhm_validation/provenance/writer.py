"""Sentences as plain text or as LaTeX."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rhm_validation.references import WORKS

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
    "%": r"\%",
    "–": "--",
    "P*": "P^*",
    "P_pooled": r"P_\mathrm{pooled}",
    "k^(-1-a)": "k^{-1-a}",
}
_ESCAPES = str.maketrans(
    {x: f"\\{x}" for x in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "−": "$-$"}
)


class Written(str):
    """Text that a `Writer` has made, and so must not escape again."""


@dataclass
class Writer:
    """Fills in templates, whose mathematics is between dollar signs. Users' text stays text."""

    latex: bool
    cited: list[str] = field(default_factory=list)

    def say(self, template: str, **values: Any) -> Written:
        template = template if self.latex else template.replace("$", "")
        parts = re.split(r"\{(\w+)\}", template)
        parts[::2] = map(self._typeset, parts[::2])
        parts[1::2] = (self.value(values[name]) for name in parts[1::2])
        return Written("".join(parts))

    def value(self, value: Any) -> Written:
        if isinstance(value, Written):
            return value
        if isinstance(value, float):
            return Written(f"{value:,.0f}" if value.is_integer() else f"{value:.6g}")
        text = f"{value:,}" if type(value) is int else str(value)
        text = "".join(x if x.isprintable() else " " for x in text)
        return Written(text.translate(_ESCAPES) if self.latex else text)

    def listed(self, items: Iterable[Any], separator: str = ", ") -> Written:
        """Such as "1, 2 and 3"."""
        *first, last = map(self.value, items)
        before_last = "; and " if separator == "; " else " and "
        return Written(separator.join(first) + before_last + last if first else last)

    def count(self, number: int, noun: str) -> Written:
        return self.say("{n} {noun}", n=int(number), noun=noun + "s" * (number != 1))

    def span(self, values: Iterable[float]) -> Written:
        low, *_, high = sorted([*map(int, values)] * 2)
        return self.value(low) if low == high else self.say("{low}–{high}", low=low, high=high)

    def table(self, columns: Mapping[str, Sequence[str]]) -> Written:
        """Its headings and cells are already written."""
        rows = list(zip(*([name, *cells] for name, cells in columns.items()), strict=True))
        if self.latex:
            head, *body = (" & ".join(row) + r" \\" for row in rows)
            start = rf"\begin{{center}}\begin{{tabular}}{{{'l' * len(columns)}}}"
            lines = [start, rf"{head} \hline", *body, r"\end{tabular}\end{center}"]
        else:
            widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
            lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return Written("\n".join(lines))

    def cite(self, key: str) -> Written:
        if key not in self.cited:
            self.cited.append(key)
        return Written(rf"\cite{{{key}}}" if self.latex else f"[{self.cited.index(key) + 1}]")

    def references(self) -> list[str]:
        """The numbered list, which LaTeX makes for itself."""
        numbered = (f"[{k}] {WORKS[key].short()}." for k, key in enumerate(self.cited, 1))
        return [] if self.latex else ["\n".join(numbered)]

    def _typeset(self, text: str) -> str:
        for plain, command in _COMMANDS.items() if self.latex else ():
            text = text.replace(plain, command)
        return text
