"""Drawing rule tables at random."""

import numpy as np

from rhm_theory.family import Family
from rhm_theory.feasibility import require_uncorrelated
from rhm_theory.grammars.rules import Rules
from rhm_theory.grammars.tables import merged_rules
from rhm_theory.model import Model
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array
from rhm_theory.support.memory import require_memory
from rhm_theory.tuples import distinct_tuples


def require_room(model: Sizes, copies: int = 1) -> None:
    entries = sum(level.rules * level.s for level in model.levels)
    what = f"Holding {copies:,} grammar(s) of {model}"
    require_memory(entries * (8 * copies + 40), what, "Lower v, m or the number of grammars.")


def random_rules(model: Model, rng: np.random.Generator) -> tuple[Array, ...]:
    require_room(model)
    return tuple(
        distinct_tuples(x.parents * x.m, x.v, x.s, rng).reshape(x.parents, x.m, x.s)
        for x in model.levels
    )


def uncorrelated_rules(model: Model, rng: np.random.Generator) -> tuple[Array, ...]:
    """Give each parent m/v whole orbits of the shift t → t + (1, ..., 1) mod v.

    An orbit has each symbol once in each slot, and the orbits partition the tuples. Each slot is
    then relabelled at random. For s = 2 and m = v this is a Latin square.
    """
    require_uncorrelated(model)
    require_room(model)
    tables = []
    for level in model.levels:
        v, m, s = level.v, level.m, level.s
        starts = np.pad(distinct_tuples(level.parents * m // v, v, s - 1, rng), ((0, 0), (1, 0)))
        orbits = (starts[:, None, :] + np.arange(v)[:, None]) % v
        relabelled = [rng.permutation(v)[orbits[..., slot]] for slot in range(s)]
        tables.append(np.stack(relabelled, axis=-1).reshape(level.parents, m, s))
    return tuple(tables)


def family_rules(family: Family, rng: np.random.Generator) -> tuple[Rules, ...]:
    """The tuples are drawn first, so that they are those of the RHM with the same seed."""
    drawn, layers = [random_rules(model, rng) for model in family.parts], []
    for tier, *tables in zip(family.levels, *drawn, strict=True):
        wide = [
            np.pad(x, ((0, 0), (0, 0), (0, tier.s - x.shape[2])), constant_values=-1)
            for x in tables
        ]
        table = np.concatenate(wide, axis=1)[: tier.parents]
        parents, m, _ = table.shape
        parent, children = np.arange(parents).repeat(m), table.reshape(-1, tier.s)
        match family.kind:
            case "unequal":
                weights = rng.dirichlet(np.full(m, family["alpha"]), parents)
            case "tensor":
                weights = rng.lognormal(0, family["sigma"], (parents, m))
            case "varying":
                shares = [family["p2"] / family["m2"], (1 - family["p2"]) / family["m3"]]
                weights = np.tile(np.repeat(shares, [family["m2"], family["m3"]]), (parents, 1))
            case _:
                weights, children = np.ones((parents, m)), _overwritten(table, family["rho"], rng)
        probability = (weights / weights.sum(axis=1, keepdims=True)).ravel()
        layers.append(merged_rules(parent, children, probability, parents, tier.v))
    return tuple(layers[:1] * family.L if family.kind == "tensor" else layers)


def _overwritten(table: Array, share: float, rng: np.random.Generator) -> Array:
    """Replace a share of the rules, each by a rule of another parent that is itself kept."""
    parents, m, s = table.shape
    children, order = table.reshape(-1, s).copy(), rng.permutation(parents * m)
    replaced, kept = np.split(order, [round(share * len(order))])
    for rule in replaced:
        if len(others := kept[kept // m != rule // m]):
            children[rule] = children[others[rng.integers(len(others))]]
    return children
