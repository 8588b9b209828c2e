"""Telling grammars from ensembles, and refusing those that a function does not cover."""

from rhm_theory.family import Family
from rhm_theory.grammars import draw
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.grammar import Grammar
from rhm_theory.grammars.layered import LayeredGrammar
from rhm_theory.model import Model
from rhm_theory.sizes import Layers, Sizes
from rhm_theory.support.inputs import InputError, whole_number

Source = Sizes | AnyGrammar
"""A Model or a Family stands for the mean over its grammars, and a grammar for itself."""

MEAN_GRAMMARS = 200
"""How many grammars a mean over a Family is taken over."""


def sizes_of(source: Source) -> Sizes:
    if isinstance(source, AnyGrammar):
        return source.model
    if isinstance(source, Layers):
        raise InputError("The sizes of a given grammar are no ensemble. Give the grammar itself.")
    if not isinstance(source, Model | Family):
        raise InputError(
            f"Got a {type(source).__name__}. Give a Model or a Grammar, or a Family or a "
            "LayeredGrammar."
        )
    return source


def model_of(source: Source) -> Model:
    """For what holds only for the RHM with no empty places."""
    model = sizes_of(source)
    if not isinstance(model, Model) or not model.standard:
        raise InputError(
            f"This holds only for the RHM with no empty places, and not for {model}. The functions "
            "signal, noise, p_star, token_loss and posterior take any grammar."
        )
    return model


def any_grammar(source: object) -> AnyGrammar:
    if not isinstance(source, AnyGrammar):
        kind = "LayeredGrammar" if isinstance(source, Family) else "Grammar"
        raise InputError(
            f"This needs one Grammar, and got a {type(source).__name__}. "
            f"Draw one with {kind}.random(model, seed=0)."
        )
    return source


def require_grammar(source: object) -> Grammar:
    """One grammar of the RHM with no empty places."""
    model_of(any_grammar(source))
    assert isinstance(source, Grammar)
    return source


def grammar_of(source: Source, seed: int) -> AnyGrammar:
    """A grammar itself, or the one that `seed` draws from an ensemble."""
    if isinstance(source, AnyGrammar):
        return source
    model = sizes_of(source)
    if isinstance(model, Model):
        return Grammar.random(model, seed)
    assert isinstance(model, Family)
    return LayeredGrammar.random(model, seed)


def seeded_grammars(source: Source, count: int, seed: int = 0) -> dict[int, AnyGrammar]:
    """{seed: grammar} for `count` consecutive seeds. A grammar stands for itself each time."""
    first = whole_number("seed", seed, 0)
    seeds = range(first, first + whole_number("grammars", count, 1, 100_000))
    if not isinstance(source, AnyGrammar):
        draw.require_room(sizes_of(source), copies=len(seeds))
    return {each: grammar_of(source, each) for each in seeds}
