"""Choosing the algorithm that a grammar needs, and running it over all the inputs."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from rhm_theory.exact.inference import spans, tree
from rhm_theory.exact.inference.evidence import Evidence
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.support.inputs import Array
from rhm_theory.support.memory import require_memory


def gathered(
    grammar: AnyGrammar, evidence: Evidence, ask: Callable[[Any], Sequence[Array]], copies: int = 1
) -> list[Array]:
    """What `ask` takes from each chart, joined along the inputs, in the user's leading shape.

    `copies` is about how many times the size of the tokens' likelihoods that is.
    """
    tokens = len(evidence) * evidence.width
    size = 8 * copies * tokens * evidence.symbols
    require_memory(size, f"The results for {tokens:,} tokens", "Pass fewer inputs at a time.")
    whole: list[Array] = []
    start = 0
    with np.errstate(divide="ignore", invalid="ignore"):  # an impossible input gives −∞ and NaN
        for parts in map(ask, charts(grammar, evidence)):
            whole = whole or [np.empty((len(evidence), *x.shape[1:]), x.dtype) for x in parts]
            for array, part in zip(whole, parts, strict=True):
                array[start : start + len(part)] = part
            start += len(parts[0])
    return [evidence.shaped(array) for array in whole]


def charts(grammar: AnyGrammar, evidence: Evidence) -> Iterator[tree.Tree] | Iterator[spans.Chart]:
    if grammar.model.varying:
        return spans.charts(grammar, evidence)
    return tree.charts(grammar, evidence)
