"""Checked `Rules`, from lists of any shape or from a transition tensor."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rhm_theory.grammars.rules import Rules
from rhm_theory.probabilities import simplest
from rhm_theory.sizes import MAX_LEVELS, MAX_TUPLE_SIZE
from rhm_theory.support.inputs import Array, InputError, integer_array
from rhm_theory.tuples import tuple_keys

Names = Sequence[Sequence[str]]
"""The symbols' names, from the classes down to the tokens."""

MAX_RULES = 10**6


def merged_rules(parent: Array, children: Array, probability: Array, parents: int, v: int) -> Rules:
    """A tuple listed twice for one parent becomes one rule. One that never occurs is left out."""
    keys = tuple_keys(np.column_stack([parent, children + 1]), max(parents, v + 1))
    _, first, same = np.unique(keys, return_index=True, return_inverse=True)
    summed = np.zeros(len(keys))
    summed[first] = np.bincount(same, probability)
    kept = summed > 0
    arrays = parent[kept], children[kept][:, (children[kept] >= 0).any(axis=0)], summed[kept]
    for array in arrays:
        array.flags.writeable = False
    return Rules(*arrays, parents, v)


def listed(what: str, raw: Any) -> list[Any]:
    """The items of a list, an array or a tensor, or of a dict that is keyed 0, 1, 2, ..."""
    if isinstance(raw, Mapping):
        by_key = {str(key).strip(): value for key, value in raw.items()}
        if by_key.keys() != set(map(str, range(len(raw)))):
            raise InputError(f"{what} have the keys {list(raw)[:8]}. Number them from 0.")
        return [by_key[str(k)] for k in range(len(raw))]
    raw = raw.tolist() if hasattr(raw, "tolist") else raw
    if isinstance(raw, str) or not isinstance(raw, Iterable):
        raise InputError(f"{what} are {raw!r}. Give them as a list: [level][parent][rule].")
    return list(raw)


def law(what: str, values: Any, count: int) -> Array:
    """`count` probabilities. None makes them equal."""
    if values is None:
        return np.full(count, 1 / count)
    given = listed(what, values)
    try:
        found = np.array([x if type(x) is float else simplest(x) for x in given], float)
    except (ValueError, ZeroDivisionError, OverflowError):
        raise InputError(f"{what}, {values!r}, are not numbers. Give a list of {count}.") from None
    if len(found) != count:
        raise InputError(f"{what} number {len(found)}. Give {count}.")
    if not found.min() >= 0:
        raise InputError(f"{what} include {found.min():g}. Give values of at least 0.")
    if not abs(found.sum() - 1) <= 1e-5:
        raise InputError(f"{what} sum to {found.sum():.7g}. Scale them to sum to 1.")
    return found if abs(found.sum() - 1) < 1e-12 else found / found.sum()


def read_tables(
    rules: Any, probabilities: Any, v: int | None = None, names: Names | None = None
) -> tuple[Rules, ...]:
    """From [level][parent][rule], root first. Without `v`, the largest token counts the tokens."""
    tables = [listed("A level's rules", table) for table in listed("The rules", rules)]
    if not 0 < len(tables) <= MAX_LEVELS or not all(tables):
        raise InputError(f"Give from 1 to {MAX_LEVELS} levels, each with the rules of its symbols.")
    laws = [None] * len(tables) if probabilities is None else listed("Probabilities", probabilities)
    if len(laws) != len(tables):
        raise InputError(f"Probabilities are given for {len(laws)} levels. Give {len(tables)}.")
    layers = []
    for k, (table, given) in enumerate(zip(tables, laws, strict=True)):
        level = len(tables) - k
        parents = names[k] if names else [f"symbol {a} of level {level}" for a in range(len(table))]
        layers.append(_level(table, given, parents, len(tables[k + 1]) if level > 1 else v, level))
    return tuple(layers)


def _level(table: list[Any], given: Any, names: Sequence[str], v: int | None, level: int) -> Rules:
    laws = [None] * len(table) if given is None else listed("A level's probabilities", given)
    if len(laws) != len(table):
        raise InputError(
            f"Level {level} has probabilities for {len(laws)} symbols. Give a list for each of its "
            f"{len(table)}."
        )
    parent, tuples, probability = list[int](), list[list[Any]](), []
    for a, (name, own, weights) in enumerate(zip(names, table, laws, strict=True)):
        own = [listed(f"The children of {name}", x) for x in listed(f"The rules of {name}", own)]
        if not own or not all(0 < len(x) <= MAX_TUPLE_SIZE for x in own):
            raise InputError(
                f"{name} has no rules, or one of a length outside 1 to {MAX_TUPLE_SIZE}. Mend that."
            )
        probability.append(law(f"The probabilities of {name}", weights, len(own)))
        parent += [a] * len(own)
        tuples += own
        if len(tuples) > MAX_RULES:
            raise InputError(f"Level {level} has more than {MAX_RULES:,} rules. Use fewer.")
    symbols = integer_array(f"Level {level}", [x for children in tuples for x in children])
    if symbols.ndim != 1:
        raise InputError(f"A rule of level {level} holds lists. Give [level][parent][rule].")
    lengths = np.array([len(x) for x in tuples])
    v = int(symbols.max()) + 1 if v is None else v
    if len(bad := np.flatnonzero((symbols < 0) | (symbols >= min(v, 2**31 - 2)))):
        raise InputError(
            f"A rule of {names[np.repeat(parent, lengths)[bad[0]]]} has the symbol "
            f"{symbols[bad[0]]}, which is undefined: level {level - 1} has {v} symbols. Count them "
            "from 0, and give the root first."
        )
    children = np.full((len(tuples), lengths.max()), -1)
    children[np.arange(lengths.max()) < lengths[:, None]] = symbols
    return merged_rules(np.array(parent), children, np.concatenate(probability), len(table), v)


def read_tensor(tensor: Any) -> Rules:
    """From M[parent, first child, ..., last child]."""
    try:
        M = np.asarray(tensor.detach().cpu() if hasattr(tensor, "detach") else tensor, float)
    except (ValueError, TypeError):
        M = np.zeros(0)
    if M.ndim < 2 or len(set(M.shape)) > 1 or not M.size:
        raise InputError(
            f"The tensor has the shape {M.shape}. Give M[parent, left, right], of shape (v, v, v)."
        )
    rows = [law(f"The probabilities M[{a}]", row.ravel(), row.size) for a, row in enumerate(M)]
    parent, *children = np.nonzero(M)
    probability = np.reshape(rows, M.shape)[M != 0]
    return merged_rules(parent, np.stack(children, axis=1), probability, len(M), len(M))
