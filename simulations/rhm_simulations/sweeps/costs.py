"""How long runs will take on this machine: short runs are timed, and scaled by their work."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rhm_simulations.learners.base import Method
from rhm_simulations.runs.datasets import Examples
from rhm_simulations.runs.experiments import Experiment, LearnerExperiment
from rhm_simulations.runs.training import run_of
from rhm_theory.grammars.sources import grammar_of
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import InputError

_MOST_TIMED = 12
"""Experiments of one learner that are timed. The others borrow from the one nearest in work."""
_LONG_ENOUGH, _GROWTH, _MOST_ROUNDS = 0.06, 4, 7
_TIMED_TESTS = 256
_WORKER_START = 1.0


class _Speed(NamedTuple):
    """A run takes `fixed` seconds, and `unit` seconds for each unit of its cost."""

    fixed: float
    unit: float


def run_seconds(runs: Sequence[tuple[Experiment, int]]) -> list[float]:
    """The time on one core of a run of each experiment and size. NaN where it is not known.

    It is not known for a user's error function, which is not called, nor for a learner that this
    machine cannot run.
    """
    largest: dict[Experiment, int] = {}
    for experiment, P in runs:
        if isinstance(experiment, LearnerExperiment) and _countable(experiment, P):
            largest[experiment] = max(P, largest.get(experiment, 0))
    speeds: dict[Experiment, _Speed] = {}
    for kind in {_kind(x.method) for x in largest}:
        speeds |= _speeds({x: P for x, P in largest.items() if _kind(x.method) == kind})
    return [
        speeds[x].fixed + speeds[x].unit * _cost(x.method, x.model, P)
        if x in speeds and _countable(x, P)
        else math.nan
        for x, P in runs
    ]


def elapsed_seconds(seconds: Sequence[float], workers: int) -> float:
    """The time that `workers` take over these runs, leaving out those whose time is not known."""
    known = [x for x in seconds if not math.isnan(x)]
    if not known:
        return 0.0
    return max(sum(known) / max(1, workers), max(known)) + _WORKER_START * bool(workers)


def _countable(experiment: Experiment, P: int) -> bool:
    """Whether the run's cost, which is at most cubic in its tokens, fits in a float."""
    return P * experiment.model.d < 10**80


def _kind(method: Method) -> tuple[str, ...]:
    """Runs of one kind are made by the same code, so one's speed can stand for another's."""
    return tuple(str(getattr(method, x, "")) for x in ("name", "device", "engine", "network"))


def _speeds(largest: dict[Experiment, int]) -> dict[Experiment, _Speed]:
    work = {x: math.log(_cost(x.method, x.model, P)) for x, P in largest.items()}
    ordered = sorted(work, key=work.__getitem__, reverse=True)
    chosen = ordered[:: math.ceil(len(ordered) / _MOST_TIMED)]
    timed = {x: speed for x in chosen if (speed := _timed(x, largest[x]))}
    if not timed:
        return {}
    return {
        x: timed.get(x) or timed[min(timed, key=lambda y: abs(work[y] - work[x]))] for x in work
    }


def _timed(experiment: Experiment, P: int) -> _Speed | None:
    model, whole = experiment.model, experiment.method

    def short_run(effort: int, tests: int) -> tuple[float, float]:
        changes, size = whole.probe(P, effort)
        method = replace(whole, test_size=tests, **changes)
        start = time.perf_counter()
        run_of(Examples(grammar, size, method, 0), 0)
        return time.perf_counter() - start, _cost(method, model, size)

    try:
        whole.check_machine()
        grammar = experiment.example or grammar_of(model, 0)
        short_run(1, 1)  # compiles and imports
        (first, least), effort = short_run(1, 1), 1
        tests = min(whole.test_size, _TIMED_TESTS)
        testing = max(0, short_run(1, tests)[0] - first) * whole.test_size / tests
        for _ in range(_MOST_ROUNDS):
            last, most = short_run(effort := effort * _GROWTH, 1)
            if last - first > _LONG_ENOUGH:
                break
    except InputError:
        return None
    unit = max(0, last - first) / (most - least) if most > least else first / least
    return _Speed(max(0, first - unit * least) + testing, unit)


def _cost(method: Method, model: Sizes, P: int) -> float:
    return method.cost(method.shape(model), P)
