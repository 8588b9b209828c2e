"""rhm validate"""

from pathlib import Path
from typing import Annotated

import typer

import rhm_validation as validation
from rhm_cli.model_options import Source, with_source
from rhm_cli.options import Folder, Json, Seed, Workers, whole
from rhm_cli.output import emit, table


@with_source
def command(
    source: Source | None,
    out: Folder = Path("results/validation"),
    cnn: Annotated[bool, typer.Option("--cnn/--no-cnn", help="Train CNNs too.")] = True,
    grammars: Annotated[int, whole("--grammars", help="Grammars for each CNN curve.")] = 3,
    seed: Seed = 0,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Theory against experiment, as a report. With no model, a set of small ones."""
    checks = validation.validate(
        out, source, cnn=cnn, grammars=grammars, seed=seed, workers=workers, progress=True
    )
    rows = {check.name: check.table.to_dict("records") for check in checks}
    text = []
    for check in checks:
        text.append(
            f"{check.verdict.upper():7} {check.claim} ({check.count('pass')} of {len(check.table)})"
        )
        if others := [row for row in rows[check.name] if row["verdict"] != "pass"]:
            text.append(table(others, {key: key for key in others[0]}))
    passed, report = all(check.passed for check in checks), out / "index.html"
    listed = [
        {"name": x.name, "claim": x.claim, "verdict": x.verdict, "rows": rows[x.name]}
        for x in checks
    ]
    emit(
        as_json,
        {"passed": passed, "report": str(report), "checks": listed},
        [*text, f"\nReport: {report}"],
    )
    raise typer.Exit(0 if passed else 1)
