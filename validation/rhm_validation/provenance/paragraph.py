"""The methods paragraph: the model, each procedure with its runs, thresholds and versions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from rhm_simulations.search.crossings import INTERVAL
from rhm_simulations.search.thresholds import Threshold
from rhm_simulations.tasks.registry import task_named
from rhm_theory.model import Model
from rhm_theory.support.inputs import InputError
from rhm_validation.curves import Runs, table_of_runs, threshold_table
from rhm_validation.provenance.models import describe_models, describe_sizes
from rhm_validation.provenance.procedure import SYMBOLS, Procedure, procedure
from rhm_validation.provenance.series import COLUMNS, Series, series_of
from rhm_validation.provenance.writer import Writer, Written

_LEFT_OUT = {
    "out_of_steps": "did not converge",
    "diverged": "diverged",
    "failed": "failed",
    "stale": "had no test after convergence",
}
_NAMED_INLINE = ("width", "output_scale")  # other sentences use their symbols
_MOST_LISTED = 8

_Member = tuple[Series, dict[str, Any]]
"""A series, and the settings that its procedure leaves out."""


def methods(
    runs: Runs, *, level: float | None = None, share: float | None = None, latex: bool = False
) -> str:
    """A draft of a paper's methods section, written from the settings stored with each run.

    It gives the models, the data, the learners and their training, the numbers of grammars and
    runs, the runs that were left out, and the versions that made them. Where it cannot know
    something, such as what your own network is, it leaves a request in square brackets.

    Parameters
    ----------
    runs
        A result folder, the table of `load_runs` or some of its rows, a `Sweep`, a `Threshold` or
        one `Run`. For a `Threshold` it also describes the search, and gives the result.
    level, share
        Give `level` for classification, or `share` for token prediction, to add the thresholds
        of `threshold_table` and their definition.
    latex
        Write LaTeX, whose citations have the keys of `bibtex`.
    """
    table, writer = table_of_runs(runs, COLUMNS), Writer(latex)
    series = series_of(table)
    groups: dict[Procedure, list[_Member]] = defaultdict(list)
    for each in series:
        how, others = procedure(each)
        groups[how].append((each, others))
    parts = [" ".join(describe_models(writer, series)), *_procedures(writer, groups)]
    if not isinstance(runs, Threshold):
        closing = list(_thresholds(writer, table, level, share))
    elif level is None and share is None:
        closing = list(_search(writer, runs, series[0]))
    else:
        raise InputError("A Threshold has its own level or share. Leave them out.")
    parts.append(" ".join([*closing, *_software(writer, table)]))
    return "\n\n".join([(" " if len(groups) == 1 else "\n\n").join(parts), *writer.references()])


def _procedures(writer: Writer, groups: dict[Procedure, list[_Member]]) -> Iterator[str]:
    """A paragraph for each. What the one before has just said is not said again."""
    above = "as in the previous paragraph."
    repeats = [
        f"{part} {above}" for part in ("The task and data were", "The learner was", "Training was")
    ]
    before = ["", "", ""]
    for how, members in groups.items():
        values, varying = _values(writer, how, [series for series, _ in members])
        said = [writer.say(template, **values) for template in how]
        parts = [
            short if text and text == old else text
            for text, old, short in zip(said, before, repeats, strict=True)
        ]
        before = [*said]
        lines = (_runs(writer, series, varying, others) for series, others in members)
        yield " ".join(filter(None, [*parts, *lines]))


def _values(
    writer: Writer, how: Procedure, group: Sequence[Series]
) -> tuple[dict[str, Any], dict[str, Written]]:
    """What each name in the templates stands for; and how to name those that differ by series."""
    text, rows = " ".join(how), pd.concat([series.runs for series in group])
    known = [_facts(series) for series in group]
    values: dict[str, Any] = {}
    varying: dict[str, Written] = {}
    for name, value in known[0].items():
        if f"{{{name}}}" not in text:
            continue
        symbol = writer.say(f"${SYMBOLS[name]}$") if name in SYMBOLS else None
        if any(facts.get(name) != value for facts in known):
            varying[name] = symbol or writer.value(name)
            values[name] = symbol or "given below"
        elif name in _NAMED_INLINE:
            values[name] = writer.say("{symbol} = {value}", symbol=symbol, value=value)
        else:
            values[name] = value
    if "{tested}" in text:
        tested, asked = rows["test_size_used"].dropna(), max(x["test_size"] for x in known)
        if any(facts["test_size"] != asked for facts in known):
            varying["test_size"] = writer.value("most test inputs")
        values["tested"] = writer.span(tested) if len(tested) else f"up to {asked:,.0f}"
    if "{files}" in text:
        files = rows["source"].dropna().unique()
        few = len(files) <= _MOST_LISTED // 2
        values["files"] = writer.listed(sorted(files)) if few else writer.count(len(files), "file")
    if "{language}" in text:
        values["language"] = writer.cite("cagnetta2024language")
    return values, varying


def _facts(series: Series) -> dict[str, Any]:
    facts = {**series.settings, "learner": series["learner"], "revision": series["revision"]}
    return {k: x.removeprefix("__main__:") if isinstance(x, str) else x for k, x in facts.items()}


def _runs(
    writer: Writer, series: Series, varying: dict[str, Written], others: dict[str, Any]
) -> str:
    runs, facts = series.runs, _facts(series)
    settings: list[tuple[str, Any]] = [(symbol, facts[name]) for name, symbol in varying.items()]
    settings += [(name.removeprefix("arguments."), value) for name, value in others.items()]
    named = [writer.say("{name} = {value}", name=name, value=x) for name, x in settings]
    sizes = sorted(map(int, runs["P"].unique()))
    sentence = writer.say(
        "For {model}"
        + ", with {settings}" * bool(named)
        + ", there {were} {runs}{grammars} at "
        + ("$P$ = {sizes}." if len(sizes) <= _MOST_LISTED else "{count} sizes from $P$ = {span}."),
        model=describe_sizes(writer, series.model),
        settings=writer.listed(named or [""]),
        were="was" if len(runs) == 1 else "were",
        runs=writer.count(len(runs), "run"),
        grammars=_grammars(writer, series),
        sizes=writer.listed(sizes),
        count=len(sizes),
        span=writer.span(sizes),
    )
    return " ".join([sentence, *_outcomes(writer, runs["status"])])


def _grammars(writer: Writer, series: Series) -> Written:
    seeds, origin = sorted(map(int, series.runs["seed"].dropna().unique())), series["origin"]
    if series.imported:
        return writer.say(" with {n}" * bool(seeds), n=writer.count(len(seeds), "seed"))
    if not seeds:  # one Run, which keeps only the two seeds that it used
        return writer.say(
            " on one fixed grammar (hash {hash}, with the data seed {data} and the network seed "
            "{network})",
            hash=series["grammar"][:8],
            **{name: str(series.runs[f"{name}_seed"].iloc[0]) for name in ("data", "network")},
        )
    consecutive = len(seeds) > 2 and seeds[-1] - seeds[0] == len(seeds) - 1
    which = f"{seeds[0]} to {seeds[-1]}" if consecutive else writer.listed(map(str, seeds))
    values = {"seeds": "seed" + "s" * (len(seeds) > 1), "which": which}
    if origin == "given":
        return writer.say(
            " on one fixed grammar (hash {hash}, with the {seeds} {which} for the data and the "
            "learner)",
            hash=series["grammar"][:8],
            **values,
        )
    count = writer.count(len(seeds), f"{origin} grammar")
    return writer.say(" on {count} ({seeds} {which})", count=count, **values)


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
        yield "No run was left out."


def _definition(
    writer: Writer, plain: bool, level: float | None, share: float | None, step: Any = None
) -> str:
    if level is not None:
        return writer.say(
            "A grammar's threshold is the $P$ at which the test error first falls to {level} "
            "times that of {chance}. It was interpolated between the two "
            "sizes around it, linearly in the logarithms of $P$ and of the error, which was "
            "taken to be at least a hundredth of that level.",
            level=float(level),
            chance=writer.say("a uniform guess, $1 − 1/n_c$")
            if plain
            else "guessing the likeliest class, both measured from the best possible error",
        )
    return writer.say(
        "A grammar's threshold for step $ℓ$" + " = {step}" * (step is not None) + " is the $P$ at "
        "which the test loss has first gone a share {share} of the way from the exact optimum of "
        "level $ℓ − 1$ to that of level $ℓ$. It was interpolated between the two sizes around it, "
        "linearly in the logarithms of $P$ and of the share that was left, which was taken to be "
        "at least a hundredth of its target.",
        share=float(share or 0),
        step=step,
    )


def _mean(writer: Writer, over: str) -> str:
    text = "We give the geometric mean over {over}. Its 95% interval is {interval}."
    return writer.say(text, over=over, interval=INTERVAL)


def _search(writer: Writer, found: Threshold, series: Series) -> Iterator[str]:
    by_error, rows = found.step is None, found.grammars
    yield _definition(
        writer,
        isinstance(series.model, Model),
        found.level if by_error else None,
        1 - found.level,
        found.step,
    )
    crossed = rows.dropna(subset="threshold")
    yield writer.say(
        "Within its budget of runs, each search doubled or halved $P$ to bracket the threshold, "
        "and then bisected in log $P$"
        + (", which left the two sizes within a factor of {ratio}." if len(crossed) else "."),
        ratio=f"{(-(-100 * crossed['at_most'] // crossed['at_least'])).max() / 100:.2f}",
    )
    if found.threshold is not None and len(rows) > 1:
        over = "repeated searches" if series["origin"] == "given" else "grammars"
        yield _mean(writer, over)
    result = _result(writer, vars(found), interval=len(rows) > 1)
    yield writer.say("The threshold was {result}.", result=result)
    if found.note:
        yield writer.value(found.note)


def _thresholds(
    writer: Writer, runs: pd.DataFrame, level: float | None, share: float | None
) -> Iterator[str]:
    options = runs["task"].map(lambda task: task_named(task).score.option)
    for name, other, value in (("level", "share", level), ("share", "level", share)):
        if value is None:
            continue
        if (rows := runs[options == name]).empty:
            raise InputError(f"{name} is for a task which no run has. Give {other}.")
        found = threshold_table(rows, **{name: value})
        if found.empty:
            raise InputError("These grammars' losses have no steps. Leave share out.")
        yield _definition(
            writer,
            bool(rows["model"].str.startswith("v=").all()),
            *((value, None) if name == "level" else (None, value)),
        )
        if (found["grammars"] > 1).any():
            given = (rows["origin"] == "given").any()
            over = "grammars" + ", or over the repeats of a fixed one" * bool(given)
            yield _mean(writer, over)
        for row in found.astype(object).where(found.notna(), None).to_dict("records"):
            yield writer.say(
                "For {series}"
                + ", step {step}" * (row["step"] is not None)
                + ", the threshold"
                + " of the mean curve" * (not row["grammars"])
                + " was {result}.",
                series=row["series"],
                step=row["step"],
                result=_result(writer, row, interval=row["grammars"] > 1),
            )
            yield from [writer.value(row["note"])] * bool(row["note"])


def _result(writer: Writer, found: dict[str, Any], *, interval: bool) -> Written:
    sizes = ("threshold", "low", "high", "at_least", "at_most")
    known = {name: round(found[name]) for name in sizes if found[name] is not None}
    if "threshold" in known:
        around = (
            "95% interval {low} to {high}" if interval else "between the sizes {low} and {high}"
        )
        return writer.say(f"{{threshold}} ({around})", **known)
    bounds = [f"{name.replace('_', ' ')} {size:,}" for name, size in known.items()]
    return writer.value("not found" + (f", and is {' and '.join(bounds)}" if bounds else ""))


def _software(writer: Writer, runs: pd.DataFrame) -> Iterator[str]:
    software = writer.cite("rhm-theory")
    counts = runs["libraries"].dropna().value_counts()
    if counts.empty:
        yield writer.say("The runs were analysed with rhm-theory {cite}.", cite=software)
    for text, count in counts.items():
        versions = dict(part.partition(" ")[::2] for part in text.split(", "))
        ours = versions.pop("rhm-theory", "")
        others = [
            f"{name.replace('python', 'Python')} {version}"
            for name, version in versions.items()
            if version != "not installed"
        ]
        yield writer.say(
            "{runs} made with rhm-theory{ours} {cite}" + ", on {others}" * bool(others) + ".",
            runs="The runs were"
            if count == len(runs)
            else f"Of the {len(runs):,} runs, {count:,} {'was' if count == 1 else 'were'}",
            ours=f" {ours}" if ours not in ("", "not installed") else "",
            cite=software,
            others=writer.listed(others or [""]),
        )
