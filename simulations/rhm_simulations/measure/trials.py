"""The grammar and the data seed of each trial of a measurement."""

import random
from collections.abc import Iterator
from functools import lru_cache

from rhm_simulations.seeds import derive_seed
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import Source, grammar_of
from rhm_theory.model import Model
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import whole_number
from rhm_theory.units import Place, positions_in

_MOST_POSITIONS, _MOST_KEPT = 16, 2000
_kept_grammar = lru_cache(maxsize=512)(grammar_of)
"""Each size of a curve takes the same grammars, and drawing them is a fifth of the work."""


def each_trial(source: Source, count: int, seed: int, P: int) -> Iterator[tuple[AnyGrammar, int]]:
    """A Model draws grammars with seeds from `seed` on; a Grammar is used every time."""
    first = whole_number("seed", seed, 0)
    small = isinstance(source, Model) and sum(x.rules * x.s for x in source.levels) <= _MOST_KEPT
    draw = _kept_grammar if small else grammar_of
    for each in range(first, first + whole_number("The number of trials", count, 1, 10**6)):
        yield draw(source, each), derive_seed(each, "trial", whole_number("P", P))


def each_place(model: Sizes, place: Place, seed: int) -> list[Place]:
    """What one trial averages over. With no position that is all of them, or a random few."""
    if place.position is not None:
        return [place]
    every, rng = positions_in(model, place), random.Random(seed)  # whose integers have any size
    drawn = (rng.randrange(every.start, every.stop) for _ in range(_MOST_POSITIONS))
    return [place._replace(position=x) for x in (drawn if every[_MOST_POSITIONS:] else every)]
