"""The grammar and the data seed of each trial of a measurement."""

from collections.abc import Iterator

from rhm_simulations.seeds import derive_seed
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import Source, grammar_of
from rhm_theory.support.inputs import whole_number


def each_trial(source: Source, count: int, seed: int, P: int) -> Iterator[tuple[AnyGrammar, int]]:
    """A Model draws grammars with seeds from `seed` on; a Grammar is used every time."""
    first = whole_number("seed", seed, 0)
    for each in range(first, first + whole_number("The number of trials", count, 1, 10**6)):
        yield grammar_of(source, each), derive_seed(each, "trial", whole_number("P", P))
