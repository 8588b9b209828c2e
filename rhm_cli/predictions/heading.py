"""Which model the predictions are for."""

from typing import Any

import numpy as np

import rhm_theory as rhm
from rhm_cli.output import number, table
from rhm_cli.predictions import Part
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import Source, sizes_of
from rhm_theory.grammars.strings import derivations


def heading(source: Source) -> Part:
    model = sizes_of(source)
    if not isinstance(model, rhm.Model):
        return _layered(source)
    text = [f"Random Hierarchy Model: {model}"]
    if any(isinstance(size, tuple) for size in (model.v, model.m, model.s)):
        rows = [
            {"level": model.L - depth, "parents": x.parents, "v": x.v, "m": x.m, "s": x.s}
            for depth, x in enumerate(model.levels)
        ]
        text += [
            "This is one model whose sizes differ by level, root first, not a list of models:",
            table(rows, {key: key for key in rows[0]}),
            "To compare several models instead, add --table.\n",
        ]
    return Part({"model": model.to_dict()}, text)


def _layered(source: Source) -> Part:
    model = sizes_of(source)
    text, content = (
        [f"Layered grammar: {str(model).removeprefix('layered, ')}"],
        {"model": model.to_dict()},
    )
    if not isinstance(source, AnyGrammar):
        return Part(content, text)
    found: dict[str, Any] = {"parse_trees": derivations(source)}
    text.append(f"It has {number(found['parse_trees'])} parse trees.")
    if model.varying:
        law = rhm.length_law(source)
        lengths = np.flatnonzero(law)
        found["lengths"] = {
            "shortest": lengths[0],
            "longest": model.d,
            "mean": law @ np.arange(len(law)),
        }
        mean = number(found["lengths"]["mean"])
        text.append(f"Its strings have {lengths[0]} to {model.d} tokens, {mean} on average.")
    return Part(content | found, text)
