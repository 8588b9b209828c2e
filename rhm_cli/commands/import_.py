"""rhm import"""

from pathlib import Path
from typing import Annotated

import typer

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_cli.options import Folder, Json, option
from rhm_cli.output import emit, table

_HEADINGS = {
    "source": "file",
    "model": "model",
    "P": "P",
    "last_test_error": "last test error",
    "status": "status",
    "may_overlap": "test may overlap training",
}
_SHOWN = 20


def command(
    paths: Annotated[list[Path], typer.Argument(help="Result files, CSV tables, or folders.")],
    out: Folder,
    percent: Annotated[
        bool | None,
        typer.Option("--percent/--fraction", help="The unit of tables' errors or accuracies."),
    ] = None,
    stop_loss: Annotated[
        float, option("--stop-loss", help="Training loss that counts as converged.", metavar="X")
    ] = 0.01,
    as_json: Json = False,
) -> None:
    """Read the published codes' results, and tables of runs, into a result folder."""
    found = sim.import_runs(paths, out, percent=percent, stop_loss=stop_loss)
    skipped = [f"Skipped {file}: {reason}" for file, reason in found.skipped.items()]
    if found.runs.empty:
        raise rhm.InputError("\n".join(["No run could be imported.", *skipped]))
    rows = found.runs[[*_HEADINGS, "seed", "last_relative_error"]].to_dict("records")
    text = [table(rows[:_SHOWN], _HEADINGS), *["  ..."] * (len(rows) > _SHOWN), *skipped]
    losses = found.runs.loc[found.runs["status"] == "out_of_steps", "train_loss"].dropna()
    if len(losses):
        text.append(
            f"{len(losses)} run(s) ended at a training loss of {losses.min():.3g} or more, and "
            "count as not converged. To use them in curves, raise --stop-loss."
        )
    text.append(
        f"Imported {len(rows)} runs into {out}; skipped {len(skipped)} files. Next: rhm plot {out}"
    )
    emit(as_json, {"imported": len(rows), "runs": rows, "skipped": found.skipped}, text)
