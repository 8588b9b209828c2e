"""Printing: JSON for programs, and aligned text for people."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Row = Mapping[str, Any]


def emit(as_json: bool, content: Row, text: Iterable[str]) -> None:
    if as_json:
        print(json.dumps(_plain(content), allow_nan=False))
    else:
        for block in text:  # control characters in users' text would drive the terminal
            print("".join(x if x.isprintable() or x == "\n" else "?" for x in block))


def number(value: Any) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, str | bool):
        return str(value)
    if hasattr(value, "stderr") and value < math.inf:
        return f"{number(float(value))} +- {number(float(f'{value.stderr:.2g}'))}"
    if value == math.inf:
        return "infinite"
    if abs(value) < 1e12 and (abs(value) >= 1000 or value == int(value)):
        return f"{value:.0f}"
    return f"{value:.4g}"


def duration(seconds: float) -> str:
    if math.isnan(seconds):
        return "-"
    units = (("s", 1, 120), ("min", 60, 120), ("h", 3600, 72), ("days", 86400, math.inf))
    name, count = next((x, seconds / size) for x, size, most in units if seconds / size < most)
    return f"{number(float(f'{count:.2g}'))} {name}"


def table(rows: Sequence[Row], headings: Mapping[str, str]) -> str:
    """The keys of `headings` as columns, under its values."""
    cells = [list(headings.values()), *([number(row[key]) for key in headings] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    left = [any(isinstance(row[key], str) for row in rows) for key in headings]
    pad = [str.ljust if is_text else str.rjust for is_text in left]
    lines = ("  ".join(f(x, w) for f, x, w in zip(pad, row, widths, strict=True)) for row in cells)
    return "\n".join(f"  {line}".rstrip() for line in lines)


def facts(pairs: Mapping[str, str]) -> str:
    width = max(map(len, pairs))
    return "\n".join(f"  {name.ljust(width)}  {value}" for name, value in pairs.items())


def _plain(value: Any) -> Any:
    """JSON has no infinity or NaN, so they become null."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value
