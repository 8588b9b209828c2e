"""rhm plot"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import rhm_simulations as sim
import rhm_validation as validation
from rhm_cli.options import Json, Level, option
from rhm_cli.output import emit, table
from rhm_simulations.store.spec import USABLE
from rhm_simulations.tasks.registry import task_named
from rhm_theory.support.outputs import OutputFolder

_EACH = "Repeat it for each series, in the order of the printed table, or for each value of --hue."
_AGAINST = (
    "The prediction for the collapse and the thresholds: p_star, p_star_asymptotic, "
    "p_star_pooled or forecast."
)


def command(
    folder: Annotated[Path, typer.Argument(help="A result folder.")],
    out: Annotated[
        Path | None, option("--out", help="Where to write. Default: the folder.", metavar="DIR")
    ] = None,
    level: Level = 0.1,
    share: Annotated[
        float, option("--share", help="For token runs: how far down each step.", metavar="X")
    ] = 0.5,
    hue: Annotated[
        str | None,
        option("--hue", help="The column that chooses the colour: learner, m, ...", metavar="NAME"),
    ] = None,
    col: Annotated[
        list[str] | None,
        option("--col", help="A column that chooses the panel, such as model.", metavar="NAME"),
    ] = None,
    against: Annotated[str | None, option("--against", help=_AGAINST, metavar="NAME")] = None,
    history_levels: Annotated[
        list[int] | None,
        option("--history-level", help="Draw only this level's recorded values.", metavar="N"),
    ] = None,
    colours: Annotated[
        list[str] | None,
        option("--colour", "--color", help=f"A series' colour. {_EACH}", metavar="COLOUR"),
    ] = None,
    labels: Annotated[
        list[str] | None,
        option(
            "--label", help=f"A series' name, with mathematics in $...$. {_EACH}", metavar="TEXT"
        ),
    ] = None,
    legend: Annotated[
        str,
        option(
            "--legend",
            help="outside, none, best, or a place such as 'upper right'.",
            metavar="PLACE",
        ),
    ] = "outside",
    width: Annotated[
        float, option("--width", help="In inches, without a legend outside.", metavar="X")
    ] = 3.4,
    height: Annotated[float, option("--height", help="In inches.", metavar="X")] = 2.6,
    font_size: Annotated[float, option("--font-size", help="In points.", metavar="X")] = 8,
    as_json: Json = False,
) -> None:
    """Learning curves, their collapse, thresholds and histories; and the runs as CSV."""
    from rhm_validation.plots.folder import history_figures, run_figures
    from rhm_validation.plots.style import save_plot

    runs, layout = sim.load_runs(folder), {"hue": hue, "col": col or None}
    found = validation.threshold_table(runs, level=level, share=share)
    target = out or folder
    with OutputFolder(target, "plot").writing() as new:
        style, written = {"width": width, "height": height, "font_size": font_size}, []
        place = False if legend.strip().casefold() == "none" else legend
        for name, draw in (
            *run_figures(runs, level, share, against, colours or None, labels or None, layout),
            *history_figures(folder, runs, history_levels or None, layout),
        ):
            written += save_plot(partial(draw, legend=place), new / name, **style)
        for name, content in (("runs.csv", runs), ("thresholds.csv", found)):
            sim.write_csv(content, new / name)
            written.append(new / name)
    files = [target / file.name for file in written]
    rows = found.astype(object).where(found.notna(), None).to_dict("records")
    usable, failed = runs["status"].isin(USABLE), int((runs["status"] == "failed").sum())
    unused = int((~usable).sum()) - failed
    independent = runs["task"].map(lambda name: task_named(name).score.has_steps)
    overlapping = int((runs["may_overlap"] & ~independent).sum())
    by_step = found["step"].notna().any()
    headings = {
        "series": "series",
        **({"step": "step"} if by_step else {}),
        "p_star": "P*" if runs["family"].notna().any() else "exact P*",
        "threshold": "threshold" if by_step else f"threshold at {level:g}",
        "low": "from",
        "high": "to",
        "at_least": "at least",
        "at_most": "at most",
        "method": "method",
    }
    text = [
        table(rows, headings),
        "From and to are a 95% interval over grammars or, for one curve, the sizes around it.",
        "At least and at most are geometric means of the sizes around each grammar's crossing.",
        *["Where there is no threshold they bound it, using those crossings that were found."]
        * bool(found["threshold"].isna().any()),
        *(
            f"{row['series']}{f', step {step}' if (step := row['step']) else ''}: {row['note']}"
            for row in rows
            if row["note"]
        ),
        f"{len(runs)} runs: {unused} did not converge (crosses), {failed} failed, and "
        f"{overlapping} may have test inputs that were training inputs (hollow points)."
        + " Token prediction always draws its test inputs independently."
        * bool(by_step),
        f"Wrote to {target}: {', '.join(file.name for file in files)}",
    ]
    counts = {
        "runs": len(runs),
        "unconverged": unused,
        "failed": failed,
        "may_overlap": overlapping,
    }
    emit(
        as_json,
        {**counts, "level": level, "thresholds": rows, "files": list(map(str, files))},
        text,
    )
