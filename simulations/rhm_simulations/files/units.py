"""The units of a table's results: fractions or percent, and nats or bits."""

import math
import re
import warnings

from rhm_simulations.files.delimited import Table, column_key
from rhm_simulations.files.foreign import error_fraction
from rhm_theory.support.inputs import InputError

PERCENT = re.compile(r"_?(%|percent|pct)$")
LOSS_UNIT = re.compile(r"(?:_in)?_(bits|nats)$")
_NUMBER = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*%?")
_CLEARLY_PERCENT = 2
"""A loss, or an error relative to chance, may lie between 1 and this."""


def shares(
    table: Table, name: str, cells: dict[int, str], percent: bool | None, *, accuracy: bool
) -> dict[int, float]:
    """The cells of the column `name`, by line number, as test errors between 0 and 1."""
    values = {}
    for line, text in cells.items():
        if not _NUMBER.fullmatch(text):
            message = f"{name} = {text!r} is not a number from 0 up. Correct it, or leave it empty."
            raise table.problem(line, message)
        values[line] = float(text.rstrip("% ").replace(",", "."))
    if percent is None:
        unmarked = [value for line, value in values.items() if not cells[line].endswith("%")]
        percent = _in_percent(table, name, unmarked, accuracy, len(unmarked) < len(values))
    errors = {}
    for line, value in values.items():
        try:
            share = error_fraction(name, value, percent=percent or cells[line].endswith("%"))
        except InputError as problem:
            raise table.problem(line, str(problem)) from None
        errors[line] = round(1 - share, 12) if accuracy else _tidy(share, value)
    return errors


def nats(table: Table, name: str, cells: dict[int, str], bits: bool | None) -> dict[int, float]:
    """The cells of the column of losses `name`, by line number. An infinite one has diverged."""
    if named := LOSS_UNIT.search(column_key(name)):
        bits = named[1] == "bits"
    losses = {}
    for line, text in cells.items():
        if text.endswith("%") or not (_NUMBER.fullmatch(text) or text.casefold() == "inf"):
            message = f"{name} = {text!r} is not a number from 0 up. Correct it, or leave it empty."
            raise table.problem(line, message)
        losses[line] = float(text.replace(",", ".")) * (math.log(2) if bits else 1)
    if losses and bits is None:
        message = f"{table.path}: {name} is read in nats. Give --nats or --bits to settle it."
        warnings.warn(message, stacklevel=2)
    return losses


def _tidy(share: float, value: float) -> float:
    """Undo the rounding error of a division by 100, and leave a fraction as it was written."""
    return share if share == value else round(share, 12)


def _in_percent(table: Table, name: str, values: list[float], accuracy: bool, mixed: bool) -> bool:
    """Values above 1 are percent; but a few among fractions are more likely to be slips."""
    if PERCENT.search(column_key(name)):
        return True
    above, small = sum(x > 1 for x in values), sum(0 < x <= 1 for x in values)
    by_name = column_key(name) == "terr"  # hierarchy-learning's, which is in percent
    few = small and (accuracy or small > 3 * above)
    if above and not by_name and (few or max(values) <= _CLEARLY_PERCENT):
        raise InputError(
            f"{table.path}: {above} value(s) of {name} are above 1, up to {max(values):g}, and "
            f"{small} lie between 0 and 1, so the unit is ambiguous. Use one unit, and give "
            "--percent or --fraction."
        )
    percent = by_name or above > 0
    if (percent and (above or small)) or (mixed and small):
        unit = "percent" if percent else "fractions"
        warnings.warn(
            f"{table.path}: values of {name} with no % sign are read as {unit}. "
            "Give --percent or --fraction to settle it.",
            stacklevel=2,
        )
    return percent
