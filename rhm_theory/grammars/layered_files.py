"""Files of layered grammars: our own format, and the layouts of other projects."""

import json
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from rhm_theory.grammars import files, layouts, notation, tables
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.notation import Layered, Symbol
from rhm_theory.support.inputs import InputError, whole_number

FORMAT = "rhm-layered-grammar"
VERSION = 1


def as_json(grammar: AnyGrammar) -> str:
    def by_parent(first: Any, items: list[Any]) -> list[Any]:
        return [items[a:b] for a, b in pairwise(first)]

    layers, model = grammar._layers, grammar.model.to_dict()
    content = {
        "format": FORMAT,
        "version": VERSION,
        "family": model if "family" in model else None,
        "symbols": grammar._names,
        "prior": grammar.model.prior.tolist(),
        "rules": [by_parent(x.first, [y[y >= 0].tolist() for y in x.children]) for x in layers],
        "probabilities": [by_parent(x.first, x.probability.tolist()) for x in layers],
    }
    return "{\n" + ",\n".join(f'  "{k}": {json.dumps(x)}' for k, x in content.items()) + "\n}\n"


def is_ours(content: Any) -> bool:
    return isinstance(content, dict) and content.get("format") == FORMAT


def read_ours(content: dict[str, Any]) -> Layered:
    files.require_version(content, VERSION)
    keys = ("format", "version", "family", "symbols", "prior", "rules", "probabilities")
    files.warn_of_others(content, keys)
    try:
        names = [[str(x) for x in level] for level in content["symbols"]]
        if [len(x) for x in names[:-1]] != [len(x) for x in content["rules"]]:
            raise TypeError
        layers = tables.read_tables(
            content["rules"], content["probabilities"], len(names[-1]), names
        )
        return (
            layers,
            tables.law("The prior's probabilities", content["prior"], len(names[0])),
            names,
        )
    except (KeyError, TypeError):
        raise InputError(
            'It needs "symbols", "prior", "rules" and "probabilities" that fit each other. '
            "Save the grammar again."
        ) from None


def read_by_level(content: dict[str, Any]) -> Layered:
    """{"all": [level][symbol]{"id", "children"}}, where a child is an index in the next level."""
    try:
        names = [[str(node["id"]) for node in level] for level in content["all"]]
        rules = [[node["children"] for node in level] for level in content["all"][:-1]]
    except (KeyError, TypeError):
        raise InputError(
            'Under "all", give each symbol of each level an "id" and "children".'
        ) from None
    if content.get("content_map") or content.get("ptb"):
        raise InputError("Its tokens stand for bags of words, which is not read. Remove them.")
    files.warn_of_others(content, ("all", "depth", "sizes", "content_map", "ptb"))
    layers = tables.read_tables(rules, None, len(names[-1]) if names else None, names)
    return layers, tables.law("The prior", None, len(names[0])), names


def is_by_symbol(content: Any) -> bool:
    """Whether it is {symbol: [rule]}, and not {level: table}, which is nested more deeply.

    Tables of packed tuples have the same nesting, but hold only numbers that name no key.
    """
    keyed = content if isinstance(content, dict) and "rules" not in content else {}
    if not all(map(files.layered_rules, keyed.values())):
        return False
    children = (x for rules in keyed.values() for rule in rules for x in rule)
    return any(isinstance(x, str) or str(x) in keyed for x in children)


def read_by_symbol(content: dict[str, Any]) -> Layered:
    """A symbol with no rules is a token, and the start is the one that no rule uses."""
    productions = {
        Symbol(name): [
            (tuple(Symbol(str(x), str(x) not in content) for x in rule), 0.0) for rule in rules
        ]
        for name, rules in content.items()
    }
    used = {x for rules in productions.values() for children, _ in rules for x in children}
    starts = [x for x in productions if x not in used] or list(productions)[:1]
    if len(starts) == 1:
        return notation.layered(starts[0], productions)
    return notation.layered(Symbol(""), {Symbol(""): [((x,), 0.0) for x in starts], **productions})


def has_probabilities(content: Any) -> bool:
    """Whether bare tables come with what no RHM has: a prior, or probabilities for each symbol."""
    if not isinstance(content, dict) or "format" in content:
        return False
    given = content.get("probabilities")
    levels = (
        given.values() if isinstance(given, Mapping) else given if isinstance(given, list) else ()
    )
    nested = any(isinstance(x, list) and x and isinstance(x[0], list) for x in levels)
    return nested or "prior" in content


def read_bare(content: Any, layout: layouts.Layout) -> tuple[Any, Any, Any, int | None]:
    """The rules, probabilities, prior and number of tokens of tables in the layouts of an RHM."""
    said = content if isinstance(content, dict) and "rules" in content else {"rules": content}
    for key in sorted(said.keys() & {"model", "sparsity", "zipf"}):
        raise InputError(
            f'"{key}" is for an RHM, which has no prior and no probabilities for each symbol. '
            "Remove one or the other."
        )
    layout = files.with_keys(layout, said)
    files.warn_of_others(said, ("rules", "probabilities", "prior", "v", "order", "first_symbol"))
    rules, reverse = layouts.read_ragged(said["rules"], layout)
    given = said.get("probabilities")
    if isinstance(given, Mapping):  # by level, where 1 is the bottom, as for a Model
        by_level = {whole_number("A level", k, 1, len(rules)): x for k, x in given.items()}
        given = [by_level.get(level) for level in range(len(rules), 0, -1)]
    elif reverse and given is not None:
        given = tables.listed("Probabilities", given)[::-1]
    v = None if layout.v is None else whole_number("v", np.ravel(layout.v)[-1])
    return rules, given, said.get("prior"), v
