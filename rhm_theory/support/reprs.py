"""Results as one short line, and as HTML for a notebook."""

from html import escape
from typing import Any

import numpy as np


def short_repr(result: Any) -> str:
    """For a dataclass: its arrays by their shapes, and its floats to five digits."""
    shown = (name for name, each in result.__dataclass_fields__.items() if each.repr)
    parts = (f"{name}={_short(getattr(result, name))}" for name in shown)
    return f"{type(result).__name__}({', '.join(parts)})"


def as_html(result: object, table: Any) -> str:
    """The result's repr, above a DataFrame less its empty columns. All text is escaped."""
    shown = table.dropna(axis="columns", how="all").to_html(
        index=False, max_rows=20, na_rep="", float_format="{:.5g}".format
    )
    # These classes keep a notebook from reading a user's dollar signs as mathematics.
    plain = "tex2jax_ignore mathjax_ignore"
    heading = f"<p><code>{escape(repr(result))}</code></p>"
    return f'<div class="{plain}">{heading}{shown if len(table) else ""}</div>'


def _short(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.ndim:
        return f"<array {' × '.join(map(str, value.shape))}>"
    if isinstance(value, list | dict) and value:
        return f"<{type(value).__name__} of {len(value)}>"
    if isinstance(value, np.ndarray | np.generic):
        return _short(value.item())
    return f"{value:.5g}" if isinstance(value, float) else repr(value)
