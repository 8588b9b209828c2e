"""The best cross-entropy with which a token can be predicted from the tokens before it."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import dropwhile

import numpy as np

from rhm_theory.exact.transitions import slot_matrices
from rhm_theory.feasibility import fills_tuples
from rhm_theory.grammars.grammar import Grammar, model_of, require_grammar
from rhm_theory.model import Level, Model
from rhm_theory.support.inputs import Array, InputError, whole_number
from rhm_theory.support.memory import require_memory
from rhm_theory.tuples import tuple_keys
from rhm_theory.units import digits

MAX_PATHS = 10**7
MAX_SAMPLED_PATHS = 3 * 10**8
MAX_CHAIN_SYMBOLS = 10_000


def token_loss(
    source: Model | Grammar,
    level: int | None = None,
    position: int = -1,
    *,
    grammars: int = 200,
    seed: int = 0,
) -> float:
    """L_ℓ = H(token | the tokens before it under its level-ℓ ancestor), in nats.

    No predictor that sees that context has a lower cross-entropy.

    A Grammar gives its exact value, from at most v m^ℓ paths; more than 10^7 are refused.

    A Model gives the mean over grammars. That is **exact** for the last token with its full
    context when rules are equally likely, and for a full model. Elsewhere no closed form is
    known, and it is a **Monte Carlo mean** of the exact values of `grammars` random grammars,
    with seeds from `seed` on. `rhm predict --task token` prints its standard error.

    Parameters
    ----------
    level
        From 0, which is no context, to L. None is L: all the tokens before this one.
    position
        From 0 at the left, or from −1 at the right.
    """
    model = model_of(source)
    level = model.L if level is None else whole_number("level", level, 0, model.L)
    if isinstance(source, Grammar):
        return _grammar_loss(source, level, position)
    mean = exact_mean_loss(model, level, position)
    if mean is None:
        return float(sampled_losses(model, level, position, grammars, seed).mean())
    return mean


def token_losses(grammar: Grammar, position: int = -1) -> list[float]:
    """The exact L_0, ..., L_L of one grammar. The last is the floor of any predictor."""
    levels = range(require_grammar(grammar).model.L, -1, -1)  # the costliest is refused first
    return [_grammar_loss(grammar, level, position) for level in levels][::-1]


def sampled_losses(model: Model, level: int, position: int, grammars: int, seed: int) -> Array:
    """The exact L_ℓ of each of `grammars` random grammars."""
    count, first = whole_number("grammars", grammars, 1, 10**6), whole_number("seed", seed, 0)
    paths = _require_few_paths(model, level, position)
    if count * paths > MAX_SAMPLED_PATHS:
        raise InputError(
            f"A Monte Carlo mean over {count:,} grammars of {paths:,} paths each is past the limit "
            f"of {MAX_SAMPLED_PATHS:,} paths. Give at most {MAX_SAMPLED_PATHS // paths} grammars."
        )
    drawn = (Grammar.random(model, first + k) for k in range(count))
    return np.array([_grammar_loss(grammar, level, position) for grammar in drawn])


def exact_mean_loss(model: Model, level: int, position: int = -1) -> float | None:
    """The mean of L_ℓ over grammars, or None where there is no closed form."""
    # Levels at the top that use every tuple leave independent, uniform symbols below them.
    depth = len(list(dropwhile(fills_tuples, model.levels)))
    if depth == 0:
        slots_of(model, position)
        return math.log(model.levels[-1].v)
    return mean_loss_bound(model, depth, position) if depth <= level else None


def mean_loss_bound(model: Model, level: int, position: int = -1) -> float | None:
    """The exact mean of L_ℓ if the ancestor were uniform, which bounds the true mean from above.

    It is None unless, below the ancestor, the token is the last and rules are equally likely.
    The context then leaves N equally likely candidates at each level, and L_ℓ = E ln N.
    """
    below, slots = model.levels[model.L - level :], slots_of(model, position)[model.L - level :]
    if any(x.probabilities or slot < x.s - 1 for x, slot in zip(below, slots, strict=True)):
        return None
    law = {below[0].parents if below else model.levels[-1].v: 1.0}
    for x in below:
        law = _next_candidates(law, x)
    return math.fsum(p * math.log(N) for N, p in law.items())


def _next_candidates(law: dict[int, float], level: Level) -> dict[int, float]:
    """N → 1 + Hypergeometric(v^s − 1, v − 1, mN − 1): the rules that start as the true one does."""
    if level.v > MAX_CHAIN_SYMBOLS:
        raise InputError(
            f"The mean token loss is limited to v ≤ {MAX_CHAIN_SYMBOLS:,}. Lower v = {level.v:,}."
        )
    alike, unlike, total = level.v - 1, level.v**level.s - level.v, np.zeros(level.v)
    for N, weight in law.items():
        low, terms = _hypergeometric(alike, unlike, level.m * N - 1)
        total[low : low + len(terms)] += weight * terms
    return {int(k) + 1: float(total[k]) for k in np.flatnonzero(total > 1e-20)}


@lru_cache(maxsize=512)
def _hypergeometric(alike: int, unlike: int, draws: int) -> tuple[int, Array]:
    """The fewest alike that can be drawn, and the probabilities from that number on."""
    low, high = max(0, draws - unlike), min(alike, draws)
    k, spare = np.arange(low, high), unlike - draws + low + 1
    ratios = np.log((alike - k) * (float(draws) - k) / (k + 1))
    ratios -= math.log(spare) + np.log1p((k - low) * (1 / spare))
    logs = np.concatenate([[0], np.cumsum(ratios)])
    terms = np.exp(logs - logs.max())
    return low, terms / terms.sum()


def slots_of(model: Model, position: int) -> list[int]:
    index = whole_number("position", position, -model.d, model.d - 1)
    return digits(index % model.d, model.levels)


def count_paths(model: Model, level: int, position: int = -1) -> int:
    """The most paths held at once. Paths with one context and one symbol are merged."""
    below, slots = model.levels[model.L - level :], slots_of(model, position)[model.L - level :]
    most = paths = below[0].parents if below else model.levels[-1].v
    contexts = 1
    for x, slot in zip(below, slots, strict=True):
        most = max(most, paths * x.m)
        contexts = min(contexts * x.v**slot, paths * x.m)
        paths = min(paths * x.m, contexts * x.v)
    return most


def _require_few_paths(model: Model, level: int, position: int) -> int:
    paths = count_paths(model, level, position)
    if paths > MAX_PATHS:
        raise InputError(
            f"The exact loss at level {level} sums over about 10^{math.log10(paths):.1f} paths, "
            f"past the limit of {MAX_PATHS:,}. Ask for a lower level, or for the mean over "
            "grammars of the last token's full context, which has a closed form."
        )
    require_memory(80 * paths, f"Summing over {paths:,} paths", "Ask for a lower level.")
    return paths


def _grammar_loss(grammar: Grammar, level: int, position: int) -> float:
    model = grammar.model
    _require_few_paths(model, level, position)
    steps = list(zip(grammar.rules, model.levels, slots_of(model, position), strict=True))
    marginal = np.full(model.n_classes, 1 / model.n_classes)
    for table, x, slot in steps[: model.L - level]:
        marginal = marginal @ slot_matrices(table, x, exact=False)[slot]
    return _conditional_entropy(marginal, steps[model.L - level :])


def _conditional_entropy(marginal: Array, steps: Sequence[tuple[Array, Level, int]]) -> float:
    """H(symbol | the left siblings met on the way down), from an ancestor with this marginal."""
    p, symbol, context = marginal, np.arange(len(marginal)), np.zeros(len(marginal), np.int64)
    for table, level, slot in steps:
        siblings = np.zeros(table.shape[:2], np.int64)
        if slot:
            prefixes = tuple_keys(table[..., :slot], level.v)
            siblings = np.unique(prefixes, return_inverse=True)[1].reshape(siblings.shape)
        outcomes = siblings * level.v + table[..., slot]
        keys = context[:, None] * ((siblings.max() + 1) * level.v) + outcomes[symbol]
        keys, merged = np.unique(keys.ravel(), return_inverse=True)
        p = np.bincount(merged, np.outer(p, level.weights()).ravel())
        longer, symbol = np.divmod(keys, level.v)
        context = np.cumsum(np.diff(longer, prepend=longer[0]) > 0)
    of_context, occurs = np.bincount(context, p)[context], p > 0
    return float(p[occurs] @ (np.log(of_context[occurs]) - np.log(p[occurs])))
