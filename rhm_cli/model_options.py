"""The options that give a model or a grammar."""

import functools
from pathlib import Path
from typing import Annotated, Any

import rhm_theory as rhm
from rhm_cli.options import Text, grouped, option
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import Source, grammar_of
from rhm_theory.support.inputs import whole_number

_ADVICE = "Give -v, -m and -L, as in -v 8 -m 8 -L 3, or a file with --grammar."


def _source(
    v: Annotated[
        Text, option("-v", help="Symbols per level; or a list like 8,4, root first.")
    ] = None,
    m: Annotated[Text, option("-m", help="Rules per symbol (synonyms); or a list.")] = None,
    s: Annotated[Text, option("-s", help="Symbols per rule; or a list. Default: 2.")] = None,
    depth: Annotated[Text, option("-L", help="Levels of rules.")] = None,
    classes: Annotated[Text, option("--classes", help="Classes. Default: v.")] = None,
    zipf: Annotated[
        Text,
        option("--zipf", help="Rule probabilities ~ k^-(1+A) at the bottom level.", metavar="A"),
    ] = None,
    zipf_levels: Annotated[
        Text,
        option(
            "--zipf-levels",
            help="Other levels for --zipf, like 1,2; 1 is the bottom.",
            metavar="LIST",
        ),
    ] = None,
    probabilities: Annotated[
        list[str] | None,
        option(
            "--probabilities",
            help="A level's rule probabilities, like 1=0.7,0.3.",
            metavar="LEVEL=LIST",
        ),
    ] = None,
    sparsity: Annotated[
        Text, option("--sparsity", help="Empty places for each child, s0. Default: 0.")
    ] = None,
    placement: Annotated[
        Text, option("--placement", help="For --sparsity: blocks (default) or any.", metavar="NAME")
    ] = None,
    family: Annotated[
        Text,
        option(
            "--family",
            help="Random layered grammars: unequal, ambiguous, tensor or varying. Its parameters "
            "follow, as in unequal,alpha=0.5 or varying,m2=2,m3=8.",
            metavar="NAME,KEY=X",
        ),
    ] = None,
    grammar: Annotated[
        Path | None,
        option("--grammar", help="A grammar file, in place of the sizes.", metavar="FILE"),
    ] = None,
    published: Annotated[
        Text,
        option(
            "--published",
            help="The grammar that a published code draws, like random-hierarchy-model:7.",
            metavar="CODE:SEED",
        ),
    ] = None,
    rule_order: Annotated[
        Text,
        option("--rule-order", help="Of the file: root-first or leaves-first.", metavar="ORDER"),
    ] = None,
    first_symbol: Annotated[
        int | None, option("--first-symbol", help="Of the file: symbols count from 0 or 1.")
    ] = None,
) -> Source | None:
    sizes = {
        "v": _by_level(v),
        "m": _by_level(m),
        "s": _by_level(s),
        "L": depth,
        "n_classes": classes,
        "sparsity": sparsity,
        "placement": placement,
    }
    given: dict[str, Any] = {name: value for name, value in sizes.items() if value is not None}
    if zipf_levels and zipf is None:
        raise rhm.InputError("--zipf-levels has no exponent to apply. Give --zipf A too.")
    if zipf is not None:
        given["zipf"] = dict.fromkeys((zipf_levels or "1").split(","), zipf)
    if probabilities:
        parts = (text.rpartition("=") for text in probabilities)
        given["probabilities"] = {level or "1": values.split(",") for level, _, values in parts}
    if sum(x is not None for x in (grammar, published, family)) > 1:
        raise rhm.InputError(
            "--grammar, --published and --family each give a grammar. Leave one out."
        )
    if family is not None:
        kind, *pairs = family.split(",")
        return rhm.Family(kind, **given | dict(x.partition("=")[::2] for x in pairs))
    if grammar is not None:
        return _from_file(grammar, given, rule_order, first_symbol)
    if not given:
        return None
    if missing := [name for name in "vm" if name not in given]:
        raise rhm.InputError(f"-{missing[0]} is missing. {_ADVICE}")
    if published is None:
        return rhm.Model(**given)
    code, _, seed = published.partition(":")
    seeded = whole_number("the SEED of --published CODE:SEED", seed, -(2**64))
    return rhm.Grammar.from_published_seed(rhm.Model(**given), seeded, code=code)


with_source = grouped("source", _source)
with_model_options = grouped("given", functools.wraps(_source)(lambda **given: given))
"""For a command that looks at the options before `source_of` builds from them."""


def source_of(given: dict[str, Any]) -> Source:
    return required(_source(**given))


def required(source: Source | None) -> Source:
    if source is None:
        raise rhm.InputError(f"No model was given. {_ADVICE}")
    return source


def one_grammar(source: Source | None, seed: int) -> AnyGrammar:
    return grammar_of(required(source), seed)


def _by_level(text: str | None) -> str | list[str] | None:
    return text.split(",") if text and "," in text else text


def _from_file(path: Path, given: dict[str, Any], order: Text, first: int | None) -> AnyGrammar:
    """Sizes given beside a file help to read it, and must agree with it."""
    from rhm_simulations import load_grammar

    v: Any = given.get("v")
    if v is not None:
        v = [whole_number("v", x) for x in v] if isinstance(v, list) else whole_number("v", v)
    others = {name: given.get(name) for name in ("s", "L", "placement")}
    found = load_grammar(path, v=v, order=order, first_symbol=first, **others)
    if isinstance(found, rhm.LayeredGrammar):
        sizes = found.model.columns()
        for name in (k for k, x in given.items() if str(sizes.get(k)) != str(x).strip()):
            raise rhm.InputError(f"{path} has {found.model}, with no such {name}. Leave it out.")
        return found
    model = rhm.Model(**{**found.model.to_dict(), **given})
    if any(getattr(model, x) != getattr(found.model, x) for x in ("v", "m", "s", "L", "n_classes")):
        raise rhm.InputError(f"{path} has {found.model}, not {model}. Leave the sizes out.")
    return rhm.Grammar(model, found.rules)
