"""What can be said of a grammar without its rules. Networks and tables need no more."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from rhm_theory.placement import Placement
from rhm_theory.support.inputs import Array, InputError

MAX_LEVELS = 128
MAX_TUPLE_SIZE = 64


@dataclass(frozen=True, kw_only=True)
class Tier:
    """One level: `parents` symbols share `rules` rules, of `shortest` to `s` symbols out of `v`."""

    parents: int
    v: int
    rules: int
    shortest: int
    s: int
    placement: Placement | None = None

    @property
    def places(self) -> int:
        """The most places that a node's children take, with the empty ones."""
        return self.s * (self.placement.r if self.placement else 1)

    @property
    def layouts(self) -> int:
        return self.placement.count if self.placement else 1


class Sizes(ABC):
    """The `model` of any grammar: a `Model`, a `Family`, or the `Layers` of a given one."""

    L: int
    n_classes: int

    @property
    @abstractmethod
    def levels(self) -> tuple[Tier, ...]:
        """The levels of rules, root first."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    @property
    def d(self) -> int:
        """The number of places in an input. Where lengths vary, it is the longest."""
        return math.prod(level.places for level in self.levels)

    @property
    def standard(self) -> bool:
        """Whether this is an RHM with no empty places, which is what most closed forms need."""
        return False

    @property
    def ambiguous(self) -> bool:
        """Whether a string may have several parses."""
        return False

    @property
    def varying(self) -> bool:
        """Whether the rules of some level differ in length, so that the tree has no fixed shape."""
        return any(level.shortest < level.s for level in self.levels)

    @property
    def padded(self) -> bool:
        """Whether inputs have empty places or padding, which is the symbol after the last token."""
        return self.varying or self.levels[-1].placement is not None

    @property
    def n_symbols(self) -> int:
        """The number of tokens, and one more if inputs are `padded`."""
        return self.levels[-1].v + self.padded

    @property
    def prior(self) -> Array:
        """The probability of each class."""
        return np.full(self.n_classes, 1 / self.n_classes)

    @property
    def paths(self) -> int:
        """n_c times each level's rules per parent: n_c m^L, as a rough scale for any grammar."""
        return self.n_classes * math.prod(-(-x.rules // x.parents) for x in self.levels)

    def columns(self) -> dict[str, float]:
        """v, m, s, L and n_classes for a table. A size that is not one number is NaN."""
        sizes = ((name, getattr(self, name, None)) for name in ("v", "m", "s", "L", "n_classes"))
        return {name: size if isinstance(size, int) else math.nan for name, size in sizes}

    def require_fixed(self, what: str, instead: str) -> None:
        if self.varying:
            raise InputError(
                f"{what} needs a tree of fixed shape, and these rules differ in length. {instead}"
            )

    def require_classes(self, what: str) -> None:
        if self.n_classes == 1:
            raise InputError(
                f"{what} needs classes, and this grammar has only one. Predict its tokens instead, "
                'with task="next_token" or "token" (--task).'
            )

    def __str__(self) -> str:
        return ", ".join(f"{k}={x}" for k, x in self.to_dict().items()).replace("'", "")


@dataclass(frozen=True)
class Layers(Sizes):
    """The sizes of one given layered grammar."""

    tiers: tuple[Tier, ...]
    longest: int
    class_prior: tuple[float, ...]
    shares_tuples: bool

    def __post_init__(self) -> None:
        vars(self).update(L=len(self.tiers), n_classes=len(self.class_prior))

    @property
    def levels(self) -> tuple[Tier, ...]:
        return self.tiers

    @property
    def d(self) -> int:
        return self.longest

    @property
    def ambiguous(self) -> bool:
        return self.shares_tuples or self.varying

    @property
    def prior(self) -> Array:
        return np.array(self.class_prior)

    def columns(self) -> dict[str, float]:
        s = {x for level in self.tiers for x in (level.shortest, level.s)}
        return super().columns() | {
            "v": self.tiers[-1].v,
            "s": s.pop() if len(s) == 1 else math.nan,
        }

    def to_dict(self) -> dict[str, Any]:
        tiers = [[getattr(level, name) for name in _STORED] for level in self.tiers]
        stored = {"layers": tiers, "d": self.longest, "prior": list(self.class_prior)}
        return {**stored, "shares_tuples": self.shares_tuples}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Layers":
        tiers = tuple(Tier(**dict(zip(_STORED, x, strict=True))) for x in stored["layers"])
        return cls(tiers, stored["d"], tuple(stored["prior"]), stored["shares_tuples"])

    def __str__(self) -> str:
        return f"layered, v={self.tiers[-1].v}, L={self.L}, d={self.d}, n_classes={self.n_classes}"


_STORED = ("parents", "v", "rules", "shortest", "s")
