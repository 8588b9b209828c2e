"""The grammar and the data seed of each trial of a measurement."""

import random
from collections.abc import Iterator

from rhm_simulations.seeds import derive_seed
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import Source, grammar_of
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import whole_number
from rhm_theory.units import Place, positions_in

_MOST_POSITIONS = 16


def each_trial(source: Source, count: int, seed: int, P: int) -> Iterator[tuple[AnyGrammar, int]]:
    """A Model draws grammars with seeds from `seed` on; a Grammar is used every time."""
    first = whole_number("seed", seed, 0)
    for each in range(first, first + whole_number("The number of trials", count, 1, 10**6)):
        yield grammar_of(source, each), derive_seed(each, "trial", whole_number("P", P))


def each_place(model: Sizes, place: Place, seed: int) -> list[Place]:
    """What one trial averages over. With no position that is all of them, or a random few."""
    if place.position is not None:
        return [place]
    every, rng = positions_in(model, place), random.Random(seed)  # whose integers have any size
    drawn = (rng.randrange(every.start, every.stop) for _ in range(_MOST_POSITIONS))
    return [place._replace(position=x) for x in (drawn if every[_MOST_POSITIONS:] else every)]
