"""The synonymic sensitivity after one step of gradient descent."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rhm_theory.exact import formulas
from rhm_theory.exact.correlations import correlation, joint
from rhm_theory.exact.moments import label_norms, moments
from rhm_theory.exact.predictions import inverse_size, over_sizes
from rhm_theory.feasibility import require_synonyms
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import MEAN_GRAMMARS, Source, grammar_of, sizes_of
from rhm_theory.model import Model
from rhm_theory.support.inputs import Array, InputError
from rhm_theory.support.sampled import Sampled
from rhm_theory.units import Place, Site

_MOST_TABLES = 20_000


def one_step_sensitivity(
    source: Source,
    P: ArrayLike,
    *,
    position: int | None = 0,
    replace: bool = True,
    exact: bool = False,
) -> Any:
    """The synonymic sensitivity of a wide network after one gradient step on P samples.

    It is the mean of E |Ĉ_μ − Ĉ_μ'|² over two rules of one parent, over its mean for any two
    different patches. For the RHM, with M valid patches and equally likely rules, that is exactly

        1 / (1 + (P − 1) / (P* + 1) · M / (M − 1))  ≈  1 / (1 + P / P*).

    Both means are also over grammars: exactly for a Model, and sampled for a Family. Unequal or
    shared rules at the bottom level add a floor (see the theory page). With `position` None both
    means are over all positions too.
    """
    model = sizes_of(source)
    site = Site.of(model, "patch")
    site.slots(position or 0)
    require_synonyms(model, 1)
    if isinstance(model, Model):
        S, A = moments(source, Place(position=position), exact)
        x, layouts = model.levels[-1], model.levels[-1].layouts
        counts = x.rules * layouts, x.m * layouts, x.collision / layouts
    else:
        seeds = range(1 if isinstance(source, AnyGrammar) else MEAN_GRAMMARS)
        if exact and len(seeds) > 1:
            raise InputError("A Family's means are sampled. Leave exact out, or give one grammar.")
        if position is None and site.positions * len(seeds) > _MOST_TABLES:
            raise InputError(f"A mean over {site.positions:,} positions takes too long. Give one.")
        places = range(site.positions) if position is None else [position]
        grammars = (grammar_of(source, k) for k in seeds)
        changes = np.array([sum(_changes(x, at, exact) for at in places) for x in grammars])

    def at(size: Fraction) -> Fraction | float:
        inverse = inverse_size(model, size, replace, exact)
        if not isinstance(model, Model):
            share = inverse if exact else float(inverse)
            near, far = (changes @ [1 - share, share]).T
            return Sampled.ratio(near, far) if len(near) > 1 else Fraction(near[0] / far[0])
        if inverse == S == 0:
            raise InputError(
                "With no signal and all P_max inputs the step is zero, so the sensitivity is 0/0. "
                "Give a smaller P."
            )
        return Fraction(formulas.sensitivity(inverse, S / A, *counts))

    return over_sizes(at, P, exact)


def _changes(grammar: AnyGrammar, position: int, exact: bool) -> Array:
    """Half the mean squared change, as [synonyms, any two] × [signal part, noise part].

    E |Ĉ_μ − Ĉ_μ'|² = (1 − 1/P) |C_μ − C_μ'|² + (A_μ + A_μ') / P, with A_μ the share of A at μ.
    """
    C = correlation(grammar, position=position, exact=exact)
    A = joint(grammar, position=position, exact=exact) @ label_norms(grammar._prior(exact))

    def parts(rows: Array) -> list[Any]:
        spread = C[rows] - C[rows].sum(axis=0) / len(rows)
        return [(spread * spread).sum() / (len(rows) - 1), A[rows].sum() / len(rows)]

    near = np.array([parts(rows) for rows in grammar._layers[-1].synonyms()])
    return np.array([near.sum(axis=0) / len(near), parts(np.arange(len(C)))])
