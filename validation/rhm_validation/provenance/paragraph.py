"""The methods paragraph. This module gathers the facts, and `methods.jinja` has the words."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import pandas as pd

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.store.jobs import REVISION
from rhm_simulations.store.labels import model_in
from rhm_simulations.store.spec import USABLE
from rhm_simulations.store.tables import setting_columns
from rhm_simulations.tasks.registry import task_named
from rhm_theory.support.inputs import real_number
from rhm_validation.curves import (
    Runs,
    has_steps,
    labelled_runs,
    load_curves,
    records,
    threshold_table,
)
from rhm_validation.predictions import predicted
from rhm_validation.provenance.writer import Writer
from rhm_validation.references import cite

SYMBOLS = {
    "width": "$H$",
    "depth": "$D$",
    "learning_rate": "$η$",
    "output_scale": "$α$",
    "batch_size": "$B$",
    "weight_decay": "$λ$",
    "input_scale": "$c$",
    "ridge": "$r$",
    "label_noise": "$q$",
    "stop_loss": "$e$",
    "max_steps": "$T$",
    "test_size": "$N$",
}
"""The settings that may differ between the series of one paragraph, with their symbols."""

_SIZES = {"n_classes": "$n_c$", "sparsity": "$s_0$"} | {name: f"${name}$" for name in "vmsLdP"}
_NEEDED = ("grammar", "source", "revision", "test_size_used", "libraries")


class _Series:
    """The runs of one series, as the template sees them.

    It notes which settings the template reads. Those that it never reads are listed as they are
    stored, so that a new option is in the paragraph before anyone writes a sentence for it.
    """

    def __init__(self, runs: pd.DataFrame, writer: Writer) -> None:
        self.runs = runs
        self.writer = writer
        (self.row,) = records(runs[:1])
        self.model = model_in(self.row)
        self.task = task_named(self.row["task"])
        self.is_current = self.row["revision"] == REVISION
        self.settings = {
            name: self.row[name]
            for name in setting_columns(runs)
            if self.row[name] is not None and runs[name].nunique() == 1
        }
        self.read = {"revision", "task", "code_trial"}
        self.in_symbols: Collection[str] = SYMBOLS
        self.tabled: dict[str, Any] = {}

    def get(self, name: str) -> Any:
        """A setting that chooses the words, or None if the series does not have it."""
        self.read.add(name)
        return self.settings.get(name)

    def show(self, name: str) -> Any:
        """A setting's value, or its symbol if it differs within the paragraph."""
        if self.get(name) is None:
            raise rhm.InputError(f"The table has no column {name}. Keep every column of load_runs.")
        if name not in self.in_symbols:
            return self.settings[name]
        self.tabled[self.symbol(name)] = self.settings[name]
        return self.symbol(name)

    def symbol(self, name: str) -> str:
        return self.writer.typeset(SYMBOLS[name])

    def table_row(self, in_table: bool) -> dict[str, Any]:
        """All that the sentences on the procedure have not said: sizes, settings and seeds."""
        say = self.writer.say
        model = self.model
        if isinstance(model, rhm.Family):
            row = {"family": model.kind, **dict(model.parameters)}
        elif isinstance(model, rhm.Model):
            row = {name: getattr(model, name) for name in ("v", "m", "s", "L", "n_classes")}
            row |= {"sparsity": model.sparsity or None, "rules": say.rules(model) or None}
        else:
            row = {
                "v": model.levels[-1].v,
                "L": model.L,
                "n_classes": model.n_classes,
                "d": model.d,
            }
        sizes = sorted(set(self.runs["P"]))
        row |= {"grammars": say.grammars(self) or None, "P": say.sizes(sizes, in_table)}
        row = {self.writer.typeset(_SIZES.get(name, name)): row[name] for name in row}
        row |= self.tabled
        for name in sorted(self.settings.keys() - self.read):
            row[name.removeprefix("arguments.")] = self.settings[name]
        if in_table:
            # Runs are counted unless there is one for each seed and size, and all were used.
            if len(self.runs) != len(sizes) * self.runs["seed"].nunique():
                row["runs a series"] = len(self.runs)
            row["unused runs a series"] = sum(~self.runs["status"].isin(USABLE)) or None
        return {name: self.writer.value(value) for name, value in row.items() if value is not None}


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
    table = labelled_runs(runs, _NEEDED).sort_values(["task", "learner"], kind="stable")
    tokens = has_steps(table)
    level = level and real_number("level", level, 0, 1)
    share = share and real_number("share", share, 0, 1)
    writer = Writer(latex)
    say = writer.say
    series = [_Series(rows, writer) for _, rows in table.groupby("series_id", sort=False)]
    opening = say.models(series)

    if not isinstance(runs, sim.Threshold):
        curves = load_curves(runs)
        thresholds = _thresholds(curves[~has_steps(curves)], "level", level)
        thresholds += _thresholds(curves[has_steps(curves)], "share", share)
        definition = say.definitions(series, thresholds, level, share)
    elif level is None and share is None:
        about = {"grammars": len(runs.grammars), "step": None}
        thresholds = [series[0].row | vars(runs) | about]
        definition = say.search(series, thresholds, runs)
    else:
        raise rhm.InputError("A Threshold has its own level or share. Leave them out.")

    # Series share a paragraph if their procedures read alike when symbols stand for the numbers.
    groups = defaultdict(list)
    for each in series:
        groups[say.data(each) + say.learner(each) + say.training(each)].append(each)
    paragraphs = []
    tables = []
    said_before: dict[str, str] = {}
    for group in groups.values():
        procedure = _procedure(say, group)
        shared, own = _settings(writer, group, thresholds)
        paragraphs.append(
            say.paragraph(group, procedure, said_before, shared, thresholds, definition)
        )
        tables.append(_table(own, latex))
        said_before = procedure
        definition = ""

    prediction = None
    if against or not tokens.all():
        prediction, _ = predicted(table if tokens.all() else table[~tokens], against)
    ending = say.theory(series, prediction) + say.software(table["libraries"])

    if len(paragraphs) == 1:
        blocks = [_joined(opening + paragraphs[0] + ending), *tables]
    else:
        blocks = [_joined(opening)]
        for paragraph, settings in zip(paragraphs, tables, strict=True):
            blocks += [_joined(paragraph), settings]
        blocks.append(_joined(ending))
    if not latex:
        blocks.append("\n".join(f"[{k}] {cite(key)}." for k, key in enumerate(writer.cited, 1)))
    return "\n\n".join(filter(None, blocks))


def _thresholds(runs: pd.DataFrame, option: str, value: float | None) -> list[dict[str, Any]]:
    """The rows of `threshold_table`, if `option` was given."""
    if value is None:
        return []
    if runs.empty:
        raise rhm.InputError(
            f"{option} is for a task which no run has. Give level for classification, or share "
            "for token prediction."
        )
    found = threshold_table(runs, **{option: value})
    if found.empty:
        raise rhm.InputError("These grammars' losses have no steps. Leave share out.")
    return records(found)


def _procedure(say: Any, group: list[_Series]) -> dict[str, str]:
    """The data, the learner and the training, with symbols only for the settings that differ."""
    settings = pd.DataFrame(each.settings for each in group)
    for each in group:
        each.in_symbols = SYMBOLS.keys() & settings.columns[settings.nunique() > 1]
        each.tabled.clear()
        procedure = {
            "The task and data were": say.data(each, group),
            "The learner was": say.learner(each, group),
            "Training was": say.training(each),
        }
    return procedure


def _settings(
    writer: Writer, group: list[_Series], thresholds: list[dict[str, Any]]
) -> tuple[dict[str, Any], pd.DataFrame]:
    """What all the series of a paragraph share, and a table of the rest with their thresholds."""
    rows = {each.row["series_id"]: each.table_row(len(group) > 1) for each in group}
    first, *others = rows.values()
    shared = {name: x for name, x in first.items() if all(row.get(name) == x for row in others)}
    own = pd.DataFrame(rows.values(), list(rows), dtype=object).drop(columns=list(shared))
    for found in thresholds:
        if others and found["series_id"] in rows:
            heading = f"threshold of step {found['step']}" if found["step"] else "threshold"
            own.loc[found["series_id"], heading] = writer.say.threshold_cell(found)
    return shared, own.fillna("-").rename(columns=writer.value)


def _table(cells: pd.DataFrame, latex: bool) -> str:
    if cells.empty:
        return ""
    if not latex:
        return str(cells.to_string(index=False))
    head, *body = (" & ".join(row) + r" \\" for row in [cells.columns, *cells.to_numpy()])
    start = rf"\begin{{center}}\begin{{tabular}}{{{'l' * cells.shape[1]}}}"
    return "\n".join([start, rf"{head} \hline", *body, r"\end{tabular}\end{center}"])


def _joined(text: str) -> str:
    """The template's lines as one paragraph."""
    return " ".join(text.split())
