"""The grammar and the data seed of each trial of a measurement."""

from collections.abc import Iterator

from rhm_simulations.seeds import derive_seed
from rhm_theory.grammars.grammar import Grammar
from rhm_theory.grammars.sources import model_of
from rhm_theory.model import Model
from rhm_theory.support.inputs import whole_number


def each_trial(
    source: Model | Grammar, count: int, seed: int, P: int
) -> Iterator[tuple[Grammar, int]]:
    """A Model draws grammars with seeds from `seed` on; a Grammar is used every time."""
    first = whole_number("seed", seed, 0)
    for each in range(first, first + whole_number("The number of trials", count, 1, 10**6)):
        grammar = source if isinstance(source, Grammar) else Grammar.random(model_of(source), each)
        yield grammar, derive_seed(each, "trial", whole_number("P", P))
