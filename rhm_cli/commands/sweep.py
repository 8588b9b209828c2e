"""rhm sweep"""

import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_cli.options import Device, Json, Scheduler, Text, Workers, option
from rhm_cli.output import duration, emit
from rhm_theory.support.outputs import require_distinct
from rhm_theory.support.storage import writable_file


def command(
    file: Annotated[Path, typer.Argument(help="The sweep, in TOML.")],
    out: Annotated[
        Path | None, option("--out", help="Result folder; what is there is reused.", metavar="DIR")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only count the runs and estimate the time.")
    ] = False,
    shard: Annotated[
        Text, option("--shard", help="Make only the I-th of N shares.", metavar="I/N")
    ] = None,
    csv: Annotated[
        Path | None, option("--csv", help="Also write the runs as a table.", metavar="FILE")
    ] = None,
    keep_networks: Annotated[
        bool, typer.Option("--keep-networks", help="Also store each trained network.")
    ] = False,
    device: Device = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Many runs. After any interruption, the same command finishes the rest."""
    if out is None and not dry_run:
        raise rhm.InputError("The results need a folder. Give --out DIR.")
    require_distinct({"the sweep file": file, "--csv": csv})
    if csv and dry_run:
        warnings.warn(f"A dry run writes nothing, so {csv} is left as it is.", stacklevel=1)
    elif csv:
        _require_no_input(writable_file(csv), file, out)
    try:
        done = sim.sweep(
            file,
            out,
            workers=workers,
            scheduler=scheduler,
            shard=shard,
            device=device,
            keep_networks=keep_networks,
            dry_run=dry_run,
            progress=True,
        )
    except KeyboardInterrupt:
        print("\nStopped. Finished runs are saved; repeat the command to go on.", file=sys.stderr)
        raise typer.Exit(130) from None
    if csv and not dry_run:
        sim.write_csv(done.runs, csv)
    statuses = done.runs["status"].value_counts().to_dict()
    causes = done.runs["cause"].dropna().value_counts().to_dict()
    text = [f"Skipped {reason}" for reason in done.skipped]
    if dry_run:
        time = f"roughly {duration(done.seconds)} on this machine"
        text.append(f"{done.total} runs, {done.new} of them still to make: {time}.")
    else:
        counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
        text.append(f"{done.total} runs in {out}, {done.new} of them new: {counts or 'none'}.")
    text += [f"{count} failed: {cause}" for cause, count in causes.items()]
    if done.too_large:
        text.append(f"The sweep is incomplete: {done.too_large} combination(s) need more memory.")
    content = {"runs": done.total, "new": done.new, "statuses": statuses, "failures": causes}
    emit(
        as_json,
        {**content, "skipped": done.skipped, "seconds": done.seconds, "dry_run": dry_run},
        text,
    )
    raise typer.Exit(1 if (causes or done.too_large) and not dry_run else 0)


def _require_no_input(csv: Path, file: Path, out: Path | None) -> None:
    from rhm_simulations.sweeps.sweep_file import read_sweep

    for read in read_sweep(file).files:
        require_distinct({"a file that the sweep reads": read, "--csv": csv})
    kept = ("runs", "grammars", "histories", "networks")
    if out and any(csv.resolve().is_relative_to((out / name).resolve()) for name in kept):
        raise rhm.InputError(f"{csv} lies among the stored runs. Give --csv another file.")
