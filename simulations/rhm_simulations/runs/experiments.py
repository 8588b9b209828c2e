"""A learner, or a user's error function, on one model: the job for each grammar and size."""

import inspect
import io
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from rhm_simulations.learners.base import Method
from rhm_simulations.learners.settings import Learner, method_of, stored_settings
from rhm_simulations.own_code import OwnCode
from rhm_simulations.precision import default_dtype
from rhm_simulations.runs.datasets import Examples
from rhm_simulations.runs.training import check_run, run_of
from rhm_simulations.seeds import derive_seed
from rhm_simulations.store.jobs import FILE_VERSION, HISTORY_FORMAT, NETWORK_FORMAT, Job, WithFiles
from rhm_simulations.store.spec import RunResult, RunSpec, digest
from rhm_simulations.tasks.registry import CLASS
from rhm_theory.exact.predictions import signal
from rhm_theory.grammars import files as grammar_files
from rhm_theory.grammars.grammar import Grammar
from rhm_theory.model import Model
from rhm_theory.support.inputs import InputError

ErrorFunction = Callable[..., float | None]


@dataclass(frozen=True)
class OwnFunction:
    """A user's ``function(grammar, P, seed)``, which returns a test error."""

    code: OwnCode
    name: str

    def __str__(self) -> str:
        return self.name


class Experiment(ABC):
    """`method` says how the data are drawn, and what the task is."""

    def __init__(self, model: Model, method: Method) -> None:
        self.model, self.method, self.task = model, method, method.task

    def check(self, P: int) -> None:
        """Refuse a size that cannot be run, before any work."""
        check_run(self.model, P, self.method)

    def job(self, grammar: Grammar, origin: str, P: int, seed: int) -> Job:
        """One run. `origin` names the ensemble that the grammar came from.

        The seeds depend on the grammar, P and `seed` alone, so learners are compared on equal data.
        """
        data_seed = derive_seed(seed, "data", grammar.digest, P)
        spec = partial(
            RunSpec, model=self.model, origin=origin, grammar=grammar.digest, P=P, seed=seed
        )
        network_seed = derive_seed(seed, "network", grammar.digest, P)
        job = self._job(spec, Examples(grammar, P, self.method, data_seed), network_seed)
        if origin != "given":
            return job
        kept = {f"grammars/{grammar.digest}.json": partial(_grammar_file, grammar)}
        return replace(job, inputs=kept)

    @abstractmethod
    def _job(self, spec: Callable[..., RunSpec], examples: Examples, network_seed: int) -> Job: ...


class Cell(NamedTuple):
    """One run of a grid."""

    runs: Experiment
    grammar: Grammar
    P: int
    job: Job


def experiment(learner: Learner | OwnFunction, model: Model, keep: bool = False) -> Experiment:
    """With `keep`, a learner's trained networks are stored too."""
    if isinstance(learner, OwnFunction):
        return FunctionExperiment(model, learner)
    return LearnerExperiment(model, method_of(learner, model), keep)


class LearnerExperiment(Experiment):
    def __init__(self, model: Model, method: Method, keep: bool) -> None:
        super().__init__(model, method)
        self.files = {}
        if method.record:
            names = [
                (x.name, x.fingerprint) if isinstance(x, OwnCode) else x for x in method.record
            ]
            request = digest([sorted(names, key=str), method.record_steps, method.record_layers], 8)
            self.files["history"] = f"histories/{{key}}/{request}.json"
        if keep and method.has_network:
            self.files["network"] = "networks/{key}.npz"
        self.own_code = any(
            isinstance(x, OwnCode) for x in (*vars(method).values(), *method.record)
        )

    @cached_property
    def settings(self) -> dict[str, Any]:
        return stored_settings(self.method) | self.method.built(self.task.shape(self.model))

    def _job(self, spec: Callable[..., RunSpec], examples: Examples, network_seed: int) -> Job:
        seeds = {"data_seed": examples.seed, "network_seed": network_seed}
        whole = spec(learner=self.method.name, settings=self.settings, **seeds)
        call = partial(_train, examples, network_seed, "network" in self.files)
        job = Job("train", whole.to_json(), call, self.files, own_code=self.own_code)
        return replace(job, shares_gpu=True) if self.method.captured and not self.own_code else job


class FunctionExperiment(Experiment):
    """A function with a required parameter `data` is given the built-in learners' examples."""

    def __init__(self, model: Model, function: OwnFunction) -> None:
        super().__init__(model, method_of(Learner("clustering"), model))
        self.function = function

    @cached_property
    def paired(self) -> bool:
        parameters = list(inspect.signature(self.function.code.function).parameters.values())
        return any(x.name == "data" and x.default is x.empty for x in parameters[3:])

    def check(self, P: int) -> None:
        if self.paired:
            super().check(P)

    def _job(self, spec: Callable[..., RunSpec], examples: Examples, network_seed: int) -> Job:
        # Any library accepts a seed below 2^31.
        if self.paired:
            seed, settings = network_seed % 2**31, {"paired": True, "replace": self.method.replace}
            seeds = {"data_seed": examples.seed, "network_seed": seed}
        else:
            seed, settings = examples.seed % 2**31, {}
            seeds = {"data_seed": seed}
        whole = spec(learner=self.function.name, settings={"custom": True, **settings}, **seeds)
        code = self.function.code
        call = partial(_call, code, examples, seed, self.paired)
        return Job("train", whole.to_json(), call, code=code.fingerprint, own_code=True)


def _train(examples: Examples, network_seed: int, keep: bool) -> WithFiles:
    run, files = run_of(examples, network_seed), {}
    if examples.method.record:  # which may be empty, as sensitivity is without synonyms
        content = {"format": HISTORY_FORMAT, "version": FILE_VERSION, "rows": run._history}
        code = {"code": run._history_code} if run._history_code else {}
        files["history"] = json.dumps(content | code).encode()
    if keep and run._network:
        header = json.dumps({"format": NETWORK_FORMAT, "version": FILE_VERSION})
        arrays: dict[str, Any] = {f"state.{name}": x for name, x in run._network.arrays().items()}
        np.savez(stream := io.BytesIO(), header=header, **arrays)
        files["network"] = stream.getvalue()
    sizes = [x if x < math.inf else None for x in examples.method.task.step_sizes(examples.grammar)]
    result = RunResult(
        **run.to_dict(), grammar_signal=_signal(examples.grammar), step_p_stars=sizes or None
    )
    return WithFiles(result.to_json(), files)


def _call(function: OwnCode, examples: Examples, seed: int, paired: bool) -> dict[str, Any]:
    grammar, data = examples.grammar, {"data": examples.training_and_test()} if paired else {}
    with default_dtype(function.dtype):
        value = function(grammar, examples.P, seed, **data)
    result = partial(RunResult, grammar_signal=_signal(grammar), code=function.fingerprint)
    if value is None or math.isnan(error := float(value)):
        return result(status="out_of_steps").to_json()
    if not -1e-9 < error < 1 + 1e-9:
        raise InputError(
            f"{function} returned {error:g}. Return a test error from 0 to 1, or NaN for a run "
            "that did not converge."
        )
    relative = error / CLASS.chance(grammar.model)
    found = result(status="converged", test_error=error, relative_error=relative)
    return replace(found, last_test_error=error).to_json()


def _signal(grammar: Grammar) -> float | None:
    try:
        return signal(grammar)
    except InputError:  # a v too large for the exact theory can still be trained on
        return None


def _grammar_file(grammar: Grammar) -> bytes:
    return grammar_files.as_json(grammar.model, grammar.rules).encode()
