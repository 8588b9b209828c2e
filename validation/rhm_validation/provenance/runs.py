"""The runs of some series: a sentence for what they share, and a table for the rest."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from rhm_validation.provenance.models import sizes_of
from rhm_validation.provenance.series import Series
from rhm_validation.provenance.writer import Writer, Written

_LEFT_OUT = {
    "out_of_steps": "did not converge",
    "diverged": "diverged",
    "failed": "failed",
    "stale": "had no test after convergence",
}
_MOST_LISTED = 8

Facts = Mapping[str, Any]
"""The values of one series, under headings that are already written."""


def describe_runs(
    writer: Writer, group: Sequence[Series], settings: Sequence[Facts], results: Sequence[Facts]
) -> tuple[str, str]:
    """The sentences, and the table, which is empty for one series."""
    rows = [
        {**sizes_of(writer, series.model), **own, **_design(writer, series, len(group) > 1)}
        for series, own in zip(group, settings, strict=True)
    ]
    columns, size = _columns(writer, rows), writer.say("$P$")
    shared = {k: Written(x[0]) for k, x in columns.items() if len(set(x)) == 1}
    table = {k: x for k, x in columns.items() if k not in shared} | _columns(writer, results)
    count = sum(len(series.runs) for series in group)
    named = [Written(f"{k}={x}") for k, x in shared.items() if k not in ("grammars", "rules", size)]
    sentence = writer.say(
        "There {were} {runs}"
        + " on {grammars}" * ("grammars" in shared)
        + " at $P$ = {sizes}" * (size in shared)
        + ", with {named}"
        + " ({rules})" * ("rules" in shared)
        + ".",
        were="was" if count == 1 else "were",
        runs=writer.count(count, "run"),
        grammars=shared.get("grammars"),
        sizes=shared.get(size),
        named=writer.listed([*named, *["the table's settings"] * bool(table)]),
        rules=shared.get("rules"),
    )
    outcomes = _outcomes(writer, pd.concat([series.runs["status"] for series in group]))
    return " ".join([sentence, *outcomes]), writer.table(table) if table else ""


def _columns(writer: Writer, rows: Sequence[Facts]) -> dict[str, list[Written]]:
    headings = dict.fromkeys(name for row in rows for name in row)
    return {name: [writer.value(row.get(name, "-")) for row in rows] for name in headings}


def _design(writer: Writer, series: Series, tabled: bool) -> dict[str, Any]:
    """In a table, a series' runs are counted unless there is one for each seed and size."""
    runs, sizes = series.runs, sorted(map(int, series.runs["P"].unique()))
    listed = Written(", ".join(map(writer.value, sizes))) if tabled else writer.listed(sizes)
    spanned = writer.say("{span} ({n} sizes)", span=writer.span(sizes), n=len(sizes))
    found: dict[str, Any] = {"grammars": text} if (text := _grammars(writer, series)) else {}
    found[writer.say("$P$")] = listed if len(sizes) <= _MOST_LISTED else spanned
    if tabled and len(runs) != len(sizes) * runs["seed"].nunique():
        found["runs a series"] = len(runs)
    if tabled and (unused := int(runs["status"].isin(_LEFT_OUT).sum())):
        found["unused runs a series"] = unused
    return found


def _grammars(writer: Writer, series: Series) -> Written:
    seeds, origin = sorted(map(int, series.runs["seed"].dropna().unique())), series["origin"]
    if series.imported:
        return writer.count(len(seeds), "seed") if seeds else Written()
    if not seeds:  # one Run, which keeps only the two seeds that it used
        return writer.say(
            "the fixed grammar {hash} (data seed {data}, network seed {network})",
            hash=series["grammar"][:8],
            **{name: str(series.runs[f"{name}_seed"].iloc[0]) for name in ("data", "network")},
        )
    which = writer.listed(map(str, seeds))
    if len(seeds) > 2 and seeds[-1] - seeds[0] == len(seeds) - 1:
        which = writer.say("{first}–{last}", first=str(seeds[0]), last=str(seeds[-1]))
    values = {"seeds": "seed" + "s" * (len(seeds) > 1), "which": which}
    if origin == "given":
        return writer.say(
            "the fixed grammar {hash} ({seeds} {which} for the data and the learner)",
            hash=series["grammar"][:8],
            **values,
        )
    count = writer.count(len(seeds), f"{origin} grammar")
    return writer.say("{count} ({seeds} {which})", count=count, **values)


def _outcomes(writer: Writer, statuses: pd.Series) -> Iterator[str]:
    counts = statuses.value_counts().to_dict()
    unknown, converged = counts.pop("unknown", 0), counts.pop("converged", 0)
    if counts:
        fates = (f"{count:,} {_LEFT_OUT.get(word, word)}" for word, count in counts.items())
        yield writer.say(
            "Of these, {fates}, and such runs were not used.", fates=writer.listed(fates)
        )
    if unknown:
        yield writer.say(
            "For {n}, the files do not tell whether training converged, and they were used.",
            n=writer.count(unknown, "run"),
        )
    elif converged == len(statuses):
        yield "All were used."
