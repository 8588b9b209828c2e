"""rhm plot"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import rhm_simulations as sim
import rhm_validation as validation
from rhm_cli.options import Json, Level, option
from rhm_cli.output import emit, table
from rhm_simulations.learners.options import QUANTITIES
from rhm_simulations.store.spec import USABLE
from rhm_simulations.tasks.registry import CLASS, task_named
from rhm_theory.support.outputs import OutputFolder

_EACH = "Repeat it for each series, in the order of the printed table."


def command(
    folder: Annotated[Path, typer.Argument(help="A result folder.")],
    out: Annotated[
        Path | None, option("--out", help="Where to write. Default: the folder.", metavar="DIR")
    ] = None,
    level: Level = 0.1,
    share: Annotated[
        float, option("--share", help="For token runs: how far down each step.", metavar="X")
    ] = 0.5,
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
    """Learning curves, their collapse and thresholds against theory; and the runs as CSV."""
    from rhm_validation.plots.style import save_plot

    runs = sim.load_runs(folder)
    found = validation.threshold_table(runs, level=level, share=share)
    target = out or folder
    with OutputFolder(target, "plot").writing() as new:
        style, written = {"width": width, "height": height, "font_size": font_size}, []
        place = False if legend.strip().casefold() == "none" else legend
        for name, draw in (
            *_figures(runs, level, share, colours, labels),
            *_histories(folder, runs),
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
        "p_star": "exact P*",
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


def _figures(
    runs: Any, level: float, share: float, colours: list[str] | None, labels: list[str] | None
) -> Iterator[tuple[str, Callable[..., object]]]:
    from rhm_validation.curves import labelled_runs
    from rhm_validation.plots.looks import by_name

    def names(rows: Any) -> dict[str, str]:
        """A series' name depends on which others are beside it, and its identifier does not."""
        return dict(labelled_runs(rows)[["series", "name"]].to_numpy())

    overall, given = names(runs), {"colours": colours or None, "labels": labels or None}
    chosen = {kind: by_name(kind, x, list(overall.values())) for kind, x in given.items()}
    for task, rows in runs.groupby("task"):
        here, stepped = (
            names(rows),
            set(validation.threshold_table(rows).dropna(subset="p_star")["series"]),
        )
        thresholds = partial(validation.plot_thresholds, level=level, share=share)
        prefix = "" if task_named(task) is CLASS else f"{task}_"
        figures: dict[str, Callable[..., object]] = {
            f"{prefix or 'learning_'}curves": validation.plot_learning_curves,
            f"{prefix}collapse": validation.plot_collapse,
            f"{prefix}thresholds": thresholds,
        }
        if task_named(task).score.has_steps:
            del figures[f"{prefix}collapse"]
        for name, draw in figures.items():
            shown = {k: x for k, x in here.items() if x in stepped or draw is not thresholds}
            options = {
                kind: {x: values[overall[k]] for k, x in shown.items()}
                for kind, values in chosen.items()
                if values
            }
            if shown:
                yield name, partial(draw, rows, **options)


def _histories(folder: Path, runs: Any) -> Iterator[tuple[str, Callable[..., object]]]:
    causal = runs["task"].map(lambda name: task_named(name).per_position)
    if (causal & runs["status"].isin(USABLE) & runs["source"].isna()).any():
        yield "losses_by_position", partial(validation.plot_losses, folder)
    if not any(folder.glob("histories/*/[!.]*.json")):
        return
    history = sim.load_history(folder)
    online = runs["key"][runs["online"].eq(True)] if "online" in runs else []
    for quantity in (
        x for x in (*QUANTITIES, "shift_sensitivity") if x in set(history["quantity"])
    ):
        rows = history[history["quantity"] == quantity]
        is_output = rows["layer"] == "output"
        rows = rows[is_output | ~rows["key"].isin(rows["key"][is_output])]
        against = "inputs" if rows["key"].isin(online).all() else "step"
        draw = partial(validation.plot_history, rows, against=against)
        yield f"history_{quantity}", draw
