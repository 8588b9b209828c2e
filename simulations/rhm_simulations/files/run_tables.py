"""CSV tables of runs: other people's, or an export of our own."""

import json
import math
import re
import warnings
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from rhm_simulations.files.delimited import (
    Table,
    column_key,
    composed,
    is_missing,
    narrowed,
    read_table,
)
from rhm_simulations.files.foreign import MODES, ForeignRun, Told, with_sparsity, zipf_law
from rhm_simulations.files.own_grammars import SEEDS, OwnGrammars
from rhm_simulations.files.settings import is_setting, setting_pairs, setting_value
from rhm_simulations.files.units import LOSS_UNIT, PERCENT, nats, shares
from rhm_simulations.store.spec import BY_LEVEL, USABLE, RunSpec
from rhm_simulations.store.tables import COLUMNS, GENERAL, SPARSITY, sparsity_in
from rhm_simulations.tasks.registry import CLASS, TASKS, task_named
from rhm_theory.family import sizes_from
from rhm_theory.model import Model
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import InputError, whole_number

WANTED = "a CSV table with the columns v, m, L, P, and test_error, accuracy or test_loss"
_NAMES = {
    "v": ("v", "num_features"),
    "m": ("m", "num_synonyms"),
    "s": ("s", "tuple_size"),
    "L": ("num_layers", "l"),
    "n_classes": ("n_classes", "num_classes", "classes", "n_c", "nc"),
    "zipf_levels": ("zipf_levels", "zipf_level"),
    "sparsity": SPARSITY,
    "layer": ("layer", "zipf_layer"),
    "P": ("p", "train_size", "ptr"),
    "seed": ("seed", "seed_rules", "seed_init"),
    "learner": ("learner", "net"),
    "depth": ("depth", "net_layers"),
    "lr": ("lr", "learning_rate"),
    "status": ("status", "converged"),
    "task": ("task", "mode"),
    "overlap": ("may_overlap", "replace", "replacement"),
    "error": ("last_test_error", "test_error", "error", "test_err", "err", "terr", "testerr"),
    "accuracy": ("test_accuracy", "accuracy", "test_acc", "testacc", "acc"),
    **{name: (name,) for name in ("zipf", "model", "origin", "settings", "width", "placement")},
}
_LOSSES = ("test_loss", "testloss", "val_loss", "valid_loss", "validation_loss", "eval_loss")
_SIZES = ("v", "m", "s", "L", "n_classes")
_STATUSES = {
    **dict.fromkeys(("converged", "ok", "true", "yes", "1"), "converged"),
    **dict.fromkeys(("unknown", "done", "finished", "completed", "success"), "unknown"),
    **{status: status for status in ("diverged", "failed", "stale")},
}
_KNOWN_SETTING = re.compile(
    r"(weight_decay|wd|momentum|dropout|bias(es)?|optim(i[sz]er)?|schedule?r?|batch(_size)?"
    r"|input_format|whitening|random_features|batch_norm|activation|protocol|kernel|algo|alpha"
    r"|output_scale|filter_size|num_heads|embedding_dim|num_tokens|reg_type|model|arch(itecture)?)"
)
_NO_FACTOR = re.compile(
    r"(.*_)?(err(or)?|acc(uracy)?|time|seconds|date|notes?|comments?|id|index|rep(eat|lica)?"
    r"|trial|fold|unnamed|(train|test|val|final|best)_?loss)(_.*)?"
)
_OUR_ORIGINS = ("random", "uncorrelated", "given")

Row = dict[str, str]


@dataclass(frozen=True)
class RunTable:
    runs: list[ForeignRun]
    exported: bool
    """Whether this toolkit wrote it. Its rows then say which series they are in."""
    keys: list[str | None]
    """For each row of an export, the key under which it was stored."""


def read_run_table(path: Path, told: Told) -> RunTable:
    needed = {"v", "m", "L", "P"} if told.grammar is None else {"P"}
    advice = "Add that header, or rename the columns. With --grammar it needs no v, m or L."
    table = read_table(path, lambda keys: needed <= _columns(keys).keys(), WANTED, advice=advice)
    keys = [column_key(name) for name in table.header]
    columns = _columns(keys)
    # Beside L and P, the columns l and p mean something else, such as a ridge or a dropout rate.
    for name in {"L", "P"} & set(table.header):
        if keys[columns[name]] == name.lower():
            columns[name] = table.header.index(name)
    has_errors = bool({"error", "accuracy"} & columns.keys())
    loss = next((k for x in _LOSSES for k in keys if LOSS_UNIT.sub("", k) == x), None)
    if not has_errors and loss is None:
        raise InputError(
            f"{path} has no column test_error or accuracy, nor test_loss. Add one, or rename it."
        )
    names = {k: f"+{key}" for k, key in enumerate(keys) if key} | {
        k: name for name, k in columns.items()
    }
    rows = {
        line: {
            name: composed(narrowed(cells[k]))
            for k, name in names.items()
            if not is_missing(cells[k])
        }
        for line, cells in table.rows
    }
    if not rows:
        raise InputError(f"{path} has a header but no runs. Add a row for each.")
    exported = {"origin", "settings"} <= columns.keys() and all(map(_names_model, rows.values()))
    errors = _errors(table, columns, rows, False if exported else told.percent)
    others = {name: table.header[k] for k, name in names.items() if name[0] == "+"}
    losses, seed = dict[int, float](), "seed"
    if not exported and (on_tokens := _with_tasks(table, rows, told.task, has_errors)):
        if loss is None:
            raise InputError(f"{path} has runs that predict tokens, and no column test_loss.")
        cells = {line: rows[line][f"+{loss}"] for line in on_tokens if f"+{loss}" in rows[line]}
        losses = nats(table, others.pop(f"+{loss}"), cells, told.bits)
        if told.grammar is None:
            seed = next((x for x in SEEDS if x in keys), seed)
        if others.pop(f"+{seed}", None):  # the grammar's, beside a seed of the training
            for row in rows.values():
                row.pop("seed", None)
                row |= {"seed": row[f"+{seed}"]} if f"+{seed}" in row else {}
    factors = _factors(table, others, list(rows.values()), exported)
    sizes, runs = [name for name in _SIZES if name in columns], []
    grammars = OwnGrammars(path, told.grammar, seed)
    for line, row in rows.items():
        try:
            spec = _spec(row, sizes, factors, exported, told)
            spec, more = (spec, _exported(row, spec)) if exported else grammars.described(spec)
            more |= {"last_test_loss": losses[line]} if line in losses else {}
            runs.append(_run(row, spec, errors.get(line), more, exported))
        except InputError as problem:
            raise table.problem(line, str(problem)) from None
    if exported:
        runs = _kept_apart(path, runs, [row.get("+series") for row in rows.values()])
    if empty := [k for k, run in zip(rows, runs, strict=True) if _score(run) is None]:
        message = f"no result. The {len(empty)} row(s) with none are imported as failed runs."
        warnings.warn(str(table.problem(empty[0], message)), stacklevel=2)
    if any(
        getattr(run.spec.model, "zipf", ()) and _lacks_level(x)
        for run, x in zip(runs, rows.values(), strict=True)
    ):
        warnings.warn(
            f"{path}: Zipf's law is assumed to hold at the bottom level only. For other levels, "
            "add a column zipf_levels (1 is the bottom) or layer (1 is the root).",
            stacklevel=2,
        )
    return RunTable(runs, exported, [row.get("+key") for row in rows.values()])


def _with_tasks(table: Table, rows: dict[int, Row], task: str | None, errors: bool) -> list[int]:
    """Put our name of its task in each row, and list the lines whose result is a loss."""
    for line, row in rows.items():
        name = column_key(row.get("task", task or CLASS.name))
        found = CLASS if name.startswith(("class", "none")) else (TASKS | MODES).get(name)
        if found is None:
            message = f"the task is {row['task']!r}. Give one of {', '.join(TASKS)}."
            raise table.problem(line, message)
        if not errors and not found.score.has_steps:
            raise table.problem(
                line,
                "a class needs a column test_error or accuracy. If the loss is that of tokens, "
                "give --task next_token or --task token, or add a column task.",
            )
        row["task"] = found.name
    return [line for line, row in rows.items() if task_named(row["task"]).score.has_steps]


def _score(run: ForeignRun) -> float | None:
    if run.result.status == "diverged":
        return math.inf
    return (
        run.result.last_test_loss if run.spec.task.score.has_steps else run.result.last_test_error
    )


def _kept_apart(path: Path, runs: list[ForeignRun], series: list[str | None]) -> list[ForeignRun]:
    """Label the series of an export whose settings read the same, as 1 and "1" do."""
    readings = [repr((x.spec.model, x.spec.series(), x.revision, x.result.code)) for x in runs]
    sources = defaultdict[str, set[str | None]](set)
    for reading, name in zip(readings, series, strict=True):
        sources[reading] |= {name} - {None}
    if alike := sorted(str(x) for names in sources.values() if len(names) > 1 for x in names):
        warnings.warn(
            f"{path}: the settings of the series {', '.join(alike)} do not tell them apart, so "
            "each is labelled with its name. To join them, remove the column series.",
            stacklevel=2,
        )
    return [
        replace(run, spec=replace(run.spec, settings={**run.spec.settings, "label": name}))
        if name in alike
        else run
        for run, name in zip(runs, series, strict=True)
    ]


def _names_model(row: Row) -> bool:
    return row.get("model", "").startswith(("v=", "family=", "layered, "))  # and not a network


def _lacks_level(row: Row) -> bool:
    return not _names_model(row) and not {"layer", "zipf_levels"} & row.keys()


def _columns(keys: list[str]) -> dict[str, int]:
    bare = [PERCENT.sub("", key) for key in keys]
    found = {name: [bare.index(x) for x in names if x in bare] for name, names in _NAMES.items()}
    if not found["zipf"]:
        found["layer"] = []
    if not found["sparsity"]:
        found["placement"] = []
    return {name: places[0] for name, places in found.items() if places}


def _errors(
    table: Table, columns: dict[str, int], rows: dict[int, Row], percent: bool | None
) -> dict[int, float]:
    """The test error of each line that has one."""
    headings = {x: table.header[columns[x]] for x in ("error", "accuracy") if x in columns}
    errors: dict[int, float] = {}
    for measure, heading in headings.items():
        cells = {
            line: row[measure]
            for line, row in rows.items()
            if row.get(measure, "-").casefold() not in ("-", "none", "inf")
            and _status(row) != "failed"
        }
        found = shares(table, heading, cells, percent, accuracy=measure == "accuracy")
        for line, error in found.items():
            if abs(errors.setdefault(line, error) - error) > 0.011:
                both = " and ".join(map(repr, headings.values()))
                message = f"{both} do not add up to 1. Rename the one that is not meant."
                raise table.problem(line, message)
    return errors


def _factors(table: Table, others: dict[str, str], rows: list[Row], exported: bool) -> list[str]:
    """The further columns that hold settings: by their name, or by values that recur over sizes."""
    if exported:
        own = {name for row in rows for name in setting_pairs(row.get("settings", ""))}
        ours = {f"+{column_key(x)}" for name in (*COLUMNS, *own) for x in (name, f"setting_{name}")}
        others = {
            k: x for k, x in others.items() if k not in ours and not k[1:].startswith(BY_LEVEL)
        }

    def recurs(name: str) -> bool:
        sizes = defaultdict(set)
        for row in rows:
            sizes[_typed(row.get(name, ""))].add(row.get("P"))
        return len(sizes) > 1 and all(len(each) > 1 for each in sizes.values())

    def tells_apart(name: str) -> bool:
        """Whether it differs within one point of the grid, and most values recur at others."""
        points = defaultdict(set)
        for row in rows:
            points[_typed(row.get(name, ""))].add(tuple(map(row.get, (*_SIZES, "P", "seed"))))
        cells = [point for each in points.values() for point in each]
        recurring = sum(len(each) for each in points.values() if len(each) > 1)
        return len(set(cells)) < len(cells) and 2 * recurring > len(cells)

    unclear = [x for x in others if is_setting(x[1:]) and not _NO_FACTOR.fullmatch(x[1:])]
    factors = [
        name
        for name in others
        if _KNOWN_SETTING.fullmatch(name[1:])
        or (name in unclear and (recurs(name) or tells_apart(name)))
    ]
    for verb, names in (("are", factors), ("are not", others.keys() - set(factors))):
        if headings := [heading for name, heading in others.items() if name in names]:
            message = f"{table.path}: series {verb} told apart by the columns {headings}."
            advice = " List any that is a setting in a column settings, as name=value."
            warnings.warn(message + advice * (names is not factors), stacklevel=2)
    return factors


def _status(row: Row) -> str:
    """Any word that is not known to mean success, such as "timeout", means unfinished."""
    return _STATUSES.get(column_key(row.get("status", "unknown")), "out_of_steps")


def _exported(row: Row, spec: RunSpec) -> dict[str, Any]:
    """The fields of a result that an export gives."""
    scores = ("train_error", "train_loss", "grammar_signal", "test_loss_stderr", "best_loss")
    more: dict[str, Any] = {x: _real(row, f"+{x}") for x in (*scores, "last_test_loss", *GENERAL)}
    for name, column in (("steps", "steps"), ("test_size", "test_size_used")):
        more[name] = whole_number(column, row[f"+{column}"], 0) if f"+{column}" in row else None
    more["cause"] = row.get("+cause")
    if steps := spec.task.steps(spec.model):
        more["level_losses"] = [_real(row, f"+floor_{k}") for k in range(steps + 1)]
        if None in more["level_losses"]:
            more["last_test_loss"] = more["level_losses"] = None
        sizes = [_real(row, f"+step_p_star_{k + 1}") for k in range(steps)]
        if None not in sizes:
            more["step_p_stars"] = [None if x == float("inf") else x for x in sizes]
    return more


def _run(
    row: Row, spec: RunSpec, error: float | None, more: dict[str, Any], exported: bool
) -> ForeignRun:
    if exported and spec.settings.get("custom"):  # its fingerprint belongs in the result
        more["code"] = setting_pairs(row["settings"]).get("code")
        spec = replace(spec, settings={k: x for k, x in spec.settings.items() if k != "code"})
    score = more.get("last_test_loss") if spec.task.score.has_steps else error
    status = "diverged" if score == math.inf else _status(row)
    if score is None and status in (*USABLE, "out_of_steps"):
        status, more["cause"] = "failed", "The table gives no result."
    run = ForeignRun.scored(spec, status, error, **more)
    if exported and "+revision" in row:
        return replace(run, revision=whole_number("revision", row["+revision"]))
    return run


def _real(row: Row, name: str) -> float | None:
    try:
        return float(row[name].replace(",", ".")) if name in row else None
    except ValueError:
        raise InputError(f"{name[1:]} = {row[name]!r} is not a number. Correct it.") from None


def _spec(row: Row, sizes: list[str], factors: list[str], exported: bool, told: Told) -> RunSpec:
    named = _names_model(row)
    if missing := [name for name in ([] if named else sizes) + ["P"] if name not in row]:
        raise InputError(f"{missing[0]} is missing. Fill it in, or remove the row.")
    whole = {
        name: whole_number(name, _number(name, row[name]), low, 2**63 - 1)
        for name, low in (("P", 1), ("width", 1), ("seed", -(2**63)))
        if name in row
    }
    settings = _settings(row, factors, exported)
    settings |= {"width": whole["width"]} if "width" in whole else {}
    if not exported and task_named(settings.get("task")).name != row["task"]:
        raise InputError("the settings name a task. Give it in a column task.")
    if told.grammar is not None and not exported:
        model = _agreed(row, told.grammar.model)
    elif isinstance(model := _model(_model_json(row)), Model):
        options = settings | ({} if exported else _sparsity(row))
        model = with_sparsity(model, options, row.get("placement", "").casefold() or told.placement)
        settings = {k: x for k, x in settings.items() if k not in sparsity_in(settings)}
    origin = row.get("origin", "table")
    overlap: bool | None = row.get("overlap", "true").casefold() not in ("false", "0", "no")
    if exported and origin in _OUR_ORIGINS:  # where runs made here have the setting `replace`
        overlap = (overlap and not settings.get("replace")) or None
    learner = row.get("learner", "imported" if named else row.get("model", "imported"))
    return RunSpec(
        model=model,
        origin=origin if exported or origin == "uncorrelated" else "table",
        learner=learner if exported else learner.casefold(),
        settings=settings,
        P=whole["P"],
        seed=whole.get("seed"),
        grammar=row.get("+grammar") if exported else None,
        may_overlap=overlap,
    )


def _sparsity(row: Row) -> dict[str, int]:
    try:
        return {"s0": whole_number("s0", row["sparsity"], 0)} if "sparsity" in row else {}
    except InputError as error:
        raise InputError(f"{error} Rename the column if it counts no empty places.") from None


def _agreed(row: Row, model: Sizes) -> Sizes:
    """The sizes of the given grammar, which those of the row must not contradict."""
    own = {**model.columns(), "sparsity": getattr(model, "sparsity", 0)}
    for name in (x for x in own if x in row and _typed(row[x]) != str(own[x])):
        raise InputError(
            f"{name} = {row[name]}, but the given grammar has {model}. Import each grammar's runs "
            "from a table of their own."
        )
    return model


def _settings(row: Row, factors: list[str], exported: bool) -> dict[str, Any]:
    settings = setting_pairs(row.get("settings", ""))
    cells = {name[1:]: row[name] for name in factors if name in row}
    if not exported:
        cells |= {name: row[name] for name in ("depth", "lr") if name in row}
        if "learner" in row and "model" in row and not _names_model(row):
            cells["network"] = row["model"]
        if task_named(row["task"]) is not CLASS:
            cells["task"] = row["task"]
    settings |= {name: _typed(cell) for name, cell in cells.items()}
    return {
        name: text if exported and name.endswith("_code") else setting_value(text)  # hex digits
        for name, text in settings.items()
    }


def _typed(cell: str) -> str:
    """One spelling for a setting that people type in several ways: 0 and 0.0, or 0,1 and 1E-1."""
    text = cell.casefold()
    if not re.fullmatch(r"-?\d{1,15}([.,]\d+)?(e[-+]?\d{1,2})?", text):
        return text
    return repr(float(text.replace(",", "."))).removesuffix(".0")


def _number(name: str, cell: str) -> str:
    """Undo digit grouping and decimal commas, where that leaves no doubt."""
    if name != "zipf" and re.fullmatch(r"\d{1,3}([, ']\d{3})+|\d{1,3}(\.\d{3}){2,}", cell):
        return re.sub(r"\D", "", cell)
    if name == "P" and re.fullmatch(r"\d{1,3}\.\d{3}", cell):
        raise InputError(f"P = {cell} may or may not have a thousands point. Write it without.")
    return cell.replace(",", ".")


def _model_json(row: Row) -> str:
    if _names_model(row):  # the text of a Model, such as "v=[4, 3], m=2, L=2, zipf={1: 0.5}"
        quoted = re.sub(r"[\w./+-]+", r'"\g<0>"', row["model"])
        return row.get("+model_json") or "{" + quoted.replace("=", ":") + "}"
    numbers = {name: _number(name, row[name]) for name in (*_SIZES, "zipf") if name in row}
    levels = {"layer": row.get("layer"), "levels": row.get("zipf_levels")}
    return json.dumps({**numbers, "zipf": zipf_law(numbers.get("zipf"), numbers["L"], **levels)})


@cache
def _model(text: str) -> Sizes:
    try:
        return sizes_from(json.loads(text))
    except (TypeError, KeyError, json.JSONDecodeError):
        raise InputError(
            "The model cannot be read. Give v, m and L in their own columns."
        ) from None
