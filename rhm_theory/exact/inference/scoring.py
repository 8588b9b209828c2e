"""How good generated strings are, by the grammar that should have made them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from rhm_theory.exact.inference.charts import charts, gathered
from rhm_theory.exact.inference.evidence import Evidence
from rhm_theory.exact.inference.tree import Tree
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.notation import rule_texts
from rhm_theory.support.inputs import Array, InputError
from rhm_theory.tuples import find_keys, tuple_keys

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class SampleScores:
    """The outcome of `score_samples`.

    Attributes
    ----------
    valid
        ``{level: share}`` of the strings that symbols of that level can yield, for levels 1 to L.
        At level L these are the grammar's own strings.
    valid_nodes
        On a fixed tree, ``{level: share}`` of that level's nodes whose tokens a symbol can yield.
    log_likelihood
        ln P of each string, which is −∞ for an invalid one.
    rules
        A row for each rule: its `level`, `parent`, `children` and `probability`; the `count` of its
        uses in the valid strings, as an expectation where they are ambiguous; and its `share` of
        its parent's uses.
    copies, copies_by_chance
        The share of the strings that are in the training set, and the exact probability that the
        grammar itself draws one of those. Both are None without a training set.
    """

    valid: dict[int, float]
    valid_nodes: dict[int, float]
    log_likelihood: Array
    rules: "pd.DataFrame" = field(repr=False)
    copies: float | None = None
    copies_by_chance: float | None = None

    def __repr__(self) -> str:
        valid = ", ".join(f"{level}: {share:.3g}" for level, share in self.valid.items())
        copies = (
            ""
            if self.copies is None
            else f", copies={self.copies:.3g}, copies_by_chance={self.copies_by_chance:.3g}"
        )
        return f"SampleScores(valid={{{valid}}}{copies})"


def score_samples(
    grammar: AnyGrammar, tokens: ArrayLike, training: ArrayLike | None = None
) -> SampleScores:
    """Score any generated strings, of shape (..., d), against the grammar and a training set."""
    known = Evidence.of_tokens(grammar, tokens, lowest=0)
    if not len(known):
        raise InputError("There are no strings to score. Give at least one.")
    logs, valid, nodes, counts = [], [], [], []
    with np.errstate(divide="ignore", invalid="ignore"):
        for chart in charts(grammar, known):
            logs.append(chart.log_likelihood)
            valid.append([x.sum() for x in chart.valid_levels()])
            nodes.append(
                [x.mean(axis=1).sum() for x in chart.valid_nodes()]
                if isinstance(chart, Tree)
                else []
            )
            counts.append(chart.rule_counts())
        rules = _rule_table(
            grammar, [np.sum(by_chart, axis=0) for by_chart in zip(*counts, strict=True)]
        )
    strings, parts = (
        dict(enumerate((np.sum(x, axis=0) / len(known)).tolist()[::-1], 1)) for x in (valid, nodes)
    )
    copies = (None, None) if training is None else _copies(grammar, known.values, training)
    return SampleScores(strings, parts, known.shaped(np.concatenate(logs)), rules, *copies)


def _rule_table(grammar: AnyGrammar, counts: list[Array]) -> "pd.DataFrame":
    import pandas as pd

    tables = []
    for depth, (rules, placed) in enumerate(zip(grammar._layers, counts, strict=True)):
        layouts = grammar.model.levels[depth].layouts
        used = placed[: len(rules) * layouts].reshape(len(rules), layouts).sum(axis=1)
        columns = {
            "level": grammar.model.L - depth,
            "parent": np.array(grammar._names[depth])[rules.parent],
            "children": rule_texts(grammar, depth),
            "probability": rules.probability,
            "count": used,
            "share": used / np.bincount(rules.parent, used)[rules.parent],
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _copies(grammar: AnyGrammar, tokens: Array, training: ArrayLike) -> tuple[float, float]:
    seen = Evidence.of_tokens(grammar, getattr(training, "tokens", training), lowest=0).values
    if not len(seen):
        return 0.0, 0.0
    width, symbols = max(seen.shape[1], tokens.shape[1]), grammar.model.n_symbols
    seen, tokens = (
        np.pad(x, ((0, 0), (0, width - x.shape[1])), constant_values=symbols - 1)
        for x in (np.unique(seen, axis=0), tokens)
    )
    copied = find_keys(tuple_keys(seen, symbols), tuple_keys(tokens, symbols)) >= 0
    (logs,) = gathered(grammar, Evidence.of_tokens(grammar, seen), lambda x: [x.log_likelihood], 0)
    return float(copied.mean()), float(np.exp(logs).sum())
