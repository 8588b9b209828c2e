"""Where the data came from, and each model's sizes."""

from collections.abc import Iterator, Sequence
from typing import Any

from rhm_theory.family import Family
from rhm_theory.model import Model
from rhm_theory.sizes import Layers, Sizes
from rhm_validation.provenance.series import Series
from rhm_validation.provenance.writer import Writer, Written

_FAMILIES = {
    "unequal": "each symbol's rule probabilities were drawn from a symmetric Dirichlet law with "
    "the parameter alpha",
    "ambiguous": "a share rho of each level's rules was overwritten by rules of other parents",
    "tensor": "one set of rules served at every level, with log-normal weights of width sigma",
    "varying": "each symbol had m2 pairs and m3 triples, and chose a pair with the "
    "probability p2 {paper}",
}
_SYMBOLS = {"n_classes": "$n_c$", **{x: f"${x}$" for x in "vmsL"}}
_FROM_THE_RHM = ("unequal", "ambiguous")
_PLACEMENTS = {"blocks": "one child in each block", "any": "children in any places"}


def describe_models(writer: Writer, series: Sequence[Series]) -> Iterator[str]:
    every, origins = {x.model for x in series}, {x["origin"] for x in series}
    models = [x for x in every if isinstance(x, Model)]
    kinds = sorted({x.kind for x in every if isinstance(x, Family)})
    if any(isinstance(x, Layers) for x in every):
        yield writer.say(
            "In a layered grammar, one of $n_c$ classes is rewritten $L$ times, each symbol "
            "becoming $s$ symbols of the next level. That gives strings of up to $d$ tokens, from "
            "a vocabulary of $v$. [Describe its rules here.]"
        )
    if models or {*kinds} & {*_FROM_THE_RHM}:
        equal = len(models) == len(every) and all(model.equiprobable for model in models)
        yield writer.say(
            "Data came from the Random Hierarchy Model {paper}: one of $n_c$ classes is rewritten "
            "$L$ times, each of $v$ symbols becoming one of its $m$ "
            + ("equally likely $s$-tuples." if equal else "$s$-tuples, by default equally likely."),
            paper=writer.cite("cagnetta2024random"),
        )
        yield from ["Random grammars draw distinct tuples uniformly."] * ("random" in origins)
    elif kinds:
        yield writer.say(
            "Data came from random layered grammars, in which one of $n_c$ classes is rewritten "
            "$L$ times, by rules over $v$ symbols."
        )
    if any(model.zipf for model in models):
        yield writer.say(
            "Under Zipf's law with exponent $a$, rule $k$ has a probability $∝ k^(-1-a)$ {paper}.",
            paper=writer.cite("cagnetta2025curves"),
        )
    if any(model.sparsity for model in models):
        yield writer.say(
            "With a sparsity $s_0$, each node puts its children in order among $s(s_0 + 1)$ "
            "places, at random, and an empty place has only empty children {paper}.",
            paper=writer.cite("tomasini2024sparse"),
        )
    if any(not x.equiprobable or tuple in map(type, (x.v, x.m, x.s)) for x in models):
        yield "Level 1 is the one that produces the tokens."
    for kind in kinds:
        paper = writer.cite("parley2026parse") if "{paper}" in _FAMILIES[kind] else None
        yield writer.say(f"In the family {kind}, {_FAMILIES[kind]}.", paper=paper)
    if "uncorrelated" in origins:
        yield (
            "In an uncorrelated grammar, the rules of each symbol hold every symbol equally often "
            "in every slot."
        )


def sizes_of(writer: Writer, model: Sizes) -> dict[str, Any]:
    """Each size under its symbol, and under "rules" whatever else defines the model."""
    notes: list[str] = []
    if isinstance(model, Family):
        named: dict[str, Any] = {
            writer.say(_SYMBOLS.get(k, "{k}"), k=k): x for k, x in model.parameters
        }
        return {"family": model.kind, **named}
    if isinstance(model, Model):
        sizes = {"v": model.v, "m": model.m, "s": model.s, "L": model.L, "n_c": model.n_classes}
        sizes |= {"s_0": model.sparsity} if model.sparsity else {}
        notes += ["sizes in brackets go from the root down"] * (tuple in map(type, sizes.values()))
        notes += [_PLACEMENTS[model.placement]] * bool(model.sparsity)
        notes += (writer.say("Zipf's $a$ = {a} at level {k}", a=a, k=k) for k, a in model.zipf)
        notes += (
            writer.say("rule probabilities {f} at level {k}", f=writer.listed(f), k=k)
            for k, f in model.probabilities
        )
    else:
        sizes = {"v": model.levels[-1].v, "L": model.L, "n_c": model.n_classes, "d": model.d}
    rules = {"rules": Written("; ".join(notes))} if notes else {}
    return {**{writer.say(f"${name}$"): size for name, size in sizes.items()}, **rules}
