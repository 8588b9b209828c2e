"""Correlations without labels: between a token or a patch, and another token."""

import math
import statistics
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rhm_theory.exact.pair_means import PairMoments, mean_pair_moments, pair_seconds
from rhm_theory.exact.predictions import over_sizes, rounded
from rhm_theory.exact.transitions import (
    by_patch,
    centred,
    drop_rounding,
    slot_matrices,
    squared_norm,
    table_of,
)
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import (
    MEAN_GRAMMARS,
    Source,
    any_grammar,
    grammar_of,
    model_of,
    seeded_grammars,
    sizes_of,
)
from rhm_theory.model import Model
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array, InputError, whole_number
from rhm_theory.support.memory import require_memory
from rhm_theory.support.reprs import short_repr
from rhm_theory.support.sampled import Sampled
from rhm_theory.units import Site, Unit, span

_MEAN_SECONDS = 1.5
_DEFAULT_GRAMMARS, _MAX_STEPS = 20, 128**2


@dataclass(frozen=True, eq=False)
class PairCorrelation:
    """The exact statistics of μ, a token or a patch, and of a token b, in one grammar.

    Attributes
    ----------
    correlation
        C(μ, b) = P(μ, b) − P(μ) P(b), with a row for each μ as in `joint`.
    first, second
        P(μ) and P(b).
    level
        The level of the lowest node above both.
    """

    correlation: Array
    first: Array
    second: Array
    level: int

    __repr__ = short_repr

    @property
    def joint(self) -> Array:
        """P(μ, b)."""
        return np.asarray(self.correlation + np.outer(self.first, self.second))

    @property
    def signal(self) -> Any:
        """S = Σ C(μ, b)²."""
        return rounded(squared_norm(self.correlation), self.correlation.dtype == object)

    def noise(self, P: ArrayLike) -> Any:
        """E Σ (Ĉ − C)², exactly, for the sample covariance Ĉ of P ≥ 2 independent inputs.

        It is (A − S) / P + (B + S) / (P (P − 1)). With x and y the centred one-hot vectors,
        A = E |x|² |y|² and B = E |x|² E |y|².
        """
        return over_sizes(partial(_noise, self._moments()), P, self.correlation.dtype == object)

    @property
    def p_star(self) -> float:
        """The P at which the noise falls to the signal; infinite when the signal is zero."""
        return _crossing(self._moments())

    def _moments(self) -> PairMoments:
        x, y = (1 - 2 * p + p @ p for p in (self.first, self.second))
        A, B = x @ self.joint @ y, (x @ self.first) * (y @ self.second)
        return PairMoments(Fraction(A), Fraction(B), squared_norm(self.correlation))


def _noise(moments: PairMoments, P: Fraction) -> Fraction:
    if P < 2:
        raise InputError(f"A covariance needs two samples, and P = {P}. Give P ≥ 2.")
    A, B, S = moments
    return max(Fraction(0), (A - S) / P + (B + S) / (P * (P - 1)))


def _crossing(moments: PairMoments) -> float:
    """The root of noise(P) = S, a quadratic."""
    A, B, S = moments
    if S == 0:
        return math.inf
    root = Fraction(math.sqrt(A * A + 4 * S * (B - A + 2 * S)))
    return float(rounded((A + root) / (2 * S), exact=False))


def pair_correlation(
    grammar: AnyGrammar, first: int, second: int, *, unit: Unit = "token", exact: bool = False
) -> PairCorrelation:
    """The correlation of the token or patch at position `first` with the token at `second`.

    It is that of two children of their lowest common ancestor, carried down both branches by the
    slot matrices. Patches are numbered as patches, from 0 to d/s − 1. In the sparse model, the
    empty token and the empty patch count here, in the last row or column.
    """
    model = any_grammar(grammar).model
    site = Site.of(model, unit)
    left, right = site.slots(first), Site.of(model, "token").slots(second)
    size = sum(x.places * x.parents * x.v for x in model.levels) * (200 if exact else 16)
    require_memory(size, "The slot matrices of this grammar", "Lower v or L.")
    layers = grammar._placed
    if exact:
        layers = tuple(x.placed(root=k == 0, exact=True) for k, x in enumerate(grammar._layers))
    steps = [slot_matrices(rules, exact=exact) for rules in layers]
    fork = next((k for k, slot in enumerate(left) if slot != right[k]), model.L - 1)
    marginal = grammar._prior(exact)
    for k in range(fork):
        marginal = marginal @ steps[k][left[k]]

    rules, inside = layers[fork], fork == len(left)  # inside, the token is one of the patch's own
    rows = rules.patch if inside else rules.children[:, left[fork]]
    weights = marginal[rules.parent] * rules.weights(exact)
    shape = (len(rules.patches) if inside else rules.v, rules.v)
    both = table_of(rows, rules.children[:, right[fork]], weights, shape)
    p, q = both.sum(axis=1), both.sum(axis=0)
    C = drop_rounding(both - np.outer(p, q), both)
    for k in range(fork + 1, model.L):
        q, C = q @ steps[k][right[k]], drop_rounding(C @ centred(steps[k][right[k]]), C)
        if k < len(left):
            p, C = p @ steps[k][left[k]], drop_rounding(centred(steps[k][left[k]]).T @ C, C)
    if site.patch and not inside:
        p, C = by_patch(p[:, None], layers[-1], exact)[:, 0], by_patch(C, layers[-1], exact)
    return PairCorrelation(C, p, q, model.L - fork)


def pair_signal(
    source: Source, first: int, second: int, unit: Unit = "token", exact: bool = False
) -> Any:
    """S = Σ C(μ, b)² for the token or patch μ at `first` and the token b at `second`, exactly.

    A Model gives the mean over its grammars, for any sizes and rule probabilities, and a Grammar
    its own value. Positions are those of `pair_correlation`. `exact` returns a Fraction.
    For a sparse Model and for a Family the mean is sampled, and has a `stderr`.
    """
    if isinstance(source, AnyGrammar):
        return pair_correlation(source, first, second, unit=unit, exact=exact).signal
    if not (sizes_of(source).standard or exact):
        return Sampled.mean(_sampled_moments(source, first, second, unit)[:, 2])
    return rounded(mean_pair_moments(model_of(source), first, second, unit).S, exact)


def pair_noise(source: Source, P: int, first: int, second: int, unit: Unit = "token") -> float:
    """`PairCorrelation.noise`, or its mean over grammars where `pair_signal` takes that mean."""
    if isinstance(source, AnyGrammar):
        return float(pair_correlation(source, first, second, unit=unit).noise(P))
    if source.standard:
        return float(_noise(mean_pair_moments(model_of(source), first, second, unit), Fraction(P)))
    found = (PairMoments(*map(Fraction, x)) for x in _sampled_moments(source, first, second, unit))
    return Sampled.mean([float(_noise(x, Fraction(P))) for x in found])


def mean_pair_p_star(model: Sizes, first: int, second: int, unit: Unit = "token") -> float:
    """The P at which a pair's mean noise over grammars falls to its mean signal.

    It is exact for the RHM with no empty places, and otherwise sampled.
    """
    if model.standard:
        return _crossing(mean_pair_moments(model_of(model), first, second, unit))
    found = _sampled_moments(model, first, second, unit)
    size = _crossing(PairMoments(*map(Fraction, found.mean(axis=0))))
    return Sampled(size, Sampled.ratio(found[:, 0], found[:, 2]).stderr)


@lru_cache(maxsize=256)
def _sampled_moments(model: Sizes, first: int, second: int, unit: Unit) -> Array:
    drawn = (grammar_of(model, seed) for seed in range(MEAN_GRAMMARS))
    return np.array(
        [pair_correlation(x, first, second, unit=unit)._moments() for x in drawn], float
    )


def step_p_star(source: Source, level: int) -> float:
    """The P at which the last token's correlation with the nearest one at `level` shows."""
    if (pair := nearest_pairs(sizes_of(source)).get(level)) is None:  # a level of single children
        return math.inf
    if isinstance(source, AnyGrammar):
        return pair_correlation(source, *pair).p_star
    return mean_pair_p_star(source, *pair)


def mean_level_p_stars(model: Sizes, unit: Unit = "token") -> dict[int, float]:
    """`mean_pair_p_star` of the `nearest_pairs`, for as many of the lowest levels as are prompt.

    The model alone decides how many, so that the answer repeats.
    """
    seconds = pair_seconds(model_of(model)) if model.standard else 0.02 * model.L
    pairs = list(nearest_pairs(model, unit).items())[: int(_MEAN_SECONDS / seconds)]
    return {level: mean_pair_p_star(model, *pair, unit) for level, pair in pairs}


def step_size_law(model: Sizes, level: int, *, weight_sharing: bool) -> float | None:
    """The published size at which token prediction reaches L_ℓ; None where the laws do not apply.

    Without weight sharing it is `pair_p_star_asymptotic`, v m^(2ℓ−1) / (1 − f) (arXiv:2406.00048).
    With it, it is v m^(ℓ+1) / (1 − f) from ℓ = 2 on (arXiv:2505.07070); the first step is the
    same. Both are scaling laws, quoted second-hand, and leave a constant factor open.
    """
    level = whole_number("level", level, 1, model.L)
    if not _has_law(model):
        return None
    if not weight_sharing or level <= 2:
        return pair_p_star_asymptotic(model, level)
    return pair_p_star_asymptotic(model, 2) * float(model_of(model).levels[0].m) ** (level - 2)


def pair_p_star_asymptotic(model: Sizes, level: int) -> float:
    """P_ℓ = v m^(2ℓ−1) / (1 − f), with f = m / v^(s−1), to leading order in 1/v.

    It is the size at which tokens with a lowest common ancestor at `level` are seen to be
    correlated (Cagnetta and Wyart, arXiv:2406.00048), and is infinite when f = 1.
    It needs the uniform model with n_c = v: fewer classes leave stronger correlations.
    """
    level = whole_number("level", level, 1, model.L)
    if not _has_law(model):
        raise InputError(
            "The leading-order law is for equally likely rules, one v, m and s, and n_classes = v. "
            "Use pair_correlation(grammar, ...).p_star, which is exact for any grammar."
        )
    v, m, s = (getattr(model.levels[0], size) for size in "vms")
    if m >= v ** (s - 1):
        return math.inf
    return float(rounded(v * m ** (2 * level - 1) / (1 - Fraction(m, v ** (s - 1))), exact=False))


def _has_law(model: Sizes) -> bool:
    return isinstance(model, Model) and model.uniform and model.n_classes == model.v


def nearest_pairs(model: Sizes, unit: Unit = "token") -> dict[int, tuple[int, int]]:
    """{level: (first, second)}: the last token, and the nearest unit that it meets at a level."""
    size = 1 if Site.of(model, unit).patch is None else model.levels[-1].places
    distances = (span(model.levels[model.L - k :]) for k in range(model.L))
    return {
        level: ((model.d - 1 - distance) // size, model.d - 1)
        for level, distance in enumerate(distances, 1)
        if distance >= size and model.levels[-level].places > 1
    }


class _LevelFields(NamedTuple):
    level: int
    distance: int
    p_star: float
    p_star_asymptotic: float | None


class LevelThreshold(_LevelFields):
    """It unpacks as (level, distance, p_star, p_star_asymptotic)."""

    p_star_mean_signal: float | None = None
    """For a Model, the exact P at which the mean noise meets the mean `pair_signal`."""


def level_thresholds(
    source: Source, *, unit: Unit = "token", grammars: int = 20, seed: int = 0
) -> list[LevelThreshold]:
    """The P at which each level shows without labels, beside the leading-order law if it applies.

    The last token is paired with the nearest token or patch that it meets at each level. A
    Grammar gives its exact values; a Model gives their medians over `grammars` random grammars,
    and, as each row's attribute `p_star_mean_signal`, the exact threshold of the mean signal.
    That is None at the upper levels of a very deep model, where it would be slow.
    """
    model = sizes_of(source)
    count = whole_number("grammars", grammars) if source is model else 1
    if min(count, _DEFAULT_GRAMMARS) * model.L**2 > _MAX_STEPS:
        raise InputError(
            f"At L = {model.L}, the thresholds by level of {count:,} grammars take too long. Give "
            f"at most {_MAX_STEPS // model.L**2} (--grammars), or lower L."
        )
    drawn = seeded_grammars(source, count, seed).values()
    means = mean_level_p_stars(model, unit) if source is model else {}
    rows = []
    for level, pair in nearest_pairs(model, unit).items():
        row = LevelThreshold(
            level,
            span(model.levels[model.L - level + 1 :]),
            statistics.median(pair_correlation(x, *pair, unit=unit).p_star for x in drawn),
            step_size_law(model, level, weight_sharing=False),
        )
        row.p_star_mean_signal = means.get(level)
        rows.append(row)
    return rows
