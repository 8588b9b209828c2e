"""rhm onestep"""

from typing import Annotated

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_cli.model_options import required, with_source
from rhm_cli.options import Grammars, Json, Replace, Seed, Text, option, whole
from rhm_cli.output import emit, number, table
from rhm_theory.feasibility import p_max_capped
from rhm_theory.grammars.sources import Source, sizes_of
from rhm_theory.support.inputs import whole_number


@with_source
def command(
    source: Source | None,
    sizes: Annotated[
        Text, option("-P", help="Sizes, like 100,1e3. Default: P*/10 to 10 P*.", metavar="LIST")
    ] = None,
    grammars: Grammars = 200,
    width: Annotated[int, whole("--width", help="Hidden units, H.", minimum=2)] = 256,
    position: Annotated[int, whole("--position", help="The patch, from 0.", minimum=-(10**9))] = 0,
    replace: Replace = True,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Synonymic sensitivity after one gradient step, against its prediction."""
    source = required(source)
    model, p_star = sizes_of(source), rhm.p_star(source, position=position)
    if sizes is None:
        from rhm_validation.claims.one_step import RATIOS
        from rhm_validation.experiments import sizes_around

        around = sizes_around(source, RATIOS)
        chosen = sorted({P if replace else p_max_capped(model, P) for P in around})
    else:
        chosen = [whole_number("P", text) for text in sizes.split(",")]
    for P in chosen:
        whole_number("P", P, 1, 10**15)
    predictions = rhm.one_step_sensitivity(source, chosen, position=position, replace=replace)
    rows = []
    for P, predicted in zip(chosen, predictions, strict=True):
        value, stderr = sim.measure_one_step(
            source, P, position=position, replace=replace, trials=grammars, width=width, seed=seed
        )
        rows.append({"P": P, "sensitivity": value, "stderr": stderr, "predicted": predicted})
    text = [
        f"One step on {model}: P* = {number(p_star)}, {grammars} trials",
        table(rows, {key: key for key in rows[0]}),
    ]
    emit(as_json, {"model": model.to_dict(), "p_star": p_star, "rows": rows}, text)
