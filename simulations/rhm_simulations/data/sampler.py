"""Drawing inputs from a grammar."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numba
import numpy as np

from rhm_simulations.data.expand import SCRATCH_BYTES, expand, scratch
from rhm_simulations.data.rewrite import Tables, rewrite, tables_of
from rhm_simulations.data.urn import MAX_POPULATION, draw_without_replacement
from rhm_simulations.seeds import derive_seed, generator
from rhm_theory.feasibility import p_max_capped, require_distinct
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.grammar import Grammar
from rhm_theory.grammars.sources import (
    any_grammar,
    require_grammar,
)
from rhm_theory.support.inputs import Array, InputError, whole_number
from rhm_theory.support.memory import require_memory
from rhm_theory.support.reprs import short_repr
from rhm_theory.units import span

_CHUNK_TOKENS = 2**21
_NO_INDICES = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Sample:
    """Labelled inputs. Index it with a slice or an array to take some of them.

    Attributes
    ----------
    tokens
        int32, of shape (P, d).
    labels
        int64, of shape (P,).
    hidden
        If asked for, ``{level: symbols}`` for levels 1 (the patches' parents) to L − 1.
    lengths
        Where rules differ in length, the number of tokens in each string. The symbol v pads the
        rest of its row. An empty place of the sparse model is v too, and so at hidden levels.
    """

    tokens: Array
    labels: Array
    hidden: dict[int, Array] | None = None
    lengths: Array | None = field(default=None, kw_only=True, repr=False)

    __repr__ = short_repr

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice | Array) -> "Sample":
        hidden = self.hidden and {level: x[rows] for level, x in self.hidden.items()}
        lengths = None if self.lengths is None else self.lengths[rows]
        return Sample(self.tokens[rows], self.labels[rows], hidden, lengths=lengths)

    def symbols(self, level: int) -> Array:
        """The tokens for level 0, and the hidden symbols above that."""
        if level == 0:
            return self.tokens
        if level not in (self.hidden or {}):
            raise InputError(f"No symbols of level {level} were kept. Sample with hidden=True.")
        return (self.hidden or {})[level]


def sample(
    grammar: AnyGrammar,
    P: int,
    seed: int = 0,
    *,
    replace: bool = True,
    hidden: bool = False,
    threads: int | None = None,
) -> Sample:
    """Draw P inputs, in random order.

    Parameters
    ----------
    seed
        The same seed gives the same data for any number of threads.
    replace
        False gives P different inputs, every such set being equally likely. That needs an RHM
        with equally likely rules and no empty places.
    hidden
        Also return the hidden symbols.
    threads
        By default every core, or NUMBA_NUM_THREADS.
    """
    model = any_grammar(grammar).model
    P = whole_number("P", P)
    threads = whole_number(
        "threads", numba.config.NUMBA_NUM_THREADS if threads is None else threads
    )
    if not replace:
        require_distinct(model, P)
    row_bytes = 4 * model.d * (1 + hidden * (model.L if model.varying else 1)) + (
        8 if replace else 48
    )
    require_memory(
        P * row_bytes + min(P, threads) * SCRATCH_BYTES * model.d,
        f"A sample of P = {P:,} inputs of d = {model.d:,} tokens",
        "Lower P or L. Signal, noise and the one-step simulator work from counts at any P.",
    )
    if replace:
        return _expanded(grammar, P, derive_seed(seed, "inputs"), hidden=hidden, threads=threads)
    if (population := p_max_capped(model, MAX_POPULATION)) < MAX_POPULATION:
        indices = generator(seed, "inputs").choice(population, P, replace=False)
        return _expanded(grammar, P, 0, indices=indices, hidden=hidden, threads=threads)
    # Independent draws, given that they all differ, are a uniform draw without replacement.
    attempt = 0
    while True:
        key = derive_seed(seed, "inputs", attempt)
        data = _expanded(grammar, P, key, hidden=hidden, threads=threads)
        if _all_different(data.tokens):
            return data
        attempt += 1


def split(
    grammar: AnyGrammar,
    n_train: int,
    n_test: int,
    seed: int = 0,
    *,
    hidden: bool = False,
    threads: int | None = None,
) -> tuple[Sample, Sample]:
    """Draw a training and a test set with no input twice, within or across them."""
    n_train, n_test = whole_number("n_train", n_train), whole_number("n_test", n_test)
    model = any_grammar(grammar).model
    require_distinct(model, 1)
    if (room := p_max_capped(model, n_train + n_test)) < n_train + n_test:
        raise InputError(
            f"{n_train:,} training and {n_test:,} test inputs are more than the P_max = {room:,} "
            f"different inputs of this model. Ask for at most {room:,} in all."
        )
    data = sample(grammar, n_train + n_test, seed, replace=False, hidden=hidden, threads=threads)
    return data[:n_train], data[n_train:]


def sample_chunks(
    grammar: AnyGrammar, P: int, seed: int, *, replace: bool, hidden: bool
) -> Iterator[Sample]:
    """One sample of P inputs, a few megabytes at a time. Their order is not random."""
    model = grammar.model
    needed = (8 + SCRATCH_BYTES) * model.d
    require_memory(needed, f"One input of d = {model.d:,} tokens", "Lower L.")
    rows = max(1, _CHUNK_TOKENS // model.d)
    population = p_max_capped(model, MAX_POPULATION)
    if replace or population == MAX_POPULATION:
        key = derive_seed(seed, "inputs")
        for start in range(0, P, rows):
            yield _expanded(grammar, min(rows, P - start), key, first_row=start, hidden=hidden)
        return
    rng = generator(seed, "inputs")
    ranges = [(0, population, P)]  # halve the range of input numbers until its share is a chunk
    while ranges:
        start, size, count = ranges.pop()
        if count > rows:
            half = size // 2
            left, right = draw_without_replacement(np.array([half, size - half]), count, rng)
            ranges += [(start, half, int(left)), (start + half, size - half, int(right))]
        elif count:
            indices = start + rng.choice(size, count, replace=False)
            yield _expanded(grammar, count, 0, indices=indices, hidden=hidden)


def _expanded(
    grammar: AnyGrammar,
    P: int,
    key: int,
    *,
    hidden: bool,
    indices: Array = _NO_INDICES,
    first_row: int = 0,
    threads: int = 1,
) -> Sample:
    model = grammar.model
    edges = np.cumsum([0] + [min(model.d, span(model.levels[:k])) for k in range(1, model.L)])
    labels, tokens = np.empty(P, np.int64), np.empty((P, model.d), np.int32)
    symbols = np.empty((P, edges[-1] if hidden else 0), np.int32)
    lengths = np.empty(0 if model.standard else P, np.int64)
    fixed: Any = _flattened(require_grammar(grammar)) if model.standard else tables_of(grammar)
    rows = max(1, _CHUNK_TOKENS // model.d)

    def fill(start: int) -> None:
        part = slice(start, start + rows)
        filled = labels[part], tokens[part], symbols[part]
        if isinstance(fixed, Tables):
            room = np.empty((2, model.d + fixed.rules.shape[2]), np.int32)
            rewrite(fixed, np.uint64(key), first_row + start, *filled, lengths[part], room)
        else:
            numbers = np.uint64(model.n_classes), np.uint64(key), first_row + start
            expand(fixed[0], fixed[1], fixed[2], *numbers, indices[part], *filled, scratch(model.d))

    starts = range(0, P, rows)
    if threads == 1 or len(starts) == 1:
        list(map(fill, starts))
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, starts))
    by_level = {model.L - 1 - k: symbols[:, a:b] for k, (a, b) in enumerate(pairwise(edges))}
    return Sample(
        tokens, labels, by_level if hidden else None, lengths=lengths if model.varying else None
    )


def _flattened(grammar: Grammar) -> tuple[Array, Array, Array]:
    """The grammar as the three plain arrays that `expand` takes."""
    # Each table is padded to an even length, so that a pair of symbols is one aligned word.
    tables = [np.append(x, x.flat[: x.size % 2]) for x in grammar.rules]
    rows, offset, first = [], 0, 0
    for table, x in zip(tables, grammar.model.levels, strict=True):
        rows.append((x.m, x.s, offset, 2**32 % x.m, x.probabilities is not None, first))
        offset, first = offset + table.size, first + x.m
    return (
        np.array(rows, np.uint64),
        np.concatenate(tables).astype(np.int32),
        np.concatenate([level.weights().cumsum() for level in grammar.model.levels]),
    )


def _all_different(tokens: Array) -> bool:
    multipliers = np.random.default_rng(0).integers(2**31 - 1, size=(2, tokens.shape[1]))
    high, low = (np.einsum("ij,j->i", tokens, x.astype(np.int32) | 1) for x in multipliers)
    hashes = np.sort(high.astype(np.int64) * 2**32 + low)
    return bool(np.all(hashes[1:] != hashes[:-1])) or len(np.unique(tokens, axis=0)) == len(tokens)
