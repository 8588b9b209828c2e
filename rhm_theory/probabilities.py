"""Unequal rule probabilities, kept as exact fractions."""

import math
from collections.abc import Iterable
from fractions import Fraction

from rhm_theory.support.inputs import InputError, real_number, scalar

MAX_RULES = 10_000


def checked_exponent(a: object) -> float:
    """Zipf's exponent, from a number or from text. Infinity leaves only the first rule."""
    if str(scalar(a)).strip().casefold() in ("inf", "infinity"):
        return math.inf
    try:
        return real_number("zipf", a, -1, 20)
    except InputError as error:
        raise InputError(f"{error} To use only the first rule, give inf.") from None


def zipf_probabilities(m: int, a: float) -> tuple[Fraction, ...]:
    """f_k ∝ k^-(1+a) for k = 1..m: exact for whole a and m ≤ 256, else to float precision."""
    if m > MAX_RULES:
        raise InputError(f"m = {m} is too large for Zipf's law. Give m of at most {MAX_RULES:,}.")
    if a.is_integer() and m <= 256:
        return _normalised([Fraction(k) ** -int(1 + a) for k in range(1, m + 1)])
    return _normalised([Fraction(k ** -(1 + a)) for k in range(1, m + 1)])


def checked_probabilities(values: object, m: int, level: int) -> tuple[Fraction, ...]:
    """The m probabilities of one level, from numbers or from text such as "2/3"."""
    name = f"The rule probabilities of level {level}"
    try:
        if not isinstance(values, Iterable):
            raise ValueError
        fractions = [simplest(value) for value in values]
    except (ValueError, ZeroDivisionError, OverflowError):
        raise InputError(f"{name}, {values!r}, are not numbers. Give a list of {m}.") from None
    if len(fractions) != m:
        raise InputError(f"{name} number {len(fractions)}, but m = {m}. Give one for each rule.")
    if min(fractions) <= 0:
        raise InputError(f"{name} include {float(min(fractions)):g}. Give positive values.")
    if abs(float(sum(fractions)) - 1) > 1e-5:
        raise InputError(f"{name} sum to {float(sum(fractions)):.7g}. Scale them to sum to 1.")
    return _normalised(fractions)


def simplest(value: object) -> Fraction:
    """Read the float nearest to 1/3 as 1/3."""
    text = str(scalar(value)).strip()
    if "/" in text:
        return Fraction(text)
    number = float(text)
    simple = Fraction(number).limit_denominator(10**6)
    return simple if float(simple) == number else Fraction(repr(number))


def nearest_fraction(value: float) -> Fraction:
    """A simple fraction if the float is one but for rounding errors, as a sum of floats may be."""
    simple = Fraction(value).limit_denominator(10**6)
    return simple if math.isclose(simple, value, rel_tol=1e-14) else Fraction(repr(float(value)))


def _normalised(weights: list[Fraction]) -> tuple[Fraction, ...]:
    total = sum(weights)
    return tuple(weight / total for weight in weights)
