"""rhm validate"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import rhm_validation as validation
from rhm_cli.model_options import with_source
from rhm_cli.options import Folder, Json, Scheduler, Seed, Workers, option, whole
from rhm_cli.output import emit, number, table
from rhm_theory.grammars.sources import Source


@with_source
def command(
    context: typer.Context,
    source: Source | None,
    out: Folder = Path("results/validation"),
    names: Annotated[
        list[str] | None,
        option(
            "--check", help="A claim to run instead of the main ones. Repeatable.", metavar="NAME"
        ),
    ] = None,
    cnn: Annotated[bool, typer.Option("--cnn/--no-cnn", help="Train CNNs too.")] = True,
    grammars: Annotated[
        int, whole("--grammars", help="Grammars of each model, if not each check's own number.")
    ] = 3,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Theory against experiment, as a report. With no model, a set of small ones.

    One comparison decides whether each claim holds, is not supported or is undecided. The exit
    status is 1 if a claim is not supported, or if none holds.
    """
    from rhm_validation.report import left_out

    checks = validation.validate(
        out,
        source,
        checks=names,
        cnn=cnn,
        grammars=grammars,
        seed=seed,
        workers=workers,
        scheduler=scheduler,
        progress=True,
        command=shlex.join(["rhm", *context.obj]),
    )
    rows = {check.name: check.table.to_dict("records") for check in checks}
    text = []
    for check in checks:
        first, *others = rows[check.name]
        text.append(f"{check.outcome.upper()}: {check.claim}")
        text.append(
            f"  Decisive: {first['quantity']} = {number(first['measurement'])} "
            f"({first['criterion']})"
        )
        if missed := [row for row in others if row["verdict"] != "pass"]:
            text.append(table(missed, {key: key for key in first if key != "decisive"}))
    omitted = {} if names else left_out(source)
    text += (f"Left out: {name}. {reason}" for name, reason in omitted.items())
    verdicts = {check.verdict for check in checks}
    passed, report = "pass" in verdicts and "fail" not in verdicts, out / "index.html"
    listed = [
        {"name": x.name, "claim": x.claim, "verdict": x.verdict, "outcome": x.outcome}
        | {"rows": rows[x.name]}
        for x in checks
    ]
    emit(
        as_json,
        {"passed": passed, "report": str(report), "checks": listed, "left_out": omitted},
        [*text, f"\nReport: {report}"],
    )
    raise typer.Exit(0 if passed else 1)
