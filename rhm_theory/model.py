"""The Random Hierarchy Model's parameters."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from rhm_theory.placement import PLACEMENTS, Placement
from rhm_theory.probabilities import checked_exponent, checked_probabilities, zipf_probabilities
from rhm_theory.sizes import MAX_LEVELS, MAX_TUPLE_SIZE, Sizes, Tier
from rhm_theory.support.inputs import Array, InputError, one_of, whole_number

ByLevel = int | Sequence[int]

MAX_SPARSITY = 64
MAX_SYMBOLS = 2**31 - 1
_MAX_P_MAX_DIGITS = 4000


class ImpossibleModelError(InputError):
    """Each size is allowed, but they cannot go together."""


@dataclass(frozen=True, kw_only=True)
class Level(Tier):
    """One level of an RHM: each of `parents` symbols has `m` rules, of `s` symbols out of `v`."""

    m: int
    nodes: int
    """How many times an input uses this level."""
    probabilities: tuple[Fraction, ...] | None
    """None when the rules are equally likely."""

    @cached_property
    def collision(self) -> Fraction:
        """Σ f_k², the chance that two draws pick the same rule; 1/m for equally likely rules."""
        if self.probabilities is None:
            return Fraction(1, self.m)
        return sum((f * f for f in self.probabilities), Fraction(0))

    @property
    def has_synonyms(self) -> bool:
        """Whether a symbol can be written in more than one way."""
        return self.collision < 1

    @cached_property
    def by_rule(self) -> tuple[Array, Array]:
        """Each rule's parent and probability, which all the model's grammars share."""
        parent, choice = np.divmod(np.arange(self.rules), self.m)
        return parent, self.weights()[choice]

    def weights(self, *, exact: bool = False) -> Array:
        """The m rule probabilities, as floats or as fractions."""
        if self.probabilities is None:
            return np.full(self.m, Fraction(1, self.m) if exact else 1 / self.m)
        return np.array(self.probabilities, dtype=object if exact else float)


@dataclass(frozen=True, init=False, repr=False)
class Model(Sizes):
    """The sizes of a Random Hierarchy Model: the ensemble from which grammars are drawn.

    Levels are numbered from the bottom. Tokens are level 0 and the class is level L, and the
    rules of level ℓ rewrite a level-ℓ symbol as s symbols of level ℓ − 1.

    Parameters
    ----------
    v, m, s
        Symbols per level, rules per symbol and symbols per rule. Each is one number, or a list
        with a value per level, root first. A level's v counts the symbols that it produces.
    L
        The number of levels of rules. It may be left out when a list gives it.
    n_classes
        The number of classes; by default the root level's v.
    zipf
        The exponent a of rule probabilities f_k ∝ k^-(1+a). One number applies to the bottom
        level; ``{level: a}`` chooses the levels. An infinite exponent uses only the first rule.
    probabilities
        ``{level: [f_1, ..., f_m]}`` for any other unequal rule probabilities.
    sparsity, placement
        In the sparse RHM a node puts its s children, in order, among s (sparsity + 1) places, and
        the others stay empty. "blocks", the default, puts one child in each of s equal blocks, and
        "any" allows every subset. A seed draws the same rules as it does for the dense model.
    """

    v: int | tuple[int, ...]
    m: int | tuple[int, ...]
    s: int | tuple[int, ...]
    L: int
    n_classes: int
    zipf: tuple[tuple[int, float], ...]
    probabilities: tuple[tuple[int, tuple[Fraction, ...]], ...]
    sparsity: int = 0
    placement: str = "blocks"

    def __init__(
        self,
        v: ByLevel,
        m: ByLevel,
        s: ByLevel = 2,
        L: int | None = None,
        n_classes: int | None = None,
        *,
        zipf: float | Mapping[int, float] | None = None,
        probabilities: Mapping[int, Sequence[float | Fraction | str]] | None = None,
        sparsity: int = 0,
        placement: str = "blocks",
    ) -> None:
        sparsity = whole_number("sparsity", sparsity, 0, MAX_SPARSITY)
        placement = one_of("placement", placement, PLACEMENTS)
        L = _depth(L, v, m, s)
        vs = _per_level("v", v, L, 2, MAX_SYMBOLS)
        ms = _per_level("m", m, L, 1, 10**30)
        ss = _per_level("s", s, L, 2, MAX_TUPLE_SIZE)
        if zipf is not None and not isinstance(zipf, Mapping | tuple | list):
            zipf = {1: zipf}
        fields = {
            "v": vs if len(set(vs)) > 1 else vs[0],
            "m": ms if len(set(ms)) > 1 else ms[0],
            "s": ss if len(set(ss)) > 1 else ss[0],
            "L": L,
            "sparsity": sparsity,
            "placement": placement if sparsity else PLACEMENTS[0],
            "n_classes": whole_number(
                "n_classes", vs[0] if n_classes is None else n_classes, 2, MAX_SYMBOLS
            ),
            "zipf": tuple((level, checked_exponent(a)) for level, a in _keyed("zipf", zipf, L)),
            "probabilities": tuple(
                (level, checked_probabilities(f, ms[L - level], level))
                for level, f in _keyed("probabilities", probabilities, L)
            ),
        }
        for name, value in fields.items():
            object.__setattr__(self, name, value)
        if both := dict(self.zipf).keys() & dict(self.probabilities).keys():
            raise InputError(f"Level {min(both)} has both zipf and probabilities. Give one.")
        for depth, level in reversed(list(enumerate(self.levels))):
            _check_room(level, depth)

    @cached_property
    def levels(self) -> tuple[Level, ...]:
        """The levels of rules, root first."""
        levels: list[Level] = []
        parents, nodes = self.n_classes, 1
        zipf, given = dict(self.zipf), dict(self.probabilities)
        for depth in range(self.L):
            v, m, s = (x if isinstance(x, int) else x[depth] for x in (self.v, self.m, self.s))
            level = self.L - depth
            f = zipf_probabilities(m, zipf[level]) if level in zipf else given.get(level)
            sizes = {"parents": parents, "v": v, "m": m, "s": s, "shortest": s, "nodes": nodes}
            unequal = f if f and len(set(f)) > 1 else None
            spread = Placement(s, self.sparsity + 1, self.placement) if self.sparsity else None
            levels.append(
                Level(**sizes, rules=parents * m, probabilities=unequal, placement=spread)
            )
            parents, nodes = v, nodes * s
        return tuple(levels)

    @cached_property
    def d(self) -> int:
        """The number of places in an input: s^L, or (s (sparsity + 1))^L."""
        return super().d

    @property
    def standard(self) -> bool:
        """Whether there are no empty places, which is what most closed forms need."""
        return not self.sparsity

    @property
    def varying(self) -> bool:
        return False

    @property
    def equiprobable(self) -> bool:
        """Whether all rules of a level, and so all inputs, are equally likely."""
        return all(level.probabilities is None for level in self.levels)

    @property
    def uniform(self) -> bool:
        """Whether this is the standard model: equally likely rules, and one v, m and s."""
        one_size = all(isinstance(x, int) for x in (self.v, self.m, self.s))
        return self.equiprobable and self.standard and one_size

    @property
    def log10_p_max(self) -> float:
        """log₁₀ of the number of different inputs. It is always cheap."""
        rules = sum(level.nodes * math.log10(level.m * level.layouts) for level in self.levels)
        return math.log10(self.n_classes) + rules

    @property
    def p_max(self) -> int:
        """The number of different inputs, n_c m^((d−1)/(s−1)), if it has at most 4000 digits."""
        if self.log10_p_max > _MAX_P_MAX_DIGITS:
            raise InputError(
                f"P_max has {self.log10_p_max:.3g} digits, past the limit of {_MAX_P_MAX_DIGITS}. "
                "Use log10_p_max, and floats in place of exact fractions."
            )
        return self.n_classes * math.prod(int((x.m * x.layouts) ** x.nodes) for x in self.levels)

    def to_dict(self) -> dict[str, Any]:
        """The parameters as plain JSON values; ``Model(**model.to_dict())`` is the same model."""
        sizes = {"v": self.v, "m": self.m, "s": self.s, "L": self.L, "n_classes": self.n_classes}
        plain: dict[str, Any] = {k: x if isinstance(x, int) else list(x) for k, x in sizes.items()}
        if self.zipf:
            plain["zipf"] = {str(k): a if a < math.inf else "inf" for k, a in self.zipf}
        if self.probabilities:
            plain["probabilities"] = {str(k): list(map(str, f)) for k, f in self.probabilities}
        if self.sparsity:
            plain |= {"sparsity": self.sparsity, "placement": self.placement}
        return plain

    def __repr__(self) -> str:
        return f"Model({', '.join(f'{k}={x!r}' for k, x in self.to_dict().items())})"


def _as_list(value: Any) -> list[Any] | None:
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else None


def _depth(L: int | None, *sizes: ByLevel) -> int:
    lengths = [len(values) for values in map(_as_list, sizes) if values is not None]
    if L is None and not lengths:
        raise InputError("L, the number of levels, is missing. Give it, for example L = 3.")
    return whole_number("L", lengths[0] if L is None else L, 1, MAX_LEVELS)


def _per_level(name: str, value: ByLevel, L: int, minimum: int, maximum: int) -> tuple[int, ...]:
    values = _as_list(value)
    if values is None:
        return (whole_number(name, value, minimum, maximum),) * L
    if len(values) != L:
        raise InputError(
            f"{name} has {len(values)} values, but L = {L}. Give one value, or {L}, root first."
        )
    return tuple(whole_number(name, x, minimum, maximum) for x in values)


def _keyed(name: str, by_level: Any, L: int) -> list[tuple[int, Any]]:
    """The sorted items of {level: value}, which a Model itself holds as a tuple of pairs."""
    if isinstance(by_level, tuple) and all(isinstance(x, tuple) and len(x) == 2 for x in by_level):
        by_level = dict(by_level)
    if by_level is None:
        return []
    if not isinstance(by_level, Mapping):
        raise InputError(
            f"{name} = {by_level!r} names no level. Give {{level: value}}, where 1 is the bottom."
        )
    items = {whole_number(f"The level of {name}", k, 1, L): x for k, x in by_level.items()}
    return sorted(items.items())


def _check_room(level: Level, depth: int) -> None:
    """No tuple has two parents, so a level needs parents × m different tuples."""
    room = level.v**level.s
    if level.parents * level.m <= room:
        return
    if depth == 0:
        raise ImpossibleModelError(
            f"n_classes × m = {level.parents} × {level.m} = {level.parents * level.m} rules need "
            f"different tuples, but there are only v^s = {room}. With m = {level.m}, n_classes "
            f"can be at most {room // level.m}; with n_classes = {level.parents}, m can be at "
            f"most {room // level.parents}. Lower one of them, or raise v or s."
        )
    limit = "v^(s-1)" if level.parents == level.v else f"v^s / {level.parents} parents"
    raise ImpossibleModelError(
        f"m = {level.m} is more than {limit} = {room // level.parents}, so some tuple would have "
        f"two parents. Lower m to {room // level.parents} or less, or raise v or s."
    )
