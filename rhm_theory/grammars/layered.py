"""Any grammar whose symbols come in levels."""

import hashlib
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rhm_theory.family import Family, sizes_from
from rhm_theory.grammars import draw, files, layered_files, layouts, notation, tables
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.grammar import Grammar
from rhm_theory.grammars.rules import Rules
from rhm_theory.grammars.tables import Names
from rhm_theory.model import ImpossibleModelError
from rhm_theory.sizes import MAX_LEVELS, Layers, Tier
from rhm_theory.support.inputs import Array, InputError, whole_number
from rhm_theory.support.storage import PathLike, atomic_write, naming, writable_file


class LayeredGrammar(AnyGrammar):
    """A prior over classes, and for each level a list of rules with their probabilities.

    Parents may have different numbers of rules, two parents may share a tuple, and rules may
    differ in length. Make one with the class methods, and print it to see its rules.

    Attributes
    ----------
    model
        Its sizes, such as `L`, `d`, `n_classes` and `prior`. For a random grammar, its `Family`.
    """

    def __init__(self, _layers: Sequence[Rules], _prior: Array, _names: Names | None = None):
        self._rules, longest = tuple(_layers), np.ones(_layers[-1].v, object)
        if _names is not None:
            vars(self)["_names"] = tuple(map(tuple, _names))
        for x in reversed(_layers):
            by_rule = np.append(longest, 0)[x.children].sum(axis=1)
            longest = np.maximum.reduceat(by_rule, x.first[:-1])
        tiers = tuple(
            Tier(parents=x.parents, v=x.v, rules=len(x), shortest=int(x.lengths.min()), s=x.s)
            for x in _layers
        )
        shared = any(x.shared for x in _layers)
        self.model = Layers(tiers, int(longest.max()), tuple(_prior.tolist()), shared)

    @classmethod
    def from_text(cls, text: str) -> "LayeredGrammar":
        """Read NLTK's notation, such as ``A -> B C [0.3] | C B [0.7]``, with tokens in quotes.

        If every rule of the start symbol has one child, those children are the classes, and the
        rules' probabilities are the prior. Otherwise the start symbol is the only class. A symbol
        with no probabilities has equal ones. Tokens are numbered in the order of their names.
        """
        return cls(*notation.read_text(text))

    @classmethod
    def from_nltk(cls, grammar: Any) -> "LayeredGrammar":
        """From an ``nltk.PCFG`` or an ``nltk.CFG``, read as `from_text` reads its text."""
        if not hasattr(grammar, "productions"):
            raise InputError(f"Got a {type(grammar).__name__}. Give an nltk.PCFG or an nltk.CFG.")
        return cls(*notation.read_nltk(grammar.start(), grammar.productions()))

    @classmethod
    def from_tables(
        cls, rules: Any, probabilities: Any = None, prior: Any = None, *, v: int | None = None
    ) -> "LayeredGrammar":
        """Make a grammar from lists or arrays, root first, whose symbols count from 0.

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
        layers = tables.read_tables(rules, probabilities, v and whole_number("v", v))
        return cls(layers, tables.law("The prior's probabilities", prior, layers[0].parents))

    @classmethod
    def from_tensor(cls, M: Any, L: int, *, prior: Any = None) -> "LayeredGrammar":
        """Use M[a, b, c] = P(children b, c | parent a) at each of L levels."""
        rules = tables.read_tensor(M)
        layers = [rules] * whole_number("L", L, 1, MAX_LEVELS)
        return cls(layers, tables.law("The prior's probabilities", prior, rules.parents))

    @classmethod
    def random(cls, family: Family, seed: int = 0) -> "LayeredGrammar":
        """Draw one grammar of a `Family`."""
        if not isinstance(family, Family):
            raise InputError(
                "LayeredGrammar.random takes a Family. For a Model, use Grammar.random."
            )
        rng = np.random.default_rng(whole_number("seed", seed, 0))
        drawn = object.__new__(cls)
        drawn._rules, drawn.model = draw.family_rules(family, rng), family
        return drawn

    @classmethod
    def load(cls, path: PathLike, *, L: int | None = None, **layout: Any) -> "LayeredGrammar":
        """Read a file written by `save`, NLTK's notation, tables in JSON or .npz, or a tensor.

        A tensor needs the depth `L`. Bare tables take `v`, `order` and `first_symbol`, as
        `Grammar.load` does.
        """
        found = read_grammar(path, layouts.Layout(**layout), L, layered=True)
        if isinstance(found, LayeredGrammar):
            return found
        if not found.model.standard:
            raise InputError(f"{path} holds a sparse RHM. Read it with Grammar.load.")
        return cls(found._layers, found.model.prior)

    def save(self, path: PathLike) -> None:
        """Write the grammar as versioned JSON."""
        with atomic_write(writable_file(path)) as stream:
            stream.write(self._as_json().encode())

    @property
    def _layers(self) -> tuple[Rules, ...]:
        return self._rules

    def _as_json(self) -> str:
        return layered_files.as_json(self)

    @cached_property
    def digest(self) -> str:
        """A hash of the prior and the rules, without the names. It is the same on every machine."""
        state = hashlib.sha256(self.model.prior.astype("<f4").tobytes())
        for x in self._rules:
            for array in (np.array([x.v, *x.children.shape]), x.parent, x.children):
                state.update(array.astype("<i8").tobytes())
            # Machines differ in the last bits of a drawn probability.
            state.update(x.probability.astype("<f4").tobytes())
        return state.hexdigest()[:32]

    def __str__(self) -> str:
        return "\n".join(notation.lines(self))


def read_grammar(
    path: PathLike, layout: layouts.Layout, L: int | None, *, layered: bool = False
) -> AnyGrammar:
    """A `Grammar` if the file holds an RHM, and otherwise a `LayeredGrammar`.

    Bare tables that fail to be an RHM give a warning, unless a `layered` grammar is expected.
    """
    content = files.read(path)
    with naming(path):
        return interpret(content, layout, L, layered=layered)


def interpret(
    content: Any, layout: layouts.Layout, L: int | None, *, layered: bool = False
) -> AnyGrammar:
    if isinstance(content, str):
        return LayeredGrammar.from_text(content)
    if layered_files.is_ours(content):
        grammar = LayeredGrammar(*layered_files.read_ours(content))
        return _of_family(grammar, content["family"]) if content.get("family") else grammar
    if isinstance(content, dict) and "tensor" in content:
        if (depth := L or content.get("l")) is None:
            raise InputError("A transition tensor does not say how deep the tree is. Give L (-L).")
        files.warn_of_others(content, ("tensor", "L", "prior"))
        return LayeredGrammar.from_tensor(content["tensor"], depth, prior=content.get("prior"))
    if isinstance(content, dict) and "all" in content:
        return LayeredGrammar(*layered_files.read_by_level(content))
    if layout.s is None and layered_files.is_by_symbol(content):
        return LayeredGrammar(*layered_files.read_by_symbol(content))
    fault = None
    if not layered_files.has_probabilities(content):
        try:
            return Grammar(*files.interpret(content, layout))
        except (layouts.NotAnRHMError, ImpossibleModelError) as error:
            if isinstance(content, dict) and content.keys() & files.RHM_KEYS:
                raise
            fault = str(error).partition(". ")[0]
    rules, probabilities, prior, v = layered_files.read_bare(content, layout)
    grammar = LayeredGrammar.from_tables(rules, probabilities, prior, v=v)
    if fault and not layered:
        warnings.warn(
            f"These tables are read as a layered grammar, since they are no RHM: {fault}. If that "
            "is a mistake, correct it. Otherwise say so by saving them with LayeredGrammar.save, "
            'or by giving a "prior" beside "rules".',
            stacklevel=2,
        )
    return grammar


def _of_family(grammar: LayeredGrammar, stored: Any) -> LayeredGrammar:
    """The family's sizes bound those of its grammars, unless the file has been edited."""
    try:
        family, own = sizes_from(dict(stored)), grammar.model
    except (TypeError, KeyError, ValueError) as error:
        raise InputError(f'Its "family" cannot be read ({error}). Correct or remove it.') from None
    shapes = [[(x.parents, x.v, x.shortest, x.s) for x in y.levels] for y in (family, own)]
    if shapes[0] == shapes[1] and family.ambiguous >= own.ambiguous and np.ptp(own.prior) == 0:
        grammar.model = family
    return grammar
