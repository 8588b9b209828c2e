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
    "varying": "each symbol had m2 pairs and m3 triples, and chose a pair with the probability p2",
}
_PLACEMENTS = {"blocks": "one child in each block", "any": "children in any places"}


def describe_models(writer: Writer, series: Sequence[Series]) -> Iterator[str]:
    every, origins = {x.model for x in series}, {x["origin"] for x in series}
    if any(isinstance(x, Layers) for x in every):
        yield writer.say(
            "A layered grammar is a probabilistic context-free grammar in which each of $L$ levels "
            "rewrites its symbols as those of the next. [Describe its rules here.]"
        )
    if all(isinstance(x, Layers) for x in every):
        return
    models = [x for x in every if isinstance(x, Model)]
    equal = len(models) == len(every) and all(model.equiprobable for model in models)
    yield writer.say(
        "The data came from the Random Hierarchy Model {paper}. One of $n_c$ classes is rewritten "
        "$L$ times, and each time every symbol is replaced by one of its $m$ synonymous tuples of "
        "$s$ symbols, from a vocabulary of $v$. The rules of a symbol are equally likely"
        + ("." if equal else " unless stated otherwise."),
        paper=writer.cite("cagnetta2024random"),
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
    if "random" in origins:
        yield "A random grammar draws its tuples uniformly, and no two rules of a level share one."
    for kind in sorted({x.kind for x in every if isinstance(x, Family)}):
        yield f"In the family {kind}, {_FAMILIES[kind]}."
    if "uncorrelated" in origins:
        yield (
            "In an uncorrelated grammar, the rules of each symbol hold every symbol equally often "
            "in every slot."
        )


def describe_sizes(writer: Writer, model: Sizes) -> Written:
    if isinstance(model, Family):
        parts = [writer.say("{name} = {x}", name=name, x=x) for name, x in model.parameters]
        return writer.say(
            "the family {kind} with {parts}", kind=model.kind, parts=writer.listed(parts)
        )
    if not isinstance(model, Model):
        return writer.say(
            "a layered grammar with $L$ = {L}, $n_c$ = {n}, {v} tokens and strings of "
            + "up to " * model.varying
            + "{d}",
            L=model.L,
            n=model.n_classes,
            v=model.levels[-1].v,
            d=model.d,
        )
    sizes = {"v": model.v, "m": model.m, "s": model.s, "L": model.L, "n_c": model.n_classes}
    sizes |= {"s_0": model.sparsity} if model.sparsity else {}
    parts = [writer.say(f"${name}$ = {{size}}", size=size) for name, size in sizes.items()]
    notes: list[Any] = ["sizes in brackets go from the root down"] * any(
        isinstance(size, tuple) for size in sizes.values()
    )
    notes += [_PLACEMENTS[model.placement]] * bool(model.sparsity)
    notes += (writer.say("Zipf's law with $a$ = {a} at level {k}", a=a, k=k) for k, a in model.zipf)
    notes += (
        writer.say("rule probabilities {f} at level {k}", f=writer.listed(f), k=k)
        for k, f in model.probabilities
    )
    return Written(", ".join(parts) + (f" ({'; '.join(notes)})" if notes else ""))
