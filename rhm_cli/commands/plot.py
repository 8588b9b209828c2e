"""rhm plot"""

from pathlib import Path
from typing import Annotated

import rhm_simulations as sim
from rhm_cli.options import Json, Level, Options, Results, flags_of, grouped, option, passed_to
from rhm_cli.output import emit, table
from rhm_simulations.store.spec import USABLE
from rhm_theory.support.outputs import OutputFolder
from rhm_validation import load_curves, paper_style, threshold_table
from rhm_validation.curves import is_hollow
from rhm_validation.plots.folder import save_figures

_EACH = "Repeat it for each series, in the order of the printed table, or for each value of --hue."
_COLUMNS = ["label", "step", "p_star", "threshold", "low", "high", "at_least", "at_most", "method"]


@grouped(
    "style",
    dict,
    flags_of(paper_style, width="In inches.", height="In inches.", font_size="In points."),
)
@passed_to(
    save_figures,
    level=Level,
    share="For token runs: how far down each step.",
    hue="The column that chooses the colour, such as learner or m.",
    col="A column that chooses the panel, such as model. Repeatable.",
    against="The prediction for the collapse and the thresholds: p_star, p_star_asymptotic, "
    "p_star_pooled, p_star_spectral or forecast.",
    history_level="Draw only this level's recorded values. Repeatable.",
    colors=Annotated[list[str], option("--colour", "--color", help=f"A series' colour. {_EACH}")],
    labels=Annotated[list[str], option("--label", help=f"A series' name, with $maths$. {_EACH}")],
    legend="best, outside, none, or a place such as 'upper right'.",
)
def command(
    folder: Results,
    options: Options,
    style: Options,
    out: Annotated[Path | None, option(help="Where to write. Default: the folder.")] = None,
    as_json: Json = False,
) -> None:
    """Learning curves, their collapse, thresholds and histories; and the runs as CSV."""
    runs = sim.load_runs(folder)
    curves = load_curves(folder)
    found = threshold_table(curves, level=options["level"], share=options["share"])
    target = out or folder
    with OutputFolder(target, "plot").writing() as staging, paper_style(**style):
        notes = save_figures(folder, curves, staging, **options)
        sim.write_csv(runs, staging / "runs.csv")
        sim.write_csv(found, staging / "thresholds.csv")
        names = sorted(file.name for file in staging.iterdir())

    rows = found.to_dict("records")
    for row in found.dropna(subset="note").fillna({"step": 0}).itertuples():
        notes.append(f"{row.label}{f', step {row.step}' if row.step else ''}: {row.note}")
    failed = sum(runs["status"] == "failed")
    counts = {
        "runs": len(runs),
        "unconverged": sum(~runs["status"].isin(USABLE)) - failed,
        "failed": failed,
        "may_overlap": sum(is_hollow(runs)),
    }
    text = [
        table(rows, {name: name for name in _COLUMNS}),
        "low and high are a 95% interval over grammars or, for one curve, the sizes around it.",
        "at_least and at_most are geometric means of the sizes around each crossing. Where there "
        "is no threshold they bound it.",
        *notes,
        "{runs} runs: {unconverged} did not converge (crosses), {failed} failed, and {may_overlap} "
        "classified test inputs that may be training inputs (hollow points).".format(**counts),
        f"Wrote to {target}: {', '.join(names)}",
    ]
    files = [str(target / name) for name in names]
    emit(as_json, counts | {"level": options["level"], "thresholds": rows, "files": files}, text)
