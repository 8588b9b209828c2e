"""The layouts in which people hold rule tables, turned into ours: root first, counted from 0."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rhm_theory.grammars.tables import listed as items_of
from rhm_theory.model import Model
from rhm_theory.sizes import MAX_TUPLE_SIZE
from rhm_theory.support.inputs import (
    Array,
    InputError,
    RaggedError,
    integer_array,
    one_of,
    whole_number,
)
from rhm_theory.tuples import unpack_tuples

_ORDER_OPTION = 'order="root-first" or order="leaves-first" (--rule-order)'


class NotAnRHMError(InputError):
    """The tables may be a layered grammar."""


@dataclass(frozen=True)
class Layout:
    """What the user has said about the tables. None is "not said"."""

    v: int | Sequence[int] | None = None
    order: str | None = None
    first_symbol: int | None = None
    s: int | None = None
    assume_ours: bool = True
    """Whether our conventions settle a doubt. They do not for a file of unknown origin."""


def read(raw: Any, layout: Layout, **model_options: Any) -> tuple[Model, tuple[Array, ...]]:
    listed, conventional = _levels(raw, layout)
    tables = [_table(table, index, layout.s) for index, table in enumerate(listed)]
    tables = tables[::-1] if _leaves_first(tables, layout, conventional) else tables
    if len(tables[0]) == 1 or any(x.ndim == 3 and x.shape[2] == 1 for x in tables):
        raise NotAnRHMError(
            "An RHM has at least 2 classes, and rules of at least 2 symbols. Make a LayeredGrammar."
        )
    first = whole_number("first_symbol", layout.first_symbol or 0, 0, 1)
    tables = [table - first for table in tables]
    v = layout.v if layout.v is not None else _vocabularies(tables)
    if any(table.ndim == 2 for table in tables):
        tables = _unpacked(tables, v, layout.s)
    _, m, s = zip(*(table.shape for table in tables), strict=True)
    model = Model(v, m, s, len(tables), len(tables[0]), **model_options)
    _require_first_symbol(tables, layout)
    return model, tuple(tables)


def read_ragged(raw: Any, layout: Layout) -> tuple[list[Any], bool]:
    """Lists of any shape, root first and counted from 0; and whether they came leaves first."""
    listed, conventional = _levels(raw, layout)
    first, tables, spans = whole_number("first_symbol", layout.first_symbol or 0, 0, 1), [], []
    for index, table in enumerate(listed):
        name = f"The rules of table {index}"
        rules = [[integer_array(name, x) for x in items_of(name, y)] for y in items_of(name, table)]
        symbols = np.concatenate([np.zeros(0, int), *(x.ravel() for own in rules for x in own)])
        tables.append([[x - first for x in own] for own in rules])
        span = [symbols.min(), symbols.max()] if len(symbols) else [0, 0]
        spans.append(np.full((max(1, len(rules)), 1, 2), span, int))  # all that the checks read
    _require_first_symbol(spans, layout)
    reverse = _leaves_first(spans, layout, conventional)
    return tables[::-1] if reverse else tables, reverse


def _require_first_symbol(tables: list[Array], layout: Layout) -> None:
    in_doubt = layout.first_symbol is None and (not layout.assume_ours or layout.v is None)
    if in_doubt and all(table.min() > 0 for table in tables):
        raise InputError(
            "No rule has the symbol 0, so symbols may be counted from 1. "
            "Give first_symbol=1 or first_symbol=0 (--first-symbol)."
        )


def _levels(raw: Any, layout: Layout) -> tuple[list[Any], bool]:
    """The tables as they are listed, and whether our conventions settle a doubt on their order."""
    conventional = layout.assume_ours
    if isinstance(raw, Mapping):
        numbers, listed = _numbered(raw)
        bare_keys = all(str(key).strip().isdigit() for key in raw)
        conventional = numbers[0] == 0 and (conventional or bare_keys)
    else:
        listed = list(raw) if isinstance(raw, Iterable) and not isinstance(raw, str) else []
    if not listed:
        raise InputError("There are no rule tables. Give a list or dict with one for each level.")
    return listed, conventional


def _leaves_first(tables: list[Array], layout: Layout, conventional: bool) -> bool:
    if layout.order is not None:
        return one_of("order", layout.order, ("root-first", "leaves-first")) == "leaves-first"
    if len(tables) == 1:
        return False
    forward, backward = _fits(tables, layout), _fits(tables[::-1], layout)
    if backward and not forward:
        raise InputError(
            f"Tables for {[len(table) for table in tables]} parents look as if the leaves come "
            f"first. Say which comes first, with {_ORDER_OPTION}."
        )
    if backward and not conventional:
        raise InputError(
            "These tables make a grammar with the root first and another with the leaves first. "
            f"Say which is meant, with {_ORDER_OPTION}."
        )
    return False


def _numbered(raw: Mapping[Any, Any]) -> tuple[list[int], list[Any]]:
    """The numbers in a dict's keys, such as 0 or "level_0", and its values in their order."""
    found = [re.fullmatch(r"\D*(\d{1,6})\s*", str(key)) for key in raw]
    by_number = {int(hit[1]): value for hit, value in zip(found, raw.values(), strict=True) if hit}
    numbers = sorted(by_number)
    if not raw or numbers not in (list(range(len(raw))), list(range(1, len(raw) + 1))):
        raise InputError(f"The keys {list(raw)[:8]} do not count up. Number them from 0.")
    return numbers, [by_number[number] for number in numbers]


def _table(raw: Any, index: int, s: int | None) -> Array:
    if isinstance(raw, Mapping):
        raw = _numbered(raw)[1]
    try:
        table = integer_array(f"Table {index}", raw).astype(np.int64)
    except RaggedError as error:
        raise NotAnRHMError(f"{error} Or make a LayeredGrammar.") from None
    if table.ndim == 2 and s is None:
        raise InputError(
            f"Table {index} has shape {table.shape}, not (parents, m, s). If each tuple is packed "
            "into one base-v integer, give the tuple size s (-s)."
        )
    if table.ndim not in (2, 3) or table.size == 0:
        raise InputError(f"Table {index} has shape {table.shape}. Give it as (parents, m, s).")
    return table


def _fits(tables: list[Array], layout: Layout) -> bool:
    """Whether every table below the first has a row for each symbol of the one above."""
    if isinstance(layout.v, int):
        return all(len(table) == layout.v for table in tables[1:])
    if layout.v is not None and np.ndim(layout.v):
        return [len(table) for table in tables[1:]] == list(layout.v)[:-1]
    first = layout.first_symbol or 0
    return all(
        table.ndim == 2 or table.max() - first < v
        for table, v in zip(tables, _vocabularies(tables), strict=True)
    )


def _vocabularies(tables: list[Array]) -> list[int]:
    """The next table's rows count a level's symbols; nothing but v counts the tokens."""
    counts = [len(table) for table in tables[1:]]
    if len(set(counts)) == 1:
        return [*counts, counts[-1]]
    if tables[-1].ndim == 2:
        raise InputError("Packed tuples do not show the number of tokens. Give v (-v).")
    return [*counts, int(tables[-1].max()) + 1]


def _unpacked(tables: list[Array], v: Any, s: int | None) -> list[Array]:
    size = whole_number("s", s, 2, MAX_TUPLE_SIZE)
    bases = [whole_number("v", x, 2) for x in np.resize(v, len(tables))]
    unpacked = []
    for table, base in zip(tables, bases, strict=True):
        if table.ndim == 2 and not 0 <= table.min() <= table.max() < base**size < 2**63:
            raise InputError(
                f"Packed tuples run from {table.min()} to {table.max()}, outside 0 to "
                f"min(v^s, 2^63) − 1 for v = {base}, s = {size}. Check v and s."
            )
        unpacked.append(unpack_tuples(table, base, size) if table.ndim == 2 else table)
    return unpacked
