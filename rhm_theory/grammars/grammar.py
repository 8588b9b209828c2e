"""One grammar: a prior over classes, and the rules of each level."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rhm_theory.family import Family
from rhm_theory.grammars import draw, files, notation, published
from rhm_theory.grammars.context_free import Production, Symbol
from rhm_theory.grammars.rules import Rules
from rhm_theory.grammars.tables import (
    Layout,
    Names,
    Parts,
    checked_rhm_rules,
    layered_parts,
    rhm_parts,
    tensor_parts,
)
from rhm_theory.grammars.vocabulary import Vocabulary
from rhm_theory.model import ByLevel, Model
from rhm_theory.probabilities import nearest_fraction
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array, InputError, index_below, integer_array, whole_number
from rhm_theory.support.storage import PathLike
from rhm_theory.support.text import without_title


class Grammar:
    """A prior over classes, and for each level the rules that produce the symbols of the next.

    In a Random Hierarchy Model every symbol has m rules of s symbols, and no two rules of a level
    share a tuple. In any other *layered* grammar, parents may have different numbers of rules,
    may share a tuple, and rules may differ in length. `LayeredGrammar` is another name for this
    class. Make a grammar with the class methods, and print a layered one to see its rules.

    Attributes
    ----------
    model
        Its sizes, such as `L`, `d`, `n_classes` and `prior`. It is the `Model` of an RHM, and the
        `Family` of a random layered grammar. ``model.is_rhm`` tells an RHM from the others.
    """

    def __init__(
        self,
        model: Sizes,
        rules: Sequence[Any],
        names: Names | None = None,
        productions: Sequence[Production] = (),
    ) -> None:
        """From a `Model` and its tables, which are checked; or from the `Parts` of a reader."""
        if not all(isinstance(level, Rules) for level in rules):
            rules = checked_rhm_rules(model, rules)
        self.model = model
        self._layers: tuple[Rules, ...] = tuple(rules)
        """Root first. Those of a sparse grammar keep their layouts as a factor."""
        self._given_names = names
        self._productions = productions

    @classmethod
    def random(cls, model: Sizes, seed: int = 0) -> "Grammar":
        """Draw one grammar of a `Model` or of a `Family`.

        An RHM's rules are drawn uniformly from the tuples, without replacement.
        """
        if isinstance(model, Family):
            return cls(model, draw.family_rules(model, _generator(seed)))
        if not isinstance(model, Model):
            raise InputError(f"Got a {type(model).__name__}. Give a Model or a Family.")
        tables = draw.random_rules(model, _generator(seed))
        return cls(model, list(map(Rules.of_table, tables, model.levels)))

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
        v: ByLevel | None = None,
        *,
        order: str | None = None,
        first_symbol: int | None = None,
        s: int | None = None,
        zipf: float | Mapping[int, float] | None = None,
        probabilities: Mapping[int, Sequence[float]] | None = None,
    ) -> "Grammar":
        """Make an RHM from tables of shape (parents, m, s).

        Parameters
        ----------
        tables
            A list or dict with one table for each level, as lists, arrays or tensors.
        v
            The number of symbols. By default the tables' shapes give it.
        order
            "root-first" or "leaves-first". It is needed unless only root first fits the shapes,
            so always when n_classes = v. A dict keyed 0 to L − 1 is root first by default.
        first_symbol
            0, the default, or 1.
        s
            The tuple size, only when each tuple is packed into one base-v integer.
        zipf, probabilities
            As for `Model`.
        """
        if first_symbol is None and v is not None:
            first_symbol = 0  # symbols that count from 1 then go past v, and are refused
        layout = Layout(v, order, first_symbol, s)
        return cls(*rhm_parts(tables, layout, zipf=zipf, probabilities=probabilities))

    @classmethod
    def from_tables(
        cls, rules: Any, probabilities: Any = None, prior: Any = None, *, v: int | None = None
    ) -> "Grammar":
        """Make a layered grammar from lists or arrays, root first, whose symbols count from 0.

        Parameters
        ----------
        rules, probabilities
            ``[level][parent][rule]`` is a tuple of children, and its probability. The lists may
            be ragged. Where probabilities are None, they are equal.
        prior
            The probability of each class. By default they are equal.
        v
            The number of tokens, if the rules do not use the last.
        """
        return cls(*layered_parts(rules, probabilities, prior, v))

    @classmethod
    def from_tensor(cls, M: Any, L: int, *, prior: Any = None) -> "Grammar":
        """Use M[a, b, c] = P(children b, c | parent a) at each of L levels."""
        return cls(*tensor_parts(M, L, prior))

    @classmethod
    def from_text(cls, text: str, *, max_depth: int | None = None) -> "Grammar":
        """Read rules such as ``A -> B C [0.3] | 'x' [0.7]``, with tokens in quotes.

        If every rule of the start symbol has one other symbol, those are the classes, and the
        rules' probabilities are the prior. Otherwise the start symbol is the only class. A symbol
        with no probabilities has equal ones. Tokens are numbered in the order of their names.

        Parameters
        ----------
        max_depth
            Keep only the derivations that have at most this many rules on every path. A recursive
            grammar needs it. The probability of the others is ``grammar.model.cut_off``.
        """
        if not isinstance(text, str):
            raise InputError(f"Got a {type(text).__name__}. Give the text, or use Grammar.load.")
        text = without_title(
            "The text", text.removeprefix("\ufeff"), notation.opening(text), notation.MISTYPED
        )
        return cls(*notation.read(text, max_depth))

    @classmethod
    def from_nltk(cls, grammar: Any, *, max_depth: int | None = None) -> "Grammar":
        """From an ``nltk.PCFG`` or an ``nltk.CFG``, read as `from_text` reads its text."""
        if not hasattr(grammar, "productions"):
            raise InputError(f"Got a {type(grammar).__name__}. Give an nltk.PCFG or an nltk.CFG.")
        return cls(*notation.read_nltk(grammar, max_depth))

    @classmethod
    def load(
        cls,
        path: PathLike,
        *,
        v: ByLevel | None = None,
        order: str | None = None,
        first_symbol: int | None = None,
        s: int | None = None,
        L: int | None = None,
        max_depth: int | None = None,
        padding: int | None = None,
    ) -> "Grammar":
        """Read a file written by `save`, NLTK's notation, tables in JSON or .npz, or a tensor.

        Bare tables take the options of `from_rules`, and `padding`, the symbol that fills up their
        short rules. Named rules take `max_depth`, and a tensor needs the depth `L`. Any other
        option must agree with the file, or it is refused. Tables are an RHM if they can be one.
        """
        return cls(*files.read(path, Layout(v, order, first_symbol, s, L, max_depth, padding)))

    def save(self, path: PathLike) -> None:
        """Write the grammar as versioned JSON, or an RHM as arrays if the name ends in .npz."""
        files.write(path, files.content_of(self._parts))

    def _as_json(self) -> str:
        """The content of the file that `save` writes."""
        return files.as_json(files.content_of(self._parts))

    @cached_property
    def rules(self) -> tuple[Array, ...]:
        """An RHM's read-only tables, root first. ``rules[k][a, j]`` is tuple j of symbol a."""
        if not self.model.is_rhm:
            raise InputError("Only an RHM has tables of rules. Print this grammar to see its own.")
        return tuple(x.children.reshape(x.parents, -1, x.s) for x in self._layers)

    @property
    def tokens(self) -> tuple[str, ...]:
        """The tokens' names, in the order of their numbers."""
        return tuple(self._names[-1])

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes' names, in the order of their numbers."""
        return tuple(self._names[0])

    def encode(self, strings: Any) -> Array:
        """Tokens' names as their numbers: of shape (d,) for one string, and (n, d) for a list.

        A string is a list of names, or text with spaces between them. None is a masked token, −1.
        Where lengths vary, the number v pads the rest of a row.
        """
        return self._vocabulary.encode(strings)

    def decode(self, tokens: Any) -> list[Any]:
        """Numbered tokens as lists of their names, without the padding. It undoes `encode`."""
        array = integer_array("tokens", tokens)
        if not array.ndim or ((array < -1) | (array >= self.model.n_symbols)).any():
            raise InputError(f"Give rows of token numbers, from 0 to {self.model.n_symbols - 1}.")
        return self._vocabulary.decode(array)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.model, self._given_names[-1] if self._given_names else ())

    @cached_property
    def _padding(self) -> set[str]:
        """The names of hidden symbols that only pass an early token down."""
        return {str(Symbol(name, is_token=True)) for name in self.tokens}

    @property
    def _parts(self) -> Parts:
        return Parts(self.model, self._layers, self._names, self._productions)

    @cached_property
    def _names(self) -> Names:
        """The symbols' names, from the classes down to the tokens."""
        if self._given_names:
            return self._given_names
        names = [[f"C{a}" for a in range(self.model.n_classes)]]
        for depth, rules in enumerate(self._layers):
            level = self.model.L - 1 - depth
            names.append([f"H{level}_{a}" if level else str(a) for a in range(rules.v)])
        return names

    @cached_property
    def _placed(self) -> tuple[Rules, ...]:
        """`_layers`, with an empty place as one more symbol."""
        return tuple(rules.placed(root=depth == 0) for depth, rules in enumerate(self._layers))

    def _prior(self, exact: bool = False) -> Array:
        """The classes' probabilities, as floats or as the simplest fractions they stand for."""
        prior = self.model.prior
        if not exact:
            return prior
        fractions = np.array([nearest_fraction(p) for p in prior])
        return np.asarray(fractions / fractions.sum())

    def patches(self, level: int = 0) -> Array:
        """The valid patches of level-`level` symbols, one per row, in the order of the rules.

        An RHM's synonyms come in runs of m. A sparse grammar has a row for each rule and layout.
        """
        rules = self._layers[-1 - index_below("level", level, self.model.L)]
        return rules.placed(root=True).patches

    @cached_property
    def digest(self) -> str:
        """A hash of the rules and probabilities, without the names; the same on every machine.

        The seeds of stored runs come from it, so neither of its two formulas may change.
        """
        if self.model.is_rhm:
            state = hashlib.sha256(json.dumps(self.model.to_dict(), sort_keys=True).encode())
            for rules in self._layers:
                state.update(rules.children.astype("<i8").tobytes())
        else:
            # Probabilities are rounded, because machines differ in the last bits of drawn ones.
            state = hashlib.sha256(self.model.prior.astype("<f4").tobytes())
            for rules in self._layers:
                for integers in ([rules.v, len(rules), rules.s], rules.parent, rules.children):
                    state.update(np.asarray(integers, "<i8").tobytes())
                state.update(rules.probability.astype("<f4").tobytes())
        return state.hexdigest()[:32]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grammar) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<Grammar {self.digest[:8]}: {self.model}>"

    def __str__(self) -> str:
        if self.model.is_rhm:
            return repr(self)
        return notation.text_of(self._as_written(), self.model)

    def _as_written(self) -> Sequence[Production]:
        """The user's own rules, or else those of each level."""
        return self._productions or notation.productions_of(self._parts)


LayeredGrammar = Grammar


def _generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(whole_number("seed", seed, 0))
