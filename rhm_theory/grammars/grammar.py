"""One draw of all the rules."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rhm_theory.grammars import draw, files, layouts, published
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.rules import Rules
from rhm_theory.model import Model
from rhm_theory.support.inputs import Array, InputError, integer_array, whole_number
from rhm_theory.support.storage import PathLike, naming
from rhm_theory.tuples import tuple_keys


@dataclass(frozen=True, eq=False, repr=False)
class Grammar(AnyGrammar):
    """The rules of one Random Hierarchy Model. Make one with the class methods.

    Attributes
    ----------
    model
        Its sizes and rule probabilities.
    rules
        One read-only table a level, root first. ``rules[k][a, j]`` is the j-th tuple of symbol a.
    """

    model: Model
    rules: tuple[Array, ...]

    def __post_init__(self) -> None:
        tables = tuple(integer_array("A rule table", t).astype(np.int64) for t in self.rules)
        shapes = [(level.parents, level.m, level.s) for level in self.model.levels]
        if (found := [table.shape for table in tables]) != shapes:
            raise InputError(
                f"The rule tables have shapes {found}, but {self.model} needs {shapes}. "
                "Give one (parents, m, s) table a level, root first."
            )
        for index, (table, level) in enumerate(zip(tables, self.model.levels, strict=True)):
            _check_table(table, level.v, index)
            table.flags.writeable = False
        object.__setattr__(self, "rules", tables)

    @classmethod
    def random(cls, model: Model, seed: int = 0) -> "Grammar":
        """Draw each level's rules uniformly from the tuples, without replacement."""
        if not isinstance(model, Model):
            raise InputError(
                f"Grammar.random takes a Model, and got a {type(model).__name__}. "
                "For a Family, use LayeredGrammar.random."
            )
        rules, drawn = draw.random_rules(model, _generator(seed)), object.__new__(cls)
        for table in rules:
            table.flags.writeable = False
        vars(drawn).update(model=model, rules=rules)  # checking them costs as much as drawing them
        return drawn

    @classmethod
    def uncorrelated(cls, model: Model, seed: int = 0) -> "Grammar":
        """Draw rules in which every parent has every symbol equally often in every slot.

        No token then says anything about the class, nor does any patch when L > 1. Such rules
        exist, for any s, exactly when v divides m.
        """
        return cls(model, draw.uncorrelated_rules(model, _generator(seed)))

    @classmethod
    def from_published_seed(cls, model: Model, seed: int, *, code: str) -> "Grammar":
        """The grammar that "random-hierarchy-model" or "hierarchy-learning" draws from `seed`."""
        return cls(model, published.replay(model, seed, code))

    @classmethod
    def from_rules(
        cls,
        tables: Any,
        v: int | Sequence[int] | None = None,
        *,
        order: str | None = None,
        first_symbol: int | None = None,
        s: int | None = None,
        zipf: float | Mapping[int, float] | None = None,
        probabilities: Mapping[int, Sequence[float]] | None = None,
    ) -> "Grammar":
        """Make a grammar from tables of shape (parents, m, s).

        Parameters
        ----------
        tables
            A list or dict of lists, arrays or tensors. Lists, and dicts keyed from 0, are root
            first and count symbols from 0, unless the options say otherwise.
        v
            The number of symbols. By default the tables' shapes give it.
        order
            "root-first" or "leaves-first". A dict keyed from 1 needs it.
        first_symbol
            0 or 1.
        s
            The tuple size, when each tuple is packed into one base-v integer.
        zipf, probabilities
            As for `Model`.
        """
        layout = layouts.Layout(v=v, order=order, first_symbol=first_symbol, s=s)
        return cls(*layouts.read(tables, layout, zipf=zipf, probabilities=probabilities))

    @classmethod
    def load(
        cls,
        path: PathLike,
        *,
        v: int | Sequence[int] | None = None,
        order: str | None = None,
        first_symbol: int | None = None,
        s: int | None = None,
    ) -> "Grammar":
        """Read a file written by `save`, or bare tables in JSON or .npz.

        Bare tables take the options of `from_rules`, and need them where two readings fit.
        """
        layout = layouts.Layout(v=v, order=order, first_symbol=first_symbol, s=s)
        content = files.read(path)
        with naming(path):
            return cls(*files.interpret(content, layout))

    def save(self, path: PathLike) -> None:
        """Write the grammar as versioned JSON, or as arrays if the name ends in .npz."""
        files.write(path, self.model, self.rules)

    def _as_json(self) -> str:
        return files.as_json(self.model, self.rules)

    @cached_property
    def _layers(self) -> tuple[Rules, ...]:
        return tuple(map(Rules.of_table, self.rules, self.model.levels))

    @cached_property
    def digest(self) -> str:
        """A hash of the model and the rules, the same on every machine."""
        state = hashlib.sha256(json.dumps(self.model.to_dict(), sort_keys=True).encode())
        for table in self.rules:
            state.update(table.astype("<i8").tobytes())
        return state.hexdigest()[:32]


def _generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(whole_number("seed", seed, 0))


def _check_table(table: Array, v: int, index: int) -> None:
    if table.min() < 0 or table.max() >= v:
        bad = table.min() if table.min() < 0 else table.max()
        raise InputError(
            f"Table {index} has the symbol {bad}, outside 0 to v − 1 = {v - 1}. Check v, and if "
            "symbols are counted from 1 give first_symbol=1 (--first-symbol 1)."
        )
    keys = tuple_keys(table, v).ravel()
    order = np.argsort(keys, kind="stable")
    repeats = np.flatnonzero(keys[order[1:]] == keys[order[:-1]])
    if len(repeats):
        (a, j), (b, _) = (divmod(int(order[repeats[0] + i]), table.shape[1]) for i in (0, 1))
        fault = f"is listed twice for parent {a}" if a == b else f"has two parents, {a} and {b}"
        raise layouts.NotAnRHMError(
            f"In table {index}, the tuple {tuple(table[a, j].tolist())} {fault}. "
            "In an RHM the tuples of a level all differ: replace one of the two, or make a "
            "LayeredGrammar."
        )
