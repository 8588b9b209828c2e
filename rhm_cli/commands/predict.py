"""rhm predict"""

from functools import partial
from typing import Annotated, Any, cast

import typer

import rhm_theory as rhm
from rhm_cli.model_options import source_of, with_model_options
from rhm_cli.options import Json, Replace, Seed, Text, Unit, option, whole
from rhm_cli.output import emit
from rhm_cli.predictions.classes import class_thresholds
from rhm_cli.predictions.floors import floors_by_position
from rhm_cli.predictions.forecast import cnn_forecast
from rhm_cli.predictions.grid import lists_models, model_table
from rhm_cli.predictions.heading import heading
from rhm_cli.predictions.lazy import lazy_thresholds
from rhm_cli.predictions.levels import level_thresholds
from rhm_cli.predictions.limits import limits
from rhm_cli.predictions.noise import critical_strengths
from rhm_cli.predictions.staircase import staircase
from rhm_cli.predictions.windows import windows
from rhm_simulations.tasks.registry import CLASS, task_named
from rhm_theory import units
from rhm_theory.grammars.sources import sizes_of
from rhm_theory.support.inputs import one_of


@with_model_options
def command(
    given: dict[str, Any],
    unit: Unit = "patch",
    position: Annotated[
        int | None,
        whole(
            "--position",
            help="From 0. Default: the mean over all, or the last for --task token.",
            minimum=-(10**9),
        ),
    ] = None,
    replace: Replace = True,
    grammars: Annotated[
        int | None,
        whole("--grammars", help="Random grammars to draw. Default: up to 200.", minimum=0),
    ] = None,
    seed: Seed = 0,
    by_level: Annotated[
        bool, typer.Option("--by-level", help="Also list when each level shows without labels.")
    ] = False,
    task: Annotated[
        str,
        option(
            "--task", help="class; or token or next_token, for their best losses.", metavar="TASK"
        ),
    ] = CLASS.name,
    lazy: Annotated[
        bool, typer.Option("--lazy", help="Find the lazy thresholds even where that is slow.")
    ] = False,
    noise: Annotated[
        Text,
        option(
            "--noise",
            help="Also find the critical strengths: mask,uniform,gaussian,belief.",
            metavar="LIST",
        ),
    ] = None,
    as_table: Annotated[
        bool, typer.Option("--table", help="A row for each combination of the listed sizes.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Signal, P* and the other thresholds; or the steps of token prediction.

    Lists such as -v 8,16 -m 2,4,8 -L 3 give a table of models. If every list has a size for each
    level, they are one model instead, unless --table is given.
    """
    kind = cast(units.Unit, one_of("unit", unit, ("patch", "token")))
    chosen = task_named(task)
    if as_table or lists_models(given):
        if chosen.score.has_steps or lazy or by_level or noise is not None:
            raise rhm.InputError(
                "A table of models gives the thresholds of the class. For --task, --lazy, "
                "--by-level or --noise, give one model, whose lists have a size for each level."
            )
        rows = model_table(
            given, partial(rhm.p_star, unit=kind, position=position, replace=replace)
        )
        emit(as_json, rows.content, rows.text)
        return
    source = source_of(given)
    model = sizes_of(source)
    parts = [heading(source)]
    if not chosen.score.has_steps and model.n_classes == 1 and position is None and not lazy:
        parts.append(floors_by_position(source, grammars, seed))
        parts[-1].text.append("With one class there is no label, and so no P* of the class.")
    elif not chosen.score.has_steps:
        parts.append(class_thresholds(source, kind, position, replace, grammars, seed))
        parts += [windows(source)] if model.varying else []
        parts.append(limits(source, replace))
        parts.append(cnn_forecast(model))
        parts.append(lazy_thresholds(source, lazy))
    elif lazy or not replace:
        raise rhm.InputError("--lazy and --no-replace are for classification. Leave them out.")
    elif chosen.per_position:
        parts.append(floors_by_position(source, grammars, seed))
    else:
        model.require_fixed("The last token", "Give --task next_token.")
        parts.append(staircase(source, position, grammars, seed))
    if noise is not None:
        parts.append(critical_strengths(source, noise.split(","), seed))
    if by_level:
        parts.append(level_thresholds(source, kind, grammars, seed))
    content = {key: value for part in parts for key, value in part.content.items()}
    emit(as_json, content, [block for part in parts for block in part.text])
