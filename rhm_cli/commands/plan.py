"""rhm plan"""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import rhm_simulations as sim
from rhm_cli.latex import power_of_ten, tabular
from rhm_cli.options import Json, Workers, option
from rhm_cli.output import Row, duration, emit, number, table
from rhm_simulations.store.tables import csv_text
from rhm_theory.support.inputs import one_of

if TYPE_CHECKING:
    import pandas as pd

_MOST_SHOWN = 5
_KINDS = (
    "P*, n_c m^L and P_max are exact, and are for classification.",
    "The forecast is calibrated, for the default CNN on that task.",
)
_USUAL = "Unless stated, s = 2 and n_c = v."
_HEADINGS = {
    "model": ("model", "Model"),
    "p_star": ("P*", "$P^*$"),
    "law": ("n_c m^L", "$n_c m^L$"),
    "p_max": ("P_max", r"$P_\mathrm{max}$"),
    "forecast": ("forecast", "Forecast"),
    "interval": ("90% interval", r"90\% interval"),
    "runs": ("runs", "Runs"),
    "time": ("time", "Time"),
    "memory": ("memory", "Memory"),
}


def command(
    file: Annotated[Path, typer.Argument(help="The sweep, in TOML. It may leave out [sizes].")],
    style: Annotated[
        str, option("--format", help="text, csv or latex.", metavar="FORMAT")
    ] = "text",
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """For each model of a sweep: P*, the forecast, and the time and memory of its runs."""
    style = one_of("format", style, ("text", "csv", "latex"))
    found = sim.plan(file, workers=workers)
    rows, skipped = found.to_dict("records"), found.attrs["skipped"]
    shown = [_cells(row, style == "latex") for row in rows]
    headings = {key: both[style == "latex"] for key, both in _HEADINGS.items()}
    marks = []
    if found["extrapolated"].any():
        marks.append("A forecast marked * is extrapolated beyond the calibrated range.")
    if not found["equiprobable"].all():
        marks.append("A size marked (a) is the limit of P* for large v, with unequal rules.")
    total = found["seconds"].where(found["runs"] > 0, 0).sum(skipna=False)
    costs = _cost_notes(found, total)
    text = {
        "text": [table(shown, headings), "", *_KINDS, *marks, *costs],
        "latex": [tabular(shown, headings, [*_KINDS, *marks, _USUAL]), *(f"% {x}" for x in costs)],
        "csv": [csv_text(found, digits=10).rstrip("\n")],
    }[style]
    for reason in skipped[:_MOST_SHOWN]:
        print(f"Skipped {reason}", file=sys.stderr)
    if len(skipped) > _MOST_SHOWN:
        print(f"Skipped {len(skipped) - _MOST_SHOWN} more, which --json lists.", file=sys.stderr)
    emit(as_json, {"rows": rows, "seconds": total, **found.attrs}, text)


def _cost_notes(found: "pd.DataFrame", seconds: float) -> list[str]:
    if not (runs := found["runs"].sum()):
        return []
    time = f"take about {duration(seconds)}"
    if math.isnan(seconds):
        time = "cannot all be timed: they need a missing device, more memory, or your own function"
    workers = max(1, found.attrs["workers"])
    notes = [f"On {workers} worker(s), the {runs:,} runs {time}. Memory is for one run."]
    if large := found["too_large"].sum():
        notes.append(
            f"{large:,} of them need more memory than there is, so a sweep here skips them."
        )
    return notes


def _cells(row: Row, latex: bool) -> dict[str, Any]:
    def size(value: float) -> str:
        large = latex and 1e7 <= value < math.inf
        return power_of_ten(math.log10(value)) if large else number(value)

    digits, known = row["log10_p_max"], not math.isnan(row["forecast"])
    huge = power_of_ten(digits) if latex else f"10^{digits:.1f}"
    if digits > 1e12:  # a float no longer holds the exponent's last digits
        huge = (
            f"$10^{{{power_of_ten(math.log10(digits)).strip('$')}}}$"
            if latex
            else f"10^({digits:.3g})"
        )
    kind = f"grammar {row['grammar'][:8]}" if row["grammar"] else row["origin"]
    origin = "" if kind == "random" else f" ({kind})"
    name = row["model"].replace("n_classes", "n_c") + origin
    if latex:  # a page has no room for the usual sizes
        name = name.replace(", s=2,", ",")
        name = name.replace(f", n_c={row['v']}", "") if row["n_classes"] == row["v"] else name
    ends = (size(_rounded(row[f"forecast_{end}"])) for end in ("low", "high"))
    megabytes = row["bytes"] / 2**20
    memory = f"{max(1, megabytes):.0f} MiB"
    if megabytes >= 1000:
        memory = f"{size(_rounded(megabytes / 1024))} GiB"
    return {
        "model": name,
        "p_star": size(row["p_star"]),
        "law": size(row["p_star_asymptotic"]) + " (a)" * (not row["equiprobable"]),
        "p_max": number(row["p_max"]) if digits < 7 else huge,
        "forecast": size(_rounded(row["forecast"])) + "*" * row["extrapolated"],
        "interval": ("--" if latex else " to ").join(ends) if known else "-",
        "runs": row["runs"],
        "time": duration(row["seconds"]),
        "memory": "-" if math.isnan(megabytes) else memory,
    }


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
