"""The best cross-entropy with which a token can be predicted from the tokens before it."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from rhm_theory.exact.token_means import exact_mean_loss
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.rules import Rules
from rhm_theory.grammars.sources import (
    Source,
    any_grammar,
    grammar_of,
    sizes_of,
)
from rhm_theory.grammars.strings import Strings, strings_for_means
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array, InputError, whole_number
from rhm_theory.support.memory import require_memory
from rhm_theory.support.sampled import Sampled, stderr_of
from rhm_theory.tuples import runs_of, tuple_keys
from rhm_theory.units import slots_of

MAX_PATHS = 10**7
MAX_SAMPLED_PATHS = 3 * 10**8
_PROMPT_PATHS = 2 * 10**7


def token_loss(
    source: Source,
    level: int | None = None,
    position: int = -1,
    *,
    grammars: int = 200,
    seed: int = 0,
) -> float:
    """L_ℓ = H(token | the tokens before it under its level-ℓ ancestor), in nats.

    No predictor that sees that context has a lower cross-entropy.

    A Grammar gives its exact value, from at most v m^ℓ paths; more than 10^7 are refused. An
    ambiguous grammar lists its strings or, past 50,000, gives a sampled mean with its `stderr`.

    A Model gives the mean over grammars. That is **exact** for the last token with its full
    context when rules are equally likely, and for a full model. Elsewhere no closed form is
    known, and it is a **Monte Carlo mean** of the exact values of `grammars` random grammars,
    with seeds from `seed` on, and has a `stderr`. So is a Family's.

    Parameters
    ----------
    level
        From 0, which is no context, to L. None is L: all the tokens before this one.
    position
        From 0 at the left, or from −1 at the right.
    """
    model = sizes_of(source)
    slots_of(model, position)
    level = model.L if level is None else whole_number("level", level, 0, model.L)
    if isinstance(source, AnyGrammar):
        return _grammar_loss(source, level, position)
    mean = exact_mean_loss(model, level, position)
    if mean is None:
        return Sampled.mean(sampled_losses(model, level, position, grammars, seed))
    return mean


def level_losses(grammar: AnyGrammar, position: int = -1) -> list[float]:
    """The exact L_0, ..., L_L of one grammar. The last is the floor of any predictor."""
    levels = range(any_grammar(grammar).model.L, -1, -1)  # the costliest is refused first
    return [_grammar_loss(grammar, level, position) for level in levels][::-1]


def token_losses(grammar: AnyGrammar, *, level: int | None = None, stderr: bool = False) -> Any:
    """The floor of any causal predictor at each position, H(token i | those before), in nats.

    The d floors sum to the entropy of the strings, which is ln P_max for the RHM. Where rules
    differ in length, the end of a string is predicted like a token, and padding after it adds 0.

    They are **exact** if the grammar has at most 50,000 parse trees, or if it is unambiguous and
    its paths number at most 2 × 10^7 over all positions. Otherwise they are **sampled**: the mean
    entropy of `next_token` on 256 to 8192 strings, depending on d.

    Parameters
    ----------
    level
        As for `token_loss`.
    stderr
        Return the floors and their standard errors, which are 0 where the floors are exact.
    """
    model = any_grammar(grammar).model
    level = model.L if level is None else whole_number("level", level, 0, model.L)
    if _by_paths(model):
        floors = _path_floors(grammar, level)
    else:
        strings, entropies = _entropies(grammar, level)
        floors = [strings.mean(column) for column in entropies.T]
    errors = np.array([stderr_of(floor) or 0.0 for floor in floors])
    return (np.array(floors), errors) if stderr else np.array(floors)


@lru_cache(maxsize=64)
def mean_floor(grammar: AnyGrammar, level: int) -> float:
    """The mean of `token_losses` over the places after the first, without padding after the end."""
    model = grammar.model
    if _by_paths(model):
        return float(token_losses(grammar, level=level)[1:].mean())
    strings, entropies = _entropies(grammar, level)
    total, counted = (
        entropies[:, 1:].sum(axis=1),
        counted_places(model, strings.tokens)[:, 1:].sum(axis=1),
    )
    if strings.probability is None:
        return Sampled.ratio(total, counted)
    return strings.mean(total) / strings.mean(counted)


def entropy(grammar: AnyGrammar) -> float:
    """Of the strings, in nats. It is exact or sampled, as `token_losses` is."""
    if _by_paths(grammar.model):
        return float(token_losses(grammar).sum())
    strings, entropies = _entropies(grammar, grammar.model.L)
    return strings.mean(entropies.sum(axis=1))


def counted_places(model: Sizes, tokens: Array) -> Array:
    """Whether each place counts in a loss. The first padding does: it says that the string ends."""
    counted = np.ones(tokens.shape, bool)
    if model.varying:
        counted[..., 1:] = tokens[..., :-1] != model.levels[-1].v
    return counted


@lru_cache(maxsize=64)
def _path_floors(grammar: AnyGrammar, level: int) -> list[float]:
    return [_grammar_loss(grammar, level, position) for position in range(grammar.model.d)]


def _by_paths(model: Sizes) -> bool:
    if model.ambiguous:
        return False
    return model.d * (count_paths(model, model.L) + 2000 * model.L) <= _PROMPT_PATHS


def sampled_losses(model: Sizes, level: int, position: int, grammars: int, seed: int) -> Array:
    """The exact L_ℓ of each of `grammars` random grammars."""
    count, first = whole_number("grammars", grammars, 1, 10**6), whole_number("seed", seed, 0)
    paths = _require_few_paths(model, level, position)
    if count * paths > MAX_SAMPLED_PATHS:
        raise InputError(
            f"A Monte Carlo mean over {count:,} grammars of {paths:,} paths each is past the limit "
            f"of {MAX_SAMPLED_PATHS:,} paths. Give at most {MAX_SAMPLED_PATHS // paths} grammars."
        )
    drawn = (grammar_of(model, first + k) for k in range(count))
    return np.array([_grammar_loss(grammar, level, position) for grammar in drawn])


def count_paths(model: Sizes, level: int, position: int = -1) -> int:
    """The most paths held at once. Paths with one context and one symbol are merged."""
    below, slots = model.levels[model.L - level :], slots_of(model, position)[model.L - level :]
    most = paths = below[0].parents if below else model.levels[-1].v
    contexts = 1
    for x, slot in zip(below, slots, strict=True):
        v, m = x.v + model.padded, -(-x.rules // x.parents) * x.layouts
        most = max(most, paths * m)
        contexts = min(contexts * v**slot, paths * m)
        paths = min(paths * m, contexts * v)
    return most


def _require_few_paths(model: Sizes, level: int, position: int) -> int:
    paths = count_paths(model, level, position)
    if paths > MAX_PATHS:
        raise InputError(
            f"The exact loss at level {level} sums over about 10^{math.log10(paths):.1f} paths, "
            f"past the limit of {MAX_PATHS:,}. Ask for a lower level, or for the mean over "
            "grammars of the last token's full context, which has a closed form."
        )
    require_memory(80 * paths, f"Summing over {paths:,} paths", "Ask for a lower level.")
    return paths


def _grammar_loss(grammar: AnyGrammar, level: int, position: int) -> float:
    model = grammar.model
    if model.ambiguous:
        at = whole_number("position", position, -model.d, model.d - 1) % model.d
        strings, entropies = _entropies(grammar, level)
        return strings.mean(entropies[:, at])
    _require_few_paths(model, level, position)
    steps = list(zip(grammar._placed, slots_of(model, position), strict=True))
    marginal = model.prior
    for rules, slot in steps[: model.L - level]:
        marginal = np.bincount(
            rules.children[:, slot], marginal[rules.parent] * rules.probability, rules.v
        )
    return _conditional_entropy(marginal, steps[model.L - level :])


@lru_cache(maxsize=16)
def _entropies(grammar: AnyGrammar, level: int) -> tuple[Strings, Array]:
    """The entropy of each token's exact law, in each of the grammar's strings or of a sample."""
    from scipy.special import entr

    from rhm_theory.exact.inference.posteriors import next_token

    strings = strings_for_means(grammar)
    return strings, entr(next_token(grammar, strings.tokens, level=level)).sum(axis=-1)


def _conditional_entropy(marginal: Array, steps: Sequence[tuple[Rules, int]]) -> float:
    """H(symbol | the left siblings met on the way down), from an ancestor with this marginal.

    Unless the grammar is ambiguous, the tokens before it determine those siblings.
    """
    p, symbol, context = marginal, np.arange(len(marginal)), np.zeros(len(marginal), np.int64)
    for rules, slot in steps:
        siblings = np.zeros(len(rules), np.int64)
        if slot:
            prefixes = tuple_keys(rules.children[:, :slot], rules.v)
            siblings = np.unique(prefixes, return_inverse=True)[1]
        outcomes = siblings * rules.v + rules.children[:, slot]
        path, rule = runs_of(rules.first[symbol], np.diff(rules.first)[symbol])
        keys = context[path] * ((siblings.max() + 1) * rules.v) + outcomes[rule]
        keys, merged = np.unique(keys, return_inverse=True)
        p = np.bincount(merged, p[path] * rules.probability[rule])
        longer, symbol = np.divmod(keys, rules.v)
        context = np.cumsum(np.diff(longer, prepend=longer[0]) > 0)
    of_context, occurs = np.bincount(context, p)[context], p > 0
    return float(p[occurs] @ (np.log(of_context[occurs]) - np.log(p[occurs])))
