"""How thresholds were defined and found, and what they were."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from rhm_simulations.search.crossings import INTERVAL
from rhm_simulations.search.thresholds import Threshold
from rhm_simulations.tasks.registry import task_named
from rhm_theory.model import Model
from rhm_theory.support.inputs import InputError
from rhm_validation.curves import threshold_table
from rhm_validation.provenance.series import Series
from rhm_validation.provenance.writer import Writer, Written

_MEAN = f"We give geometric means over {{over}}, with 95% {INTERVAL}."

Rows = Sequence[Mapping[str, Any]]
Results = Mapping[str, Rows]
"""The rows of `threshold_table`, by the id of their series."""


def threshold_rows(runs: pd.DataFrame, level: float | None, share: float | None) -> Results:
    results, options = defaultdict(list), runs["task"].map(lambda x: task_named(x).score.option)
    for name, other, value in (("level", "share", level), ("share", "level", share)):
        if value is None:
            continue
        if (rows := runs[options == name]).empty:
            raise InputError(f"{name} is for a task which no run has. Give {other}.")
        if (found := threshold_table(rows, **{name: value})).empty:
            raise InputError("These grammars' losses have no steps. Leave share out.")
        for row in found.astype(object).where(found.notna(), None).to_dict("records"):
            results[row["series_id"]].append(row)
    return results


def describe_thresholds(
    writer: Writer, results: Results, level: float | None, share: float | None
) -> Iterator[str]:
    rows = [row for own in results.values() for row in own]
    if level is not None:
        plain = all(x["model"].startswith("v=") for x in rows if x["step"] is None)
        yield _error_definition(writer, level, plain)
    if share is not None:
        yield _loss_definition(writer, share, None)
    if several := [x for x in rows if x["grammars"] > 1]:
        over = {"repeats" if x["origin"] == "given" else "grammars" for x in several}
        yield writer.say(_MEAN, over=" or ".join(sorted(over)))


def describe_search(writer: Writer, found: Threshold, series: Series) -> Iterator[str]:
    if found.step is None:
        yield _error_definition(writer, found.level, isinstance(series.model, Model))
    else:
        yield _loss_definition(writer, 1 - found.level, found.step)
    crossed = found.grammars.dropna(subset="threshold")
    yield writer.say(
        "Within its budget of runs, each search doubled or halved $P$ to bracket the threshold, "
        "and then bisected in log $P$"
        + (", which left the two sizes within a factor of {ratio}." if len(crossed) else "."),
        ratio=f"{(-(-100 * crossed['at_most'] // crossed['at_least'])).max() / 100:.2f}",
    )
    row = vars(found) | {"grammars": len(found.grammars), "step": None}
    if found.threshold is not None and len(found.grammars) > 1:
        yield writer.say(_MEAN, over="repeats" if series["origin"] == "given" else "grammars")
    yield from threshold_sentences(writer, [row])


def threshold_sentences(writer: Writer, rows: Rows) -> Iterator[str]:
    for row in rows:
        around = (
            " (95% interval {low} to {high})"
            if row["grammars"] > 1
            else " (between the sizes {low} and {high})"
        )
        yield writer.say(
            "The threshold"
            + " of step {step}" * (row["step"] is not None)
            + " of the mean curve" * (not row["grammars"])
            + " was {result}.",
            step=row["step"],
            result=_result(writer, row, around),
        )
        yield from [writer.value(row["note"])] * bool(row["note"])


def threshold_cells(writer: Writer, rows: Rows) -> dict[str, Written]:
    cells = {}
    for row in rows:
        around = " ({low}–{high})" if row["grammars"] > 1 else " (between {low} and {high})"
        note = f". {writer.value(row['note'])}" * bool(row["note"])
        heading = "threshold" + f" of step {row['step']}" * (row["step"] is not None)
        bounds = [
            writer.say(f"${sign}${{size}}", size=round(row[name]))
            for name, sign in (("at_least", "≥"), ("at_most", "≤"))
            if row["threshold"] is None and row[name] is not None
        ]
        cells[heading] = Written((", ".join(bounds) or _result(writer, row, around)) + note)
    return cells


def _error_definition(writer: Writer, level: float, plain: bool) -> str:
    return writer.say(
        "Thresholds are where the test error first falls to {level} of chance"
        + " (guessing the likeliest class, with both measured from the best possible error)"
        * (not plain)
        + ", interpolated log-log (errors floored at {floor}).",
        level=float(level),
        floor=level / 100,
    )


def _loss_definition(writer: Writer, share: float, step: int | None) -> str:
    return writer.say(
        "The threshold of step $ℓ$" + " = {step}" * (step is not None) + " is where the test loss "
        "has first gone a share {share} of the way from the optimum of level $ℓ − 1$ to that of "
        "level $ℓ$. It was interpolated log-log in the share that was left, floored at {floor}.",
        share=float(share),
        step=step,
        floor=(1 - share) / 100,
    )


def _result(writer: Writer, found: Mapping[str, Any], around: str) -> Written:
    """`around` is the template for the ends of an interval, if there is one."""
    sizes = ("threshold", "low", "high", "at_least", "at_most")
    known = {name: round(found[name]) for name in sizes if found[name] is not None}
    if "threshold" in known:
        return writer.say("{threshold}" + around * ("low" in known), **known)
    bounds = [f"{name.replace('_', ' ')} {size:,}" for name, size in known.items()]
    return writer.value("not found" + (f", and is {' and '.join(bounds)}" if bounds else ""))
