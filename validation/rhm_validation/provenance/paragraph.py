"""The methods paragraph: the model, each procedure with its runs, thresholds and versions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import pandas as pd

from rhm_simulations.search.thresholds import Threshold
from rhm_simulations.tasks.registry import task_named
from rhm_theory.support.inputs import InputError
from rhm_validation.curves import Runs, labelled_runs, table_of_runs
from rhm_validation.predictions import PREDICTIONS, chosen_prediction, predicted_sizes
from rhm_validation.provenance.models import describe_models
from rhm_validation.provenance.procedure import SYMBOLS, Procedure, procedure
from rhm_validation.provenance.runs import describe_runs
from rhm_validation.provenance.series import COLUMNS, Series, series_of
from rhm_validation.provenance.thresholds import (
    Results,
    describe_search,
    describe_thresholds,
    threshold_cells,
    threshold_rows,
    threshold_sentences,
)
from rhm_validation.provenance.writer import Writer, Written

_NAMED_INLINE = ("width", "output_scale")  # other sentences use their symbols
_MOST_FILES = 4

_Member = tuple[Series, dict[str, Any]]
"""A series, and the settings that its procedure leaves out."""


def methods(
    runs: Runs,
    *,
    level: float | None = None,
    share: float | None = None,
    against: str | None = None,
    latex: bool = False,
) -> str:
    """A draft of a paper's methods section, written from the settings stored with each run.

    It gives the models, the data, the learners and their training, the grammars and the sizes, the
    runs that were left out, the theory that the plots draw, and the software's versions. What
    differs between series is in a table. Where it cannot know something, such as what your own
    network is, it leaves a request in square brackets.

    Parameters
    ----------
    runs
        A result folder, the table of `load_runs` or some of its rows, a `Sweep`, a `Threshold` or
        one `Run`. For a `Threshold` it also describes the search, and gives the result.
    level, share
        Give `level` for classification, or `share` for token prediction, to add the thresholds
        of `threshold_table` and their definition.
    against
        The prediction to name beside P*: the one that you gave to `plot_collapse`.
    latex
        Write LaTeX, whose citations have the keys of `bibtex`.
    """
    table, writer = table_of_runs(runs, COLUMNS), Writer(latex)
    series = series_of(table)
    groups: dict[Procedure, list[_Member]] = defaultdict(list)
    for each in series:
        how, others = procedure(each)
        groups[how].append((each, others))
    opening = " ".join(describe_models(writer, series))
    if not isinstance(runs, Threshold):
        results = threshold_rows(table, level, share)
        closing = list(describe_thresholds(writer, results, level, share))
    elif level is None and share is None:
        results, closing = {}, list(describe_search(writer, runs, series[0]))
    else:
        raise InputError("A Threshold has its own level or share. Leave them out.")
    described = list(_procedures(writer, groups, results, closing))
    ending = " ".join([*_theory(writer, table, against), *_software(writer, table)])
    if len(described) == 1:
        parts = [f"{opening} {described[0][0]} {ending}", described[0][1]]
    else:
        parts = [opening, *chain(*described), ending]
    return "\n\n".join(filter(None, [*parts, *writer.references()]))


def _procedures(
    writer: Writer, groups: dict[Procedure, list[_Member]], results: Results, closing: list[str]
) -> Iterator[tuple[str, str]]:
    """A paragraph and a table for each. What the one before has said is not said again.

    `closing` follows the runs of the first.
    """
    subjects = ("The task and data were", "The learner was", "Training was")
    repeats = [f"{subject} as above." for subject in subjects]
    before = ["", "", ""]
    for how, members in groups.items():
        group = [series for series, _ in members]
        values, varying = _values(writer, how, group)
        said = [writer.say(template, **values) for template in how]
        parts = [
            short if text and text == old else text
            for text, old, short in zip(said, before, repeats, strict=True)
        ]
        before = [*said]
        settings: list[dict[Any, Any]] = [
            {symbol: _facts(series)[name] for name, symbol in varying.items()}
            | {writer.value(name.removeprefix("arguments.")): x for name, x in others.items()}
            for series, others in members
        ]
        found, alone = [results.get(series["series"], []) for series in group], len(group) == 1
        cells = [] if alone else [threshold_cells(writer, rows) for rows in found]
        text, table = describe_runs(writer, group, settings, cells)
        outcome = threshold_sentences(writer, found[0]) if alone else ()
        yield " ".join(filter(None, [*parts, text, *closing, *outcome])), table
        closing = []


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
            values[name] = symbol or "as in the table"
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
        few = len(files) <= _MOST_FILES
        values["files"] = writer.listed(sorted(files)) if few else writer.count(len(files), "file")
    if "{language}" in text:
        values["language"] = writer.cite("cagnetta2024language")
    return values, varying


def _facts(series: Series) -> dict[str, Any]:
    facts = {**series.settings, "learner": series["learner"], "revision": series["revision"]}
    return {k: x.removeprefix("__main__:") if isinstance(x, str) else x for k, x in facts.items()}


def _theory(writer: Writer, runs: pd.DataFrame, against: str | None) -> Iterator[str]:
    tokens = runs["task"].map(lambda name: task_named(name).score.has_steps).astype(bool)
    if against is not None or not tokens.all():
        rows = labelled_runs(runs if tokens.all() else runs[~tokens])
        predicted_sizes(rows, against := chosen_prediction(rows, against))
        drawn = rows["origin"] != "given"
        sampled = (drawn & rows["model"].str.startswith("family=")).any()
        yield writer.say(
            "We compare with "
            + "the exact " * (not sampled)
            + "$P*$, where the "
            + ("sampled " * bool(sampled) + "mean ") * bool(drawn.any())
            + "patch-class signal equals sampling noise"
            + f", and {PREDICTIONS[against].words}" * (against != "p_star")
            + "."
        )
    if tokens.any():
        yield writer.say(
            "We compare losses with the exact optima $L_ℓ$, which use only the earlier tokens "
            "under a token's ancestor at level $ℓ$, and thresholds with the exact sizes at which "
            "each level's correlations equal sampling noise."
        )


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
            "{runs} used rhm-theory{ours} {cite}" + ", {others}" * bool(others) + ".",
            runs="We" if count == len(runs) else f"Of the {len(runs):,} runs, {count:,}",
            ours=f" {ours}" if ours not in ("", "not installed") else "",
            cite=software,
            others=writer.listed(others or [""]),
        )
