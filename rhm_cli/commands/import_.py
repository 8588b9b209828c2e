"""rhm import"""

from pathlib import Path
from typing import Annotated

import typer

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_cli.options import Folder, Json, Text, option
from rhm_cli.output import emit, table

_HEADINGS = {
    "source": "file",
    "model": "model",
    "P": "P",
    "last_test_error": "last test error",
    "status": "status",
    "may_overlap": "test may overlap training",
}
_LOSSES = {"last_test_loss": "last test loss (nats)", "best_loss": "floor"}
_NOTES = {
    "unknown": "have an unknown status: nothing shows that they converged. Curves use them.",
    "out_of_steps": "did not converge, and are left out of curves.",
    "stale": "were last tested before training ended, and are left out of curves as stale.",
    "diverged": "diverged, and are left out of curves.",
    "failed": "failed, and have no result.",
}
_NONE = "There is no file but this toolkit's own. To import a runs.csv, give it by name."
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
    merge: Annotated[
        bool, typer.Option("--merge", help="Let rows of different tables share a series.")
    ] = False,
    placement: Annotated[
        Text, option("--placement", help="Of sparse runs: blocks or any.", metavar="NAME")
    ] = None,
    task: Annotated[
        Text, option("--task", help="Of tables: class, token or next_token.", metavar="NAME")
    ] = None,
    grammar: Annotated[
        Path | None, option("--grammar", help="The one grammar of tables' runs.", metavar="FILE")
    ] = None,
    bits: Annotated[
        bool | None, typer.Option("--bits/--nats", help="The unit of tables' losses.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Read the published codes' results, and tables of runs, into a result folder."""
    found = sim.import_runs(
        paths,
        out,
        percent=percent,
        stop_loss=stop_loss,
        merge=merge,
        placement=placement,
        task=task,
        grammar=grammar,
        bits=bits,
    )
    runs = found.runs
    skipped = [
        f"Skipped {file}: {reason.removeprefix(f'{file}: ').removeprefix(f'{file}, ')}"
        for file, reason in found.skipped.items()
    ]
    if runs.empty and (skipped or not any(path.is_file() for path in paths)):
        raise rhm.InputError("\n".join(["No run could be imported.", *(skipped or [_NONE])]))
    rows = runs[[*_HEADINGS, "seed", "last_relative_error", *_LOSSES]].to_dict("records")
    headings = _HEADINGS | (_LOSSES if runs["last_test_loss"].notna().any() else {})
    text = [table(rows[:_SHOWN], headings), *["  ..."] * (len(rows) > _SHOWN), *skipped]
    statuses = runs["status"].value_counts().to_dict()
    text += [f"{statuses[x]} run(s) {note}" for x, note in _NOTES.items() if x in statuses]
    unfinished = runs.loc[runs["status"] == "out_of_steps", "train_loss"].dropna()
    if len(unfinished):
        text.append(
            f"{len(unfinished)} run(s) ended at a training loss of {unfinished.min():.3g} or "
            "more. To use them in curves, raise --stop-loss."
        )
    if "table" in runs and runs["table"].nunique() > 1:
        text.append("Each table has its own series. To join them, repeat this with --merge.")
    series = runs["series"].nunique()
    text.append(
        f"Imported {len(rows)} runs in {series} series into {out}; skipped {len(skipped)} files. "
        f"Next: rhm plot {out}"
    )
    counts = {"imported": len(rows), "series": series, "statuses": statuses}
    emit(as_json, {**counts, "runs": rows, "skipped": found.skipped}, text)
