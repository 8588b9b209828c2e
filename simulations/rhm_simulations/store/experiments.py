"""A learner, or a user's error function, on one model: the job for each grammar and size."""

import inspect
import io
import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import rhm_theory as rhm
from rhm_simulations.learners.base import Method
from rhm_simulations.learners.methods.clustering import Clustering
from rhm_simulations.learners.settings import Learner, method_of
from rhm_simulations.own_code import OwnCode
from rhm_simulations.precision import default_dtype
from rhm_simulations.runs.datasets import Examples
from rhm_simulations.runs.result import Run
from rhm_simulations.runs.training import check_run, run_of
from rhm_simulations.seeds import derive_seed
from rhm_simulations.store.jobs import FILE_VERSION, HISTORY_FORMAT, Job, Record
from rhm_simulations.store.settings import stored_settings
from rhm_simulations.store.spec import RunSpec, digest
from rhm_simulations.tasks.base import Target, Task, finite_or_none
from rhm_theory.feasibility import p_max_capped
from rhm_theory.grammars.notation import lines_of
from rhm_theory.grammars.sources import Source, grammar_of, sizes_of
from rhm_theory.support.sampled import stderr_of

_MOST_RULES_SHOWN = 50

ErrorFunction = Callable[..., float | None]

_TRIAL_SIZE = 16


@dataclass(frozen=True)
class OwnFunction:
    """A user's ``function(grammar, P, seed)``, which returns a test error."""

    code: OwnCode
    name: str

    def __str__(self) -> str:
        return self.name


def experiment(learner: Learner | OwnFunction, source: Source, keep: bool = False) -> "Experiment":
    """With `keep`, a learner's trained networks are stored too."""
    if isinstance(learner, OwnFunction):
        return FunctionExperiment(source, learner)
    return Experiment(source, method_of(learner, sizes_of(source)), keep)


class Experiment:
    """One learner on a grammar, or on the grammars of an ensemble.

    Attributes
    ----------
    name, settings
        The learner, as it stands in the key of each job.
    files
        As for `Job`.
    code
        The fingerprint of an error function, which is in each result and not in its key.
    """

    code: str | None = None

    def __init__(self, source: Source, method: Method, keep: bool = False) -> None:
        self.source = source
        self.model = sizes_of(source)
        self.method = method
        self.task = method.task
        self.name = method.name
        self.settings = stored_settings(method)
        self.own_code = any(
            isinstance(x, OwnCode) for x in (*vars(method).values(), *method.record)
        )
        self.files = {}
        if method.record:
            names = [
                (x.name, x.fingerprint) if isinstance(x, OwnCode) else x for x in method.record
            ]
            request = digest([sorted(names, key=str), method.record_steps, method.record_layers], 8)
            self.files["history"] = f"histories/{{key}}/{request}.json"
        if keep and method.has_network:
            self.files["network"] = "networks/{key}.npz"

    def check(self, P: int) -> None:
        """Refuse a size that cannot be run, before any work."""
        check_run(P, self.method)

    def trial(self) -> list[float] | None:
        """What the user's code computes in a short, fixed run. None if no such code trains."""
        return self.method.trial()

    def job(self, grammar: rhm.Grammar, origin: str, P: int, seed: int) -> Job:
        """One run. `origin` names the ensemble that the grammar came from.

        The seeds depend on the grammar, P and `seed` alone, so learners are compared on equal data.
        """
        examples = Examples(grammar, P, self.method, derive_seed(seed, "data", grammar.digest, P))
        return self._job(examples, derive_seed(seed, "network", grammar.digest, P), origin, seed)

    def _job(self, examples: Examples, network_seed: Any, origin: str, seed: int | None) -> Job:
        grammar = examples.grammar
        spec = RunSpec(
            model=self.model,
            origin=origin,
            learner=self.name,
            settings=self.settings,
            P=examples.P,
            seed=seed,
            grammar=grammar.digest,
            data_seed=examples.seed,
            network_seed=network_seed,
        )
        call = partial(_train, examples, network_seed, "network" in self.files)
        inputs = {f"grammars/{grammar.digest}.json": partial(_grammar_file, grammar)}
        return Job(
            "train",
            spec.to_json(),
            call,
            self.files,
            inputs if origin == "given" else {},
            self.code,
            self.own_code,
            shares_gpu=self.method.captured and not self.own_code,
        )


class FunctionExperiment(Experiment):
    """A function with a required parameter `data` is `paired`: it gets the learners' examples.

    `method` only says how those are drawn.
    """

    def __init__(self, source: Source, function: OwnFunction) -> None:
        model = sizes_of(source)
        super().__init__(source, Clustering(model=model, replace=not model.can_sample_distinct))
        self.function = function.code
        self.name = function.name
        self.code = function.code.fingerprint
        self.own_code = True
        parameters = list(inspect.signature(function.code.function).parameters.values())
        self.paired = any(x.name == "data" and x.default is x.empty for x in parameters[3:])
        self.settings = {"custom": True}
        if self.paired:
            self.settings.update(paired=True, replace=self.method.replace)

    def check(self, P: int) -> None:
        self.task.check(self.model)
        if self.paired:
            super().check(P)

    def trial(self) -> list[float]:
        P = min(_TRIAL_SIZE, max(1, p_max_capped(self.model, 2 * _TRIAL_SIZE) // 2))
        examples = Examples(grammar_of(self.source, 0), P, self.method, 0)
        return [_error(self.function, examples, 0 if self.paired else None)]

    def _job(self, examples: Examples, network_seed: Any, origin: str, seed: int | None) -> Job:
        """Any library accepts a seed below 2^31."""
        if self.paired:
            network_seed %= 2**31
        else:
            network_seed = None
            examples = replace(examples, seed=examples.seed % 2**31)
        call = partial(_function_result, self.function, self.code, examples, network_seed)
        return replace(super()._job(examples, network_seed, origin, seed), call=call)


def record_of(run: Run) -> Record:
    """What a store would hold of a run of `train`, whose grammar counts as given."""
    examples, network_seed, _ = run._trained
    job = Experiment(examples.grammar, examples.method)._job(examples, network_seed, "given", None)
    return job.record(_result(run, examples))


def _train(examples: Examples, network_seed: int, keep: bool) -> dict[str, Any]:
    run = run_of(examples, network_seed)
    files = {"history": history_json(**run._trained.history)}
    if keep and run._network:
        header = json.dumps({"format": "rhm-network", "version": FILE_VERSION})
        arrays: dict[str, Any] = {f"state.{name}": x for name, x in run._network.arrays().items()}
        stream = io.BytesIO()
        np.savez(stream, header=header, **arrays)
        files["network"] = stream.getvalue()
    return _result(run, examples) | {"files": files}


def history_json(rows: list[Any], code: dict[str, str] | None = None) -> bytes:
    """A history's file. `code` has the fingerprint of the user's function behind each quantity."""
    content = {"format": HISTORY_FORMAT, "version": FILE_VERSION, "rows": rows, "code": code or {}}
    return json.dumps(content).encode()


def grammar_fields(grammar: rhm.Grammar, task: Task) -> dict[str, Any]:
    """The fields of a stored `Run` from which its own grammar's P* is drawn."""
    steps = range(1, task.steps(grammar.model) + 1)
    sizes = [task.predicted_size(grammar, Target(0.5, step)) for step in steps]
    fields: dict[str, Any] = {}
    if sizes and not np.isnan(sizes).any():
        fields["step_p_stars"] = list(map(finite_or_none, sizes))
    with suppress(rhm.InputError):  # one class, or a v past the exact theory, can still be learnt
        fields["grammar_signal"] = rhm.signal(grammar)
        if not grammar.model.standard:
            fields["grammar_noise"] = rhm.noise(grammar, 1)
    if not grammar.model.is_ensemble and grammar.model.levels[-1].rules <= _MOST_RULES_SHOWN:
        rules = grammar._as_written()
        if len(rules) <= _MOST_RULES_SHOWN:
            rounded = [x._replace(probability=float(f"{x.probability:.15g}")) for x in rules]
            fields["grammar_rules"] = "; ".join(lines_of(rounded))
    return fields


def _result(run: Run, examples: Examples) -> dict[str, Any]:
    return run.to_json() | grammar_fields(examples.grammar, examples.method.task)


def _error(function: OwnCode, examples: Examples, network_seed: int | None) -> float:
    """What a user's function returns. With a `network_seed`, it is given the examples too."""
    with default_dtype(function.dtype):
        if network_seed is None:
            value = function(examples.grammar, examples.P, examples.seed)
        else:
            value = function(examples.grammar, examples.P, network_seed, data=examples.fixed_sets())
    return math.nan if value is None else float(value)


def _function_result(
    function: OwnCode, code: str | None, examples: Examples, network_seed: int | None
) -> dict[str, Any]:
    error = _error(function, examples, network_seed)
    if math.isnan(error):
        return _result(Run("out_of_steps", code=code), examples)
    if not -1e-9 < error < 1 + 1e-9:
        raise rhm.InputError(
            f"{function} returned {error:g}. Return a test error from 0 to 1, or NaN for a run "
            "that did not converge."
        )
    model = examples.grammar.model
    best = rhm.best_error(examples.grammar) if model.ambiguous else 0.0
    run = Run(
        "converged",
        test_error=error,
        relative_error=(error - best) / (examples.method.task.chance(model) - best),
        last_test_error=error,
        best_error=float(best) or None,
        best_error_stderr=stderr_of(best),
        code=code,
    )
    return _result(run, examples)


def _grammar_file(grammar: rhm.Grammar) -> bytes:
    return grammar._as_json().encode()
