"""Rules as text: reading them as people write them, and printing them in NLTK's notation."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from rhm_theory.grammars.context_free import Production, Symbol, layered
from rhm_theory.grammars.tables import Parts
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import InputError

_ARROW = r"-+>|→|⟶|::="
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?"
_WEIGHT = rf"{_NUMBER}(?:/[1-9]\d*)?"
_NAME = r"[\w\/][\w\/^<>$-]*"
_SYNTAX = rf"""
start: (_NEWLINE | (rule | directive) _NEWLINE)*
directive: DIRECTIVE NAME
rule: PARENT _ARROW alternative ("|" alternative)* ";"?
alternative: (NAME | TOKEN | PROBABILITY)*

DIRECTIVE: /%\s*(start|max_depth)/
PARENT: /{_NAME}'*(?=\s+->)|(<.+?>|{_NAME}?'*)(?=\s*({_ARROW}))/
NAME: /<.+?>(?![^\s|\[<'";])|{_NAME}('+(?![^\s|\[;]))?/
TOKEN: /"[^"\n]*"|'[^'\n]*'|“[^”\n]*”|‘[^’\n]*’/
PROBABILITY: /\[\s*{_NUMBER}(\s*\/\s*[1-9]\d*)?\s*\]/
_ARROW: /{_ARROW}/
_NEWLINE: /\n/

CONTINUED.2: /\\[^\S\n]*\n|\n(\s|#[^\n]*\n)*(?=\|)/
%ignore CONTINUED
%ignore /[^\S\n]+|#[^\n]*/
"""
_FORM = "Write rules such as A -> B C [0.3] | 'x' [0.7], with each token in quotes."
_DOUBTFUL = r"(?i)eps(ilon)?|λ|lambda|/.*|\d+/\d+"
"""Words that are not taken for tokens without quotes."""
MISTYPED = r"[>→|]|^\s*\S+\s*:?=|^\s*[A-Z]{1,5}\s*[:–—-]\s"
"""A line that holds this is no title."""


def opening(text: str) -> str:
    """The pattern of the line at which the rules of this text begin."""
    if _is_weighted(text):
        return rf"\s*{_WEIGHT}\s+\S+\s+\S"
    return rf"\s*(%\s*(start|max_depth)|(<.+>|[^\s#]+)\s*({_ARROW}))"


def _is_weighted(text: str) -> bool:
    return not re.search(rf"(?m)^[^#\n]*({_ARROW})", text)


def read(text: str, max_depth: int | None) -> Parts:
    """Rules with arrows, or lines of a weight, a parent and its children."""
    said: dict[str, Any] = {}
    productions = _weighted_lines(text) if _is_weighted(text) else _arrow_lines(text, said)
    start = Symbol(said["start"]) if "start" in said else None
    if max_depth is None:
        max_depth = said.get("max_depth")
    return layered(with_tokens(productions), start, max_depth)


def with_tokens(productions: list[Production]) -> list[Production]:
    """If no symbol is marked as a token, the tokens are the symbols that have no rules."""
    if any(child.is_token for rule in productions for child in rule.children):
        return productions
    parents = {rule.parent for rule in productions}
    return [
        rule._replace(children=tuple(Symbol(x.name, x not in parents) for x in rule.children))
        for rule in productions
    ]


@cache
def _parser() -> Any:
    import lark  # only here, so that the other predictions start without it

    return lark.Lark(_SYNTAX, parser="lalr")


def _arrow_lines(text: str, directives: dict[str, Any]) -> list[Production]:
    """The rules. What lines such as ``%start S`` say is put in `directives`."""
    from lark import UnexpectedInput

    try:
        statements = _parser().parse(text + "\n\n").children
    except UnexpectedInput as error:
        line = text.split("\n")[error.line - 1]
        raise InputError(
            f"Line {error.line}: {line.strip()[:80]!r} cannot be read from "
            f"{line[error.column - 1 :][:20]!r} on. {_FORM}"
        ) from None

    parents = {x.children[0] for x in statements if x.data == "rule"}
    is_bnf = all(parent.startswith("<") for parent in parents)

    def child(word: Any) -> Symbol:
        if word not in parents and re.fullmatch(_DOUBTFUL, word):
            raise InputError(
                f"Line {word.line}: {word} may be meant as an empty rule, a probability, a bar or "
                f"a comment. No rule may be empty, and # starts a comment. {_FORM}"
            )
        if is_bnf and word.type == "NAME" and not word.startswith("<"):
            return Symbol(str(word), is_token=True)
        return _symbol(word)

    productions = []
    for statement in statements:
        head, *rest = statement.children
        if statement.data == "directive":
            directives[head.strip("% \t")] = _symbol(rest[0]).name
            continue
        for alternative in rest:
            children = tuple(child(x) for x in alternative.children if x.type != "PROBABILITY")
            numbers = [_number(x[1:-1]) for x in alternative.children if x.type == "PROBABILITY"]
            line = alternative.children[0].line if alternative.children else head.line
            if len(numbers) > 1:
                raise InputError(
                    f"Line {line}: one rule has two probabilities. Put | between rules."
                )
            productions.append(
                Production(_symbol(head), children, min(numbers, default=None), line)
            )
    return productions


def _symbol(word: Any) -> Symbol:
    enclosed = word.type == "TOKEN" or word.startswith("<")
    return Symbol(word[1:-1] if enclosed else str(word), word.type == "TOKEN")


def _number(text: str) -> float:
    numerator, _, denominator = text.partition("/")
    return float(numerator) / float(denominator or 1)


def _weighted_lines(text: str) -> list[Production]:
    """Each parent's weights are scaled to sum to 1."""
    productions = []
    totals: dict[Symbol, float] = {}
    for number, line in enumerate(text.split("\n"), 1):
        words = re.split(r"(?:^|\s)#", line)[0].split()
        if not words:
            continue
        if len(words) < 2 or not re.fullmatch(_WEIGHT, words[0]):
            raise InputError(
                f"Line {number}: {line.strip()[:80]!r} is no rule. {_FORM} Or give a weight, a "
                "parent and its children on each line."
            )
        parent, *children = map(Symbol, words[1:])
        productions.append(Production(parent, tuple(children), _number(words[0]), number))
        totals[parent] = totals.get(parent, 0) + _number(words[0])
    return [
        x._replace(probability=x.probability and x.probability / totals[x.parent])
        for x in productions
    ]


def read_nltk(grammar: Any, max_depth: int | None) -> Parts:
    def symbol(x: Any) -> Symbol:
        return Symbol(str(x), is_token=not hasattr(x, "symbol"))

    productions = [
        Production(symbol(x.lhs()), tuple(map(symbol, x.rhs())), getattr(x, "prob", lambda: None)())
        for x in grammar.productions()
    ]
    return layered(with_tokens(productions), symbol(grammar.start()), max_depth)


def productions_of(parts: Parts) -> list[Production]:
    """The rules of each level, under a start that chooses the class.

    A symbol that no rule uses gets one of probability 0, so that it keeps its number.
    """
    names = parts.names or ()
    symbols = [[Symbol(x, level is names[-1]) for x in level] for level in names]
    productions = []
    if len(symbols[0]) > 1 or parts.layers[0].s == 1:
        start = unused_name({name for level in names for name in level})
        prior = zip(symbols[0], parts.model.prior, strict=True)
        productions += [Production(start, (symbol,), p) for symbol, p in prior]
    for rules, above, below in zip(parts.layers, symbols, symbols[1:], strict=False):
        for k, parent in enumerate(rules.parent):
            children = tuple(below[x] for x in rules.children[k] if x >= 0)
            productions.append(Production(above[parent], children, rules.probability[k]))
        unused = np.setdiff1d(np.arange(rules.v), rules.children)
        productions += [Production(above[-1], (below[x],), 0.0) for x in unused]
    return productions


def unused_name(names: set[str]) -> Symbol:
    """For a start that the user did not name."""
    name = "S"
    while name in names:
        name += "_"
    return Symbol(name)


def text_of(productions: Sequence[Production], model: Sizes) -> str:
    depth = [f"%max_depth {model.max_depth}  # {model.cut}"] if model.max_depth else []
    return "\n".join(depth + lines_of(productions))


def lines_of(productions: Sequence[Production]) -> list[str]:
    lines = []
    for parent, own in groupby(productions, lambda rule: rule.parent):
        alternatives = []
        for rule in own:
            probability = np.format_float_positional(rule.probability or 0, trim="0")
            alternatives.append(f"{' '.join(map(str, rule.children))} [{probability}]")
        lines.append(f"{parent} -> {' | '.join(alternatives)}")
    return lines
