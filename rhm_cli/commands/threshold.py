"""rhm threshold"""

import math
from pathlib import Path
from typing import Annotated

import typer

import rhm_simulations as sim
import rhm_theory as rhm
import rhm_validation as validation
from rhm_cli.learner_options import with_learner
from rhm_cli.model_options import required, with_source
from rhm_cli.options import (
    Grammars,
    Json,
    Latex,
    Level,
    Scheduler,
    Seed,
    Text,
    Workers,
    option,
    whole,
)
from rhm_cli.output import emit, number, table
from rhm_simulations.store.tables import where_defined
from rhm_simulations.tasks.base import Target
from rhm_simulations.tasks.registry import task_named
from rhm_theory.grammars.sources import Source, sizes_of
from rhm_theory.support.sampled import stderr_of

_HEADINGS = {
    "seed": "seed",
    "p_star": "exact P*",
    "threshold": "threshold",
    "at_least": "at least",
    "at_most": "at most",
    "runs": "runs",
    "unconverged": "not converged",
}


@with_source
@with_learner
def command(
    source: Source | None,
    learner: sim.Learner,
    grammars: Grammars = 10,
    level: Level = 0.1,
    step: Annotated[
        int | None, whole("--step", help="For tokens: the level to reach. Default: the top.")
    ] = None,
    share: Annotated[
        float | None,
        option("--share", help="For tokens: how far towards it. Default: 0.5.", metavar="X"),
    ] = None,
    start: Annotated[
        Text, option("--start", help="First size to try, or forecast. Default: P*.", metavar="P")
    ] = None,
    tolerance: Annotated[
        float, option("--tolerance", help="Ratio of the last two sizes.", metavar="X")
    ] = 1.1,
    max_size: Annotated[int | None, whole("--max-P", help="Largest P. Default: 256 P*.")] = None,
    max_runs: Annotated[int, whole("--max-runs", help="Most runs for each grammar.")] = 16,
    seed: Seed = 0,
    out: Annotated[
        Path | None, option("--out", help="Keep the runs here, and reuse them.", metavar="DIR")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    methods: Annotated[
        bool, typer.Option("--methods", help="Also write a methods paragraph for a paper.")
    ] = False,
    latex: Latex = False,
    as_json: Json = False,
) -> None:
    """A learner's sample complexity, with an interval over grammars."""
    source = required(source)
    found = sim.threshold(
        source,
        learner=learner,
        grammars=grammars,
        seed=seed,
        level=level,
        step=step,
        share=share,
        start=start,
        tolerance=tolerance,
        max_P=max_size,
        max_runs=max_runs,
        out=out,
        workers=workers,
        scheduler=scheduler,
        progress=True,
    )
    model, rows = sizes_of(source), found.grammars.to_dict("records")
    predicted = task_named(learner.task).predicted_size(source, Target(found.level, found.step))
    predictions = {
        "p_star": predicted,
        "p_star_asymptotic": where_defined(rhm.p_star_asymptotic, model),
    }
    goal = f"the test error is {level:g} of chance"
    if model.ambiguous:
        goal += ", both measured from the best possible error"
    if found.step is not None and model.varying:
        goal = f"the test loss has gone {1 - found.level:g} of the way from ln v to its floor"
    elif found.step is not None:
        goal = (
            f"the test loss has gone {1 - found.level:g} of the way from the optimum of level "
            f"{found.step - 1} to that of level {found.step}.\nP* is here the size at which tokens "
            "that meet at that level are seen to be correlated"
        )
    text = [f"{learner} on {model}", f"Threshold: the P at which {goal}.", table(rows, _HEADINGS)]
    if found.threshold is None:
        text.append(f"Not reached. {found.note}")
        bounds = (("at least", found.at_least), ("at most", found.at_most))
        text += [f"The threshold is {word} {number(size)}." for word, size in bounds if size]
    else:
        interval = "95% interval" if grammars > 1 else "the sizes around it"
        kind = "exact" if stderr_of(predicted) is None else "sampled"
        exact, law = (found.threshold / value for value in predictions.values())
        text += [
            f"Threshold {number(found.threshold)} "
            f"({interval}: {number(found.low)} to {number(found.high)})",
            *[
                f"That is {exact:.2f} times the {kind} P* of "
                + ("the mean signal" if source is model else "this grammar")
                + ("." if found.step or math.isnan(law) else f", and {law:.2f} times n_c m^L.")
            ]
            * (not math.isnan(exact)),
        ]
    text.append(f"{len(found.runs)} runs; {found.unconverged} did not converge and were not used.")
    text += [f"{found.failed} failed, and were not used either."] * bool(found.failed)
    content = {
        **vars(found),
        **predictions,
        "model": model.to_dict(),
        "grammars": rows,
        "runs": len(found.runs),
    }
    if methods or latex:
        content["methods"] = validation.methods(found, latex=latex)
        text.append(f"\n{content['methods']}")
    emit(as_json, content, text)
