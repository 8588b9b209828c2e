"""A run that another program made."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from rhm_simulations.store.jobs import FILE_VERSION, HISTORY_FORMAT, REVISION, Job, Record
from rhm_simulations.store.spec import USABLE, RunResult, RunSpec
from rhm_simulations.store.tables import sparsity_in
from rhm_simulations.tasks.registry import CLASS, LAST_TOKEN, NEXT_TOKEN
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.model import Model
from rhm_theory.support.inputs import InputError, whole_number

HISTORY = "histories/{key}/imported.json"
_STALE = "The last test was made before the end of training."
MODES = {"class": CLASS, "last": LAST_TOKEN, "masked": LAST_TOKEN, "auto": NEXT_TOKEN}
"""The tasks, as random-hierarchy-model names them."""


@dataclass(frozen=True)
class Told:
    """What the user has said that the files do not. `import_runs` describes the fields."""

    percent: bool | None = None
    placement: str | None = None
    task: str | None = None
    grammar: AnyGrammar | None = None
    bits: bool | None = None


@dataclass(frozen=True)
class ForeignRun:
    spec: RunSpec
    result: RunResult
    history: tuple[tuple[Any, ...], ...] = ()
    """Rows as `Run.history` has them."""
    revision: int = REVISION
    """That of the code that made the run, which an export gives."""

    @classmethod
    def scored(cls, spec: RunSpec, status: str, error: float | None, **more: Any) -> "ForeignRun":
        """A run that stopped at `error`, which counts as its test error only if `status` allows."""
        more = {k: x for k, x in more.items() if not isinstance(x, float) or math.isfinite(x)}
        if status in USABLE:
            more["test_loss"] = more.get("last_test_loss")
        if status in USABLE and error is not None:
            best = more.get("best_error") or 0
            more |= {
                "test_error": error,
                "relative_error": (error - best) / (spec.task.chance(spec.model) - best),
            }
        more |= {"cause": _STALE} if status == "stale" else {}
        return cls(spec, RunResult(status=status, last_test_error=error, **more))

    def record(self, source: str) -> Record:
        result = replace(self.result, source=source)
        record = Job("imported", self.spec.to_json(), dict).record(result.to_json())
        record["revision"] = self.revision
        if self.history:
            content = {"format": HISTORY_FORMAT, "version": FILE_VERSION, "rows": self.history}
            record["files"] = {HISTORY.format(key=record["key"]): json.dumps(content).encode()}
        return record


def error_fraction(name: str, value: Any, *, percent: bool = False) -> float:
    """An error or an accuracy, as a fraction."""
    top = 100 if percent else 1
    if not 0 <= float(value) <= top:
        raise InputError(f"{name} = {value} is not between 0 and {top}. Check its unit.")
    return float(value) / top


def with_sparsity(model: Model, options: Mapping[str, Any], placement: str | None) -> Model:
    """The sparse model, if the options of a run say that it had empty places."""
    if not (found := sparsity_in(options)):
        return model
    name, sparsity = found.popitem()
    if placement is None:
        raise InputError(
            f"{name} = {sparsity} is the sparse model, and the file does not record its placement. "
            'Give placement="blocks" (--placement) for one child in each block of places, or "any" '
            "for children in any places."
        )
    return Model(**{**model.to_dict(), "sparsity": sparsity, "placement": placement})


def zipf_law(exponent: Any, L: Any, *, layer: Any = None, levels: str | None = None) -> Any:
    """The `zipf` of a Model. The published `layer` counts from the root, and our `levels` up.

    An exponent of −1 makes all rules equally likely.
    """
    if exponent is None or re.fullmatch(r"none|-1(\.0*)?", str(exponent).strip().casefold()):
        return None
    depth = whole_number("L", L)
    chosen = None
    for name, given in (("layer", layer), ("zipf_levels", levels)):
        if given is None:
            continue
        parts = range(1, depth + 1) if str(given).casefold() == "all" else _parts(str(given))
        numbers = {whole_number(name, x, 1, depth) for x in parts}
        numbers = {depth + 1 - x for x in numbers} if name == "layer" else numbers
        if not numbers or chosen not in (None, numbers):
            raise InputError(f"{name} = {given} does not settle the levels of Zipf's law. Fix it.")
        chosen = numbers
    return dict.fromkeys(sorted(chosen or {1}), exponent)


def _parts(text: str) -> list[str]:
    return re.findall(r"[^\s,;|+\[\]()]+", text)
