"""The rows of a verdict table, and the criteria that they apply."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd
import scipy

SIGMAS = 4
"""An exact prediction fails beyond this many standard errors: by chance, 1 row in 16,000."""

HOLDS, NOT_SUPPORTED, UNDECIDED = "holds", "not supported", "undecided at these sizes"


class Verdict(NamedTuple):
    quantity: str
    prediction: float
    measurement: float
    stderr: float
    criterion: str
    verdict: str
    decisive: bool = False


def table_of(rows: Iterable[Verdict]) -> pd.DataFrame:
    """With the decisive comparison first."""
    return pd.DataFrame(sorted(rows, key=lambda row: not row.decisive), columns=Verdict._fields)


def decisive(row: Verdict) -> Verdict:
    """Mark the one comparison that decides its claim."""
    return row._replace(decisive=True)


def every(quantity: str, rows: Sequence[Verdict]) -> list[Verdict]:
    """One comparison made at many points, and a decisive row that counts those that fail.

    It suits exact predictions, which one counterexample refutes.
    """
    words = [row.verdict for row in rows if row.verdict != "skipped"]
    if not words:
        return [decisive(skipped(quantity, "nothing could be compared")), *rows]
    word = next((x for x in ("fail", "undecided") if x in words), "pass")
    count = Verdict(quantity, 0, words.count("fail"), math.nan, f"none of {len(words)}", word)
    return [decisive(count), *rows]


def within_error(
    quantity: str, prediction: float, measurement: float, stderr: float, at_least: float = 0
) -> Verdict:
    """For exact predictions. `at_least` is a deviation that is always allowed."""
    allowed = max(SIGMAS * stderr, at_least, 1e-9 * abs(prediction))
    criterion = f"within {SIGMAS} standard errors" + (f", or {at_least:g}" if at_least else "")
    passed = abs(measurement - prediction) <= allowed
    return Verdict(quantity, prediction, measurement, stderr, criterion, _word(passed))


def between(
    quantity: str,
    measurement: float,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    prediction: float = math.nan,
    stderr: float = math.nan,
) -> Verdict:
    """For claims that hold up to a factor or asymptotically. A missing measurement fails."""
    passed = low <= measurement <= high
    return Verdict(quantity, prediction, measurement, stderr, _range(low, high), _word(passed))


def interval(
    quantity: str,
    measurement: float,
    stderr: float,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    prediction: float = math.nan,
    freedom: float = math.inf,
) -> Verdict:
    """For a noisy measurement, whose standard error has this many degrees of freedom.

    It passes if the whole 95% interval lies between the limits, and fails if none of it does.
    Otherwise, or with no interval, it is undecided: poor data can neither earn nor refute a claim.
    """
    reach = stderr * scipy.special.stdtrit(min(freedom, 1e9), 0.975)
    least, most = measurement - reach, measurement + reach
    word = "fail" if most < low or least > high else "undecided"
    word = "pass" if low <= least and most <= high else word
    criterion = f"95% interval {_range(low, high)}"
    return Verdict(quantity, prediction, measurement, stderr, criterion, word)


def positive(quantity: str, measurement: float, stderr: float) -> Verdict:
    """For an effect whose sign is claimed, against the rival that there is none."""
    passed = measurement > 2 * stderr
    criterion = "above 0 by 2 standard errors"
    return Verdict(quantity, math.nan, measurement, stderr, criterion, _word(passed))


def skipped(quantity: str, reason: str) -> Verdict:
    """For what the model itself makes untestable."""
    return Verdict(quantity, math.nan, math.nan, math.nan, reason, "skipped")


def _word(passed: bool) -> str:
    return "pass" if passed else "fail"


def _range(low: float, high: float) -> str:
    if low == high:
        return f"exactly {low:.4g}"
    if math.isinf(low) or math.isinf(high):
        return f"at most {high:.4g}" if math.isinf(low) else f"at least {low:.4g}"
    return f"from {low:.4g} to {high:.4g}"
