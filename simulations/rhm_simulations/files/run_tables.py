"""CSV tables of other people's runs."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

from rhm_simulations.files.delimited import column_key, is_missing, read_table
from rhm_simulations.files.foreign import ForeignRun, error_fraction
from rhm_theory.inputs import InputError, whole_number
from rhm_theory.model import Model

_NAMES = {
    "v": ("v", "num_features"),
    "m": ("m", "num_synonyms"),
    "s": ("s", "tuple_size"),
    "L": ("l", "num_layers"),
    "n_classes": ("n_classes", "num_classes", "classes", "n_c", "nc"),
    "P": ("p", "train_size", "ptr"),
    "seed": ("seed", "seed_rules", "seed_init"),
    "learner": ("learner", "net"),
    "width": ("width",),
    "zipf": ("zipf",),
    "status": ("status",),
    "overlap": ("may_overlap", "replace", "replacement"),
    "error": ("last_test_error", "test_error", "error", "test_err", "err", "terr"),
    "accuracy": ("test_accuracy", "accuracy", "test_acc", "testacc", "acc"),
}
_PERCENT = re.compile(r"_?(%|percent|pct)$")


def read_run_table(path: Path, percent: bool | None) -> list[ForeignRun]:
    table = read_table(
        path,
        lambda keys: {"v", "m", "L", "P"} <= _columns(keys).keys(),
        "the columns v, m, L and P",
    )
    keys = [column_key(name) for name in table.header]
    columns = _columns(keys)
    measure = next((name for name in ("error", "accuracy") if name in columns), None)
    if measure is None:
        raise InputError(f"{path} has no column test_error or accuracy. Add one, or rename it.")
    rows = [(line, {name: cells[k] for name, k in columns.items()}) for line, cells in table.rows]
    if not rows:
        raise InputError(f"{path} has a header but no runs.")

    values = []
    for line, row in rows:
        for name in ("v", "m", "s", "L", "n_classes", "P", measure):
            if is_missing(row.get(name, "given")):
                raise table.problem(line, f"{name} is missing. Fill it in, or remove the row.")
        try:
            values.append(float(row[measure].rstrip("% ").replace(",", ".")))
        except ValueError:
            raise table.problem(
                line, f"{measure} = {row[measure]!r} is no number. Mend it."
            ) from None
    key = keys[columns[measure]]
    if percent is None and (_PERCENT.search(key) or key == "terr"):
        percent = True
    if percent is None:
        unmarked = [x for x, (_, row) in zip(values, rows, strict=True) if "%" not in row[measure]]
        percent = _guess_percent(path, measure, unmarked)

    runs, seen = [], Counter[str]()
    for (line, row), value in zip(rows, values, strict=True):
        try:
            share = error_fraction(measure, value, percent=percent or "%" in row[measure])
            error = round(share if measure == "error" else 1 - share, 12)
            runs.append(_run(row, error, seen))
        except InputError as problem:
            raise table.problem(line, str(problem)) from None
    return runs


def _columns(keys: list[str]) -> dict[str, int]:
    bare = [_PERCENT.sub("", key) for key in keys]
    found = {name: [bare.index(x) for x in names if x in bare] for name, names in _NAMES.items()}
    return {name: places[0] for name, places in found.items() if places}


def _guess_percent(path: Path, measure: str, values: list[float]) -> bool:
    """Values above 1 are percent; but a few among fractions are more likely to be slips."""
    above = sum(value > 1 for value in values)
    small = sum(0 < value <= 1 for value in values)
    if above and small and (measure == "accuracy" or small > 3 * above):
        raise InputError(
            f"{path}: {above} values of {measure} are above 1 and {small} are not, so the unit is "
            "unclear. Use one unit, and give --percent or --fraction."
        )
    return above > 0


def _run(row: dict[str, str], error: float, seen: Counter[str]) -> ForeignRun:
    given = {name: cell for name, cell in row.items() if not is_missing(cell)}
    sizes = ("v", "m", "s", "L", "n_classes", "zipf")
    model = _model(**{name: _number(name, given[name]) for name in sizes if name in given})
    learner: dict[str, object] = {"name": given.get("learner", "imported").casefold()}
    if "width" in given:
        learner["width"] = whole_number("width", _number("width", given["width"]), 1, 2**62)
    P = whole_number("P", _number("P", given["P"]), 1, 2**62)
    seed = None
    if "seed" in given:
        seed = whole_number("seed", _number("seed", given["seed"]), -(2**62), 2**62)
    status = column_key(given.get("status", "unknown"))
    content = repr((model, learner, P, seed, error))
    seen[content] += 1  # equal rows are repeats, not one run
    return ForeignRun(
        origin="table",
        model=model,
        learner=learner,
        P=P,
        seed=seed,
        error=error,
        identity=f"{error!r}#{seen[content]}",
        status=status
        if status in ("converged", "out_of_steps", "diverged", "failed")
        else "unknown",
        may_overlap=given.get("overlap", "true").casefold() not in ("false", "0", "no"),
    )


def _number(name: str, cell: str) -> str:
    """Undo digit grouping and decimal commas, where that leaves no doubt."""
    if name != "zipf" and re.fullmatch(r"\d{1,3}([, '\u202f]\d{3})+|\d{1,3}(\.\d{3}){2,}", cell):
        return re.sub(r"\D", "", cell)
    if name == "P" and re.fullmatch(r"\d{1,3}\.\d{3}", cell):
        raise InputError(f"P = {cell} may or may not have a thousands point. Write it without.")
    return cell.replace(",", ".")


@cache
def _model(**sizes: str) -> Model:
    return Model(**sizes)  # type: ignore[arg-type]  # Model reads numbers from text
