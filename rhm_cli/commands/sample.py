"""rhm sample"""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_cli.model_options import one_grammar, with_source
from rhm_cli.options import GrammarSeed, Json, Replace, Seed, Size, option
from rhm_cli.output import emit
from rhm_theory.grammars.sources import Source
from rhm_theory.support.outputs import require_distinct
from rhm_theory.support.storage import atomic_write, writable_file


@with_source
def command(
    source: Source | None,
    context: typer.Context,
    size: Size,
    out: Annotated[Path, option("--out", help="The .npz file to write.", metavar="FILE")],
    replace: Replace = True,
    hidden: Annotated[
        bool, typer.Option("--hidden", help="Also write hidden_1, hidden_2, ...")
    ] = False,
    save_grammar: Annotated[
        Path | None, option("--save-grammar", help="Also write the grammar.", metavar="FILE")
    ] = None,
    seed: Seed = 0,
    grammar_seed: GrammarSeed = None,
    as_json: Json = False,
) -> None:
    """Draw inputs, and write the arrays tokens and labels."""
    if out.suffix.lower() != ".npz":
        raise rhm.InputError(f"--out {out} does not end in .npz. Give a name such as data.npz.")
    read = context.params.get("grammar")
    require_distinct({"--grammar": read, "--out": out, "--save-grammar": save_grammar})
    grammar, file = (
        one_grammar(source, seed if grammar_seed is None else grammar_seed),
        writable_file(out),
    )
    if save_grammar:
        writable_file(save_grammar)
    data = sim.sample(grammar, size, seed, replace=replace, hidden=hidden)
    levels: dict[str, Any] = {f"hidden_{level}": x for level, x in (data.hidden or {}).items()}
    levels |= {} if data.lengths is None else {"lengths": data.lengths}
    with atomic_write(file) as stream:
        np.savez(stream, tokens=data.tokens, labels=data.labels, **levels)
    if save_grammar:
        grammar.save(save_grammar)
    length = f"{'up to ' * grammar.model.varying}{grammar.model.d}"
    content = {"out": str(out), "P": size, "d": grammar.model.d, "grammar": grammar.digest}
    emit(
        as_json,
        content,
        [f"Wrote {size:,} inputs of {length} tokens to {out}."],
    )
