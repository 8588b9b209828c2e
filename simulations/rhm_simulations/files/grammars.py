"""A grammar from any file that holds or determines one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rhm_theory.grammars import files, layouts
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.grammar import Grammar
from rhm_theory.grammars.layered import interpret, read_grammar
from rhm_theory.support.inputs import InputError
from rhm_theory.support.kinds import kind_of
from rhm_theory.support.storage import PathLike, existing_file, naming


def load_grammar(
    path: PathLike,
    key: str | None = None,
    *,
    v: int | Sequence[int] | None = None,
    order: str | None = None,
    first_symbol: int | None = None,
    s: int | None = None,
    L: int | None = None,
    placement: str | None = None,
) -> Any:
    """Read any grammar file, a result file of either published code, or saved tensors.

    It gives a `Grammar` if the file holds an RHM, and otherwise a `LayeredGrammar`. Only a
    transition tensor needs the depth `L`. Where a result file holds no rules, the grammar is
    rebuilt from its seed. A result file of the sparse model needs its rules, and the `placement`.

    Given a result folder and the `key` of a row of `load_runs`, it gives that run's grammar.
    """
    if key is not None:
        from rhm_simulations.runs.saved import stored_grammar

        if any(x is not None for x in (v, order, first_symbol, s, L, placement)):
            raise InputError("A stored run says what its grammar is. Give only the folder and key.")
        return stored_grammar(path, key)
    file = existing_file(path, 2000)
    if not kind_of(file).is_pickled:
        return read_grammar(file, layouts.Layout(v, order, first_symbol, s), L)
    with naming(path):
        layout = layouts.Layout(v, order, first_symbol, s, assume_ours=False)
        return _from_pickle(file, layout, L, placement)


def _from_pickle(
    file: Path, layout: layouts.Layout, L: int | None, placement: str | None
) -> AnyGrammar:
    from rhm_simulations.files.foreign import with_sparsity
    from rhm_simulations.files.published import PublishedFile, checkpoint_families, options_in
    from rhm_simulations.files.unpickling import read_objects

    content = read_objects(file)[0]
    published = {"config", "args", "state", "num_layers"}
    if isinstance(content, dict) and not published & content.keys():
        files.require_rules(content)
        content = {"rules": content, **content}
    if isinstance(content, dict) and "rules" in content and "config" not in content:
        grammar = interpret({"rules": content["rules"]}, layout, L)
        if not isinstance(grammar, Grammar):
            return grammar
        options = {**content, **(options_in(content.get("args")) or {})}
        return Grammar(with_sparsity(grammar.model, options, placement), grammar.rules)
    if isinstance(content, list | tuple) or getattr(content, "ndim", None) == 4:
        return interpret({"rules": content}, layout, L)
    if getattr(content, "ndim", None) == 3:
        return interpret({"tensor": content}, layout, L)
    return PublishedFile.read(file, checkpoint_families(file.parent).get(file)).grammar(placement)
