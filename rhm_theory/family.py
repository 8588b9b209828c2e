"""Ensembles of random layered grammars."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rhm_theory.model import Model
from rhm_theory.sizes import MAX_LEVELS, Layers, Sizes, Tier
from rhm_theory.support.inputs import InputError, one_of, real_number, whole_number

PARAMETERS = {
    "unequal": ("v", "m", "s", "L", "n_classes", "alpha"),
    "ambiguous": ("v", "m", "s", "L", "n_classes", "rho"),
    "tensor": ("v", "m", "s", "L", "sigma"),
    "varying": ("v", "m2", "m3", "L", "n_classes", "p2"),
}
_DEFAULTS = {"s": 2, "alpha": 1.0, "sigma": 1.0, "p2": 0.5}
_RANGES = {"alpha": (1e-3, 1e9), "rho": (-1e-12, 1), "sigma": (-1e-12, 50), "p2": (0, 1)}


@dataclass(frozen=True, init=False, repr=False)
class Family(Sizes):
    """An ensemble of layered grammars, which stands wherever a `Model` does.

    ``LayeredGrammar.random(family, seed)`` draws one. No closed form is known, so a mean over
    grammars is taken over those with the seeds 0 to 199, and has the attribute `stderr`.

    Parameters
    ----------
    kind
        "unequal" is an RHM in which each symbol's probabilities are Dirichlet(`alpha`).
        "ambiguous" is an RHM in which a share `rho` of each level's rules is overwritten by rules
        of other parents. "tensor" uses one level of an RHM at every level, with log-normal rule
        weights of width `sigma`; its m is by default v^(s−1), so that every tuple has one parent.
        "varying" gives each symbol `m2` pairs and `m3` triples, and chooses a pair with the total
        probability `p2`.
    **parameters
        Those, and v, m, s, L and n_classes as for a `Model`, but each as one number. `alpha` and
        `sigma` are 1 by default, and `p2` is 1/2.
    """

    kind: str
    parameters: tuple[tuple[str, float], ...]

    def __init__(self, kind: str, **parameters: Any) -> None:
        kind = one_of("family", kind, PARAMETERS)
        names = PARAMETERS[kind]
        given = {one_of(f"parameter of {kind}", k, names): x for k, x in parameters.items()}
        values: dict[str, Any] = {}
        for name in names:
            usual = {**_DEFAULTS, "n_classes": values.get("v")}.get(name)
            if (kind, name) == ("tensor", "m"):
                usual = values["v"] ** (whole_number("s", given.get("s", 2), 2, 64) - 1)
            if (value := given.get(name, usual)) is None:
                raise InputError(f"The family {kind} needs {name}. It takes {', '.join(names)}.")
            values[name] = _checked(name, value)
        derived = {"n_classes": values["v"], **values}
        vars(self).update(derived, kind=kind, parameters=tuple(values.items()))
        self.levels  # noqa: B018  (sizes that cannot go together are refused at once)

    def __getitem__(self, name: str) -> Any:
        return dict(self.parameters)[name]

    @cached_property
    def parts(self) -> tuple[Model, ...]:
        """The RHM whose tuples are drawn; or one for the pairs and one for the triples."""
        shapes = [("m2", 2), ("m3", 3)] if self.kind == "varying" else [("m", self["s"])]
        # One class takes the rules of the first of two.
        return tuple(
            Model(self["v"], self[m], s, self.L, max(2, self.n_classes)) for m, s in shapes
        )

    @cached_property
    def levels(self) -> tuple[Tier, ...]:
        m = sum(part.levels[0].m for part in self.parts)
        sizes = {"v": self["v"], "shortest": self.parts[0].s, "s": self.parts[-1].s}
        parents = [self.n_classes] + [self["v"]] * (self.L - 1)
        return tuple(Tier(parents=count, rules=count * m, **sizes) for count in parents)

    @property
    def ambiguous(self) -> bool:
        return self.varying or dict(self.parameters).get("rho", 0) > 0

    def to_dict(self) -> dict[str, Any]:
        """The kind, under "family", and the parameters, as plain JSON values."""
        return {"family": self.kind, **dict(self.parameters)}

    def __repr__(self) -> str:
        return f"Family({self.kind!r}{''.join(f', {k}={x!r}' for k, x in self.parameters)})"


def _checked(name: str, value: Any) -> float:
    if name in _RANGES:
        return math.fabs(real_number(name, value, *_RANGES[name]))
    return whole_number(name, value, 1, MAX_LEVELS if name == "L" else None)


def sizes_from(stored: dict[str, Any]) -> Sizes:
    """The inverse of `to_dict`, for any kind of sizes."""
    if "family" in stored:
        return Family(stored["family"], **{k: x for k, x in stored.items() if k != "family"})
    return Layers.from_dict(stored) if "layers" in stored else Model(**stored)
