"""What every grammar has, whatever its kind."""

from abc import ABC, abstractmethod
from fractions import Fraction
from functools import cached_property

import numpy as np

from rhm_theory.grammars.rules import Rules
from rhm_theory.probabilities import nearest_fraction
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array, index_below
from rhm_theory.support.storage import PathLike


class AnyGrammar(ABC):
    """A prior over classes, and `Rules` for each level."""

    model: Sizes

    @property
    @abstractmethod
    def _layers(self) -> tuple[Rules, ...]:
        """Root first. Those of a sparse grammar keep their layouts as a factor."""

    @property
    @abstractmethod
    def digest(self) -> str: ...

    @abstractmethod
    def save(self, path: PathLike) -> None: ...

    @abstractmethod
    def _as_json(self) -> str:
        """The content of the file that `save` writes."""

    @cached_property
    def _placed(self) -> tuple[Rules, ...]:
        """`_layers`, with an empty place as one more symbol."""
        return tuple(rules.placed(root=k == 0) for k, rules in enumerate(self._layers))

    @cached_property
    def _names(self) -> tuple[tuple[str, ...], ...]:
        """The symbols' names, from the classes down to the tokens."""
        L, counts = self.model.L, [self.model.n_classes, *(x.v for x in self.model.levels)]
        stems = ["C", *(f"H{L - k}_" for k in range(1, L)), ""]
        return tuple(tuple(f"{x}{a}" for a in range(n)) for x, n in zip(stems, counts, strict=True))

    @property
    def tokens(self) -> tuple[str, ...]:
        """The tokens' names, in the order of their numbers."""
        return self._names[-1]

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes' names, in the order of their numbers."""
        return self._names[0]

    def _prior(self, exact: bool = False) -> Array:
        if not exact:
            return self.model.prior
        prior = self.model.prior
        values = (
            np.full(len(prior), Fraction(1))
            if np.ptp(prior) == 0
            else [*map(nearest_fraction, prior)]
        )
        return np.asarray(np.array(values) / sum(values))

    def patches(self, level: int = 0) -> Array:
        """The valid patches of level-`level` symbols, one per row, in the order of the rules.

        An RHM's synonyms come in runs of m. A sparse grammar has a row for each rule and layout.
        """
        depth = self.model.L - 1 - index_below("level", level, self.model.L)
        return self._layers[depth].placed(root=True).patches

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AnyGrammar) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.digest[:8]}: {self.model}>"
