"""The thresholds of lazy networks."""

import math
from typing import Any

import rhm_theory as rhm
from rhm_cli.output import table
from rhm_cli.predictions import Part
from rhm_theory.exact.lazy import LazyCurve
from rhm_theory.feasibility import is_full, require_full
from rhm_theory.grammars.sources import Source, model_of, sizes_of

_LEVELS = (0.7, 0.5, 0.1)
_PROMPT_D = {"cnn": 25, "shallow": 32}
_LOW_LEVEL = (
    "The size for an error of 0.1 can be too small. At v = m = 3, L = 3 the error measured there "
    "was 0.13 on average, and up to 0.19 for one grammar."
)


def lazy_thresholds(source: Source, asked: bool) -> Part:
    """For a full model. Unless they were `asked` for, only those that are quick to find."""
    if asked:
        require_full(model_of(source), "The theory of lazy networks")
    if not is_full(sizes_of(source)):
        return Part({"lazy": None}, [])
    model = model_of(source)
    rows: list[dict[str, Any]] = []
    left_out = {}
    for kernel, prompt_d in _PROMPT_D.items():
        if model.d > prompt_d and not asked:
            left_out[kernel] = f"It is slow, or out of reach, at d > {prompt_d}. Try --lazy."
            continue
        try:
            curve = LazyCurve(source, kernel)
        except rhm.InputError as error:
            left_out[kernel] = str(error)
            continue
        for level in _LEVELS:
            P = curve.threshold(level)
            reached = P < math.inf
            share = P / model.p_max if reached else None
            row = {"kernel": kernel, "level": level, "reached": reached}
            rows.append({**row, "threshold": P, "share_of_p_max": share})
    text = ["\nLazy networks (regression with their NTK; approximate, with nothing fitted):"]
    if rows:
        shown = [x if x["reached"] else {**x, "threshold": "never"} for x in rows]
        headings = {"kernel": "kernel", "level": "relative error", "threshold": "P"}
        text.append(table(shown, {**headings, "share_of_p_max": "P / P_max"}))
    note = _LOW_LEVEL if any(x["reached"] and x["level"] <= 0.1 for x in rows) else None
    text += [f"  {note}"] if note else []
    text += [f"  No {kernel} kernel. {reason}" for kernel, reason in left_out.items()]
    found = {"method": "approximate", "thresholds": rows, "left_out": left_out, "note": note}
    return Part({"lazy": found}, text)
