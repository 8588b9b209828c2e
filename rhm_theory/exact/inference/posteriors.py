"""The exact posterior of the class, of hidden symbols and of tokens, by belief propagation."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rhm_theory.exact.inference.charts import gathered
from rhm_theory.exact.inference.evidence import Evidence, checked_tokens
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.support.inputs import Array, InputError, whole_number
from rhm_theory.support.reprs import short_repr


@dataclass(frozen=True, eq=False)
class Posterior:
    """The outcome of `posterior`. Each array has the leading shape of the tokens.

    Attributes
    ----------
    classes
        P(class | evidence), of shape (..., n_c).
    tokens
        P(token | evidence), of shape (..., d, v), with one more column for an empty place.
    log_likelihood
        ln P(visible tokens), or ln Σ_x P(x) Π_i evidence[i, x_i]. Where it is −∞ the input is
        impossible, and its posteriors are NaN.
    """

    classes: Array
    tokens: Array
    log_likelihood: Array
    _given: tuple[AnyGrammar, Evidence] | None = field(default=None, kw_only=True, repr=False)

    __repr__ = short_repr

    @cached_property
    def hidden(self) -> dict[int, Array]:
        """``{level: P(symbol | evidence)}`` for levels 1 to L − 1, as (..., nodes, symbols)."""
        grammar, evidence = self._source()
        grammar.model.require_fixed("A node's posterior", "Use parse, for the likeliest tree.")
        found = gathered(grammar, evidence, lambda chart: chart.marginals(), 2)
        return dict(enumerate(found[-2::-1], 1))

    def sample(self, count: int = 1, seed: int = 0) -> Array:
        """Exact draws of the tokens, of shape (count, ..., d); −1 for an impossible input."""
        count, rng = (
            whole_number("count", count),
            np.random.default_rng(whole_number("seed", seed, 0)),
        )
        (drawn,) = gathered(*self._source(), lambda chart: [chart.sample(count, rng)], count)
        return np.moveaxis(drawn, -2, 0)

    def _source(self) -> tuple[AnyGrammar, Evidence]:
        if self._given is None:
            raise InputError("This Posterior does not know its grammar. Make it with posterior().")
        return self._given


def posterior(
    grammar: AnyGrammar,
    tokens: ArrayLike | None = None,
    *,
    mask: ArrayLike | None = None,
    evidence: ArrayLike | None = None,
) -> Posterior:
    """The best possible prediction of the class, of each hidden symbol and of each token, exactly.

    Parameters
    ----------
    tokens
        One input of shape (d,), or many of shape (..., d). A token of −1 is masked. Where rules
        differ in length the rows may have any width, and v pads a string that ends earlier.
    mask
        Booleans that broadcast to `tokens`; True masks that token too.
    evidence
        In place of `tokens`, the likelihood of each symbol in each place, of shape (..., d, v),
        as `corrupt` makes it.
    """
    if (tokens is None) == (evidence is None) or (tokens is None and mask is not None):
        raise InputError("Give either tokens, with or without a mask, or evidence.")
    if evidence is not None:
        known = Evidence.of_likelihoods(grammar, evidence)
    else:
        array = checked_tokens(grammar, tokens, lowest=-1)
        hide = False if mask is None else _checked_mask(mask, array.shape)
        known = Evidence.of_tokens(grammar, np.where(hide, np.int64(-1), array))
    found = gathered(grammar, known, lambda x: (x.classes, x.marginals()[-1], x.log_likelihood))
    if evidence is not None:  # `hidden` and `sample` must not see later changes to the user's array
        known = Evidence(known.values.copy(), known.symbols, known.shape)
    return Posterior(*found, _given=(grammar, known))


def next_token(grammar: AnyGrammar, tokens: ArrayLike, *, level: int | None = None) -> Array:
    """The exact law of every token given those before it, in one pass, of shape (..., d, v).

    Row i is the law of token i. It is NaN once the tokens before it are impossible, and a token
    of −1 is masked. With empty places or padding there is one more column, v. Where rules differ
    in length, that is the probability that the string has ended.

    Parameters
    ----------
    level
        Use only the earlier tokens under each token's ancestor of this level, from 0 to L.
    """
    known, model = Evidence.of_tokens(grammar, tokens), grammar.model
    if level is not None and whole_number("level", level, 0, model.L) < model.L:
        model.require_fixed("A level of context", "Leave level out.")
    depth = None if level is None or model.varying else int(level)
    return gathered(grammar, known, lambda chart: [chart.next_laws(depth)])[0]


def beliefs(grammar: AnyGrammar, tokens: ArrayLike) -> dict[int, Array]:
    """What a causal model can know of the hidden symbols, exactly: the target of belief probes.

    It is ``{level: P(token i's ancestor of that level | tokens 0 to i)}``, of shape
    (..., d, symbols), for levels 1 to L. Level L is the class.
    """
    known = Evidence.of_tokens(grammar, tokens)
    grammar.model.require_fixed("A token's ancestor", "Use next_token or posterior.")
    found = gathered(grammar, known, lambda chart: chart.beliefs(), grammar.model.L)
    return dict(enumerate(found[::-1], 1))


def _checked_mask(mask: ArrayLike, shape: tuple[int, ...]) -> Array:
    array = np.asarray(mask)
    try:
        if array.dtype == bool:
            return np.broadcast_to(array, shape)
    except ValueError:
        pass
    raise InputError(
        f"The mask has type {array.dtype} and shape {array.shape}. "
        f"Give booleans of shape {shape} or ({shape[-1]},)."
    )
