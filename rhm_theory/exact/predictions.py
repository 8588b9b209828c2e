"""Signal, noise and P*: of one grammar, or as the mean over a model's grammars."""

import math
import sys
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from rhm_theory.exact import formulas
from rhm_theory.exact.moments import moments, sampled_moments
from rhm_theory.family import Family
from rhm_theory.feasibility import require_distinct
from rhm_theory.grammars.sources import Source, grammar_of, model_of, sizes_of
from rhm_theory.model import Model
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array, InputError, real_number, whole_number
from rhm_theory.support.sampled import Sampled
from rhm_theory.units import Place, Position, Unit


@overload
def signal(
    source: Source,
    *,
    unit: Unit = ...,
    position: Position = ...,
    level: int = ...,
    window: int | None = ...,
    exact: Literal[False] = ...,
) -> float: ...
@overload
def signal(
    source: Source,
    *,
    unit: Unit = ...,
    position: Position = ...,
    level: int = ...,
    window: int | None = ...,
    exact: bool,
) -> Fraction | float: ...
def signal(
    source: Source,
    *,
    unit: Unit = "patch",
    position: Position = None,
    level: int = 0,
    window: int | None = None,
    exact: bool = False,
) -> Fraction | float:
    """S = Σ_{μ,α} C(μ, α)², exactly.

    A Model gives the mean over grammars, (n_c − 1) λ^L / n_c² for tokens and
    (n_c − 1) λ^(L−1) / (n_c² m) for patches, at any position; sparsity lowers both. A grammar
    gives its own value. A Family gives a sampled mean, with its `stderr`.

    Parameters
    ----------
    unit
        "patch" or "token".
    position
        One position; None for the mean over all; or "summed" for the counts added up over all
        positions, as shared weights add them.
    level
        0 for the input; 1 to L − 1 for hidden symbols and their patches.
    window
        As for `joint`, where rules differ in length.
    exact
        Return a Fraction in place of a float.
    """
    place = Place(unit, position, level, window)
    if _is_sampled(source, exact):
        return Sampled.mean(sampled_moments(sizes_of(source), place)[0])
    return rounded(moments(source, place, exact).S, exact)


def noise(
    source: Source,
    P: ArrayLike,
    *,
    unit: Unit = "patch",
    position: Position = None,
    level: int = 0,
    window: int | None = None,
    replace: bool = True,
    exact: bool = False,
) -> Any:
    """E Σ (Ĉ − C)² over training sets of size P, exactly; a number or an array, as P is.

    It is (A − S) / P with replacement, times (P_max − P) / (P_max − 1) without. For the RHM
    A = 1 − 1/n_c, and in general A = E[1(μ is not empty) (1 − 2 π_y + Σ π²)] for the class y.
    The other arguments are those of `signal`.
    """
    model, place = sizes_of(source), Place(unit, position, level, window)
    if _is_sampled(source, exact):
        S, A = sampled_moments(model, place)
        return over_sizes(
            lambda size: Sampled.mean((A - S) * float(inverse_size(model, size, replace, exact))),
            P,
            exact,
        )
    found = moments(source, place, exact)
    return over_sizes(
        lambda size: (found.A - found.S) * inverse_size(model, size, replace, exact), P, exact
    )


@overload
def p_star(
    source: Source,
    *,
    unit: Unit = ...,
    position: Position = ...,
    level: int = ...,
    window: int | None = ...,
    replace: bool = ...,
    exact: Literal[False] = ...,
) -> float: ...
@overload
def p_star(
    source: Source,
    *,
    unit: Unit = ...,
    position: Position = ...,
    level: int = ...,
    window: int | None = ...,
    replace: bool = ...,
    exact: bool,
) -> Fraction | float: ...
def p_star(
    source: Source,
    *,
    unit: Unit = "patch",
    position: Position = None,
    level: int = 0,
    window: int | None = None,
    replace: bool = True,
    exact: bool = False,
) -> Fraction | float:
    """The P at which noise equals signal, exactly; infinite when the signal is zero.

    With replacement P₀ = (A − S) / S; without, P₀ P_max / (P_max − 1 + P₀). For a Model
    this is the P* of the mean signal, not the mean of its grammars' P*. The other arguments are
    those of `signal`.
    """
    model, place = sizes_of(source), Place(unit, position, level, window)
    if not replace:
        require_distinct(model, 1)
    if _is_sampled(source, exact):
        signals, squares = sampled_moments(model, place)
        return Sampled.ratio(squares - signals, signals)
    S, A = moments(source, place, exact)
    if S == 0:
        return math.inf
    value = (A - S) / S
    if not replace and (p_max := _population(model_of(model), value, exact)):
        value = formulas.p_star_without_replacement(value, p_max)
    return rounded(value, exact)


@overload
def p_star_asymptotic(source: Source, *, exact: Literal[False] = ...) -> float: ...
@overload
def p_star_asymptotic(source: Source, *, exact: bool) -> Fraction | float: ...
def p_star_asymptotic(source: Source, *, exact: bool = False) -> Fraction | float:
    """The law n_c m^L: the limit of P* + 1 as v → ∞, for patches and for tokens.

    With unequal rule probabilities, each level's m is replaced by 1 / Σ f_k².
    """
    model = model_of(source)
    collisions = math.prod((level.collision for level in model.levels), start=Fraction(1))
    return rounded(model.n_classes / collisions, exact)


def p_star_pooled(source: Source) -> float:
    """P_pooled = (P* + 1) √(2 / D), with D = (n_c − 1) × the number of patch positions.

    A learner that compares two patches over all classes and positions adds up D noisy entries.
    At this size the χ² distance of two patches that are not synonyms exceeds that of two synonyms
    by one standard deviation. P* is exact, for a Grammar or for a Model's mean signal; the
    separation is approximately 1, for equally likely rules and 1 ≪ v ≪ m^(L−1).
    """
    model = model_of(source)
    S = moments(source, Place(), False).S
    if S == 0:
        return math.inf
    entries = (model.n_classes - 1) * model.levels[-1].nodes
    unpooled = formulas.p_star(S, Fraction(model.n_classes)) + 1
    return float(rounded(unpooled * Fraction(math.sqrt(2 / entries)), exact=False))


def p_star_spread(
    model: Source,
    quantiles: Sequence[float] = (0.05, 0.5, 0.95),
    *,
    grammars: int = 200,
    seed: int = 0,
    unit: Unit = "patch",
    position: Position = None,
    level: int = 0,
    window: int | None = None,
    replace: bool = True,
) -> Array:
    """Quantiles of the exact P* of `grammars` random grammars, with seeds from `seed` on.

    Each quantile is the P* of one of those grammars, and may be infinite.
    """
    shares = [real_number("A quantile", q, -1e-12, 1 + 1e-12) for q in np.ravel(quantiles)]
    first = whole_number("seed", seed, 0)
    values = [
        p_star(
            grammar_of(sizes_of(model), first + k),
            unit=unit,
            position=position,
            level=level,
            window=window,
            replace=replace,
        )
        for k in range(whole_number("grammars", grammars, 1, 10**6))
    ]
    return np.asarray(np.quantile(values, np.clip(shares, 0, 1), method="inverted_cdf"))


def over_sizes(function: Callable[[Fraction], Any], P: ArrayLike, exact: bool) -> Any:
    """Apply `function` to each training-set size. A curve may be drawn between whole sizes."""
    sizes = np.asarray(P.tolist() if hasattr(P, "tolist") else P, dtype=object)
    values = [rounded(function(_size(size)), exact) for size in sizes.ravel()]
    if sizes.ndim == 0:
        return values[0]
    return np.array(values, dtype=object if exact else float).reshape(sizes.shape)


def _is_sampled(source: Source, exact: bool) -> bool:
    if exact and isinstance(source, Family):
        raise InputError("A Family's means are sampled. Leave exact out, or give one grammar.")
    return isinstance(source, Family)


def _size(P: Any) -> Fraction:
    if real_number("P", P, 0) < 1:
        raise InputError(f"P = {P} is less than one sample. Give a value of at least 1.")
    return Fraction(str(P))


def inverse_size(model: Sizes, P: Fraction, replace: bool, exact: bool) -> Fraction:
    """1/P, for the P with replacement that has the same noise."""
    if replace:
        return 1 / P
    require_distinct(model, math.ceil(P))
    p_max = _population(model_of(model), P, exact)
    return Fraction(formulas.finite_population(P, p_max) if p_max else 1) / P


def _population(model: Model, P: Fraction, exact: bool) -> int | None:
    """P_max, or None where it is too large to change a float."""
    negligible = model.log10_p_max > math.log10(math.ceil(P)) + 20
    return None if negligible and not exact else model.p_max


def rounded(value: Fraction, exact: bool) -> Fraction | float:
    if exact or isinstance(value, Sampled):
        return value
    if value and not sys.float_info.min < value < sys.float_info.max:
        power = math.log10(value.numerator) - math.log10(value.denominator)
        raise InputError(
            f"The result, about 10^{power:.0f}, is beyond the range of a float. "
            "Lower L or m, or call the function with exact=True."
        )
    return float(value)
